"""The batches of a training run, drawn on several cores."""

import itertools
from collections.abc import Iterator

import joblib
import numpy as np
from joblib.externals.loky import ProcessPoolExecutor
from threadpoolctl import threadpool_limits

from edgesv.arrays import Array
from edgesv.training.network.crops import CropSampler

MOST_PROCESSES = 4  # each holds its own copy of the rooms and noises
STEPS_AT_ONCE = 32

_crops: CropSampler


def batches(crops: CropSampler, seed: int, steps: range, jobs: int) -> Iterator[tuple[Array, Array]]:
    """Drawing and learning take turns, since torch's threads stall if one of them has to share its core."""
    processes = min(jobs, joblib.cpu_count(), MOST_PROCESSES)
    with ProcessPoolExecutor(processes, initializer=_keep, initargs=(crops,)) as pool:
        for some in itertools.batched(steps, STEPS_AT_ONCE, strict=False):
            yield from list(pool.map(_draw, [(seed, step) for step in some]))


def _keep(crops: CropSampler) -> None:
    global _crops
    _crops = crops
    threadpool_limits(1)


def _draw(seed: tuple[int, int]) -> tuple[Array, Array]:
    return _crops.batch(np.random.default_rng(seed))
