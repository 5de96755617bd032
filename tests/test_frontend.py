import json

import numpy as np
import pytest

from edgesv.frontend.features import FeatureStream
from edgesv.frontend.segments import hear_speech
from edgesv.frontend.spectra import FrontEndSettings, MelAnalyzer
from support import RATE, ROOT, conversation, hiss, owner


def all_speech(log_mel, count):
    return np.ones(count, bool)


def frames_of(settings, samples, parameters=None):
    return np.concatenate([hop.frames for hop in FeatureStream(settings, parameters, all_speech).read_all(samples)])


def as_documented(samples):
    """docs/standalone.md, step by step and in double precision."""
    windows = np.array([samples[at : at + 400] for at in range(0, len(samples) - 399, 160)], float)
    windows = (windows - windows.mean(axis=1, keepdims=True)) * (
        0.5 - 0.5 * np.cos(2 * np.pi * np.arange(400) / 399)
    ) ** 0.85
    hertz = np.arange(257) * RATE / 512
    power = np.abs(np.fft.rfft(windows, 512)) ** 2 * np.abs(1 - 0.97 * np.exp(-2j * np.pi * hertz / RATE)) ** 2
    mel = 1127 * np.log(1 + hertz / 700)
    points = np.linspace(1127 * np.log(1 + 40 / 700), 1127 * np.log(1 + 7600 / 700), 66)
    energy = power @ np.array([np.interp(mel, points[b : b + 3], [0, 1, 0]) for b in range(64)]).T
    log_mel = np.log(energy + 2e-5 * energy.mean(axis=1, keepdims=True) + 1e-14)
    padded = np.pad(log_mel, ((2, 2), (0, 0)), "edge")
    deltas = sum(k * padded[2 + k : 2 + k + len(log_mel)] for k in range(-2, 3)) / 10
    shapes = log_mel - log_mel.mean(axis=1, keepdims=True)
    cosines = np.sqrt(2 / 64) * np.cos(np.pi * np.outer(np.arange(64) + 0.5, np.arange(1, 25)) / 64)
    return np.hstack([shapes @ cosines, deltas @ cosines, shapes, deltas])


def test_frames_follow_the_documented_formulas(model):
    np.testing.assert_allclose(frames_of(model.frontend, owner()), as_documented(owner()), atol=3e-3)


def test_frames_match_the_reference_vectors(model):
    reference = json.loads((ROOT / "docs" / "frontend-reference.json").read_text())
    n = np.arange(1600)
    samples = (0.3 * np.sin(2 * np.pi * 220 * n / RATE) + 0.1 * np.sin(np.pi * n * n / 3200)).astype(np.float32)
    np.testing.assert_allclose(frames_of(model.frontend, samples), reference["frames"], atol=3e-3)


def test_mean_subtraction_is_the_running_mean():
    plain, running = FrontEndSettings(), FrontEndSettings(mean_subtraction_seconds=600.0)
    prior = np.linspace(-1, 1, 24, dtype=np.float32)
    cepstra = frames_of(plain, owner())[:, :24]
    means = (30 * prior + cepstra.cumsum(axis=0)) / (31 + np.arange(len(cepstra)))[:, None]
    np.testing.assert_allclose(frames_of(running, owner(), {"mean": prior})[:, :24], cepstra - means, atol=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_nothing_looks_further_ahead_than_the_deltas(model, seed):
    samples = conversation()[: 8 * RATE]
    cut = np.random.default_rng(seed).integers(RATE, len(samples))
    changed = np.concatenate([samples[:cut], hiss(8, 0.1)[cut:]])
    settled = (cut - 400) // 160 - 2
    before, after = (
        {
            number: frame.tobytes()
            for hop in FeatureStream(model.frontend, model.frontend_parameters).read_all(audio)
            for number, frame in zip(hop.speech, hop.frames, strict=True)
            if number <= settled
        }
        for audio in (samples, changed)
    )
    assert before and before == after


def test_the_powers_of_a_low_and_a_high_tone_are_alike(model):
    def power(hertz):
        tone = np.sin(2 * np.pi * hertz * np.arange(RATE, dtype=np.float32) / RATE)
        stream = FeatureStream(model.frontend, model.frontend_parameters, lambda _, count: np.ones(count, bool))
        return stream.read_all(tone)[1].powers.mean()

    assert power(300) == pytest.approx(power(3000), rel=0.1)


def test_a_quiet_room_costs_no_spectra(model, monkeypatch):
    calls, analyse = [], MelAnalyzer.__call__
    monkeypatch.setattr(MelAnalyzer, "__call__", lambda self, samples: calls.append(1) or analyse(self, samples))
    assert not len(hear_speech(model.frontend, model.frontend_parameters, hiss(30, 1e-3)).frames)
    assert len(calls) < 15


def test_speech_after_a_long_quiet_is_not_cut(model):
    soon, late = (
        len(hear_speech(model.frontend, model.frontend_parameters, np.concatenate([hiss(lead), owner()])).frames)
        for lead in (1, 20)
    )
    assert soon > 200 and abs(late - soon) <= 4
