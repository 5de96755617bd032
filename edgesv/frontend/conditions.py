"""Measures of the audio's condition: bandwidth, dynamic range, echo, steady tones.

They come from sums over the speech frames, so a window's measures add up from its blocks as its statistics do, and
neither the recording level nor the silence around the speech changes them. All are in nats of power.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from edgesv.arrays import Array
from edgesv.frontend.spectra import FRAME_RATE, FrontEndSettings

QUARTERS = 4
# Each is the level of some bands, given as shares of the mel scale, against that of the middle.
EDGES = {"bass": (0.0, 0.07), "treble": (0.8, 0.89), "top": (0.91, 1.0)}
MIDDLE = (0.25, 0.65)
FLOOR = 1e-4
# Audio that was sampled at 8 kHz has less treble than this, and wideband speech has more.
TELEPHONE_TREBLE = -7.0
MEASURES = (
    *EDGES,
    # How far the spectrum's shape swings. Noise fills its valleys; gates and codecs deepen them.
    *(f"range{quarter}" for quarter in range(QUARTERS)),
    # How fast it moves. Echo slows it.
    *(f"motion{quarter}" for quarter in range(QUARTERS)),
    "fall",  # of the level, which echo slows more than it does the rise
    "rise",
    "ripple",  # of the mean spectrum, from tones and resonances
)
# Noise and echo lower all of these.
DULLED = tuple(name for name in MEASURES if name.startswith(("range", "motion", "fall", "rise")))
DECIBELS_PER_NAT = 10 / math.log(10)


def dullness(measures: Mapping[str, Any]) -> Any:
    """NaN where the measures are not known."""
    return -sum(measures.get(name, math.nan) for name in DULLED) / len(DULLED)


class ConditionMeter:
    """The sums are the count; then, where the frames have spectra: shape, shape², delta², fall², rise²."""

    def __init__(self, settings: FrontEndSettings) -> None:
        self.names = MEASURES if settings.spectra else ()
        self.bands, self._start = settings.mel_bands, settings.cepstral_size
        self.size = 3 * self.bands + 3 if self.names else 1
        position = (np.arange(self.bands) + 0.5) / self.bands

        def mean_over(low: float, high: float) -> Array:
            inside = (position > low) & (position < high)
            return inside / inside.sum()

        edges = np.column_stack([mean_over(*span) - mean_over(*MIDDLE) for span in EDGES.values()])
        quarters = np.column_stack([mean_over(i / QUARTERS, (i + 1) / QUARTERS) for i in range(QUARTERS)])
        # The lowest bands resolve a voice's own harmonics, so they say little of the channel's ripple.
        curvature = np.diff(np.eye(self.bands), 2)[:, self.bands // 4 :]
        self.edges, self.curvature = edges.astype(np.float32), curvature.astype(np.float32)
        self.dulling = np.array([-(name in DULLED) / len(DULLED) for name in MEASURES], np.float32)
        self.slopes = np.tile(np.array([-1, 1], np.float32) / self.bands, (self.bands, 1))
        # From [variances, delta², fall², rise², curvature²] to the mean squares of the measures after EDGES.
        blocks = quarters, quarters, np.eye(2), np.full((curvature.shape[1], 1), 1 / curvature.shape[1])
        self.pooling = np.zeros(np.sum([block.shape for block in blocks], axis=0), np.float32)
        row = column = 0
        for block in blocks:
            self.pooling[row : row + len(block), column : column + block.shape[1]] = block
            row, column = row + len(block), column + block.shape[1]

    def accumulate(self, frames: Array) -> Array:
        """(n, frame_size) -> (size,)."""
        if not self.names:
            return np.array([len(frames)], np.float32)
        spectra, ones = frames[:, self._start :], np.ones(len(frames), np.float32)
        changes = np.maximum(spectra[:, self.bands :] @ self.slopes, 0)
        terms = ones[:, None], spectra[:, : self.bands], spectra * spectra, changes * changes
        return ones @ np.concatenate(terms, axis=1)

    def seconds(self, sums: Array) -> Array:
        return sums[:, 0] / FRAME_RATE

    def dullness(self, sums: Array) -> Array:
        """(windows, size) -> (windows,), as `dullness` of the measures."""
        return self.measures(sums) @ self.dulling if self.names else np.full(len(sums), np.nan)

    def named(self, sums: Array) -> dict[str, float]:
        return dict(zip(self.names, self.measures(sums[None])[0].tolist(), strict=True))

    def measures(self, sums: Array) -> Array:
        """(windows, size) -> (windows, len(names))."""
        if not self.names:
            return sums[:, :0]
        means = sums[:, 1:] / sums[:, :1]
        shape, squares = means[:, : self.bands], means[:, self.bands :]
        squares[:, : self.bands] -= shape * shape
        pooled = np.concatenate([squares, np.square(shape @ self.curvature)], axis=1) @ self.pooling
        return np.concatenate([shape @ self.edges, np.log(np.maximum(pooled, FLOOR))], axis=1)
