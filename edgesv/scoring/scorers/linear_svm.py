"""A linear SVM against the background, collapsed to one weight vector with NAP folded in."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgesv.arrays import Array, Arrays
from edgesv.scoring.scorers import LinearScorer
from edgesv.scoring.scorers._svm import SvmScorer, solve
from edgesv.settings import bounded


@dataclass(frozen=True)
class Settings:
    cost: float = bounded(1.0, 1e-6, 1e6)
    # Score the distance along the SVM's direction, which does not shrink for a voice that is easy to separate.
    unit_weights: bool = False
    # The squared error in place of the hinge. It has a closed form, so enrolling needs no scikit-learn.
    least_squares: bool = False


class LinearSvm(SvmScorer[Settings], LinearScorer[Settings]):
    def enroll(self, pieces: Array, whole: Array) -> Arrays:
        positives = self.without_nuisance(self.vectors(pieces))
        if self.settings.least_squares:
            duals, bias = self._least_squares(positives)
        else:
            duals, bias = solve(self.products(positives), len(positives), self.settings.cost)
        weights = duals[: len(positives)] @ positives + self.background_sum(duals[len(positives) :])
        if self.settings.unit_weights:
            weights, bias = weights / np.linalg.norm(weights), 0 * bias
        return {"weights": weights, "bias": bias}

    @cached_property
    def background_inverse(self) -> Array:
        products = self.background_products()
        return np.linalg.inv(products + 1 + np.eye(len(products), dtype=np.float32) / self.settings.cost)

    def _least_squares(self, positives: Array) -> tuple[Array, Array]:
        """Solves (products + 1 + ridge) duals = labels by blocks. The 1 is the bias, and both classes weigh alike."""
        inverse, count = self.background_inverse, len(positives)
        across = self.across(positives) + 1
        reduced = across @ inverse
        ridge = np.eye(count) * count / (len(inverse) * self.settings.cost)
        own = np.linalg.solve(positives @ positives.T + 1 + ridge - reduced @ across.T, 1 + reduced.sum(axis=1))
        duals = np.concatenate([own, -inverse.sum(axis=1) - own @ reduced], dtype=np.float32)
        return duals, duals.sum(keepdims=True)


SCORER = LinearSvm
