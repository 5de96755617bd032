"""Audio that waits to be handed on or dropped, oldest first."""

from collections import deque

import numpy as np

from edgesv.arrays import Array


class HeldAudio:
    def __init__(self, sample_rate: int) -> None:
        self._rate, self._parts = sample_rate, deque[Array]()
        self._from = self._to = 0  # in samples since the stream began

    @property
    def start(self) -> float:
        return self._from / self._rate

    @property
    def end(self) -> float:
        return self._to / self._rate

    def add(self, samples: Array) -> None:
        if len(samples):
            self._parts.append(samples)
        self._to += len(samples)

    def skip(self, seconds: float) -> None:
        """Drops all, and moves the clock."""
        self._parts.clear()
        self._from = self._to = self._to + round(seconds * self._rate)

    def take(self, until: float) -> Array:
        """Remove and return the audio up to that time."""
        parts: list[Array] = [np.zeros(0, np.float32)]
        while self._parts and (wanted := round(until * self._rate) - self._from) > 0:
            first = self._parts.popleft()
            if len(first) > wanted:
                self._parts.appendleft(first[wanted:])
            parts.append(first[:wanted])
            self._from += len(parts[-1])
        return np.concatenate(parts)
