import numpy as np
import pytest
import soxr

import edgesv
from support import RATE, enrollment, hiss, owner, pcm, stranger, turns


@pytest.mark.parametrize(
    ("clips", "cause"),
    [
        (list, "too little speech"),
        (lambda: [np.zeros(0)], "too little speech"),
        (lambda: [hiss(20, 0.1)], "too little speech"),
        (lambda: [np.concatenate([owner()[: 2 * RATE], hiss(20)])], "too little speech"),
        (lambda: [np.clip(enrollment() * 20, -1, 1)], "clipped"),
        (
            lambda: [soxr.resample(np.clip(soxr.resample(enrollment(), RATE, 48000) * 20, -1, 1), 48000, RATE)],
            "clipped",
        ),
        (lambda: [soxr.resample(soxr.resample(enrollment(), RATE, 8000), 8000, RATE)], "above 4 kHz"),
        (lambda: [enrollment()[: 12 * RATE], *turns("a man")], "two different voices"),
        (lambda: [np.concatenate([enrollment()[: 12 * RATE], *turns("another woman")])], "two different voices"),
        (lambda: [np.zeros(1201 * RATE, np.int16)], "at most 20 minutes"),
    ],
)
def test_poor_recordings_are_refused_with_the_reason(model, clips, cause):
    with pytest.raises(edgesv.EnrollmentError, match=cause):
        edgesv.enroll("ana", clips(), model=model)


def test_three_seconds_are_enough_but_more_is_advised(model, caplog):
    voice = edgesv.enroll("ana", [enrollment()[: int(3.6 * RATE)]], model=model)
    assert 3 <= voice.speech_seconds < 3.7
    assert "add more" in caplog.text


def test_the_recording_level_does_not_matter(model, ana):
    quiet = edgesv.enroll("ana", [enrollment() / 1000], model=model)
    scores = [edgesv.verify([voice], owner(), model=model).scores for voice in (ana, quiet)]
    assert scores[0] == pytest.approx(scores[1], abs=0.05)


def test_progress_counts_speech_and_not_time(model):
    recorder, reported = edgesv.Recorder(model=model), []
    assert not recorder.feed(hiss(10)).enough
    progress = recorder.feed(pcm(np.concatenate([owner(), hiss(10)])).tobytes())
    assert progress.enough and progress.speech_seconds == pytest.approx(len(owner()) / RATE, abs=0.6)
    edgesv.enroll("ana", [recorder.audio, hiss(5), owner()], model=model, on_progress=reported.append)
    assert [p.speech_seconds / progress.speech_seconds for p in reported] == pytest.approx([1, 1, 2], abs=0.1)


def test_adding_extends_a_voice_but_not_with_someone_else(model, ana):
    longer = edgesv.enroll("ana", [owner()], model=model, add_to=ana)
    assert len(longer.clips) == 2 and longer.speech_seconds > ana.speech_seconds + 3
    with pytest.raises(edgesv.EnrollmentError, match="different voice"):
        edgesv.enroll("ana", [stranger()], model=model, add_to=ana)
    with pytest.raises(edgesv.EnrollmentError, match="kept no audio"):
        edgesv.enroll("ana", [owner()], model=model, add_to=ana.without_audio())


def test_another_model_rebuilds_a_voice_or_refuses_it(ana, tiny, store):
    other = edgesv.load_model(tiny)
    rebuilt = store.load("ana", other)
    assert store.load("ana").model_id == other.id != ana.model_id
    assert edgesv.verify([ana], owner(), model=other).scores == edgesv.verify([rebuilt], owner(), model=other).scores
    with pytest.raises(edgesv.VoiceError, match="enroll again"):
        edgesv.verify([ana.without_audio()], owner(), model=other)


def test_two_real_voices_on_one_microphone_are_refused(model, real):
    with pytest.raises(edgesv.EnrollmentError, match="two different voices"):
        edgesv.enroll("both", [real("fcaw")[1], real("mdms2")[1]], model=model)
