import dataclasses
import shutil

import numpy as np
import pytest

import edgesv
import edgesv_models
from edgesv.audio.files import read_audio
from edgesv.corpus.readers import read_corpus
from edgesv.decide.recording import speech_of
from edgesv.frontend.segments import hear_speech
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.model.noise_guard import NoiseGuard
from edgesv.scoring.backends import import_onnxruntime
from edgesv.training.calibration.fitting import amend
from edgesv.training.noise_guard import FREE_PERCENTILE, _fit
from edgesv.voices.bank import VoiceBank
from support import PHRASE, RATE, decisions, owner, run, stream, takes

ALL_NOISE = 100.0


def guarded(folder, guard):
    amend(shutil.copytree(edgesv_models.DEFAULT_BUNDLE, folder), noise_guard=guard)
    return edgesv.load_model(folder)


@pytest.fixture(scope="module")
def wary(model, tmp_path_factory):
    """The default model, taking everything for noise."""
    guard = dataclasses.replace(model.noise_guard, bias=model.noise_guard.bias + ALL_NOISE)
    return guarded(tmp_path_factory.mktemp("wary") / "bundle", guard)


def accepts(voice, audio, model, **options):
    in_a_stream = ("accept", voice.name) in decisions(stream([voice], audio, model, **options))
    return edgesv.verify([voice], audio, model=model, **options).speaker is not None, in_a_stream


def test_the_rise_is_the_plain_formula(wary, ana):
    frames = hear_speech(wary.frontend, wary.frontend_parameters, owner()).frames
    guard = wary.noise_guard
    weighted = sum(s.kernel.accumulate(frames, s.kernel.start()) @ guard.weights[s.name] for s in wary.systems)
    bank = VoiceBank(wary, [ana])
    rises = bank.windows(bank.accumulate(frames, wary.start())[None]).noise_rises
    assert rises.tolist() == pytest.approx([weighted * FRAME_RATE / len(frames) + guard.bias], abs=0.02)


def test_clear_speech_costs_nothing(model, ana):
    assert speech_of(VoiceBank(model, [ana]), owner()).window.noise_rises.tolist() == [0]


def test_what_is_taken_for_noise_accepts_no_one_and_keeps_its_score(model, wary, ana):
    assert (accepts(ana, owner(), model), accepts(ana, owner(), wary)) == ((True, True), (False, False))
    plain, refused = (edgesv.verify([ana], owner(), model=which) for which in (model, wary))
    assert (refused.scores, refused.reason) == (plain.scores, "poor_audio")


def test_nor_as_a_phrase(model, wary, ana):
    waking = edgesv.enroll("ana", takes("ana")[:5], phrase=PHRASE, add_to=ana)
    results = (edgesv.verify([waking], takes("ana")[5], phrase=PHRASE, model=which) for which in (model, wary))
    assert [result.speaker for result in results] == ["ana", None]


def test_nor_does_it_pass_a_gate_or_teach_a_voice(model, wary, store, ana):
    for which, expected in ((wary, False), (model, True)):
        passed = []
        gate = edgesv.Gate([ana], model=which, on_audio=lambda _, samples, passed=passed: passed.append(samples))
        gate.feed(owner())
        gate.flush()
        with edgesv.Learner(store, model=which) as learner:
            learner.hear(owner(), speaker="ana")
        assert bool(passed) == bool(store.load("ana").learned) == expected


def test_the_standalone_scorer_has_the_guard(wary, store, ana, tmp_path):
    run("export", wary.bundle.path, "--voices", "ana", "--out", tmp_path / "scorer.onnx")
    frames = hear_speech(wary.frontend, wary.frontend_parameters, owner()).frames
    (needed,) = import_onnxruntime().InferenceSession(tmp_path / "scorer.onnx").run(["needed"], {"frames": frames})
    assert needed[0] == pytest.approx(edgesv.verify([ana], owner(), model=wary).threshold, abs=0.5)
    assert needed[0] > ALL_NOISE / 2


def test_music_is_not_taken_for_the_reader_whom_it_resembles(model, data, tmp_path):
    enrollment = next(u for u in read_corpus(data / "speech" / "dev").by_speaker()["ls3081"] if "enroll" in u.name)
    voice = edgesv.enroll("reader", [enrollment.read(RATE)], model=model)
    music = read_audio(data / "noise" / "test" / "music.opus", RATE, stop=18)
    stretches = [music[at * RATE : (at + 3) * RATE] for at in range(0, 16, 3)]
    unguarded = guarded(tmp_path / "unguarded", NoiseGuard())
    assert any(all(accepts(voice, stretch, unguarded, false_accept_rate=0.3)) for stretch in stretches)
    assert not any(any(accepts(voice, stretch, model, false_accept_rate=0.3)) for stretch in stretches)


def test_the_fit_spares_its_share_of_unseen_speech_and_no_noise():
    rng = np.random.default_rng(0)
    is_noise = np.arange(4000) % 2 == 1
    rows, unseen = 50 + np.arange(1, 9) * (rng.normal(size=(2, len(is_noise), 8)) + 2 * is_noise[:, None])
    weights, bias = _fit(rows, is_noise)
    spared = unseen @ weights + bias <= 0
    assert 100 * spared[~is_noise].mean() == pytest.approx(FREE_PERCENTILE, abs=3)
    assert not spared[is_noise].any()


def test_training_fits_a_guard_and_export_keeps_it(trained, tiny):
    guard = edgesv.load_model(trained).noise_guard
    assert guard.weights and all(map(any, guard.weights.values()))
    assert edgesv.load_model(tiny).noise_guard == guard


def test_a_bias_needs_weights():
    with pytest.raises(ValueError, match="no weights"):
        NoiseGuard(bias=1.0)


def test_a_guard_for_other_systems_is_refused(tmp_path):
    with pytest.raises(edgesv.ModelError, match="noise guard is for other systems"):
        guarded(tmp_path / "bundle", NoiseGuard({"network": (1.0,)}))
