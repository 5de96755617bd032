"""One file for each kernel, named as it is, whose `train(settings, data)` returns the kernel's parameters."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edgesv.arrays import Array, Arrays
from edgesv.corpus.scenes import Augmenter
from edgesv.corpus.speakers import Speaker
from edgesv.corpus.workers import Workers
from edgesv.frontend.spectra import FrontEndSettings
from edgesv.scoring.kernels import Kernel
from edgesv.training.features import Shard

NORMALIZATION_PIECES = 1000


@dataclass(frozen=True)
class TrainingSet:
    frontend: FrontEndSettings
    detector: Arrays
    speakers: list[Speaker]
    held_out: list[Speaker]  # only for showing how training goes
    shards: list[Shard]
    augmenter: Augmenter
    piece_frames: int
    seed: int
    workers: Workers
    device: str
    folder: Path  # the running stage's own

    def sample_statistics(self, kernel: Kernel[Any]) -> Array:
        """The kernel's statistics of a bounded sample of pieces, from which to fit a normalization."""
        shards = self.shards[:: 1 + len(self.shards) // NORMALIZATION_PIECES]
        tasks = [(kernel, shard, self.piece_frames, NORMALIZATION_PIECES // len(shards)) for shard in shards]
        return np.concatenate(list(self.workers.map("normalization", _some_statistics, tasks)))


def _some_statistics(kernel: Kernel[Any], shard: Shard, piece_frames: int, most: int) -> Array:
    pieces = [frames for _, frames in shard.pieces(piece_frames)]
    statistics = [kernel.accumulate(frames, kernel.start()) for frames in pieces[:: 1 + len(pieces) // (most + 1)]]
    return np.array(statistics, np.float32).reshape(-1, kernel.statistics_size)
