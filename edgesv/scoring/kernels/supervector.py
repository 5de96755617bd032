"""The GMM supervector kernel: MAP-adapted means, KL-normalized (Lee et al., section 3.2)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgesv.arrays import Array
from edgesv.scoring.gmm import Gmm, softmax
from edgesv.scoring.kernels import Kernel, Memory
from edgesv.settings import bounded


@dataclass(frozen=True)
class Settings:
    gaussians: int = bounded(128, 1, 8192)
    relevance: float = bounded(16.0, 0.01, 1000)
    iterations: int = bounded(8, 1, 1000)


class Supervector(Kernel[Settings]):
    """The statistics are each component's count, then each component's sum of frames."""

    @cached_property
    def ubm(self) -> Gmm:
        return Gmm.of(self.parameters)

    @cached_property
    def _kl_scale(self) -> Array:
        return np.sqrt(self.ubm.weights)[:, None] / self.ubm.deviations

    @property
    def statistics_size(self) -> int:
        return self.settings.gaussians * (1 + self.frontend.cepstral_size)

    def expand(self, frames: Array, memory: Memory) -> tuple[Array, ...]:
        return (cepstra := self.cepstra(frames)), softmax(self.ubm.log_joint(cepstra))

    def summed(self, *rows: Array) -> Array:
        cepstra, posteriors = rows
        return np.concatenate([posteriors.sum(axis=0), (posteriors.T @ cepstra).ravel()])

    def mean_shifts(self, statistics: Array) -> Array:
        """(windows, gaussians, size) adapted means less the UBM's: (sum - count * mean) / (count + relevance)."""
        gaussians = self.settings.gaussians
        counts = statistics[:, :gaussians, None]
        sums = statistics[:, gaussians:].reshape(len(statistics), gaussians, -1)
        return (sums - counts * self.ubm.means) / (counts + self.settings.relevance)

    def vectors(self, statistics: Array) -> Array:
        return (self.mean_shifts(statistics) * self._kl_scale).reshape(len(statistics), -1)


KERNEL = Supervector
