"""What callers hand in as audio, turned into checked mono float32 at one rate."""

import logging
import numbers

import numpy as np
import soxr

from edgesv.arrays import Array
from edgesv.audio import forms
from edgesv.audio.byte_stream import ByteStream
from edgesv.audio.channels import ChannelPicker
from edgesv.errors import AudioError

Chunk = forms.Samples | forms.Bytes

MAX_SAMPLE_RATE = 384_000
logger = logging.getLogger("edgesv")


def check_sample_rate(sample_rate: float, needed: int = 1) -> None:
    if not isinstance(sample_rate, numbers.Real) or not 1000 <= sample_rate <= MAX_SAMPLE_RATE:
        raise AudioError(f"the sample rate must be from 1000 to {MAX_SAMPLE_RATE} Hz, not {sample_rate!r}")
    if sample_rate < needed:
        raise AudioError(
            f"the audio is sampled at {sample_rate:g} Hz, but this model's error rates hold only from {needed} Hz; "
            "record at a higher rate (with arecord, add: -f S16_LE -r 16000)"
        )


class Intake:
    """Chunks of any length and form in, mono float32 at `target_rate` out. A refused chunk changes nothing."""

    _bytes: ByteStream
    _picker: ChannelPicker

    def __init__(self, sample_rate: float, target_rate: int, channel: int | None = None) -> None:
        check_sample_rate(sample_rate)
        self._rate, self._channel = sample_rate, channel
        same = sample_rate == target_rate
        self._resampler = None if same else soxr.ResampleStream(sample_rate, target_rate, 1, dtype="float32")
        self._start()

    def push(self, chunk: Chunk) -> Array:
        if forms.is_bytes(chunk):
            stream, frames = self._bytes.after(bytes(chunk))  # type: ignore[arg-type]
            samples = np.zeros(0, np.float32) if frames is None else self._picker.pick(forms.to_float(frames))
            self._bytes = stream
        else:
            samples = self._from_array(forms.as_array(chunk))
        return self._resampler.resample_chunk(samples) if self._resampler else samples

    def convert(self, whole: Chunk) -> Array:
        return np.concatenate([self.push(whole), self.flush()])

    def flush(self) -> Array:
        """What the resampler still holds. The next chunk starts a new stream."""
        self._start()
        return self.interrupt()

    def interrupt(self) -> Array:
        """As `flush`, but the audio that follows is from the same source, so it keeps its format and channel."""
        self._bytes = self._bytes.realigned()
        return self.drain()

    def drain(self) -> Array:
        """What the resampler holds, where no audio goes missing."""
        rest: Array = np.zeros(0, np.float32)
        if self._resampler:
            rest = self._resampler.resample_chunk(rest, last=True)
            self._resampler.clear()
        return rest

    def _start(self) -> None:
        self._bytes, self._picker = ByteStream(self._rate), ChannelPicker(self._channel)
        self._rows = 0  # of a stream of (channels, n), whose last chunk may be too short to show it
        self._scale_known = False

    def _from_array(self, array: Array) -> Array:
        if array.shape == (0,):
            return np.zeros(0, np.float32)
        channels_first = forms.is_channels_first(array) or (array.ndim == 2 and 0 < self._rows == len(array))
        samples = self._picker.pick(forms.to_float(forms.as_frames(array, channels_first)))
        self._rows = len(array) if channels_first else 0
        if not self._scale_known and array.any():
            self._scale_known = True
            if forms.is_widened_int16(array):  # not an error, because a stream may truly begin that quietly
                logger.warning(forms.WIDENED_INT16)
        return samples
