"""The threshold for each false-accept rate, from how close impostors came."""

import dataclasses

import numpy as np
from sklearn.linear_model import LogisticRegression

from edgesv.arrays import Array
from edgesv.model.calibration import Thresholds
from edgesv.model.policy import Rules
from edgesv.training.calibration.trials import CloseCall

FALSE_ACCEPT_RATES = (0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001)
LEAST_FALSE_ACCEPTS = 10  # a rate with fewer than this behind it is extrapolated instead
LENGTH_CLASSES = (1.5, 4.0)
CLOSE_SHARE = 0.03
HOUSEHOLD = 4
HOUSEHOLD_RATE = 0.03
RIVAL_LEVELS = np.arange(-10, 2, 0.1).round(1)


def fit_thresholds(ordinary: list[CloseCall], poor: list[CloseCall], rules: Rules, safety_margin: float) -> Thresholds:
    """The levels come from the homes without a poor channel. The others' voices are odd, which adds to theirs."""
    levels, seconds, likeness = np.array([(c.level, c.audio_seconds, c.likeness) for c in (*ordinary, *poor)]).T
    lengths = np.searchsorted(LENGTH_CLASSES, seconds[: len(ordinary) or None])
    classes = [levels[: len(lengths)][lengths == length] for length in np.unique(lengths)]
    rates, thresholds, slope = worst_class_levels(classes, rules.lowest_level)
    known = np.isfinite(likeness)
    typical, likeness_slope = fit_likeness(likeness[known], levels[known])
    return Thresholds(rates, thresholds, slope, safety_margin, typical, min(likeness_slope, rules.most_likeness_slope))


def worst_class_levels(classes: list[Array], lowest: float = 0.0) -> tuple[tuple[float, ...], tuple[float, ...], float]:
    """Rates, the threshold that holds each in every class, and the slope at which to go on beyond them."""
    largest = max(classes, key=len)
    rates = [rate for rate in FALSE_ACCEPT_RATES if rate * len(largest) >= LEAST_FALSE_ACCEPTS] or [
        FALSE_ACCEPT_RATES[0]
    ]
    thresholds = np.max([_class_levels(calls, largest, np.array(rates)) for calls in classes], axis=0)
    thresholds = np.maximum.accumulate(thresholds)
    slope = np.polyfit(-np.log(rates[-4:]), thresholds[-4:], 1)[0] if len(rates) >= 4 else 0
    # For a true likelihood ratio, a nat more cuts false accepts e-fold or better; never assume more than that.
    return tuple(rates), tuple(np.maximum(thresholds, lowest).tolist()), max(1.0, float(slope))


def _class_levels(calls: Array, largest: Array, rates: Array) -> Array:
    """Where its worst few trials would set a small class's level, that goes on as the largest class's does."""
    measurable = np.maximum(rates, min(LEAST_FALSE_ACCEPTS / len(calls), FALSE_ACCEPT_RATES[0]))
    return np.quantile(calls, 1 - measurable) + np.quantile(largest, 1 - rates) - np.quantile(largest, 1 - measurable)


def fit_likeness(likeness: Array, levels: Array) -> tuple[float, float]:
    """The typical likeness of two voices, and how fast a third person's close calls grow with it."""
    if len(levels) * CLOSE_SHARE < 5 * LEAST_FALSE_ACCEPTS or not np.ptp(likeness):
        return 0.0, 0.0
    close = levels > np.quantile(levels, 1 - CLOSE_SHARE)
    slope = max(0.0, float(LogisticRegression().fit(likeness[:, None], close).coef_[0, 0]))
    return float(likeness.mean()), slope


def with_rival_level(rules: Rules, strangers: Array) -> Rules:
    """The highest level at which households of like voices let no more strangers in than the rate that they share.

    `strangers` holds the scores (utterances, HOUSEHOLD) of a stranger against each voice of a household.
    """
    if not rules.rival_slope or len(strangers) * HOUSEHOLD_RATE < LEAST_FALSE_ACCEPTS:
        return rules
    ranked = np.sort(strangers, axis=1)
    margins = ranked[:, -1] - np.quantile(strangers, 1 - HOUSEHOLD_RATE / HOUSEHOLD)
    for level in RIVAL_LEVELS[::-1].tolist():
        rules = dataclasses.replace(rules, rival_level=level)
        if np.mean(margins > [rules.rivalry(others) for others in ranked[:, :-1].tolist()]) <= HOUSEHOLD_RATE:
            break
    return rules
