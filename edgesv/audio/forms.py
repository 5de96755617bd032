"""The forms in which programs hold samples, turned into checked float32 of shape (n, channels)."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from edgesv.arrays import Array
from edgesv.audio.channels import MAX_CHANNELS
from edgesv.errors import AudioError

# Lossy decoders and float recorders overshoot 1. Floats on the int16 scale overshoot by far more.
MAX_FLOAT_SAMPLE = 8.0


class _HasArray(Protocol):
    def __array__(self) -> Any: ...


Samples = _HasArray | Sequence[float] | Sequence[Sequence[float]]
Bytes = bytes | bytearray | memoryview


def is_bytes(value: object) -> bool:
    """A memoryview of wider items is an array, and says of what."""
    return isinstance(value, bytes | bytearray) or (isinstance(value, memoryview) and value.itemsize == 1)


def as_array(samples: Any) -> Array:
    """Copies nothing that is already in memory as an array."""
    try:
        array = np.asarray(samples.detach().cpu() if hasattr(samples, "detach") else samples)
    except (TypeError, ValueError, RuntimeError) as error:
        raise AudioError(
            f"this {type(samples).__name__} is not an array of samples ({error}); pass int16 or float32"
        ) from error
    if not array.ndim or array.dtype.kind in "OSU":
        raise AudioError(f"audio must be an array of int16 or float samples, not {type(samples).__name__}")
    return array[0] if array.ndim == 3 and len(array) == 1 else array  # a batch of one


def is_channels_first(array: Array) -> bool:
    return array.ndim == 2 and 1 <= array.shape[0] <= MAX_CHANNELS < array.shape[1]


def as_frames(array: Array, channels_first: bool) -> Array:
    """A view of shape (n, channels)."""
    frames = array[:, None] if array.ndim == 1 else array.T if channels_first else array
    if frames.ndim != 2 or not 1 <= frames.shape[1] <= MAX_CHANNELS:
        raise AudioError(
            f"audio must have the shape (samples,), (samples, channels) or (channels, samples), not {array.shape}"
        )
    return frames


def peak(samples: Array) -> float:
    return max(float(samples.max(initial=0)), -float(samples.min(initial=0)))


def to_float(samples: Array) -> Array:
    """A new float32 array, with the full scale of an integer type at 1."""
    kind, width = samples.dtype.kind, samples.dtype.itemsize
    if kind == "f":
        if not np.isfinite(highest := peak(samples)):
            raise AudioError("the audio contains NaN or infinity")
        if highest > MAX_FLOAT_SAMPLE:
            raise AudioError(
                f"float audio must lie in [-1, 1], but this reaches {highest:.0f}; divide by 32768 or pass int16"
            )
        return samples.astype(np.float32)
    if kind == "u" and width == 1:
        return samples.astype(np.float32) / 128 - 1
    if kind == "i" and width <= 4:
        return np.multiply(samples, 2.0 ** (1 - 8 * width), dtype=np.float32)
    if kind == "i" and peak(samples) <= 32768:  # what NumPy makes of a list of 16-bit samples
        return np.multiply(samples, 1 / 32768, dtype=np.float32)
    raise AudioError(
        f"audio must be int16, int32, uint8 or float, not {samples.dtype}; divide it by its full scale, to [-1, 1]"
    )


def to_int16(samples: Array) -> Array:
    """Little-endian, and the inverse of `to_float` for int16."""
    return np.clip(np.round(samples * 32768), -32768, 32767).astype("<i2")


def is_widened_int16(samples: Array) -> bool:
    """int32 that would be digital silence at its own full scale."""
    return samples.dtype.kind == "i" and samples.dtype.itemsize == 4 and 0 < peak(samples) <= 32768


WIDENED_INT16 = "this int32 audio is silent, since its full scale is 2**31; if it holds 16-bit samples, pass int16"
