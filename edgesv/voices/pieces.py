"""Enrollment speech as the overlapping pieces that a scorer learns a voice from."""

import numpy as np

from edgesv.arrays import Array, Arrays
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.model.loading import Model
from edgesv.scoring.system import System


def half_edges(model: Model, frames: int) -> Array:
    """There are at least four halves, so that even the shortest enrollment can be split in two."""
    count = max(4, round(2 * frames / (model.bundle.architecture.enrollment.piece_seconds * FRAME_RATE)))
    return np.linspace(0, frames // 2, count + 1).astype(int) * 2


def half_pieces(model: Model, frames: Array) -> list[Array]:
    """For each system, the kernel's statistics (halves, size) of consecutive half pieces."""
    edges = half_edges(model, len(frames))
    parts, halves = np.split(frames[: edges[-1]], edges[1:-1]), []
    for system in model.systems:
        memory = system.kernel.start()
        halves.append(np.stack([system.kernel.accumulate(part, memory) for part in parts]))
    return halves


def joined_halves(halves: Array) -> Array:
    return halves[:-1] + halves[1:]


def enroll_system(model: Model, system: System, halves: Array) -> Arrays:
    whole = halves.sum(axis=0)
    return system.enroll(whole[None] if model.bundle.architecture.enrollment.whole else joined_halves(halves), whole)
