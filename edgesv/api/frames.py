"""A Gate for frameworks that pass frames of 16-bit PCM along, and expect them to keep coming."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from edgesv.api.gate import Gate
from edgesv.arrays import Array
from edgesv.audio import forms
from edgesv.errors import AudioError, EdgeSVError
from edgesv.events import Event, EventKind
from edgesv.voices.voiceprint import Voiceprint

# Frameworks end a turn after a second without frames, and a Gate may hold audio back for longer. So a few frames are
# kept in hand, and trickle out meanwhile.
TRICKLE_SECONDS = 0.5
RESERVE_FRAMES = 12


class Passed(NamedTuple):
    frames: list[bytes]
    events: list[Event]


class FrameGate:
    """Silence takes the place of each frame until a voice is accepted, whose turn then follows whole, with no gaps.

    `options` are a Gate's, but for `on_audio` and `on_event`, and `gate` is that Gate.
    """

    def __init__(self, voices: Iterable[Voiceprint], sample_rate: int, channels: int = 1, **options: Any) -> None:
        if {"on_audio", "on_event"} & options.keys():
            raise EdgeSVError("a FrameGate returns its audio and events, and takes no callback for them")
        self._channels, self._frame_bytes, self._audio, self._events = channels, 0, bytearray(), list[Event]()
        self._dry_bytes, self._most_dry_bytes = 0, TRICKLE_SECONDS * sample_rate * channels * 2
        self.gate = Gate(voices, sample_rate, on_audio=self._keep, on_event=self._note, **options)

    def process(self, frame: bytes) -> Passed:
        """Interleaved samples in; any number of frames of that size out."""
        if not forms.is_bytes(frame) or len(frame) % (2 * self._channels):
            raise AudioError(f"a frame must be bytes of whole 16-bit samples, for {self._channels} channel(s)")
        self._frame_bytes = len(frame) or self._frame_bytes
        self._dry_bytes += len(frame)
        self.gate.feed(np.frombuffer(frame, "<i2").reshape(-1, self._channels))
        return self._passed()

    def flush(self) -> Passed:
        self.gate.flush()
        return self._passed()

    def _keep(self, _speaker: str, samples: Array) -> None:
        self._audio += forms.to_int16(samples).repeat(self._channels).tobytes()

    def _note(self, event: Event) -> None:
        if event.kind != EventKind.SCORE:
            self._events.append(event)

    def _passed(self) -> Passed:
        size, is_passing = self._frame_bytes or 1, self.gate.speaker is not None
        count = len(self._audio) // size + (-RESERVE_FRAMES if is_passing else bool(self._frame_bytes))
        count = max(count, self._dry_bytes >= self._most_dry_bytes)
        frames = [bytes(self._audio[at * size : (at + 1) * size]).ljust(size, b"\0") for at in range(count)]
        if frames:
            self._audio, self._dry_bytes = self._audio[count * size :], 0
        events, self._events = self._events, []
        return Passed(frames, events)
