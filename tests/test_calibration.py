"""The calibration's parts, on trials whose true likelihood ratio is known."""

import dataclasses

import numpy as np
import pytest
from scipy.stats import norm

from edgesv.frontend.conditions import MEASURES
from edgesv.model.calibration import Calibration, Thresholds
from edgesv.model.conditions import Conditions
from edgesv.model.policy import Rules
from edgesv.training.calibration.conditions import fit_conditions
from edgesv.training.calibration.fitting import LEVELS
from edgesv.training.calibration.fusion import fit_fusion
from edgesv.training.calibration.thresholds import (
    HOUSEHOLD,
    HOUSEHOLD_RATE,
    fit_likeness,
    with_rival_level,
    worst_class_levels,
)
from edgesv.training.calibration.trials import Trials
from edgesv.voices.calibrator import Calibrator, Windows

COUNT = 30000
AMPLE = np.log(15)


def rate(calibration, score, test_treble=0.0, **voice):
    calibrator = Calibrator(calibration, [{"log_seconds": AMPLE, "echo": 0, "treble": 0} | voice], ["treble"])
    return calibrator, calibrator.apply(
        Windows(np.array([3.0]), np.array([[[score, 0.0]]]), np.array([[test_treble]]), np.zeros(1))
    )


@pytest.fixture(scope="module")
def calibration():
    """One system's llr is 2 s - 2, before a shift by the voice's echo less the gap in treble. The other is noise."""
    rng = np.random.default_rng(0)
    targets, echo, trebles = rng.random(COUNT) < 0.3, rng.normal(size=COUNT), rng.uniform(-2, 2, (2, COUNT))
    scores = rng.normal(size=(COUNT, 2))
    scores[:, 0] += 2 * targets + echo - np.abs(trebles[0] - trebles[1])
    test = {"log_seconds": rng.uniform(0, 2.3, COUNT), "treble": trebles[0]}
    trials = Trials(
        scores, test, {"log_seconds": rng.uniform(1, 3, COUNT), "echo": echo, "treble": trebles[1]}, targets
    )
    fusion = fit_fusion(trials, cost=1.0)
    return Calibration(fusion, fit_conditions(trials, fusion, seed=0))


@pytest.mark.parametrize(("score", "echo", "gap"), [(1, 0, 0), (2, 0, 0), (2, 1, 0), (0, 0, 2), (0, 0, 1), (-1, 0, 1)])
def test_the_fit_recovers_a_known_likelihood_ratio(calibration, score, echo, gap):
    calibrated = rate(calibration, score, gap / 2, echo=echo, treble=-gap / 2)[1]
    assert calibrated.llr[0, 0] == pytest.approx(2 * (score - echo + gap) - 2, abs=0.4)
    assert not calibrated.rises.any() and not calibrated.poor.any()


def test_unfamiliar_audio_on_either_side_raises_the_threshold(calibration):
    near, far = (rate(calibration, 1, treble)[1] for treble in (2.3, 9))
    assert 0 < near.rises[0, 0] < 1 < far.rises[0, 0] and (near.poor[0, 0], far.poor[0, 0]) == (False, True)
    assert rate(calibration, 1, treble=9)[0].voice_rises[0] > far.rises[0, 0]


def test_a_brief_enrollment_or_a_missing_measure_raises_the_threshold(calibration):
    ample, brief, lacking = (
        rate(calibration, 1, **voice) for voice in ({}, {"log_seconds": np.log(2.5)}, {"echo": np.nan})
    )
    assert ample[0].voice_rises[0] == 0 and brief[0].voice_rises[0] > 1 and lacking[0].voice_rises[0] > 1
    assert -20 < lacking[1].llr[0, 0] < ample[1].llr[0, 0]


def test_measures_that_are_not_numbers_accept_no_one(calibration):
    assert rate(calibration, 9, np.nan)[1].llr[0, 0] < -100


@pytest.mark.parametrize(("count", "tolerance"), [(50000, 0.1), (400, 0.3)])
def test_thresholds_hold_in_the_worst_class_however_small(count, tolerance):
    rng = np.random.default_rng(0)
    rates, thresholds, _ = worst_class_levels([rng.normal(0, 1, 50000), rng.normal(1, 1, count)])
    np.testing.assert_allclose(thresholds, 1 + norm.isf(rates), atol=tolerance)


