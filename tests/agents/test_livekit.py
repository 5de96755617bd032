"""The example in a real AgentSession, with a stand-in room and recognizer."""

import asyncio
import runpy

import numpy as np
import soxr
from livekit import rtc
from livekit.agents import DEFAULT_API_CONNECT_OPTIONS, Agent, AgentSession, stt
from livekit.agents.voice.io import AudioInput

from support import RATE, ROOT, hiss, owner, pcm, stranger

ROOM_RATE, FRAME = 24000, 1200


class Room(AudioInput):
    """As the real input does, it gives nothing while it is detached."""

    def __init__(self, samples):
        super().__init__(label="room")
        self.frames, self.attached = list(samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME)), False

    def on_attached(self):
        self.attached = True

    def on_detached(self):
        self.attached = False

    async def __anext__(self):
        while not (self.attached and self.frames):
            await asyncio.sleep(0.01)
        return rtc.AudioFrame(self.frames.pop(0).tobytes(), ROOM_RATE, 1, FRAME)


class Recognizer(stt.STT):
    def __init__(self):
        super().__init__(capabilities=stt.STTCapabilities(streaming=True, interim_results=False))
        self.heard = bytearray()

    async def _recognize_impl(self, *_, **__):
        raise NotImplementedError

    def stream(self, **_):
        return Stream(stt=self, conn_options=DEFAULT_API_CONNECT_OPTIONS)


class Stream(stt.RecognizeStream):
    async def _run(self):
        was_sound = False
        async for frame in self._input_ch:
            self._stt.heard += (audio := bytes(frame.data))
            if was_sound and not any(audio):
                words = [stt.SpeechData("en", "words")]
                self._event_ch.send_nowait(stt.SpeechEvent(stt.SpeechEventType.FINAL_TRANSCRIPT, alternatives=words))
            was_sound = any(audio)


def test_the_recognizer_hears_silence_and_then_the_owner(store):
    before, own = (pcm(soxr.resample(x, RATE, ROOM_RATE)) for x in (np.concatenate([stranger(), hiss(2)]), owner()))
    start_gated = runpy.run_path(ROOT / "firmware_host" / "examples" / "livekit_agent.py")["start_gated"]

    async def call(recognizer):
        session, transcribed = (
            AgentSession(stt=recognizer, vad=None, turn_handling={"turn_detection": "stt"}),
            asyncio.Event(),
        )
        session.on("user_input_transcribed", lambda _: transcribed.set())
        session.input.audio = Room(np.concatenate([before, own, pcm(hiss(3))]))
        gated = await start_gated(session, Agent(instructions=""))
        await asyncio.wait_for(transcribed.wait(), 60)
        await session.aclose()
        return gated.speaker

    assert asyncio.run(call(recognizer := Recognizer())) == "ana"
    assert (
        not any(recognizer.heard[: before.nbytes])
        and own[ROOM_RATE // 4 : -ROOM_RATE // 4].tobytes() in recognizer.heard
    )
