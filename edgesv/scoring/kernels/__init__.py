"""The kernel interface. Each file here is one kernel, named as recipes name it, and defines `Settings` and `KERNEL`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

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
    def accumulate(self, frames: Array, memory: Memory) -> Array:
        """(n, frame_size) with n even -> (statistics_size,) sums. Replaces the items of `memory`."""

    @abstractmethod
    def vectors(self, statistics: Array) -> Array:
        """(windows, statistics_size) -> (windows, vector size)."""

    def cepstra(self, frames: Array) -> Array:
        return frames[:, : self.frontend.cepstral_size]
