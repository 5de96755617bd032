"""The scorer interface. Each file here is one scorer, named as recipes name it, and defines `Settings` and `SCORER`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from edgesv.arrays import Array, Arrays, unit_rows
from edgesv.scoring.kernels import Kernel, Memory


class Scorer[S](ABC):
    """Turns a kernel's statistics into a voice, and scores statistics against many voices at once.

    `voices` is always the arrays of `enroll`, stacked along a new first axis.
    """

    quantized: ClassVar[tuple[str, ...]] = ()
    # True when `accumulate` sums something of its own for each voice, in place of the kernel's statistics.
    sums_per_voice: ClassVar[bool] = False

    def __init__(self, settings: S, kernel: Kernel[Any], parameters: Mapping[str, Array]) -> None:
        self.settings = settings
        self.kernel = kernel
        self.parameters = parameters

    def statistics_size(self, voice_count: int) -> int:
        return self.kernel.statistics_size

    def accumulate(self, frames: Array, memory: Memory, voices: Arrays) -> Array:
        return self.kernel.accumulate(frames, memory)

    @abstractmethod
    def enroll(self, pieces: Array, whole: Array) -> Arrays:
        """The kernel's statistics of some pieces of the speech (pieces, size), and of all of it (size,) -> a voice."""

    @abstractmethod
    def score(self, statistics: Array, voices: Arrays) -> Array:
        """(windows, statistics_size) -> (windows, voices)."""


class VectorScorer[S](Scorer[S]):
    """A scorer of centred, optionally whitened, unit-length characteristic vectors.

    Background vector i, after NAP, is coordinates[i] @ basis, but keeps its true squared length, energies[i].
    """

    quantized = ("whitening", "nuisance", "basis", "coordinates", "cohort.weights")

    def vectors(self, statistics: Array) -> Array:
        return self.normalized(self.kernel.vectors(statistics))

    def normalized(self, raw_vectors: Array) -> Array:
        # The length is set before NAP, not after, so that NAP stays linear and folds into a voice's weights.
        centred = raw_vectors - self.parameters["centre"]
        if "whitening" in self.parameters:
            centred = (self.parameters["whitening"] @ centred.T).T
        return unit_rows(centred)

    def without_nuisance(self, vectors: Array) -> Array:
        directions = self.parameters["nuisance"]
        return vectors - (vectors @ directions.T) @ directions


class LinearScorer[S](VectorScorer[S]):
    """A voice is "weights", which have had NAP, and a "bias". A projection applied twice is itself, so a test
    vector need not have NAP. Soft NAP is meant to apply once.
    """

    def score(self, statistics: Array, voices: Arrays) -> Array:
        return (voices["weights"] @ self.vectors(statistics).T + voices["bias"]).T
