"""Bytes that are fed to a stream: mono 16-bit samples, or a WAV with its header."""

import copy
import math

import numpy as np

from edgesv.arrays import Array
from edgesv.audio.containers import SIGNATURE_BYTES, WAV, identify_bytes
from edgesv.audio.wav import WavDecoder, parse_header, raw_header
from edgesv.errors import AudioError

FLOAT_EVIDENCE = 64  # samples
UNIT_EXPONENT = 127  # the exponent field of float32 1.0


class ByteStream:
    """Immutable, so that a chunk which is refused later on leaves no trace."""

    def __init__(self, sample_rate: float) -> None:
        self._rate, self._head = sample_rate, b""
        self._decoder: WavDecoder | None = None
        self._may_be_floats = False

    def after(self, data: bytes) -> tuple["ByteStream", Array | None]:
        """The stream once it has taken `data`, and the frames that this completes; None within a header."""
        stream = copy.copy(self)
        stream._decoder = copy.copy(self._decoder)
        return stream, stream._take(data)

    def realigned(self) -> "ByteStream":
        """After a gap, the next byte begins a frame."""
        stream = ByteStream(self._rate)
        if self._decoder and self._decoder.header.length:
            stream._decoder = WavDecoder(self._decoder.header._replace(data_bytes=math.inf))
        return stream

    def _take(self, data: bytes) -> Array | None:
        if not self._decoder:
            self._head += data
            self._decoder, data = self._open(self._head)
            if not self._decoder:
                return None
            self._head = b""
        if self._may_be_floats:
            self._refuse_floats(data)
        return self._decoder.decode(data)

    def _open(self, head: bytes) -> tuple[WavDecoder | None, bytes]:
        """The decoder and the bytes for it, once it is clear what they are."""
        container = identify_bytes(head)
        if container == WAV:
            if not (header := parse_header(head)):
                return None, b""
            decoder = WavDecoder(header)
            if decoder.rate != self._rate:
                raise AudioError(
                    f"these bytes are a WAV at {decoder.rate} Hz, but the stream is at {self._rate:g} Hz; "
                    f"create it with sample_rate={decoder.rate}"
                )
            return decoder, head[header.length :]
        if container:
            raise AudioError(
                f"these bytes begin a file ({container.name}), not samples; decode it first, "
                "or give the whole of it to edgesv.verify or edgesv.enroll"
            )
        if len(head) < SIGNATURE_BYTES and any(name.startswith(head[:4]) for name in (b"RIFF", b"RIFX", b"RF64")):
            return None, b""
        self._may_be_floats = True
        return WavDecoder(raw_header(int(self._rate), 1)), head

    def _refuse_floats(self, data: bytes) -> None:
        """Judged once, by the first sound."""
        if floats := holds_floats(data):
            raise AudioError("these bytes hold float32, but bytes are read as int16; pass np.frombuffer(data, 'f4')")
        self._may_be_floats = floats is None


def holds_floats(data: bytes) -> bool | None:
    """None for too little sound. As int16, every other sample would be stuck near half of full scale."""
    words = np.frombuffer(data, "<u4", len(data) // 4)
    exponents = (words >> 23 & 0xFF)[words << 1 != 0]
    if len(exponents) < FLOAT_EVIDENCE:
        return None
    sizes_fit = exponents.min() >= UNIT_EXPONENT - 30 and exponents.max() <= UNIT_EXPONENT
    return bool(sizes_fit and np.ptp(exponents) > 2 and np.ptp(words >> 31))
