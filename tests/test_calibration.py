"""The calibration's parts, on trials whose truth is known."""

import numpy as np
import pytest
from scipy.stats import norm

from edgesv.frontend.conditions import MEASURES
from edgesv.model.calibration import Calibration, Term, total
from edgesv.training.calibration.fusion import fit_fusion
from edgesv.training.calibration.terms import fit_check, fit_levels, fit_terms, quantile_loss
from edgesv.training.calibration.trials import Trials
from edgesv.voices.bank import VoiceBank
from edgesv.voices.calibrator import Calibrator, Windows

COUNT = 30000


def test_the_fusion_recovers_a_known_likelihood_ratio():
    """The first system's is 2 s - 2. The other is noise."""
    rng = np.random.default_rng(0)
    targets, zeros = rng.random(COUNT) < 0.3, np.zeros(COUNT)
    scores = rng.normal(size=(COUNT, 2)) + np.outer(targets, [2, 0])
    seconds, yes = rng.uniform(0.5, 8, COUNT), zeros == 0
    fusion = fit_fusion(Trials({}, scores, seconds, zeros, zeros, targets, yes, zeros, yes))
    gain, offset = fusion.at(3.0)
    np.testing.assert_allclose([*gain * np.array(fusion.weights), offset], [2, 0, -2], atol=0.15)


def test_the_shipped_scores_rank_as_the_weighted_sum_does_whatever_the_voice_and_the_audio(model, ana, ben):
    bank, rng = VoiceBank(model, [ana, ben]), np.random.default_rng(0)
    raw = rng.normal(size=(50, 2, len(model.systems)))
    llr = bank.calibrator.llr(Windows(np.full(50, 2.0), raw, rng.normal(size=(50, 9)), rng.random(50)))
    np.testing.assert_array_equal(llr.argsort(axis=None), (raw @ model.calibration.fusion.weights).argsort(axis=None))


def test_a_score_that_is_not_a_number_accepts_no_one(model, ana):
    raw = np.full((1, 1, len(model.systems)), np.nan)
    assert VoiceBank(model, [ana]).calibrator.llr(Windows(np.ones(1), raw, np.zeros((1, 9)), np.zeros(1))) < -100


def test_the_risk_keeps_one_rate_for_all_conditions_and_no_term_against_its_direction():
    rng = np.random.default_rng(0)
    cues = {name: rng.uniform(0, 3, COUNT) for name in ("echo", "backward", "idle")}
    strangers = rng.normal(size=COUNT) + 1.5 * cues["echo"] - 0.3 * cues["backward"]
    terms = fit_terms(cues, [(name, 1) for name in cues], quantile_loss(strangers, 0.99))
    margins = strangers - total(terms, cues)
    accepted = margins > fit_levels(margins).at(0.01)
    assert [accepted[cues["echo"] // 1 == third].mean() for third in range(3)] == pytest.approx([0.01] * 3, rel=0.4)
    assert all(term.slope > 0 for term in terms) and "backward" not in {term.cue for term in terms}


def test_a_missing_measure_counts_as_the_worst(model):
    calibration = Calibration(risk=(Term("echo", 2.0, 1.0, worst=4.0),))
    risks = Calibrator(calibration, [{"echo": 0.0}, {"echo": 2.0}, {}], model.meter).risks
    assert risks.tolist() == [0, 2, 6]


@pytest.mark.parametrize(("count", "tolerance"), [(50000, 0.1), (1000, 0.4)])
def test_levels_give_their_rates_and_err_on_the_safe_side_beyond_the_data(count, tolerance):
    levels, rates = fit_levels(np.random.default_rng(0).normal(size=count)), np.array([0.3, 0.05, 0.01, 0.001])
    np.testing.assert_allclose([levels.at(rate) for rate in rates], norm.isf(rates), atol=tolerance)
    assert levels.at(1e-5) > norm.isf(1e-5)


def test_a_look_gets_only_its_share_of_the_rate():
    values = np.random.default_rng(0).normal(size=COUNT)
    assert np.mean(values > fit_levels(values, share=0.2).at(0.05)) == pytest.approx(0.01, rel=0.05)


def test_a_check_weighs_the_cue_that_tells():
    rng = np.random.default_rng(0)
    guilty = rng.random(4000) < 0.2
    cues = {"telling": rng.normal(size=4000) - 3 * guilty, "idle": rng.normal(size=4000)}
    rows = [dict(zip(cues, row, strict=True)) for row in zip(*cues.values(), strict=True)]
    odds = total(fit_check(rows, guilty, [("telling", -1), ("idle", 1)]).terms, cues)
    assert np.mean(odds[guilty] > fit_levels(odds[~guilty]).at(0.05)) == pytest.approx(norm.cdf(3 - 1.645), abs=0.04)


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
