"""Voice activity: an energy check that skips quiet audio, then a small learned detector on the spectra."""

from collections import deque
from collections.abc import Mapping
from functools import cache

import numpy as np

from edgesv.arrays import Array

LAGS = (2, -3, -8, -16)
PAST_FRAMES = -min(LAGS)
BANDS_PER_GROUP = 4
MEMORY_HOPS = 8
SMOOTHING_FRAMES = 5
MAX_CONTRAST = 12.0
QUIET_RATIO = 2.5
# A spectrum this weak holds less than the rounding noise of 24-bit audio.
SILENT_LEVEL = -27.0


class QuietSkipper:
    """Says when a hop is so like the speechless ones before it that its spectra are not worth computing."""

    def __init__(self) -> None:
        self._recent: deque[tuple[float, float]] = deque(maxlen=MEMORY_HOPS)
        self._unmeasured: list[Array] = []  # speech usually comes before enough hops have, and spares the work

    def heard_speech(self) -> None:
        self._recent.clear()
        self._unmeasured.clear()

    def is_quiet(self, samples: Array) -> bool:
        self._unmeasured.append(samples)
        if len(self._recent) + len(self._unmeasured) < MEMORY_HOPS:
            return False
        for hop in self._unmeasured:
            low, high = _energies(hop)
            self._recent.append((sum(low) / len(low), sum(high) / len(high)))
        self._unmeasured.clear()
        low_floor, high_floor = map(min, zip(*self._recent, strict=True))
        return bool(max(low) <= QUIET_RATIO * low_floor and max(high) <= QUIET_RATIO * high_floor)


def _energies(samples: Array) -> tuple[list[float], list[float]]:
    """Of each fifth. Plain energy notices voicing under hiss; that of the differences, consonants over rumble."""
    parts = (samples - samples.sum() / len(samples)).reshape(5, -1)
    slopes = parts[:, 1:] - parts[:, :-1]
    return np.vecdot(parts, parts).tolist(), np.vecdot(slopes, slopes).tolist()


@cache
def _grouping(bands: int) -> Array:
    grouping = np.repeat(np.eye(bands // BANDS_PER_GROUP), BANDS_PER_GROUP, axis=0) / BANDS_PER_GROUP
    # The last column is minus the level, so that one running minimum tracks the floors and the peak.
    return np.hstack([grouping, np.full((bands, 1), -1 / bands)]).astype(np.float32)


class ActivityCues:
    """What the detector sees of each frame. Every cue is a difference of log energies, so gain does not matter."""

    def __init__(self, bands: int) -> None:
        self.grouping = _grouping(bands)
        self._minima = np.full((MEMORY_HOPS, self.grouping.shape[1]), np.inf, np.float32)
        self._hops = 0

    def __call__(self, log_mel: Array, count: int) -> tuple[Array, Array]:
        """Cues (count, 9 * bands / 4 + 5) and levels (count,) of the frames after PAST_FRAMES of context."""
        grouped = log_mel @ self.grouping
        now = grouped[PAST_FRAMES : PAST_FRAMES + count]
        minima = np.minimum.accumulate(now)
        floor = np.minimum(minima, self._minima.min(axis=0))
        self._minima[self._hops % MEMORY_HOPS] = minima[-1]
        self._hops += 1
        contrasts = [grouped[PAST_FRAMES + lag : PAST_FRAMES + lag + count] - now for lag in LAGS]
        shape = log_mel[PAST_FRAMES : PAST_FRAMES + count] + now[:, -1:]
        cues = np.concatenate([shape, now - floor, *contrasts], axis=1)
        return np.minimum(np.maximum(cues, -MAX_CONTRAST), MAX_CONTRAST), -now[:, -1]


class SpeechDetector:
    """One hidden layer on the cues. A frame is speech when the last five logits sum above zero."""

    def __init__(self, parameters: Mapping[str, Array], bands: int) -> None:
        self._cues = ActivityCues(bands)
        self._hidden, self._hidden_bias = parameters["hidden"], parameters["hidden_bias"]
        self._output, self._output_bias = parameters["output"], parameters["output_bias"]
        self._earlier = np.zeros(SMOOTHING_FRAMES - 1, np.float32)
        self._smoothing = np.ones(SMOOTHING_FRAMES, np.float32)

    def __call__(self, log_mel: Array, count: int) -> Array:
        cues, levels = self._cues(log_mel, count)
        logits = np.maximum(cues @ self._hidden + self._hidden_bias, 0) @ self._output + self._output_bias
        logits = np.concatenate([self._earlier, logits])
        self._earlier = logits[count:]
        return (np.correlate(logits, self._smoothing) > 0) & (levels > SILENT_LEVEL)
