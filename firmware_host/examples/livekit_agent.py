"""Let a LiveKit agent hear only enrolled voices: await start_gated(session, agent, room=ctx.room)

It wraps the session's input. An rtc.FrameProcessor would not do: after an exception it passes the original audio.
"""

import asyncio
from collections import deque

from livekit import rtc
from livekit.agents import Agent, AgentSession
from livekit.agents.voice.io import AudioInput

import edgesv


class GatedInput(AudioInput):
    def __init__(self, source: AudioInput, voices: list[edgesv.Voiceprint]) -> None:
        super().__init__(label="edgesv", source=source)
        self._voices, self._ready = voices, deque[rtc.AudioFrame]()
        self._gate: edgesv.FrameGate | None = None
        self.speaker: str | None = None  # of the latest audio that was passed

    async def __anext__(self) -> rtc.AudioFrame:
        while not self._ready:
            await asyncio.to_thread(self._hear, await super().__anext__())
        return self._ready.popleft()

    def _hear(self, frame: rtc.AudioFrame) -> None:
        form = frame.sample_rate, frame.num_channels
        self._gate = self._gate or edgesv.FrameGate(self._voices, *form)
        frames, events = self._gate.process(bytes(frame.data))
        self.speaker = next((event.speaker for event in reversed(events) if event.kind == "accept"), self.speaker)
        self._ready += (rtc.AudioFrame(audio, *form, frame.samples_per_channel) for audio in frames)


async def start_gated(session: AgentSession, agent: Agent, **options: object) -> GatedInput:
    voices = await asyncio.to_thread(edgesv.Store().voices)
    # The room's input exists only once the session has started, and must stay shut until it is wrapped.
    session.input.set_audio_enabled(False)
    await session.start(agent, **options)
    session.input.audio = gated = GatedInput(session.input.audio, voices)
    session.input.set_audio_enabled(True)
    return gated
