"""The speech-to-text service behind the proxy."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Mapping
from contextlib import asynccontextmanager, closing, suppress

from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.event import Event

from edgesv.arrays import Array
from edgesv_host.wyoming.link import Address, Link, LinkError
from edgesv_host.wyoming.request import RATE

UPSTREAM = "the speech-to-text service"
# Under the upstream's own name, choosing the wrong one of the two would silently remove the gate.
NAME_PREFIX = "edgesv + "
# Where both are false, satellites send another channel, which would not be the sound that the voices know.
SOUND_PREFERENCES = ("prefers_auto_gain_enabled", "prefers_noise_reduction_enabled")
DESCRIBE_SECONDS = 10.0
TRANSCRIBE_SECONDS = 90.0
CHUNK_SAMPLES = 1024
logger = logging.getLogger("edgesv")


async def describe(address: Address, sound: Mapping[str, object]) -> Event:
    """`sound` stands in for the upstream's own preferences."""
    with closing(await address.connect(UPSTREAM)) as upstream:
        await upstream.write(Event("describe"))
        info = await _wait_for(_next_of_type(upstream, "info"), DESCRIBE_SECONDS)
    # The transcript waits for the end of the audio, whatever the upstream can do.
    changes = {"supports_transcript_streaming": False, "requires_external_vad": True, **sound}
    try:
        programs = [{**p, **changes, "name": NAME_PREFIX + p["name"]} for p in info.data.get("asr", [])]
    except (TypeError, KeyError) as error:
        raise LinkError(f"{UPSTREAM} sent malformed info") from error
    return Event("info", {"asr": programs})


class Transcription:
    """One request to the upstream, which may answer and close before it has had all of the audio."""

    def __init__(self, upstream: Link) -> None:
        self._upstream, self._listening = upstream, True
        self._answer = asyncio.create_task(_next_of_type(upstream, "transcript"))
        self.settings: dict[str, Event] = {}

    @classmethod
    @asynccontextmanager
    async def open(cls, address: Address) -> AsyncIterator["Transcription"]:
        with closing(await address.connect(UPSTREAM)) as upstream, closing(cls(upstream)) as transcription:
            yield transcription

    async def send(self, event: Event) -> None:
        if event.type == "select-program" and isinstance(name := event.data.get("name"), str):
            event = Event(event.type, {**event.data, "name": name.removeprefix(NAME_PREFIX)})
        if not event.type.startswith("audio-"):
            self.settings[event.type] = event
        if self._answer.done():
            self._answer.result()
        elif self._listening:
            try:
                await self._upstream.write(event)
            except LinkError:
                self._listening = False  # whether it had answered first shows on the reading side

    async def transcript(self) -> Event:
        return await _wait_for(self._answer, TRANSCRIBE_SECONDS)

    def close(self) -> None:
        if not self._answer.cancel():
            with suppress(asyncio.CancelledError):
                self._answer.exception()


async def transcribe(address: Address, settings: dict[str, Event], samples: Array) -> Event:
    """`samples` is int16 at RATE. `settings` is that of the client's own request, such as its language."""
    pieces = (samples[at : at + CHUNK_SAMPLES].tobytes() for at in range(0, len(samples), CHUNK_SAMPLES))
    chunks = (AudioChunk(RATE, 2, 1, piece).event() for piece in pieces)
    async with Transcription.open(address) as transcription:
        for event in (*settings.values(), AudioStart(RATE, 2, 1).event(), *chunks, AudioStop().event()):
            await transcription.send(event)
        return await transcription.transcript()


async def _next_of_type(upstream: Link, wanted: str) -> Event:
    """Whatever comes first, such as partial text, is dropped."""
    while event := await upstream.read(None):
        if event.type == wanted:
            return event
        if event.type == "error":
            logger.warning("%s says: %r", UPSTREAM, event.data.get("text"))
            raise LinkError(f"{UPSTREAM} reported an error")
    raise LinkError(f"{UPSTREAM} closed without an answer")


async def _wait_for(answer: Awaitable[Event], seconds: float) -> Event:
    try:
        async with asyncio.timeout(seconds):
            return await answer
    except TimeoutError as error:
        raise LinkError(f"{UPSTREAM} did not answer within {seconds:.0f} s") from error
