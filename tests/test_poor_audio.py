"""The shipped calibration on real speech, through poor channels and under other sounds."""

import numpy as np
import pytest
import soxr

import edgesv
from edgesv.audio.files import read_audio
from edgesv.corpus.acoustics import add_noise
from support import RATE, ROOT, enrollment, hiss, owner, stranger

WOMEN = ("fcaw", "fejs", "fjlp", "flmm2", "fmjc", "fvap")


def narrow(samples):
    return soxr.resample(samples, RATE, 8000)


def few_bits(samples):
    step = samples.std() / 4
    return np.round(samples / step) * step


@pytest.mark.parametrize(("channel", "rate"), [(narrow, 8000), (few_bits, RATE)])
def test_a_shared_poor_channel_lets_owners_in_and_keeps_strangers_out(model, real, channel, rate):
    voices = [edgesv.enroll(name, [channel(real(name)[0])], rate, model=model) for name in WOMEN]
    commands = [channel(real(talker)[1][: 3 * RATE]) for talker in WOMEN]
    accepted = np.array([[bool(edgesv.verify([v], said, rate, model=model)) for v in voices] for said in commands])
    assert accepted.trace() >= len(WOMEN) / 2
    assert accepted.sum() == accepted.trace()


def test_a_telephone_call_to_a_wideband_voice_says_why_it_fails(model, real, data):
    voice = edgesv.enroll("owner", [real("fcaw")[0]], model=model)
    result = edgesv.verify([voice], data / "cases" / "g711-at-16k.wav", model=model)
    assert result.reason == "poor_audio" and "telephone band" in result.note


def test_a_clipped_owner_is_told_of_the_clipping(model, real, data):
    voice = edgesv.enroll("owner", [real("fcaw")[0]], model=model)
    result = edgesv.verify([voice], data / "cases" / "clipped-owner.flac", model=model)
    assert result.reason == "poor_audio" and "clipped" in result.note


def test_an_owner_who_is_missed_in_noise_is_not_called_a_stranger(model, real):
    results = []
    for name in WOMEN:
        enrolled, rest = real(name)
        noisy = add_noise(rest[: 3 * RATE], hiss(3), 5)
        results.append(edgesv.verify([edgesv.enroll(name, [enrolled], model=model, force=True)], noisy, model=model))
    assert {result.reason for result in results if not result} == {"poor_audio"}


def test_music_does_not_carry_a_stranger_in(model, real, data):
    voice = edgesv.enroll("owner", [real("fejs")[0]], model=model)
    assert edgesv.verify([voice], real("fejs")[1][: 4 * RATE], model=model)
    assert not edgesv.verify([voice], data / "cases" / "music-and-stranger.flac", model=model).passed


def test_a_prompt_before_each_take_is_no_part_of_the_voice(model, real, data):
    prompt, (enrolled, rest) = read_audio(data / "cases" / "wake-reply.flac", RATE), real("fcaw")
    voice = edgesv.enroll("owner", [np.concatenate([prompt, take]) for take in np.array_split(enrolled, 5)])
    assert voice.speech_seconds < edgesv.enroll("owner", [enrolled], model=model).speech_seconds + 1
    assert not edgesv.verify([voice], data / "cases" / "wake-reply-then-stranger.flac", model=model).passed
    assert edgesv.verify([voice], np.concatenate([prompt, rest[: 3 * RATE]]), model=model).passed


def test_only_a_narrowband_test_of_a_wideband_voice_gets_the_note_on_the_telephone_band(model):
    wide, phoned = edgesv.enroll("a", [enrollment()], model=model), edgesv.enroll("a", [narrow(enrollment())], 8000)
    assert "telephone band" in edgesv.verify([wide], narrow(stranger()), 8000, model=model).note
    assert edgesv.verify([phoned], narrow(stranger()), 8000, model=model).note is None
    assert edgesv.verify([wide], stranger(), model=model).note is None


def test_a_model_that_never_saw_the_telephone_band_accepts_no_voice_made_from_it(model):
    voice = edgesv.enroll("ana", [narrow(enrollment())], 8000, model=model)
    older = edgesv.load_model(ROOT / "tests" / "fixtures" / "format-1" / "bundle")
    with pytest.raises(edgesv.AudioError, match="8000"):
        edgesv.verify([voice], narrow(owner()), 8000, model=older)
