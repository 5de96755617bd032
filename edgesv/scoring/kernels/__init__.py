"""The kernel interface. Each file here is one kernel, named as recipes name it, and defines `Settings` and `KERNEL`."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from edgesv.arrays import Array
from edgesv.frontend.spectra import FrontEndSettings

Memory = list[Array]


class Kernel[S](ABC):
    """Frames in, additive statistics out; statistics in, characteristic vector out."""

    # Parameters whose names start with one of these may be stored as int8.
    quantized: ClassVar[tuple[str, ...]] = ()

    def __init__(self, settings: S, frontend: FrontEndSettings, parameters: Mapping[str, Array]) -> None:
        self.settings = settings
        self.frontend = frontend
        self.parameters = parameters

    @property
    @abstractmethod
    def statistics_size(self) -> int: ...

    def start(self) -> Memory:
        """What a kernel with context carries from block to block, as it stands when an utterance begins."""
        return []

    @abstractmethod
    def expand(self, frames: Array, memory: Memory) -> tuple[Array, ...]:
        """(n, frame_size) with n even -> arrays with a row for each frame, or each pair. Replaces `memory`'s items."""

    @abstractmethod
    def summed(self, *rows: Array) -> Array:
        """Some of those rows -> (statistics_size,)."""

    def accumulate(self, frames: Array, memory: Memory) -> Array:
        return self.summed(*self.expand(frames, memory))

    def accumulate_blocks(self, blocks: Sequence[Array], memory: Memory) -> Array:
        """(blocks, statistics_size), for which the basis passes through the cache only once."""
        expanded, edges = self.expand(np.concatenate(blocks), memory), np.cumsum([0, *map(len, blocks)])
        rows = itertools.pairwise((edges * len(expanded[0]) // edges[-1]).tolist())
        return np.stack([self.summed(*(array[start:stop] for array in expanded)) for start, stop in rows])

    @abstractmethod
    def vectors(self, statistics: Array) -> Array:
        """(windows, statistics_size) -> (windows, vector size)."""

    def cepstra(self, frames: Array) -> Array:
        return frames[:, : self.frontend.cepstral_size]
