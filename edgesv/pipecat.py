"""A Pipecat processor that passes only enrolled voices. It needs the `pipecat` extra."""

import asyncio
import dataclasses
from collections.abc import Iterable
from typing import Any

from pipecat.frames.frames import BotStartedSpeakingFrame, BotStoppedSpeakingFrame, EndFrame, Frame, InputAudioRawFrame
from pipecat.processors.frame_processor import FrameDirection, FrameProcessor

from edgesv.api.frames import FrameGate, Passed
from edgesv.voices.voiceprint import Voiceprint


@dataclasses.dataclass
class _Participant:
    frames: FrameGate
    pattern: InputAudioRawFrame
    voices: list[Voiceprint] | None = None  # that its gate has


class SpeakerGate(FrameProcessor):
    """Put it right after the transport's input, so that a stranger cannot interrupt the agent.

    `options` are a FrameGate's. The handler of "on_voice_event" gets each Event but the scores, ahead of its audio.
    """

    def __init__(self, voices: Iterable[Voiceprint], *, mute_while_speaking: bool = False, **options: Any) -> None:
        super().__init__()
        self._voices, self._options, self._mutes = list(voices), options, mute_while_speaking
        # Now, because in a running pipeline an error would only be logged.
        FrameGate(self._voices, 16000, **options)
        # A transport may interleave several participants.
        self._gates: dict[tuple[object, ...], _Participant] = {}
        self._bot_speaks, self._turn = False, asyncio.Lock()
        self._register_event_handler("on_voice_event", sync=True)

    def set_voices(self, voices: Iterable[Voiceprint]) -> None:
        """From the next frame on."""
        self._voices = list(voices)

    async def process_frame(self, frame: Frame, direction: FrameDirection) -> None:
        await super().process_frame(frame, direction)
        if isinstance(frame, InputAudioRawFrame):
            async with self._turn:
                await self._hand_on(await asyncio.to_thread(self._hear, frame), frame, direction)
            return
        if isinstance(frame, BotStartedSpeakingFrame | BotStoppedSpeakingFrame):
            self._bot_speaks = isinstance(frame, BotStartedSpeakingFrame)
        elif isinstance(frame, EndFrame):
            async with self._turn:
                for one in self._gates.values():
                    await self._hand_on(await asyncio.to_thread(self._current(one).flush), one.pattern, direction)
        await self.push_frame(frame, direction)

    def _hear(self, frame: InputAudioRawFrame) -> Passed:
        form = frame.sample_rate, frame.num_channels
        source = (getattr(frame, "user_id", None), frame.transport_source, *form)
        if source not in self._gates:
            self._gates[source] = _Participant(FrameGate([], *form, **self._options), frame)
        return self._current(self._gates[source]).process(frame.audio)

    def _current(self, one: _Participant) -> FrameGate:
        if one.voices is not (voices := self._voices):
            one.frames.gate.set_voices(voices)
            one.voices = voices
        one.frames.gate.muted = self._mutes and self._bot_speaks
        return one.frames

    async def _hand_on(self, passed: Passed, pattern: InputAudioRawFrame, direction: FrameDirection) -> None:
        for event in passed.events:
            await self._call_event_handler("on_voice_event", event)
        for audio in passed.frames:
            frame = dataclasses.replace(pattern, audio=audio)
            frame.transport_source = pattern.transport_source
            await self.push_frame(frame, direction)
