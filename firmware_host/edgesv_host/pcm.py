"""Interleaved little-endian PCM, cut anywhere, as pipes and sockets carry it."""

import numpy as np

from edgesv.arrays import Array
from edgesv.audio.channels import MAX_CHANNELS, ChannelPicker
from edgesv.audio.forms import to_float
from edgesv.errors import AudioError


class PcmDecoder:
    """`width` is in bytes; 8-bit samples are unsigned, as in WAV. `channel` is as for a ChannelPicker."""

    def __init__(self, width: int, channels: int, channel: int | None = None) -> None:
        if type(width) is not int or not 1 <= width <= 4:
            raise AudioError(f"samples must be 1 to 4 bytes wide, not {width!r}")
        if type(channels) is not int or not (channel or 1) <= channels <= MAX_CHANNELS:
            raise AudioError(f"the audio must have {channel or 1} to {MAX_CHANNELS} channels, not {channels!r}")
        self._width, self._channels, self._picker = width, channels, ChannelPicker(channel)
        self._rest = b""

    def decode(self, data: bytes) -> Array:
        """Mono float32. The bytes of an incomplete frame wait for the next call."""
        data = self._rest + data
        whole = len(data) - len(data) % (self._width * self._channels)
        self._rest = data[whole:]
        if self._width == 2:
            samples = np.frombuffer(data, "<i2", whole // 2)
        else:
            widened = np.zeros((whole // self._width, 4), np.uint8)
            widened[:, 4 - self._width :] = np.frombuffer(data, np.uint8, whole).reshape(-1, self._width)
            if self._width == 1:
                widened[:, 3] ^= 0x80
            samples = widened.view("<i4").ravel()
        return self._picker.pick(to_float(samples.reshape(-1, self._channels)))
