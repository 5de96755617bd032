"""The files of `edgesv export --device`."""

import json
from collections.abc import Sequence

from onnx import helper

from edgesv.errors import ModelError
from edgesv.model.calibration import check_false_accept_rate
from edgesv.model.loading import Model
from edgesv.voices.voiceprint import Voiceprint
from edgesv_export.device.enrolling import enroll_graph, measure_names
from edgesv_export.device.listening import listen_graph
from edgesv_export.device.rows import stored_rows

ROWS, NAMES = VOICE_FILES = "voices.f32", "voices.txt"


def device_files(model: Model, voices: Sequence[Voiceprint], false_accept_rate: float) -> dict[str, bytes]:
    check_false_accept_rate(false_accept_rate)
    _check_model(model)
    graphs = {"listen.onnx": listen_graph(model, false_accept_rate), "enroll.onnx": enroll_graph(model)}
    facts = {"model_id": model.id, "sample_rate": model.sample_rate, "false_accept_rate": false_accept_rate}
    for graph in graphs.values():
        helper.set_model_props(graph, {key: json.dumps(value) for key, value in facts.items()})
    files = {name: graph.SerializeToString() for name, graph in graphs.items()}
    if voices:
        files[ROWS] = stored_rows(model, voices).tobytes()
        files[NAMES] = "".join(f"{voice.name}\n" for voice in voices).encode()
    return files


def _check_model(model: Model) -> None:
    frontend, calibration, scorers = model.frontend, model.calibration, [s.settings.scorer for s in model.systems]
    needs = {
        "frontend.spectra = true, deltas = 1 and no mean subtraction": frontend.spectra
        and frontend.deltas == 1
        and not frontend.mean_subtraction_seconds,
        "scorers that are cosine, or linear_svm with least_squares": all(
            scorer["kind"] == "cosine" or scorer.get("least_squares") for scorer in scorers
        ),
        "enrollment.whole = true": model.bundle.architecture.enrollment.whole,
        "a calibration by this edgesv": calibration.ordinary.names
        and calibration.voice_measures <= measure_names(model),
    }
    if lacking := [need for need, is_met in needs.items() if not is_met]:
        raise ModelError(f"{model.bundle.path}: a device needs {'; '.join(lacking)}, as the default model has")
