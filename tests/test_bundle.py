import json
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
import soxr

import edgesv
import edgesv_models
from edgesv.frontend.segments import hear_speech
from edgesv.model import bundle
from edgesv.voices.bank import VoiceBank
from support import owner, run, stranger


@pytest.fixture
def copy(tiny, tmp_path):
    return shutil.copytree(tiny, tmp_path / "copy")


@pytest.mark.parametrize("name", [bundle.MANIFEST, *bundle.FILES])
@pytest.mark.parametrize("damage", ["missing", "cut", "changed"])
def test_a_damaged_bundle_is_refused_by_name(copy, name, damage):
    content = (copy / name).read_bytes()
    (copy / name).unlink()
    if damage != "missing":
        (copy / name).write_bytes(content[:-20] if damage == "cut" else content.replace(b"4", b"5"))
    with pytest.raises(edgesv.ModelError, match=name):
        edgesv.load_model(copy)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda m: m.update(format_version=4, unheard_of=1), "format version 4, newer"),
        (lambda m: m["files"]["scores.onnx"].update(bytes=10**15), "scores.onnx"),
        (lambda m: m["files"].update({"../x": m["files"]["scores.onnx"]}), "wrong files"),
        (lambda m: m["architecture"]["systems"]["psk"]["kernel"].update(gaussians=10**12), "gaussians"),
    ],
)
def test_an_odd_manifest_is_refused(copy, change, cause):
    manifest = json.loads((copy / bundle.MANIFEST).read_text())
    change(manifest)
    parameters = bundle.FileEntry(**manifest["files"][bundle.PARAMETERS])
    manifest["model_id"] = bundle._model_id(manifest["architecture"], parameters)
    (copy / bundle.MANIFEST).write_text(json.dumps(manifest))
    with pytest.raises(edgesv.ModelError, match=cause):
        edgesv.load_model(copy)


def test_export_overwrites_nothing_but_a_bundle(trained, tmp_path):
    (tmp_path / "manifest.json").write_text("mine")
    run("export", trained, "--out", tmp_path, code=2)
    run("export", trained, "--out", trained, code=2)
    assert (tmp_path / "manifest.json").read_text() == "mine"


def test_the_default_bundle_is_small_enough_to_read_whole():
    assert sum(path.stat().st_size for path in edgesv_models.DEFAULT_BUNDLE.iterdir()) <= 4_500_000


def test_the_graph_gathers_only_shortlisted_bases_and_stores_none():
    graph = onnx.load(edgesv_models.DEFAULT_BUNDLE / bundle.STATISTICS_GRAPH, load_external_data=False).graph
    (tensor,) = (item for item in graph.initializer if item.name == "psk.kernel.bases")
    assert (tensor.data_type, tensor.data_location) == (onnx.TensorProto.INT8, onnx.TensorProto.EXTERNAL)
    of_bases, of_frames, meetings = {tensor.name}, {"frames"}, []
    for node in graph.node:
        if of_frames & set(node.input):
            of_frames |= set(node.output)
            meetings += [node.op_type] if of_bases & set(node.input) else []
        elif of_bases & set(node.input):
            of_bases |= set(node.output)
    assert set(meetings) == {"Gather"}


def raw_scores(model, voices, audio):
    frames = hear_speech(model.frontend, model.frontend_parameters, audio).frames
    bank = VoiceBank(model, voices)
    windows = bank.windows(bank.accumulate(frames, model.start())[None])
    return frames, windows.scores[0], bank.calibrator.llr(windows)[0]


def test_each_system_scores_alike_in_float32_int8_and_onnx(trained, tiny, ana, ben):
    models = edgesv.load_model(trained), edgesv.load_model(tiny, backend="numpy"), edgesv.load_model(tiny)
    exact, quantized, graphed = (raw_scores(model, [ana, ben], owner())[1] for model in models)
    np.testing.assert_allclose(graphed, quantized, rtol=2e-3, atol=2e-3)
    np.testing.assert_allclose(quantized, exact, rtol=0.05, atol=0.05)


PLAIN_ONNXRUNTIME = """
import json, sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
llr, scores, needed = session.run(["llr", "scores", "needed"], {"frames": numpy.load(sys.argv[2])})
assert "edgesv" not in sys.modules
names = json.loads(session.get_modelmeta().custom_metadata_map["voices"])
print(json.dumps([llr.tolist(), scores.tolist(), names, needed.tolist()]))
"""


@pytest.mark.parametrize("which", ["default", "tiny"])
def test_the_standalone_scorer_needs_only_onnxruntime(which, tiny, store, ana, tmp_path):
    path, out = {"default": edgesv_models.DEFAULT_BUNDLE, "tiny": tiny}[which], tmp_path / "scorer.onnx"
    # Band-limited, so that the default model discounts its scores.
    store.save(ben := edgesv.enroll("ben", [soxr.resample(stranger(), 16000, 8000)], 8000))
    run("export", path, "--voices", "ana", "ben", "--out", out)
    frames, scores, llr = raw_scores(edgesv.load_model(path), [ana, ben], stranger())
    np.save(tmp_path / "frames.npy", np.vstack([frames, frames[:1]]))
    command = [sys.executable, "-c", PLAIN_ONNXRUNTIME, out, tmp_path / "frames.npy"]
    answer = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    np.testing.assert_allclose(answer[1], scores, rtol=2e-3, atol=2e-3)
    np.testing.assert_allclose(answer[0], llr, atol=0.02)
    result = edgesv.verify([ana, ben], stranger(), model=edgesv.load_model(path))
    assert answer[3][answer[2].index(result.nearest)] == pytest.approx(result.threshold, abs=0.02)
    assert answer[2] == ["ana", "ben"] and out.stat().st_mode & 0o077 == 0
    assert ("SVMRegressor" in {node.op_type for node in onnx.load(out).graph.node}) == (which == "tiny")
