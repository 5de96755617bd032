"""Dividing blocks of speech into two sides, each alike within itself. It knows no voice, and decides nothing."""

import numpy as np

from edgesv.arrays import Array

NEIGHBOURS = 1  # blocks this near share their sounds, whoever is talking


def likeness(vectors: Array) -> Array:
    """(blocks, size) -> (blocks, blocks): their products, in standard deviations from the usual."""
    places = np.arange(len(vectors))
    products, is_far = vectors @ vectors.T, np.abs(places - places[:, None]) > NEIGHBOURS
    usual = products[is_far]
    return _centred((products - usual.mean()) / (usual.std() + 1e-9) * is_far)


def like_levels(levels: Array) -> Array:
    """The same for one number of each block."""
    standardized = (levels - levels.mean()) / (levels.std() + 1e-9)
    return np.outer(standardized, standardized)


def contrast(alike: Array, side: Array) -> float:
    """By how much blocks of one side are more alike than those of both. It grows with the evidence, as t² does."""
    count = side.sum()
    return float(side @ alike @ side * len(side) / (count * (len(side) - count)))


def divided(alike: Array, costs: Array, least: int) -> Array:
    """A flag for each block, with a high contrast less costs[i] for a change after block i.

    Each step moves the best run of blocks to their other side. Running sums weigh all the runs at once.
    """
    size = len(alike)
    side, best = np.zeros(size, bool), -np.inf
    while True:
        moves, changes = 1.0 - 2 * side, side[1:] != side[:-1]
        corner = np.zeros((size + 1, size + 1))
        corner[1:, 1:] = (alike * moves * moves[:, None]).cumsum(axis=0).cumsum(axis=1)
        inner = corner.diagonal() + corner.diagonal()[:, None] - 2 * corner
        sums = side @ alike @ side + inner + 2 * _runs(moves * (alike @ side))
        counts, edges = side.sum() + _runs(moves), np.concatenate([[0], np.where(changes, -costs, costs), [0]])
        gains = sums * size / np.maximum(counts * (size - counts), 1) - costs @ changes - edges - edges[:, None]
        gains[np.tri(size + 1, dtype=bool) | (counts < least) | (counts > size - least)] = -np.inf
        start, stop = divmod(int(gains.argmax()), size + 1)
        if not gains[start, stop] > best + 1e-6:
            return side
        best = gains[start, stop]
        side[start:stop] ^= True


def _runs(values: Array) -> Array:
    """[a, z] is the sum of values[a:z]."""
    running = np.concatenate([[0], values.cumsum()])
    return running - running[:, None]


def _centred(table: Array) -> Array:
    return table - table.mean(axis=0) - table.mean(axis=1)[:, None] + table.mean()
