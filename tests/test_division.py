"""The search for two sides, against its plain formula."""

import itertools

import numpy as np
import pytest

from edgesv.arrays import unit_rows
from edgesv.decide.division import contrast, divided, like_levels, likeness

LEAST = 3


def gain(alike, costs, side):
    return contrast(alike, side) - costs[side[1:] != side[:-1]].sum()


@pytest.mark.parametrize("seed", range(10))
def test_no_run_of_blocks_would_gain_by_changing_sides(seed):
    rng = np.random.default_rng(seed)
    alike, costs = likeness(rng.normal(size=(14, 5))), rng.uniform(0, 1, 13)
    side, places = divided(alike, costs, LEAST), np.arange(14)
    moved = (side ^ ((places >= a) & (places < z)) for a, z in itertools.combinations(range(15), 2))
    best = max(gain(alike, costs, other) for other in moved if LEAST <= other.sum() <= 14 - LEAST)
    assert LEAST <= side.sum() <= 14 - LEAST and gain(alike, costs, side) >= best - 1e-6


@pytest.mark.parametrize("turns", [(12, 18), (10, 8, 12), (9, 8, 9, 8, 9, 8)])
def test_turns_are_found_however_many_there_are(turns):
    rng, truth = np.random.default_rng(0), np.repeat(np.arange(len(turns)) % 2, turns)
    vectors = unit_rows(rng.normal(size=(2, 200))[truth] + 1.5 * rng.normal(size=(len(truth), 200)))
    side = divided(likeness(vectors), np.full(len(truth) - 1, 3.0), LEAST)
    np.testing.assert_array_equal(side ^ side[0], truth)


def test_the_contrast_of_levels_is_the_share_of_their_variance_that_the_sides_explain():
    levels, side = np.random.default_rng(0).normal(size=20), np.arange(20) < 7
    means = np.where(side, levels[side].mean(), levels[~side].mean())
    assert contrast(like_levels(levels), side) == pytest.approx(20 * means.var() / levels.var())


def test_blocks_that_are_all_alike_are_divided_at_the_cheapest_place():
    costs = np.array([4, 4, 4, 4, 2, 4, 4, 4, 4.0])
    assert np.flatnonzero(np.diff(divided(likeness(np.ones((10, 4))), costs, LEAST))).tolist() == [4]
