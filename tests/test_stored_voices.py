"""Voices and bundles that were made earlier: extended, lacking a measure, or of format 1."""

import dataclasses
import json
import shutil

import numpy as np
import pytest

import edgesv
from edgesv.model.calibration import total
from support import RATE, ROOT, decisions, enrollment, owner, raw_scores, run, stranger
from test_confirm import write_network

FORMAT_1 = ROOT / "tests" / "fixtures" / "format-1"


def scores_of(voice, model):
    return [edgesv.verify([voice], audio, model=model).scores["ana"] for audio in (owner(), stranger())]


@pytest.mark.parametrize("extended", [True, False])
def test_an_extended_voice_stays_accepted_and_one_enrolled_anew_is_lost(model, ana, extended):
    edgesv.Store().save(edgesv.enroll("ana", [enrollment()[: 8 * RATE]], model=model, add_to=ana if extended else None))
    found, speech = [], enrollment()[8 * RATE : 13 * RATE]
    verifier = edgesv.Verifier([ana], model=model, on_event=found.append)
    verifier.feed(owner()[: 3 * RATE])
    assert verifier.speaker == "ana"
    verifier.set_voices(edgesv.Store().voices(model))
    verifier.feed(speech[: RATE // 2])
    assert decisions(found)[1:2] == ([] if extended else [("lost", "ana")])


def test_a_voice_that_lacks_a_measure_is_completed_from_its_audio_or_else_needs_more(model):
    whole = edgesv.enroll("ana", [enrollment()[: 10 * RATE]], model=model)
    lacking = dataclasses.replace(
        whole, measures={k: v for k, v in whole.measures.items() if k != "network.consistency"}
    )
    exact, completed, guessed = (
        edgesv.verify([voice], owner(), model=model) for voice in (whole, lacking, lacking.without_audio())
    )
    assert completed == exact
    assert guessed.threshold > exact.threshold and -100 < guessed.scores["ana"] < 100


def test_format_1_with_a_confirming_network_scores_as_it_did_and_again_once_saved(confirmed_bundle, tmp_path):
    model = edgesv.load_model(confirmed_bundle, confirm=write_network(tmp_path / "network.onnx"))
    expected = json.loads((FORMAT_1 / "confirmed" / "raw-scores.json").read_text())
    store = edgesv.Store(shutil.copytree(FORMAT_1 / "confirmed" / "voices", tmp_path / "store"))
    store.save(store.load("ana", model))
    for voice in (*edgesv.Store(FORMAT_1 / "confirmed" / "voices").voices(), store.load("ana")):
        assert not voice.clips
        np.testing.assert_allclose(raw_scores(voice, model), expected, atol=0.02)


def test_calibrating_a_format_1_bundle_keeps_its_voices_and_its_network(confirmed_bundle, corpus, tmp_path):
    run(
        "calibrate", corpus, "--model", confirmed_bundle, "--anew", "--out", tmp_path / "new", "--homes", 1, "--jobs", 1
    )
    old, new = (edgesv.load_model(path, confirm=False) for path in (confirmed_bundle, tmp_path / "new"))
    assert (new.id, new.bundle.manifest.format_version) == (old.id, 3) and new.calibration != old.calibration
    (voice,) = edgesv.Store(FORMAT_1 / "confirmed" / "voices").voices()
    own, other = scores_of(voice, new)
    assert own > other > -100
    confirming = edgesv.load_model(tmp_path / "new", confirm=write_network(tmp_path / "network.onnx"))
    expected = json.loads((FORMAT_1 / "confirmed" / "raw-scores.json").read_text())
    np.testing.assert_allclose(raw_scores(voice, confirming), expected, atol=0.02)


def test_an_earlier_bundles_split_gives_a_long_rest_no_credit_for_its_length():
    split = edgesv.load_model(ROOT / "tests" / "fixtures" / "format-2" / "bundle").calibration.split
    one, longest = (total(split.terms, {"rest.log_seconds": np.log(seconds)}) for seconds in (1, 10))
    assert longest - one == pytest.approx(2.5 * np.log(4))
