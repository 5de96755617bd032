"""One self-contained graph from frames to calibrated scores, for some fixed voices and any onnxruntime."""

import dataclasses
import json

import numpy as np
import onnx
from onnx import TensorProto, helper

from edgesv.arrays import under
from edgesv.decide.judge import Judge, rise
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.model import policy
from edgesv.model.calibration import RISK, RIVALS, Look
from edgesv.model.loading import Model
from edgesv.scoring.system import System
from edgesv.voices.bank import VoiceBank
from edgesv.voices.lessons import with_lessons
from edgesv.voices.voiceprint import Voiceprint
from edgesv_export.calibrator import condition_sums, fused, heard_risk, measures, noise_rise, rivals
from edgesv_export.graph import Value, concat, ints
from edgesv_export.scoring_path import accumulate, scorer_graphs, self_contained, t_norm


def standalone_scorer(model: Model, voices: list[Voiceprint], false_accept_rate: float) -> onnx.ModelProto:
    voices = [with_lessons(voice, model) for voice in voices]
    graph = self_contained(model)
    given = graph.input("frames", ["frames", model.frontend.frame_size])
    count = given.op("Shape", end=1) / ints(2) * ints(2)
    frames = given.op("Slice", ints(0), count, ints(0))
    statistics, each = zip(*(_system_scores(system, frames, voices) for system in model.systems), strict=True)
    scores = concat([own.T for own in each], axis=1)
    bank, judge = VoiceBank(model, voices), Judge(model.calibration, range(len(voices)), false_accept_rate)
    seconds = count.op("Cast", to=TensorProto.FLOAT) / FRAME_RATE
    llr, meter, own = fused(model.calibration.fusion, scores, seconds), model.meter, bank.calibrator
    dullness = graph.constant(0.0)
    if meter.names:
        dullness = measures(meter, condition_sums(meter, frames.slice(1, model.frontend.cepstral_size))) @ meter.dulling
    risk = heard_risk(model.calibration, seconds, dullness, np.nan_to_num(own.dullness, nan=1e3)) + own.risks
    household, cues = model.calibration.household(len(voices)), {RISK: risk, RIVALS: rivals(llr)}
    needed = noise_rise(model, statistics, seconds) + rise(household, cues, np.array(own.clarity), judge.alone)
    graph.output("llr", llr, [len(voices)])
    graph.output("needed", needed + (own.guards + judge.levels[Look.RECORDING]), [len(voices)])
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


def _system_scores(system: System, frames: Value, voices: list[Voiceprint]) -> tuple[Value, Value]:
    """The statistics (1, size), and the scores (1, voices)."""
    bank, graphs = system.bank([under(system.name, voice.arrays) for voice in voices]), scorer_graphs(system)
    constants = {name: frames.graph.constant(array) for name, array in bank.items()}
    memory = [frames.graph.constant(array) for array in system.kernel.start()]
    statistics = accumulate(system, frames, memory, constants).unsqueeze(0)
    if hasattr(graphs, "score_fixed"):
        return statistics, t_norm(system, graphs.score_fixed(system, statistics, bank))
    return statistics, t_norm(system, graphs.score(system, statistics, constants))
