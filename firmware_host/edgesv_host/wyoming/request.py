"""The audio of one request, examined on a thread of its own while it is being forwarded."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from wyoming.event import Event

from edgesv import AudioError, Decision, Recorder, Result
from edgesv.api.verification import Examination
from edgesv.arrays import Array
from edgesv.audio.forms import to_int16
from edgesv.audio.samples import Intake, check_sample_rate
from edgesv.events import Reason
from edgesv_host.pcm import PcmDecoder

RATE = Recorder.sample_rate
MAX_SECONDS = 120
MAX_CHUNKS = 50_000
GAP_SECONDS = 0.2  # between stretches, so that the words at their edges do not run together
logger = logging.getLogger("edgesv")


class Request:
    def __init__(self, examine: Callable[[int], Examination]) -> None:
        self._examine = examine
        self._worker = ThreadPoolExecutor(1)
        self._jobs: list[Future[None]] = []
        self._format: tuple[object, ...] = ()
        self._examination: Examination | None = None
        self._audio: list[Array] = [np.zeros(0, np.float32)]
        self._rate, self._samples = RATE, 0

    def take(self, event: Event) -> Event:
        """The event for the upstream. That would mix several channels, so it gets only the one that is judged."""
        samples = self._add(event) if event.type == "audio-chunk" else None
        if event.type not in ("audio-start", "audio-chunk") or event.data.get("channels") == 1:
            return event
        payload = None if samples is None else to_int16(samples).tobytes()
        return Event(event.type, {**event.data, "width": 2, "channels": 1}, payload)

    def _add(self, chunk: Event) -> Array:
        rate, width, channels = (chunk.data.get(key) for key in ("rate", "width", "channels"))
        if not self._format:
            check_sample_rate(rate)  # type: ignore[arg-type]
            self._decoder = PcmDecoder(width, channels)  # type: ignore[arg-type]
            self._format, self._rate = (rate, width, channels), int(rate)  # type: ignore[arg-type]
            self._jobs.append(self._worker.submit(self._start))
        elif self._format != (rate, width, channels):
            raise AudioError("the audio's format changed in the middle of a request")
        samples = self._decoder.decode(chunk.payload or b"")
        if width == 1 and len(samples) and np.abs(samples).mean() > 0.5:
            # The protocol does not say: WAV sources send unsigned bytes, and the package's converter signed ones.
            samples = samples - np.copysign(1, samples)
        self._samples += len(samples)
        if self._samples > MAX_SECONDS * self._rate or len(self._audio) > MAX_CHUNKS:
            raise AudioError(f"a request may hold at most {MAX_SECONDS} s of audio")
        self._audio.append(samples)
        self._jobs.append(self._worker.submit(self._feed, samples))
        return samples

    async def result(self) -> Result:
        return await asyncio.wrap_future(self._worker.submit(self._judge))

    def passes_at(self, false_accept_rate: float) -> bool:
        """After its result, which has done the work."""
        return self._examination is not None and self._examination.passes_at(false_accept_rate)

    async def samples(self, only: Sequence[tuple[float, float]] = ()) -> Array:
        """int16 at RATE: all of the audio, or `only` those stretches of it."""
        return await asyncio.wrap_future(self._worker.submit(self._cut, only))

    def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)

    def _start(self) -> None:
        try:
            self._examination = self._examine(self._rate)
        except AudioError as error:
            logger.warning("no one can be accepted in this request: %s", error)

    def _feed(self, samples: Array) -> None:
        if self._examination:
            self._examination.feed(samples)

    def _judge(self) -> Result:
        for job in self._jobs:
            job.result()
        if self._examination:
            return self._examination.finish()
        return Result(Decision.UNDECIDED, None, {}, 0.0, Reason.POOR_AUDIO if self._format else Reason.NO_SPEECH)

    def _cut(self, only: Sequence[tuple[float, float]]) -> Array:
        audio = Intake(self._rate, RATE).convert(np.concatenate(self._audio))
        if only:
            gap = np.zeros(round(GAP_SECONDS * RATE), np.float32)
            stretches = [audio[max(0, round(start * RATE)) : round(end * RATE)] for start, end in only]
            audio = np.concatenate([gap, *(part for stretch in stretches for part in (stretch, gap))])
        return to_int16(audio)
