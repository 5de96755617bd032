"""The fusion: a weight for each system, and then a gain and an offset that follow the amount of speech."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from edgesv.arrays import Array
from edgesv.model.calibration import Fusion
from edgesv.training.calibration.terms import rounded
from edgesv.training.calibration.trials import Trials

KNOT_SECONDS = np.array([0.25, 0.5, 1, 2, 4, 8, 16])
# Thousands of trials come from a few dozen speakers, so the weights are shrunk toward one another.
SHRINKAGE = 2 / 3  # for each target trial


def fit_fusion(trials: Trials, weights: Array | None = None) -> Fusion:
    """Without `weights`, they are fitted on what is left of the scores once risk has foreseen what it can."""
    trials = trials.only(trials.targets | trials.alike)
    targets = trials.targets
    if weights is None:
        known = np.column_stack(
            [*trials.voice.values(), trials.matching, np.log(trials.seconds), np.ones(len(targets))]
        )
        left = trials.scores - known @ np.linalg.lstsq(known[~targets], trials.scores[~targets])[0]
        weights = _non_negative_weights(left, targets, SHRINKAGE * targets.sum())
    # The ratio is for the home's own device. Poor channels and other devices would flatten it for everyone.
    usual = trials.own_device & trials.ordinary
    trials = trials.only(usual) if len(set(targets[usual].tolist())) == 2 else trials
    fused, targets = trials.scores @ weights, trials.targets
    shortness, knots = (1 / (1 + amount / 2) for amount in (trials.seconds, KNOT_SECONDS))
    centred = fused - fused.mean()
    slopes, bias = _logistic(np.column_stack([centred, centred * shortness, shortness]), targets)
    gains = slopes[0] + slopes[1] * knots
    gains = np.maximum(gains, 0.05 * np.abs(gains).max())
    return Fusion(*map(rounded, (weights, KNOT_SECONDS, gains, bias + slopes[2] * knots - gains * fused.mean())))


def _non_negative_weights(scores: Array, targets: Array, shrinkage: float) -> Array:
    """A score can only speak for a voice. With scores this alike, a free fit gives some the wrong sign."""
    weights, used = np.zeros(scores.shape[1]), np.ones(scores.shape[1], bool)
    while used.any():
        weights[used] = _logistic(scores[:, used], targets, shrinkage)[0]
        if weights.min() >= 0:
            break
        worst = (weights * scores.std(axis=0)).argmin()
        weights[worst], used[worst] = 0, False
    return weights


def _logistic(features: Array, targets: Array, shrinkage: float = 1.0) -> tuple[Array, float]:
    """Both classes weigh the same, so the log odds are a likelihood ratio."""
    centre, spread = features.mean(axis=0), features.std(axis=0) + 1e-6
    weights = np.where(targets, 1.0, targets.sum() / (~targets).sum())
    machine = LogisticRegression(alpha=shrinkage, max_iter=1000).fit((features - centre) / spread, targets, weights)
    slopes = machine.coef_[0] / spread
    return slopes, float(machine.intercept_[0] - slopes @ centre)
