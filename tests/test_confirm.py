import dataclasses
import hashlib
import shutil

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import edgesv
from edgesv.model import download
from edgesv.scoring.embedder import SpeakerNetwork
from edgesv.training.calibration.fitting import amend
from support import RATE, conversation, decisions, hiss, owner, run, stranger, stream

# The toy network is fitted on twelve speakers who are three voices, which sets a high bar for 1%.
TOY_RATE = 0.1


def write_network(path, seed=0, names=("x", "embedding"), **metadata):
    """Each mel bin's mean absolute deviation, centred and projected at random."""
    weights = np.random.default_rng(seed).standard_normal((80, 32), np.float32)
    nodes = [
        helper.make_node("Abs", [names[0]], ["size"]),
        helper.make_node("ReduceMean", ["size"], ["spread"], axes=[1], keepdims=0),
        helper.make_node("MatMul", ["spread", "weights"], [names[1]]),
    ]
    ends = [
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, s)]
        for n, s in zip(names, ([1, "T", 80], [1, 32]), strict=True)
    ]
    graph = helper.make_graph(
        nodes, "tiny", *ends, [numpy_helper.from_array(weights - weights.mean(axis=0), "weights")]
    )
    network = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(network, metadata)
    onnx.save(network, path)
    return path


@pytest.fixture(scope="module")
def calibrated(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("confirm")
    network = write_network(folder / "tiny.onnx")
    run("calibrate", corpus, "--confirm", network, "--fuse", "--out", folder / "bundle", "--homes", 2, "--jobs", 1)
    return folder / "bundle", network


@pytest.fixture
def counted(calibrated, monkeypatch):
    model, lengths, embed = edgesv.load_model(calibrated[0], confirm=calibrated[1]), [], SpeakerNetwork.embed
    monkeypatch.setattr(
        SpeakerNetwork, "embed", lambda self, x, rate, kind: lengths.append(len(x) / rate) or embed(self, x, rate, kind)
    )
    return model, lengths


def test_a_network_is_known_by_what_it_computes(calibrated, tmp_path):
    same = write_network(tmp_path / "same.onnx", names=("feats", "embs"))
    assert edgesv.load_model(calibrated[0], confirm=same).confirmer.known.framework == "3d-speaker"
    for bundle, network in ((None, same), (calibrated[0], write_network(tmp_path / "other.onnx", seed=1))):
        with pytest.raises(edgesv.ModelError, match="edgesv calibrate"):
            edgesv.load_model(bundle, confirm=network)


def write_waveform_network(path, shape):
    """The logarithm of the mean output of each of 32 band-pass filters, centred."""
    taps = np.arange(256)
    filters = np.cos(np.outer(np.geomspace(0.04, 2, 32), taps)) * np.hanning(len(taps))
    constants = {"filters": filters[:, None].astype(np.float32), "shape": np.array([1, 1, -1])}
    constants["centring"] = np.eye(32, dtype=np.float32) - 1 / 32
    nodes = [
        helper.make_node("Reshape", ["x", "shape"], ["signal"]),
        helper.make_node("Conv", ["signal", "filters"], ["bands"], strides=[37]),
        helper.make_node("Abs", ["bands"], ["size"]),
        helper.make_node("ReduceMean", ["size"], ["levels"], axes=[2], keepdims=0),
        helper.make_node("Log", ["levels"], ["logs"]),
        helper.make_node("MatMul", ["logs", "centring"], ["y"]),
    ]
    ends = [[helper.make_tensor_value_info(n, TensorProto.FLOAT, s)] for n, s in (("x", shape), ("y", [1, 32]))]
    graph = helper.make_graph(nodes, "tiny", *ends, [numpy_helper.from_array(v, n) for n, v in constants.items()])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path


def test_a_network_that_reads_a_waveform_is_told_by_its_shape(calibrated, corpus, ana, tmp_path):
    flat, deep, bands = (
        write_waveform_network(tmp_path / f"{number}.onnx", shape)
        for number, shape in enumerate(([1, "n"], ["batch", 1, "n"], [1, 80, "n"]))
    )
    with pytest.raises(edgesv.ModelError, match="must have one input"):
        SpeakerNetwork(bands)
    bundle = tmp_path / "bundle"
    run("calibrate", corpus, "--model", calibrated[0], "--confirm", flat, "--out", bundle, "--homes", 1, "--jobs", 1)
    assert edgesv.load_model(bundle, confirm=calibrated[1]).confirmer.known.framework == "3d-speaker"
    own, quiet, other = (
        edgesv.verify([ana], audio, model=edgesv.load_model(bundle, confirm=network)).scores["ana"]
        for audio, network in ((owner(), flat), (owner() / 4, deep), (stranger(), flat))
    )
    assert other < own == pytest.approx(quiet, abs=0.1)


def test_the_network_cannot_overrule_the_noise_guard(calibrated, ana, tmp_path):
    plain = edgesv.load_model(calibrated[0], confirm=calibrated[1])
    guard = dataclasses.replace(plain.noise_guard, bias=1e3)
    amend(shutil.copytree(calibrated[0], tmp_path / "wary"), noise_guard=guard)
    for model, expected in ((plain, True), (edgesv.load_model(tmp_path / "wary", confirm=calibrated[1]), False)):
        assert bool(edgesv.verify([ana], owner(), model=model, false_accept_rate=TOY_RATE)) == expected
        assert (("accept", "ana") in decisions(stream([ana], owner(), model, false_accept_rate=TOY_RATE))) == expected


def test_metadata_or_input_names_choose_the_features(tmp_path):
    plain, named, stated = (
        SpeakerNetwork(write_network(tmp_path / "n.onnx", **options))
        for options in ({}, {"names": ("feats", "embs")}, {"framework": "wespeaker", "normalize_samples": "0"})
    )
    assert [network.framework for network in (plain, named, stated)] == ["3d-speaker", "wespeaker", "wespeaker"]
    np.testing.assert_array_equal(named.probe(1, "wespeaker"), stated.probe(1, "wespeaker"))
    assert plain.probe(1, "3d-speaker") @ named.probe(1, "wespeaker") < 0.999


def test_a_network_that_cannot_load_is_an_error(tmp_path):
    (tmp_path / "junk.onnx").write_text("junk")
    for name in ("junk.onnx", "missing.onnx", write_network(tmp_path / "8k.onnx", sample_rate="8000")):
        with pytest.raises(edgesv.ModelError, match="onnx"):
            edgesv.load_model(confirm=tmp_path / name)


def test_enrolled_voices_gain_the_second_stage(counted, ana):
    model, lengths = counted
    assert edgesv.verify([ana], owner(), model=model, false_accept_rate=TOY_RATE).speaker == "ana"
    lengths.clear()
    assert edgesv.verify([ana], stranger()[: 3 * RATE], model=model).decision == "reject"
    assert 2 < sum(lengths) < 6, "the whole, and at most two parts"
    with pytest.raises(edgesv.VoiceError, match="enroll again"):
        edgesv.verify([ana.without_audio()], owner(), model=model)


def test_the_network_runs_before_any_accept_on_bounded_audio_and_never_on_silence(counted, ana):
    (model, lengths), asked = counted, []
    verifier = edgesv.Verifier(
        [ana], model=model, false_accept_rate=TOY_RATE, on_event=lambda event: asked.append((event.kind, len(lengths)))
    )
    lengths.clear()
    verifier.feed(hiss(20))
    assert not lengths
    verifier.feed(conversation())
    counts = [count for kind, count in asked if kind == "accept"]
    assert len(counts) >= 2 and 0 < counts[0] < counts[1]
    assert max(lengths) < 6.5 and sum(lengths) < 2 * len(conversation()) / 16000


def test_the_cascade_follows_the_conversation_however_it_is_cut(counted, ana):
    # The pause clears the bar that strangers have raised by then, which this toy network cannot pass.
    audio = np.concatenate([conversation()[: 31 * 16000], hiss(15), owner()])
    small, large = (stream([ana], audio, counted[0], size=size, false_accept_rate=TOY_RATE) for size in (777, 100_000))
    assert small == large
    assert [kind for kind, _ in decisions(small) if kind != "reject"] == ["accept", "accept", "lost", "accept"]


def test_a_download_happens_once_and_is_checked(tmp_path, monkeypatch):
    import huggingface_hub

    path, calls = tmp_path / "network", []

    def fetch(*arguments, **_):
        calls.append(arguments)
        path.write_bytes(b"weights")
        return str(path)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fetch)
    monkeypatch.setattr(
        huggingface_hub, "try_to_load_from_cache", lambda *_, **__: str(path) if path.exists() else None
    )
    file = download.HubFile("someone/networks", "main", "network", hashlib.sha256(b"weights").hexdigest())
    with pytest.raises(edgesv.ModelError, match="not been downloaded"):
        download.fetch(file, may_download=False)
    assert download.fetch(file) == download.fetch(file) == path and len(calls) == 1
    path.write_bytes(b"changed")
    with pytest.raises(edgesv.ModelError, match="checksum"):
        download.fetch(file)
