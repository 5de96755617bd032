"""Log-mel spectra, cepstra and deltas, as pure functions of samples."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from edgesv.arrays import Array
from edgesv.settings import bounded

FRAME_RATE = 100
WINDOW_SECONDS = 0.025
DELTA_REACH = 2
PRE_EMPHASIS = 0.97
RUMBLE_HZ = 100
# A floor that follows the frame's own level keeps the features independent of gain, and hides the holes codecs leave.
RELATIVE_FLOOR = 2e-5
ABSOLUTE_FLOOR = 1e-14


@dataclass(frozen=True)
class FrontEndSettings:
    sample_rate: int = bounded(16000, 8000, 16000)
    mel_bands: int = bounded(64, 16, 128)
    low_hz: float = bounded(40.0, 0, 1000)
    high_hz: float = bounded(7600.0, 2000, 8000)
    cepstra: int = bounded(24, 2, 64)
    deltas: int = bounded(1, 1, 2)
    mean_subtraction_seconds: float = bounded(0.0, 0, 600)
    spectra: bool = False

    def __post_init__(self) -> None:
        if self.sample_rate not in (8000, 16000):
            raise ValueError("frontend.sample_rate must be 8000 or 16000")
        if self.high_hz > self.sample_rate / 2:
            raise ValueError("frontend.high_hz must not pass half of frontend.sample_rate")
        if self.cepstra >= self.mel_bands or self.mel_bands % 4:
            raise ValueError("frontend.mel_bands must be a multiple of 4, and more than frontend.cepstra")

    @property
    def step(self) -> int:
        return self.sample_rate // FRAME_RATE

    @property
    def window(self) -> int:
        return round(self.sample_rate * WINDOW_SECONDS)

    @property
    def cepstral_size(self) -> int:
        """A frame starts with this many cepstra and their deltas; the spectra, if any, follow."""
        return self.cepstra * (1 + self.deltas)

    @property
    def frame_size(self) -> int:
        return self.cepstral_size + 2 * self.mel_bands * self.spectra


class MelAnalyzer:
    def __init__(self, settings: FrontEndSettings) -> None:
        self._step, self._length = settings.step, settings.window
        self.fft_size = 1 << self._length.bit_length()
        self.window = (np.hanning(self._length) ** 0.85).astype(np.float32)
        self.filters = _mel_filters(settings, self.fft_size)

    def __call__(self, samples: Array) -> Array:
        """(n,) float32 samples -> (1 + (n - window) // step, mel_bands) natural-log energies."""
        count = 1 + (len(samples) - self._length) // self._step
        samples = np.ascontiguousarray(samples, dtype=np.float32)
        windows = np.ndarray((count, self._length), np.float32, samples, strides=(4 * self._step, 4))
        padded = np.zeros((count, self.fft_size), np.float32)
        np.multiply(windows - windows.sum(axis=1, keepdims=True) / self._length, self.window, padded[:, : self._length])
        # norm="forward" is several times faster in NumPy, whose unscaled transform works in double precision.
        spectrum = np.fft.rfft(padded, norm="forward")
        energies = np.square(np.abs(spectrum), dtype=np.float32) @ self.filters
        energies += energies.sum(axis=1, keepdims=True) * (RELATIVE_FLOOR / energies.shape[1]) + ABSOLUTE_FLOOR
        return np.log(energies, out=energies)


@cache
def _mel_filters(settings: FrontEndSettings, fft_size: int) -> Array:
    """(bins, mel_bands) triangles, times the power response of pre-emphasis."""
    hertz = np.fft.rfftfreq(fft_size, 1 / settings.sample_rate)
    edges, width = np.linspace(_mel(settings.low_hz), _mel(settings.high_hz), settings.mel_bands + 2, retstep=True)
    triangles = np.maximum(0, 1 - np.abs(_mel(hertz)[:, None] - edges[1:-1]) / width)
    return (triangles * _emphasis(hertz, settings)[:, None] * fft_size**2).astype(np.float32)


@cache
def power_weights(settings: FrontEndSettings) -> Array:
    """(mel_bands,) that add the energies up to the plain power, without rumble.

    They undo pre-emphasis, which would make a bright voice several decibels louder than a dull one of the same power.
    """
    centres = np.linspace(_mel(settings.low_hz), _mel(settings.high_hz), settings.mel_bands + 2)[1:-1]
    hertz = 700 * np.expm1(centres / 1127)
    return ((hertz > RUMBLE_HZ) / _emphasis(hertz, settings)).astype(np.float32)


def _mel(hertz: Array | float) -> Array:
    return 1127 * np.log1p(np.asarray(hertz) / 700)


def _emphasis(hertz: Array, settings: FrontEndSettings) -> Array:
    return 1 + PRE_EMPHASIS**2 - 2 * PRE_EMPHASIS * np.cos(2 * np.pi * hertz / settings.sample_rate)


@cache
def cosine_transform(settings: FrontEndSettings) -> Array:
    """(mel_bands, cepstra) orthonormal DCT-II. It leaves out c0, which is the recording level."""
    bands, orders = np.arange(settings.mel_bands) + 0.5, np.arange(1, settings.cepstra + 1)
    basis = np.cos(np.pi * np.outer(bands, orders) / settings.mel_bands) * np.sqrt(2 / settings.mel_bands)
    return basis.astype(np.float32)


def delta(frames: Any) -> Any:
    """(n, d) -> (n - 4, d): the slope of a line fitted through five frames. An exported graph uses it too."""
    return (frames[3:-1] - frames[1:-3]) * 0.1 + (frames[4:] - frames[:-4]) * 0.2


def spectral_frames(log_mel: Array) -> Array:
    """(n, bands) -> (n - 4, 2 * bands): each spectrum less its level, then its delta. Both ignore gain."""
    middle = log_mel[DELTA_REACH:-DELTA_REACH]
    return np.concatenate([middle - middle.sum(axis=1, keepdims=True) / middle.shape[1], delta(log_mel)], axis=1)
