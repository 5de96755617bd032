"""A higher threshold for sound that the speech detector let through, but that is unlike speech as a whole.

A score only weighs a voice against other people, so music or a motor can come out more like the voice than they do.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from edgesv.arrays import Array, Arrays, Row
from edgesv.scoring.system import System
from edgesv.settings import bounded


@dataclass(frozen=True)
class NoiseGuard:
    """rise = max(0, weights . statistics / seconds + bias), in nats. The default raises nothing."""

    weights: dict[str, Row] = field(default_factory=dict, metadata={"range": (-1e9, 1e9)})  # by system
    bias: float = bounded(0.0, -1e9, 1e9)

    def __post_init__(self) -> None:
        if self.bias and not self.weights:
            raise ValueError("the noise guard has a bias but no weights")

    def row(self, systems: Sequence[System], sizes: Iterable[int]) -> Array:
        """The weights for those systems' statistics end to end, with zeros for a system that has none."""
        parts = (self.weights.get(system.name) or np.zeros(size) for system, size in zip(systems, sizes, strict=True))
        return np.concatenate([*parts], dtype=np.float32)

    def rises(self, weighted_sums: Array | float, seconds: Array) -> Array:
        return np.maximum(weighted_sums / seconds + self.bias, 0)

    def weighted(self, statistics: Arrays) -> float:
        """Of each system's statistics, by name."""
        return float(sum(statistics[name] @ row for name, row in self.weights.items()))


def voice_independent(systems: Sequence[System]) -> list[System]:
    """The guard can weigh only these, whose statistics are the same whoever is enrolled."""
    return [system for system in systems if not system.scorer.sums_per_voice]


def statistics_of(systems: Sequence[System], frames: Array) -> Arrays:
    """Of one whole utterance, for each of the systems that is voice-independent."""
    return {s.name: s.kernel.accumulate(frames, s.kernel.start()) for s in voice_independent(systems)}
