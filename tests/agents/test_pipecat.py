"""The processor in a real pipeline, before Pipecat's own voice detector and a stand-in recognizer."""

import asyncio

import numpy as np
import pytest
from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.frames import frames as f
from pipecat.pipeline.pipeline import Pipeline
from pipecat.processors.audio.vad_processor import VADProcessor
from pipecat.services.stt_service import SegmentedSTTService
from pipecat.tests.utils import run_test

import edgesv
from edgesv.pipecat import SpeakerGate
from support import RATE, hiss, owner, pcm, stranger


class Recognizer(SegmentedSTTService):
    async def run_stt(self, audio):
        yield f.TranscriptionFrame("words", "", "")


def spoken(*parts, user=""):
    audio = pcm(np.concatenate(parts))
    return [
        f.UserAudioRawFrame(part.tobytes(), RATE, 1, user) for part in audio[: len(audio) // 320 * 320].reshape(-1, 320)
    ]


def through(processors, frames):
    return asyncio.run(run_test(Pipeline(processors), frames_to_send=frames, start_timeout=60))[0]


def audio_in(frames, user=""):
    own = [frame.audio for frame in frames if isinstance(frame, f.UserAudioRawFrame) and frame.user_id == user]
    return np.frombuffer(b"".join(own), "<i2")


def test_only_the_owner_starts_a_turn_and_is_transcribed(ana):
    gate, events = SpeakerGate([ana]), []
    gate.add_event_handler("on_voice_event", lambda _, event: events.append((event.kind, event.speaker)))
    rest = VADProcessor(vad_analyzer=SileroVADAnalyzer()), Recognizer()
    out = through([gate, *rest], spoken(before := np.concatenate([stranger(), hiss(2)]), owner(), hiss(2)))
    first_turn = next(at for at, frame in enumerate(out) if isinstance(frame, f.VADUserStartedSpeakingFrame))
    assert len(audio_in(out[:first_turn])) > len(before) and not audio_in(out)[: len(before)].any()
    assert pcm(owner()[RATE // 4 : -RATE // 4]).tobytes() in audio_in(out).tobytes()
    assert any(isinstance(frame, f.TranscriptionFrame) for frame in out)
    assert [event for event in events if event[0] in ("accept", "reject")] == [("reject", None), ("accept", "ana")]


def test_participants_are_judged_apart_and_the_last_words_come_before_the_end(ana):
    both = zip(spoken(owner(), user="one"), spoken(np.resize(stranger(), len(owner())), user="two"), strict=True)
    out = through([SpeakerGate([ana])], [frame for pair in both for frame in pair])
    assert pcm(owner()[RATE // 4 : -RATE // 4]).tobytes() in audio_in(out, "one").tobytes()
    assert len(audio_in(out, "two")) and not audio_in(out, "two").any()


@pytest.mark.parametrize("mutes", [True, False])
def test_it_can_be_deaf_while_the_agent_speaks(ana, mutes):
    out = through([SpeakerGate([ana], mute_while_speaking=mutes)], [f.BotStartedSpeakingFrame(), *spoken(owner())])
    assert audio_in(out).any() != mutes


def test_a_failure_passes_nothing(ana, monkeypatch):
    with pytest.raises(edgesv.EdgeSVError, match="trust_seconds"):
        SpeakerGate([ana], trust_seconds=-1)
    monkeypatch.setattr(edgesv.Gate, "feed", lambda *_: 1 / 0)
    assert not audio_in(through([SpeakerGate([ana])], spoken(owner()[:RATE]))).any()


def test_a_voice_that_is_removed_while_a_gate_is_built_is_not_accepted(ana, monkeypatch):
    gate, build = SpeakerGate([ana]), edgesv.FrameGate.__init__
    monkeypatch.setattr(edgesv.FrameGate, "__init__", lambda *given: build(*given) or gate.set_voices([]))
    assert len(out := audio_in(through([gate], spoken(owner())))) and not out.any()
