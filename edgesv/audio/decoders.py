"""From the bytes of a file to its sample rate and blocks of float32 frames, by the decoder that the content needs."""

import io
import math
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import soundfile

from edgesv.arrays import Array
from edgesv.audio.byte_source import ByteSource
from edgesv.audio.byte_stream import holds_floats
from edgesv.audio.containers import MP4, WAV, Container, identify
from edgesv.audio.wav import BLOCK_CODINGS, MPEG, UNKNOWN_LENGTH, Header, WavDecoder, parse_header
from edgesv.errors import AudioError, require

Decoded = tuple[int, Iterator[Array]]  # the blocks have the shape (n, channels)
BLOCK_SAMPLES = 16384
MAX_PIPED_BYTES = 64_000_000


def decode(source: ByteSource, start: float, live: bool, raw: Header | None) -> AbstractContextManager[Decoded]:
    container = identify(source.peek)
    if container is None and raw:
        if holds_floats(source.peek_more(0)):
            raise AudioError("these are 32-bit float samples; send 16-bit ones (arecord -f S16_LE), or a WAV")
        return _stream_wav(source, raw, start)
    if not source.peek(1):
        raise AudioError("the file is empty" if source.path else "it is empty, or has already been read to its end")
    if container == WAV and not source.seekable():
        header = _wav_header(source)
        # Of the other codings, only MP3 sounds the same from FFmpeg as from libsndfile.
        if header.coding in BLOCK_CODINGS or (live and header.coding != MPEG):
            return _stream_wav(source, header, start)
    elif container == WAV:
        with suppress(AudioError):  # libsndfile reads past many a damaged header, and explains the rest
            if (header := _wav_header(source)).data_bytes == math.inf and header.coding in BLOCK_CODINGS:
                return _stream_wav(source, header, start)
    if not source.seekable():
        if live and container in (MP4, None):
            kind = container.name if container else "this format"
            raise AudioError(f"{kind} cannot be read from a pipe as it arrives; give it as a file, or send WAV")
        if live and container:
            return _with_ffmpeg(source, container, start)
        source = _in_memory(source)
    if container and not container.in_libsndfile:
        return _with_ffmpeg(source, container, start)
    return _with_libsndfile(source, start)


def _wav_header(source: ByteSource) -> Header:
    head = b""
    while not (header := parse_header(head)):
        if len(head) == len(head := source.peek_more(len(head))):
            raise AudioError("the file is cut short: it ends within its WAV header")
    return header


def _in_memory(source: ByteSource) -> ByteSource:
    """Not a temporary file, because a voice must not reach the disk unasked."""
    content = io.BytesIO()
    for data in iter(source.read, b""):
        if content.write(data) and content.tell() > MAX_PIPED_BYTES:
            raise AudioError(f"a pipe may bring {MAX_PIPED_BYTES // 10**6} MB unless it is WAV; give it as a file")
    content.seek(0)
    return ByteSource(content)


def _after(blocks: Iterator[Array], skipped: int) -> Iterator[Array]:
    for block in blocks:
        yield block[skipped:]
        skipped = max(0, skipped - len(block))


@contextmanager
def _stream_wav(source: ByteSource, header: Header, start: float) -> Iterator[Decoded]:
    decoder = WavDecoder(header)
    if header.length:
        source.read(header.length)
    yield decoder.rate, _after(map(decoder.decode, iter(source.read, b"")), round(start * decoder.rate))


class _SequentialFile(soundfile.SoundFile):
    def seekable(self) -> bool:
        # soundfile seeks after each read, which fails on FLAC written to a pipe and makes MP3 decoding glitch.
        return False


class _Callbacks:
    """A source for a C library to call. That would swallow an exception, even Ctrl-C, so it is kept for `check`."""

    def __init__(self, source: ByteSource) -> None:
        self._source = source
        self._error: BaseException | None = None

    def read(self, size: int) -> bytes:
        return self._call(self._source.read, size) or b""

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._call(self._source.seek, offset, whence) or 0

    def tell(self) -> int:
        return self._call(self._source.tell) or 0

    def seekable(self) -> bool:
        return self._source.seekable()

    def check(self) -> None:
        if self._error:
            raise self._error

    def _call(self, method: Any, *arguments: int) -> Any:
        try:
            return None if self._error else method(*arguments)
        except BaseException as error:
            self._error = error


@contextmanager
def _with_libsndfile(source: ByteSource, start: float) -> Iterator[Decoded]:
    def blocks(file: _SequentialFile) -> Iterator[Array]:
        while len(block := file.read(BLOCK_SAMPLES, dtype="float32", always_2d=True)):
            yield block
        callbacks.check()

    callbacks = _Callbacks(source)
    # By name it reads faster, but soundfile believes the suffix .raw.
    by_name = source.path and Path(source.path).suffix.lower() != ".raw"
    try:
        with _SequentialFile(bytes(Path(source.path)) if source.path and by_name else callbacks) as file:
            if sizes := re.search(r"^\s*(?:data|SSND) : (\d+) \(should be (\d+)\)", file.extra_info, re.MULTILINE):
                promised, present = map(int, sizes.groups())
                if present + 64 < promised < UNKNOWN_LENGTH:
                    raise AudioError(f"the file is cut short: it holds {present} of the {promised} bytes it announces")
            if start:
                file.seek(min(round(start * file.samplerate), file.frames))
            yield file.samplerate, blocks(file)
    except soundfile.LibsndfileError as error:
        callbacks.check()
        cause = error.error_string.rstrip(".")
        if not source.path:
            cause += "; raw samples need a WAV header, or in Python an array, such as np.frombuffer(data, '<i2')"
        elif not by_name:
            cause += "; raw samples have no rate, so try `edgesv listen --input -`"
        raise AudioError(f"not readable as audio ({cause})") from error


@contextmanager
def _with_ffmpeg(source: ByteSource, container: Container, start: float) -> Iterator[Decoded]:
    av = require("av", "formats", f"Reading {container.name}{'' if source.seekable() else ' from a pipe'}")

    def blocks(file: Any, rate: int) -> Iterator[Array]:
        # Broadcasts and joined files change their format midway, and a resampler takes only one.
        for _, run in groupby(file.decode(audio=0), lambda frame: (frame.format.name, frame.layout.name, frame.rate)):
            resampler = av.AudioResampler(format="flt", rate=rate)
            for packed in chain(run, [None]):
                for frame in resampler.resample(packed):
                    yield frame.to_ndarray().reshape(frame.samples, -1)
        callbacks.check()

    callbacks = _Callbacks(source)
    opened = str(Path(source.path).absolute()) if source.path and source.seekable() else callbacks
    # Left alone, FFmpeg listens to seconds of a pipe before it gives the first sample.
    options = {} if source.seekable() else {"analyzeduration": "100000", "probesize": "4096"}
    # Older releases fail on a tag that is not UTF-8 unless they are told not to. Newer ones refuse to be told.
    lenient = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    try:
        with av.open(opened, "r", format=container.demuxer, options=options, **lenient) as file:
            callbacks.check()
            if not file.streams.audio:
                raise AudioError("the file has no sound track")
            codec = file.streams.audio[0].codec_context
            if not (rate := codec and codec.sample_rate):
                raise AudioError(f"not readable as audio ({container.name} with no sound that can be decoded)")
            yield rate, _after(blocks(file, rate), round(start * rate))
    except av.FFmpegError as error:
        callbacks.check()
        raise AudioError(f"not readable as audio ({container.name}: {error.strerror})") from error
