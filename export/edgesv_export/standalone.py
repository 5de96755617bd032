"""One self-contained graph from frames to calibrated scores, for some fixed voices and any onnxruntime."""

import dataclasses
import json
from collections.abc import Sequence
from functools import partial

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

from edgesv.arrays import under
from edgesv.decide.judge import Judge
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.model import bundle, policy
from edgesv.model.calibration import Look
from edgesv.model.loading import Model
from edgesv.scoring.system import System
from edgesv.voices.bank import VoiceBank
from edgesv.voices.lessons import with_lessons
from edgesv.voices.voiceprint import Voiceprint
from edgesv_export.calibrator import dullness, fused, needed
from edgesv_export.graph import Graph, Value, concat, ints
from edgesv_export.scoring_path import accumulate, scorer_graphs, t_norm


def standalone_scorer(model: Model, voices: list[Voiceprint], false_accept_rate: float) -> onnx.ModelProto:
    voices = [with_lessons(voice, model) for voice in voices]
    arrays = load_file(model.bundle.path / bundle.PARAMETERS)
    graph = Graph({name: partial(numpy_helper.from_array, array, name) for name, array in arrays.items()})
    given = graph.input("frames", ["frames", model.frontend.frame_size])
    count = given.op("Shape", end=1) / ints(2) * ints(2)
    frames = given.op("Slice", ints(0), count, ints(0))
    statistics, each = zip(*(_system_scores(system, frames, voices) for system in model.systems), strict=True)
    scores = concat([own.T for own in each], axis=1)
    bank, judge = VoiceBank(model, voices), Judge(model.calibration, range(len(voices)), false_accept_rate)
    seconds = count.op("Cast", to=TensorProto.FLOAT) / FRAME_RATE
    llr, noise = fused(model.calibration.fusion, scores, seconds), _noise_rise(model, statistics, seconds)
    dull = dullness(model.meter, frames.slice(1, model.frontend.cepstral_size))
    graph.output("llr", llr, [len(voices)])
    graph.output("needed", needed(judge, bank.calibrator, llr, seconds, dull) + noise, [len(voices)])
    graph.output("scores", scores, [len(voices), len(model.systems)])
    scorer = graph.model("edgesv standalone scorer")
    facts = {
        "voices": [voice.name for voice in voices],
        "systems": [system.name for system in model.systems],
        "frontend": dataclasses.asdict(model.frontend),
        "model_id": model.id,
        "false_accept_rate": false_accept_rate,
        "threshold": max(judge.usual_thresholds(bank.calibrator, Look.RECORDING)),
        "min_frames": round(policy.LEAST_SECONDS * FRAME_RATE),
    }
    helper.set_model_props(scorer, {key: json.dumps(value) for key, value in facts.items()})
    return scorer


def _noise_rise(model: Model, statistics: Sequence[Value], seconds: Value) -> Value:
    guard, weighted = model.noise_guard, seconds.graph.constant(0.0)
    for system, sums in zip(model.systems, statistics, strict=True):
        if system.name in guard.weights:
            weighted = weighted + sums @ np.array(guard.weights[system.name], np.float32)
    return (weighted / seconds + guard.bias).op("Relu")


def _system_scores(system: System, frames: Value, voices: list[Voiceprint]) -> tuple[Value, Value]:
    """The statistics (1, size), and the scores (1, voices)."""
    bank, graphs = system.bank([under(system.name, voice.arrays) for voice in voices]), scorer_graphs(system)
    constants = {name: frames.graph.constant(array) for name, array in bank.items()}
    memory = [frames.graph.constant(array) for array in system.kernel.start()]
    statistics = accumulate(system, frames, memory, constants).unsqueeze(0)
    if hasattr(graphs, "score_fixed"):
        return statistics, t_norm(system, graphs.score_fixed(system, statistics, bank))
    return statistics, t_norm(system, graphs.score(system, statistics, constants))
