"""Gaussian mixtures with diagonal covariances. Their estimation is in edgesv.training.em."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgesv.arrays import Array, Arrays

# exp() below this would soon give denormals, which are slow, and adds nothing to a float32 sum.
MIN_LOG_RATIO = -30.0


def softmax(log_weights: Array) -> Array:
    """Over the last axis, in place."""
    log_weights -= log_weights.max(axis=-1, keepdims=True)
    np.exp(np.maximum(log_weights, MIN_LOG_RATIO, out=log_weights), out=log_weights)
    log_weights /= log_weights.sum(axis=-1, keepdims=True)
    return log_weights


def log_sum_exp(values: Array, axis: int) -> Array:
    top = values.max(axis=axis, keepdims=True)
    return top.squeeze(axis) + np.log(np.exp(np.maximum(values - top, MIN_LOG_RATIO)).sum(axis=axis))


@dataclass(frozen=True)
class Gmm:
    weights: Array  # (components,)
    means: Array  # (components, size)
    deviations: Array  # (components, size)

    @classmethod
    def of(cls, parameters: Mapping[str, Array]) -> "Gmm":
        return cls(parameters["weights"], parameters["means"], parameters["deviations"])

    def arrays(self) -> Arrays:
        return {"weights": self.weights, "means": self.means, "deviations": self.deviations}

    @cached_property
    def _terms(self) -> tuple[Array, Array]:
        """log(w N(x)) = [x, x^2] . [m / s^2, -1 / 2s^2] + log w - sum(log s + m^2 / 2s^2), less a constant."""
        precisions = self.deviations**-2
        linear = np.hstack([self.means * precisions, -0.5 * precisions])
        constant = np.log(self.weights) - (np.log(self.deviations) + 0.5 * self.means**2 * precisions).sum(axis=1)
        return np.ascontiguousarray(linear.T), constant

    def log_joint(self, frames: Array) -> Array:
        """(n, size) -> (n, components): log weight plus log density, up to a shared constant."""
        linear, constant = self._terms
        joint = np.concatenate([frames, frames * frames], axis=1) @ linear
        joint += constant
        return joint

    def best(self, frames: Array, count: int) -> tuple[Array, Array]:
        """The `count` likeliest components of each frame, in no order: their numbers and log joints (n, count)."""
        joint = self.log_joint(frames)
        chosen = np.argpartition(joint, -count, axis=1)[:, -count:]
        return chosen, joint[np.arange(len(frames))[:, None], chosen]

    def shortlist(self, frames: Array, count: int) -> tuple[Array, Array, Array]:
        """As `best`, and the frame standardized by each (n, count, size)."""
        chosen, joint = self.best(frames, count)
        standardized = frames[:, None] - self.means.take(chosen, axis=0)
        standardized /= self.deviations.take(chosen, axis=0)
        return chosen, joint, standardized
