"""Cutting a run of blocks into the stretches of two talkers, and finding when those begin and end."""

from collections.abc import Sequence

import numpy as np

from edgesv.arrays import Array, runs
from edgesv.events import Span
from edgesv.frontend.segments import BLOCK_FRAMES, PAUSE_FRAMES, Block
from edgesv.frontend.spectra import FRAME_RATE

TURN_GAP_FRAMES = 25  # a gap this long is as likely a place for a change of talker as any longer one
LEAST_GAP_FRAMES = 8  # a shorter one may lie within a word
MARGIN_FRAMES = 20  # the detector misses the weak edges of words
SEED_BLOCKS = 4
LEAST_SIDE_BLOCKS = 3
ROUNDS = 3


def best_labels(gains: Array, costs: Array) -> Array:
    """The (n,) booleans with the greatest sum of gains where true, less costs[i] for a change after item i."""
    low, high, turned = 0.0, float(gains[0]), []
    for gain, cost in zip(gains[1:].tolist(), costs.tolist(), strict=True):
        turned.append((high - cost > low, low - cost > high))
        low, high = max(low, high - cost), max(high, low - cost) + gain
    labels = [high > low]
    for changes in reversed(turned):
        labels.append(labels[-1] != changes[labels[-1]])
    return np.array(labels[::-1])


def higher_stretches(evidence: Array, costs: Array, lean: float) -> Array | None:
    """Which items lie about the higher of two means, with the line `lean` of the way up.

    None if no change is worth its cost.
    """
    means = np.convolve(evidence, np.ones(SEED_BLOCKS) / SEED_BLOCKS, "valid")
    middle = (means.min() + means.max()) / 2
    for _ in range(ROUNDS):
        labels = best_labels(evidence - middle, costs)
        if labels.all() or not labels.any():
            return None
        middle = lean * evidence[labels].mean() + (1 - lean) * evidence[~labels].mean()
    return labels


def one_change(evidence: Array, allowed: Array) -> Array | None:
    """True on the higher side of the likeliest single change. `allowed[i]` says that one may follow item i."""
    count, before = len(evidence), np.arange(1, len(evidence))
    gaps = np.cumsum(evidence - evidence.mean())[:-1] / np.sqrt(before * (count - before))
    places = np.flatnonzero(allowed & (np.minimum(before, count - before) >= LEAST_SIDE_BLOCKS))
    if not len(places):
        return None
    place = places[np.abs(gaps[places]).argmax()]
    return (np.arange(count) <= place) == (gaps[place] > 0)


def smoothed_decibels(powers: Array) -> Array:
    return 10 * np.log10(np.convolve(np.pad(powers, 1, "edge"), (1, 2, 1), "valid"))


def less_worst_stretch(evidence: Array, labels: Array) -> Array | None:
    """True but for the one false run whose mean is surest to lie below the true items'. None if it is the only one."""
    lows = runs(~labels).tolist()
    if len(lows) < 2:
        return None
    gaps = evidence - evidence[labels].mean()
    start, stop = min(lows, key=lambda run: gaps[run[0] : run[1]].sum() / (run[1] - run[0]) ** 0.5)
    return (np.arange(len(labels)) < start) | (np.arange(len(labels)) >= stop)


class Timeline:
    """When the frames of some blocks were spoken. Blocks ignore pauses, so a change of talker lies inside one."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self._numbers = np.concatenate([block.numbers for block in blocks])
        self._gaps = np.diff(self._numbers, prepend=self._numbers[0]) - 1  # before each frame
        cuts = []
        for edge in np.cumsum([len(block.numbers) for block in blocks[:-1]]).tolist():
            first = max(1, edge - BLOCK_FRAMES // 2)
            widest = first + int(self._gaps[first : edge + BLOCK_FRAMES // 2].argmax())
            cuts.append(widest if self._gaps[widest] >= LEAST_GAP_FRAMES else edge)
        self._cuts = np.maximum.accumulate(np.array(cuts, int))
        # From 0 to 1, between each block and the next.
        self.pauses: Array = np.minimum(1, np.maximum(0, self._gaps[self._cuts]) / TURN_GAP_FRAMES)

    def spans(self, chosen: Array, overlap: float = 0.0) -> list[Span]:
        """Of the chosen blocks, with a margin. Only one of `overlap` seconds may reach into the others' speech."""
        numbers = self._numbers
        frames = np.flatnonzero(np.repeat(chosen, np.diff([0, *self._cuts, len(numbers)])))
        breaks = np.flatnonzero((np.diff(frames) > 1) | (self._gaps[frames[1:]] >= PAUSE_FRAMES)) + 1
        room = np.full(len(numbers) + 1, round(overlap * FRAME_RATE) or MARGIN_FRAMES)
        if not overlap:
            room[1:-1] = np.minimum(MARGIN_FRAMES, self._gaps[1:] // 2)
        edges = [(run[0], run[-1]) for run in np.split(frames, breaks) if len(run)]
        spans = [(max(0, numbers[a] - room[a]), numbers[z] + 1 + room[z + 1]) for a, z in edges]
        return joined([(int(start) / FRAME_RATE, int(stop) / FRAME_RATE) for start, stop in spans])


def joined(spans: Sequence[Span]) -> list[Span]:
    """In order, with those that touch made one."""
    result: list[Span] = []
    for start, stop in sorted(spans):
        if result and start <= result[-1][1]:
            result[-1] = (result[-1][0], max(stop, result[-1][1]))
        else:
            result.append((start, stop))
    return result
