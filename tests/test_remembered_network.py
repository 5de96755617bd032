"""A voice is judged with the network that it was enrolled with, unless the caller opts out."""

import dataclasses
import shutil

import pytest

import edgesv
from edgesv_host.watching import VoiceWatcher
from support import RATE, ROOT, enrollment, owner, run, run_json, stranger, stream, write_wav
from test_confirm import write_network

FORMAT_1 = ROOT / "tests" / "fixtures" / "format-1"


@pytest.fixture
def bundle(confirmed_bundle):
    return confirmed_bundle


@pytest.fixture
def network(tmp_path):
    return write_network(tmp_path / "network.onnx")


@pytest.fixture
def models(bundle, network):
    """Left to the voices, with the network, and without."""
    return [edgesv.load_model(bundle, confirm=choice) for choice in (None, network, False)]


@pytest.fixture
def voice(models):
    edgesv.Store().save(edgesv.enroll("ana", [enrollment()[: 10 * RATE]], model=models[1]))
    return edgesv.Store().load("ana")


def test_recordings_and_streams_use_it_unless_told_not_to(models, voice):
    for judge in (lambda model: edgesv.verify([voice], owner(), model=model), lambda m: stream([voice], owner(), m)):
        left, chosen, declined = map(judge, models)
        assert left == chosen != declined


def test_it_judges_the_whole_household_and_comes_and_goes_with_the_voice(models, voice):
    ben = edgesv.enroll("ben", [stranger()], model=models[0])
    assert not ben.network
    assert edgesv.verify([voice, ben], owner(), model=models[0]) == edgesv.verify(
        [voice, ben], owner(), model=models[1]
    )
    verifier, has_network = edgesv.Verifier([ben], model=models[0]), []
    for voices in ([ben], [voice, ben], []):
        verifier.set_voices(voices)
        has_network.append(bool(verifier.model.confirmer))
    assert has_network == [False, True, False]


def test_a_voice_keeps_it_through_changes_and_gains_none_by_being_tried_with_one(models, voice):
    for model in (models[0], models[2]):
        assert edgesv.enroll("ana", [owner()], model=model, add_to=voice, force=True).network == voice.network
    (store := edgesv.Store()).save(edgesv.enroll("ben", [stranger()], model=models[2]))
    store.voices(models[1])
    assert [bool(voice.network) for voice in store.voices()] == [True, False]


def test_a_network_that_cannot_load_is_an_error_and_a_watcher_accepts_no_one(models, voice, network, caplog):
    store = edgesv.Store()
    store.forget("ana")
    store.save(dataclasses.replace(voice, name="ben", network=""))
    watcher = VoiceWatcher(store, models[0])
    network.unlink()
    store.save(voice)
    assert watcher.refresh() and watcher.voices == [] and "--no-confirm" in caplog.text
    assert not watcher.refresh()
    for use in (edgesv.Verifier, lambda voices, model: edgesv.verify(voices, owner(), model=model)):
        with pytest.raises(edgesv.ModelError, match=r"'ana' was enrolled with a confirming network.*no such file"):
            use([voice], model=models[0])


def test_the_commands_use_it_and_an_export_does_not_drop_it_unasked(bundle, network, voice, tmp_path):
    def heard(*options):
        return run("listen", "--json", "--input", path, "--model", bundle, *options).stdout

    path = write_wav(tmp_path / "owner.wav", owner())
    assert heard() == heard("--confirm", network) != heard("--no-confirm")
    run("listen", "--input", path, "--no-confirm", "--confirm", network, code=2)
    run("enroll", "ben", write_wav(tmp_path / "ben.wav", stranger()), "--model", bundle, "--no-keep-audio")
    assert edgesv.Store().load("ben").network == str(network)
    export = "export", bundle, "--voices", "ana", "--out", tmp_path / "scorer.onnx"
    assert "--no-confirm" in run(*export, code=2).output
    run(*export, "--no-confirm")
    network.unlink()
    assert run_json("list", "ana", "--model", bundle)["name"] == "ana"


def test_a_voice_of_an_earlier_format_is_not_quietly_judged_without_its_network(models):
    (voice,) = edgesv.Store(FORMAT_1 / "confirmed" / "voices").voices()
    with pytest.raises(edgesv.ModelError, match="confirming network"):
        edgesv.verify([voice], owner(), model=models[0])
    assert all(edgesv.verify([voice], owner(), model=model).scores for model in models[1:])


def test_naming_an_earlier_voices_network_once_is_enough(models, tmp_path):
    store = edgesv.Store(shutil.copytree(FORMAT_1 / "confirmed" / "voices", tmp_path / "store"))
    store.voices(models[1])
    assert edgesv.verify(store.voices(), owner(), model=models[0]) == edgesv.verify(
        store.voices(), owner(), model=models[1]
    )


def test_an_addition_spreads_no_network_and_leaves_no_voice_unusable(bundle, models, voice, tmp_path):
    (store := edgesv.Store()).save(edgesv.enroll("ben", [stranger()], model=models[2]))
    path = write_wav(tmp_path / "more.wav", owner())
    run("enroll", "ben", path, "--add", "--force", "--model", bundle)
    assert not store.load("ben").network
    run("enroll", "ana", path, "--add", "--force", "--no-confirm", "--no-keep-audio", "--model", bundle)
    assert edgesv.verify([store.load("ana")], owner(), model=models[0]).scores
