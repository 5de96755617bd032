"""edgesv.voices.calibrator, as graph nodes for one window."""

from collections.abc import Sequence

import numpy as np

from edgesv.frontend.conditions import FLOOR, ConditionMeter
from edgesv.model.calibration import MATCHING, TEST_SECONDS, Calibration, Fusion, total
from edgesv.model.loading import Model
from edgesv.voices.calibrator import DULLER_NATS, WORST_SCORE
from edgesv_export.graph import Operand, Value, concat


def fused(fusion: Fusion, scores: Value, seconds: Value) -> Value:
    """(voices, systems) -> the log-likelihood ratios (voices,)."""
    knots = np.log(fusion.seconds)
    passed = ((seconds.op("Log") - knots[:-1]) / np.diff(knots)).op("Clip", 0.0, 1.0)
    gain, offset = ((passed * np.diff(column)).sum(0) + column[0] for column in (fusion.gains, fusion.offsets))
    return (scores * np.array(fusion.weights)).sum(1) * gain + offset


def heard_risk(calibration: Calibration, seconds: Value, dullness: Value, voices_dullness: Operand) -> Value:
    """(voices,): the part of the risk that depends on the speech."""
    duller = (dullness - voices_dullness).op("Relu") / DULLER_NATS
    cues = {TEST_SECONDS: seconds.op("Log"), MATCHING: (duller * duller).op("Neg").op("Exp")}
    return duller * 0.0 + total(calibration.risk, cues)


def rivals(llr: Value) -> Value:
    """(voices,): the others' mean. A lone voice's is too low for any term."""
    others = llr.length() - 1.0
    return (others > 0.0).pick((llr.sum(0, keep=True) - llr) / others, WORST_SCORE)


def noise_rise(model: Model, statistics: Sequence[Value], seconds: Value) -> Value:
    """From each system's statistics (1, size)."""
    guard, weighted = model.noise_guard, seconds.graph.constant(0.0)
    for system, sums in zip(model.systems, statistics, strict=True):
        if system.name in guard.weights:
            weighted = weighted + sums @ np.array(guard.weights[system.name], np.float32)
    return (weighted / seconds + guard.bias).op("Relu")


def condition_sums(meter: ConditionMeter, spectra: Value) -> Value:
    """As ConditionMeter.accumulate, of the frames' spectra."""
    changes = (spectra.slice(1, meter.bands) @ meter.slopes).op("Relu")
    terms = spectra.slice(1, 0, meter.bands), spectra * spectra, changes * changes
    return concat([spectra.length(), concat(terms, axis=1).sum(0)], axis=0)


def measures(meter: ConditionMeter, sums: Value) -> Value:
    """As ConditionMeter.measures, of one window."""
    means, bands = sums[1:] / sums[:1], meter.bands
    shape = means[:bands]
    ripple = shape @ meter.curvature
    squares = concat([means[bands : 2 * bands] - shape * shape, means[2 * bands :], ripple * ripple], axis=0)
    return concat([shape @ meter.edges, (squares @ meter.pooling).op("Max", FLOOR).op("Log")], axis=0)
