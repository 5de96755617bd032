"""edgesv.voices.calibrator and edgesv.decide.judge, as graph nodes for one window and some fixed voices."""

import numpy as np

from edgesv.decide.judge import Judge, rivals
from edgesv.frontend.conditions import FLOOR, ConditionMeter
from edgesv.model.calibration import MATCHING, RIVALS, TEST_SECONDS, Fusion, Look
from edgesv.voices.calibrator import DULLER_NATS, Calibrator
from edgesv_export.graph import Value, concat


def fused(fusion: Fusion, scores: Value, seconds: Value) -> Value:
    """(voices, systems) -> the log-likelihood ratios (voices,)."""
    knots = np.log(fusion.seconds)
    passed = ((seconds.op("Log") - knots[:-1]) / np.diff(knots)).op("Clip", 0.0, 1.0)
    gain, offset = ((passed * np.diff(column)).sum(0) + column[0] for column in (fusion.gains, fusion.offsets))
    return (scores * np.array(fusion.weights)).sum(1) * gain + offset


def needed(judge: Judge, calibrator: Calibrator, llr: Value, seconds: Value, dullness: Value) -> Value:
    """(voices,), but for the noise guard."""
    calibration, result = judge.calibration, llr.graph.constant(calibrator.risks + judge.levels[Look.RECORDING])
    others = rivals(llr.sum(0, keep=True) - llr, len(judge.household), calibration.usual_rival)
    duller = (dullness - np.nan_to_num(calibrator.dullness, nan=1e3)).op("Relu") / DULLER_NATS
    cues = {TEST_SECONDS: seconds.op("Log"), RIVALS: others, MATCHING: (duller * duller).op("Neg").op("Exp")}
    rises = dict.fromkeys(cues, llr * 0.0)
    for term in (term for term in calibration.risk if term.cue in cues):
        rises[term.cue] = rises[term.cue] + ((cues[term.cue] - term.knot) * term.slope).op("Relu")
    shortfall = (rises[RIVALS] - judge.alone).op("Neg").op("Relu") * np.array(calibrator.clarity)
    return result + shortfall + rises[RIVALS] + rises[TEST_SECONDS] + rises[MATCHING]


def dullness(meter: ConditionMeter, spectra: Value) -> Value:
    def mean(value: Value) -> Value:
        return value.op("ReduceMean", axes=[0], keepdims=0)

    if not meter.names:
        return spectra.graph.constant(0.0)
    shapes, deltas = spectra.slice(1, 0, meter.bands), spectra.slice(1, meter.bands)
    shape, changes = mean(shapes), (deltas @ meter.slopes).op("Relu")
    ripple = shape @ meter.curvature
    squares = [*(mean(value * value) for value in (shapes - shape, deltas, changes)), ripple * ripple]
    pooled = (concat(squares, axis=0) @ meter.pooling).op("Max", FLOOR).op("Log")
    return concat([shape @ meter.edges, pooled], axis=0) @ meter.dulling
