"""edgesv.voices.calibrator and edgesv.frontend.conditions, as graph nodes for one window and some fixed voices."""

import numpy as np

from edgesv.frontend.conditions import FLOOR, ConditionMeter
from edgesv.model.conditions import MAX_LOG_FACTOR
from edgesv.model.policy import MOST_RIVALRY, Rules
from edgesv.voices.calibrator import Calibrator
from edgesv_export.graph import Value, concat


def calibrated(
    calibrator: Calibrator, meter: ConditionMeter, spectra: Value, scores: Value, seconds: Value
) -> tuple[Value, Value]:
    """scores (voices, systems) -> the log-likelihood ratios (voices,), and the thresholds' rise."""
    fusion, conditions = calibrator.calibration.fusion, calibrator.calibration.conditions
    knots = np.log(fusion.seconds)
    passed = ((seconds.op("Log") - knots[:-1]) / np.diff(knots)).op("Clip", 0.0, 1.0)
    gain, measure_gain, offset = (
        (passed * np.diff(column)).sum(0) + column[0] for column in (fusion.gains, fusion.measure_gains, fusion.offsets)
    )
    weighted = scores * np.array(fusion.weights) * gain
    offsets = measure_gain * calibrator.terms + offset - calibrator.discounts
    if not conditions:
        return weighted.sum(1) + offsets, scores.graph.constant(0.0)
    centres, spreads, lows, highs, watched = conditions.test.tables
    measures = concat([seconds.op("Log"), _measures(meter, spectra)], axis=0).take(calibrator.columns)
    inside = measures.op("Max", lows).op("Min", highs)
    test, voices = (inside - centres) / spreads, calibrator.standardized
    of_test, of_voice, of_gaps, bias, output, output_bias = conditions.layers
    gaps = (test.take(conditions.shared[0]) - voices[:, conditions.shared[1]]).op("Abs")
    outputs = (gaps @ of_gaps + test @ of_test + (voices @ of_voice + bias)).op("Tanh") @ output + output_bias
    duller = (test * conditions.dullness[0]).sum(0) - voices @ conditions.dullness[1]
    dull = (duller - conditions.dull_start) / (conditions.dull_full - conditions.dull_start)
    shares = dull.op("Max", np.maximum(conditions.odd_share * calibrator.oddness, conditions.least_share)).op(
        "Min", 1.0
    )
    outputs = outputs * shares.unsqueeze(1)
    factors = (outputs.slice(1, 0, -1).op("Tanh") * MAX_LOG_FACTOR).op("Exp")
    rise = ((measures - inside).op("Abs") * watched).sum(0) * conditions.unfamiliar_slope
    rise = rise + shares * conditions.corrected_rise
    return (weighted * factors).sum(1) + offsets + outputs.slice(1, -1).sum(1), rise


def rivalry(rules: Rules, llr: Value, voices: int) -> Value:
    excess = llr - rules.rival_level
    rise = (excess.sum(0, keep=True) - excess) * (rules.rival_slope / voices)
    return rise.op("Clip", -rules.rival_relief * np.log(voices), MOST_RIVALRY)


def _measures(meter: ConditionMeter, spectra: Value) -> Value:
    def mean(value: Value) -> Value:
        return value.op("ReduceMean", axes=[0], keepdims=0)

    shapes, deltas = spectra.slice(1, 0, meter.bands), spectra.slice(1, meter.bands)
    shape, changes = mean(shapes), (deltas @ meter.slopes).op("Relu")
    ripple = shape @ meter.curvature
    squares = [*(mean(value * value) for value in (shapes - shape, deltas, changes)), ripple * ripple]
    return concat([shape @ meter.edges, (concat(squares, axis=0) @ meter.pooling).op("Max", FLOOR).op("Log")], axis=0)
