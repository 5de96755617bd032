"""From the numbers of speech frames to spans of time: the one rule by which audio is trimmed."""

from collections.abc import Sequence

import numpy as np

from edgesv.arrays import Array
from edgesv.events import Span
from edgesv.frontend.segments import PAUSE_FRAMES
from edgesv.frontend.spectra import FRAME_RATE


def spans_of(numbers: Array, margin: float, chosen: Array | None = None) -> list[Span]:
    """Of the chosen frames, with their short gaps. A margin reaches at most halfway to the other frames."""
    rows = np.arange(len(numbers)) if chosen is None else np.flatnonzero(chosen)
    breaks = np.flatnonzero((np.diff(rows) > 1) | (np.diff(numbers[rows]) > PAUSE_FRAMES)) + 1
    room = np.full(len(numbers) + 1, round(margin * FRAME_RATE))
    halfway: Array = (np.diff(numbers) - 1) // 2
    room[1:-1] = halfway.clip(max=room[0])
    edges = [(run[0], run[-1]) for run in np.split(rows, breaks) if len(run)]
    frames = [(max(0, numbers[a] - room[a]), numbers[z] + 1 + room[z + 1]) for a, z in edges]
    return [(int(start) / FRAME_RATE, int(stop) / FRAME_RATE) for start, stop in frames]


def joined(spans: Sequence[Span]) -> list[Span]:
    """In order, with those that touch made one, and without empty ones."""
    result: list[Span] = []
    for start, stop in sorted(span for span in spans if span[1] > span[0]):
        if result and start <= result[-1][1]:
            result[-1] = (result[-1][0], max(stop, result[-1][1]))
        else:
            result.append((start, stop))
    return result


def audio_of(samples: Array, spans: Sequence[Span], sample_rate: int, first: int = 0) -> list[Array]:
    """What `samples`, which begin with the stream's sample `first`, hold of each span."""
    return [samples[slice(*(max(0, round(time * sample_rate) - first) for time in span))] for span in spans]
