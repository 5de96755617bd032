"""Fitting of sums of hinges, each in a given direction, and of the levels at which such a sum is read."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from edgesv.arrays import Array
from edgesv.model import policy
from edgesv.model.calibration import Check, Levels, Term, total

RATES = (policy.PLAIN_RATE, 0.5, 0.35, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001)
LEAST_ERRORS = 8  # a rate with fewer than this behind it is extrapolated instead
KNOTS = (1, 75)  # percentiles, counted in the cue's direction
QUANTILE = 0.99  # the default rate's
SHRINKAGE = 3e-4  # thousands of trials come from a few dozen speakers
SMOOTHING = 0.2  # of a quantile's kink, in nats
# Of fitted values: the cost, and its gradient.
Loss = Callable[[Array], tuple[float, Array]]


def fit_terms(cues: Mapping[str, Array], directions: Sequence[tuple[str, int]], loss: Loss) -> tuple[Term, ...]:
    """With an offset, which is not kept.

    No slope may turn against its direction. A free fit gives some the wrong sign, which fails on new speakers.
    """
    units = [
        Term(name, sign / spread, sign * knot, sign * np.percentile(sign * cues[name], 99))
        for name, sign in directions
        if name in cues and (spread := cues[name].std()) > 1e-6
        for knot in np.unique(np.percentile(sign * cues[name], KNOTS))
    ]
    columns = np.column_stack([*(total((unit,), cues) for unit in units), np.ones(len(next(iter(cues.values()))))])
    shrunk = SHRINKAGE * (np.arange(columns.shape[1]) < len(units))

    def cost_and_gradient(weights: Array) -> tuple[float, Array]:
        cost, gradient = loss(columns @ weights)
        return cost + shrunk @ weights**2, gradient @ columns + 2 * shrunk * weights

    bounds = [(0 if is_term else None, None) for is_term in shrunk > 0]
    weights = minimize(cost_and_gradient, 0 * shrunk, jac=True, method="L-BFGS-B", bounds=bounds).x
    kept = ((unit, weight) for unit, weight in zip(units, weights, strict=False) if weight > 0.01)
    return tuple(Term(unit.cue, *rounded([unit.slope * weight, unit.knot, unit.worst])) for unit, weight in kept)


def columns_of(rows: Sequence[Mapping[str, float]]) -> dict[str, Array]:
    return {name: np.array([row[name] for row in rows]) for name in sorted(rows[0])}


def quantile_loss(values: Array, share: float = QUANTILE) -> Loss:
    def loss(fitted: Array) -> tuple[float, Array]:
        above = (values - fitted) / SMOOTHING
        cost = SMOOTHING * np.mean((share - 1) * above + np.logaddexp(0, above))
        return cost, (1 - share - expit(above)) / len(values)

    return loss


def fit_check(rows: Sequence[Mapping[str, float]], guilty: Array, directions: Sequence[tuple[str, int]]) -> Check:
    """A logistic regression in which both classes weigh the same. It has no levels yet."""
    if len(set(guilty.tolist())) < 2:
        return Check()
    signs, shares = np.where(guilty, 1, -1), 0.5 / np.bincount(guilty)[guilty.astype(int)]

    def loss(odds: Array) -> tuple[float, Array]:
        return shares @ np.logaddexp(0, -signs * odds), -shares * signs * expit(-signs * odds)

    return Check(fit_terms(columns_of(rows), directions, loss))


def fit_levels(values: Array, share: float = 1.0) -> Levels:
    """The level that `share` of each rate of the values exceed. Nothing reaches it if there are none."""
    if not len(values):
        return Levels()
    rates = np.array([rate for rate in RATES if share * rate * len(values) >= LEAST_ERRORS] or RATES[:1])
    levels = np.quantile(values, 1 - share * rates)
    # A bell's tail falls ever faster, so the slope of the measured part errs on the safe side.
    slope = np.polyfit(-np.log(rates[-5:]), levels[-5:], 1)[0] if len(rates) > 2 else 1
    return Levels(rounded(rates), rounded(levels), round(max(0.0, float(slope)), 3))


def rounded(values: Array | Sequence[float]) -> tuple[float, ...]:
    return tuple(float(f"{value:.5g}") for value in values)
