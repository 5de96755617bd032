"""The generalized linear discriminant sequence kernel: means of monomials (Lee et al., section 3.1)."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgesv.arrays import Array
from edgesv.scoring.kernels import Kernel, Memory
from edgesv.settings import bounded


@dataclass(frozen=True)
class Settings:
    order: int = bounded(3, 1, 3)


class Glds(Kernel[Settings]):
    """With a 1 put before each frame, the monomials up to order k are the products of exactly k entries.

    One matrix product, of the order k - 1 terms with the frames, sums them all over time, so no frame's
    order k monomials are ever built.
    """

    @cached_property
    def layout(self) -> tuple[Array, Array]:
        """The entries (k - 1, terms) that make each lower term, and where each monomial lies in the product."""
        size, order = self.frontend.cepstral_size + 1, self.settings.order
        lower = list(itertools.combinations_with_replacement(range(size), order - 1))
        places = [row * size + last for row, term in enumerate(lower) for last in range(max(term, default=0), size)]
        return np.array(lower, np.int64).reshape(len(lower), order - 1).T, np.array(places, np.int64)

    @property
    def statistics_size(self) -> int:
        return math.comb(self.frontend.cepstral_size + self.settings.order, self.settings.order)

    def expand(self, frames: Array, memory: Memory) -> tuple[Array, ...]:
        """The monomials arise within the sum's product, and are never held for each frame."""
        return (frames,)

    def summed(self, *rows: Array) -> Array:
        (frames,) = rows
        factors, places = self.layout
        standardized = (self.cepstra(frames) - self.parameters["centre"]) / self.parameters["spread"]
        entries = np.vstack([np.ones(len(frames), np.float32), standardized.T])
        return (entries[factors].prod(axis=0) @ entries.T).take(places)

    def vectors(self, statistics: Array) -> Array:
        # The first monomial is the constant, so its sum is the number of frames.
        return statistics / (statistics[:, :1] + 1e-6) * self.parameters["scale"]


KERNEL = Glds