def test_voices_that_come_out_alike_raise_the_threshold():
    rng = np.random.default_rng(0)
    devices = rng.normal(size=COUNT)
    typical, slope = fit_likeness(3 * devices + rng.normal(0, 3, COUNT), devices + rng.normal(0, 2, COUNT))
    plain = Thresholds((0.1, 0.001), (1.0, 5.0))
    fitted = dataclasses.replace(plain, typical_likeness=typical, likeness_slope=slope)
    unlike, like = (fitted.household(0.01, np.full((3, 3), likeness))[0] for likeness in (-10, 10))
    assert plain.level(0.01) < unlike == plain.household(0.01, np.zeros((3, 3)))[0] < like
    assert plain.household(0.01, np.zeros((3, 3))) == pytest.approx([plain.level(0.01 / 3)] * 3)
    assert fit_likeness(rng.normal(0, 4, COUNT), devices)[1] < 0.02


def test_the_condition_measures_equal_their_plain_formulas(model):
    frames = np.random.default_rng(0).normal(0, np.linspace(0.5, 2, 176), (60, 176)).astype(np.float32)
    sums = sum(model.meter.accumulate(part) for part in np.split(frames, [14, 40]))
    found = dict(zip(MEASURES, model.meter.measures(sums[None])[0], strict=True))
    shapes, deltas = frames[:, 48:112], frames[:, 112:]
    expected = {
        "treble": shapes[:, 51:57].mean() - shapes[:, 16:42].mean(),
        "range1": np.log(shapes[:, 16:32].var(axis=0).mean()),
        "motion3": np.log(np.mean(deltas[:, 48:] ** 2)),
        "fall": np.log(np.mean(np.minimum(deltas.mean(axis=1), 0) ** 2)),
        "ripple": np.log(np.mean(np.diff(shapes.mean(axis=0), 2)[16:] ** 2)),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-3)


def test_households_of_strangers_keep_the_rate_that_their_voices_share():
    rng = np.random.default_rng(0)
    # Each utterance has a shift that all the voices share, as in a home.
    fitting, unseen = rng.normal(-3, 1, (2, 6000, HOUSEHOLD)) + rng.normal(0, 1.5, (2, 6000, 1))
    rules = with_rival_level(Rules(rival_slope=0.7, rival_relief=2), fitting)
    level, ranked = np.quantile(fitting, 1 - HOUSEHOLD_RATE / HOUSEHOLD), np.sort(unseen, axis=1)
    thresholds = level + np.array([rules.rivalry(others) for others in ranked[:, :-1].tolist()])
    assert np.mean(ranked[:, -1] > thresholds) == pytest.approx(HOUSEHOLD_RATE, rel=0.35)
    assert np.median(thresholds) < level - 1


def test_only_a_test_that_is_duller_than_the_voice_is_corrected_and_meets_the_rise():
    rng = np.random.default_rng(0)
    targets, ranges = rng.random(COUNT) < 0.3, rng.uniform(-2, 2, (2, COUNT))
    scores = rng.normal(size=(COUNT, 1)) + (2 * targets - np.maximum(0, ranges[1] - ranges[0]))[:, None]
    test, voice = (
        {"log_seconds": rng.uniform(1, 3, COUNT), "treble": rng.normal(size=COUNT), "range0": r} for r in ranges
    )
    fusion = fit_fusion(trials := Trials(scores, test, voice, targets), cost=1.0)
    corrected, plain = (
        Calibrator(
            Calibration(fusion, conditions), [{"log_seconds": AMPLE, "treble": 0, "range0": 1}], ["treble", "range0"]
        ).apply(Windows(np.full(3, 5.0), np.ones((3, 1, 1)), np.array([[0, 1.8], [0, 0.8], [0, -1.8]]), np.zeros(3)))
        for conditions in (fit_conditions(trials, fusion, 0, LEVELS), Conditions())
    )
    np.testing.assert_allclose(corrected.llr[:2], plain.llr[:2], atol=1e-5)
    assert corrected.llr[2, 0] > plain.llr[2, 0] + 2
    assert corrected.rises[:, 0].tolist() == [0, 0, LEVELS.corrected_rise]


def test_a_little_oddness_raises_the_threshold_and_more_comes_off_the_score(calibration):
    def with_oddness(amount):
        wanted = {"copy_limit": -amount, "ordinary_radius": 1e6, "odd_slope": 2.0, "odd_limit": 4.0, "odd_rise": 1.0}
        wanted["far_slope"] = 0.5
        conditions = dataclasses.replace(calibration.conditions, **wanted)
        calibrator, calibrated = rate(dataclasses.replace(calibration, conditions=conditions), 2)
        return calibrator.voice_rises[0], calibrated.llr[0, 0], calibrated.poor[0, 0]

    rises, scores, poor = np.array([with_oddness(amount) for amount in (0, 0.25, 1.5, 9)]).T
    np.testing.assert_allclose(
        [rises, scores[0] - scores, poor], [[0, 0.5, 1, 1], [0, 0, 2, 4.5], [0, 0, 1, 1]], atol=1e-5
    )
