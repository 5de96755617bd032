"""A Gate for frameworks that pass frames of 16-bit PCM along, and expect them to keep coming."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from edgesv.api.gate import Gate
from edgesv.arrays import Array
from edgesv.events import Event, EventKind
from edgesv.voices.voiceprint import Voiceprint


class Passed(NamedTuple):
    frames: list[bytes]
    events: list[Event]


class FrameGate:
    """Silence takes the place of each frame until a voice is accepted, whose turn then follows whole, with no gaps.

    `options` are a Gate's, and `gate` is that Gate.
    """

    def __init__(self, voices: Iterable[Voiceprint], sample_rate: int, channels: int = 1, **options: Any) -> None:
        self._channels, self._frame_bytes, self._audio, self._events = channels, 0, bytearray(), list[Event]()
        self.gate = Gate(voices, sample_rate, on_audio=self._keep, on_event=self._note, **options)

    def process(self, frame: bytes) -> Passed:
        """Interleaved samples in; any number of frames of that size out."""
        self._frame_bytes = len(frame) or self._frame_bytes
        self.gate.feed(np.frombuffer(frame, "<i2").reshape(-1, self._channels))
        return self._passed()

    def flush(self) -> Passed:
        self.gate.flush()
        return self._passed()

    def _keep(self, _speaker: str, samples: Array) -> None:
        self._audio += np.clip(np.round(samples * 32768), -32768, 32767).astype("<i2").repeat(self._channels).tobytes()

    def _note(self, event: Event) -> None:
        if event.kind != EventKind.SCORE:
            self._events.append(event)

    def _passed(self) -> Passed:
        size, frames = self._frame_bytes, []
        if size and self.gate.speaker is None:
            self._audio += bytes(size - len(self._audio) % size)
        while 0 < size <= len(self._audio):
            frames.append(bytes(self._audio[:size]))
            del self._audio[:size]
        events, self._events = self._events, []
        return Passed(frames, events)
