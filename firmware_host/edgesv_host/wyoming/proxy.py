"""The proxy. Nothing that the upstream says reaches a client before the request has been judged."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from wyoming.asr import Transcript
from wyoming.error import Error
from wyoming.event import Event

from edgesv import EdgeSVError, Model, Verifier
from edgesv_host.watching import VoiceWatcher
from edgesv_host.wyoming.enrolling import EnrollmentDesk, Satellite, hand_over
from edgesv_host.wyoming.link import Address, Link, LinkError
from edgesv_host.wyoming.request import Request, main_speaker, sole_speaker

UPSTREAM = "the speech-to-text service"
MAX_CLIENTS = 64
IDLE_SECONDS = 300.0
STALL_SECONDS = 15.0
DESCRIBE_SECONDS = 10.0
TRANSCRIBE_SECONDS = 90.0
REQUEST_SECONDS = 240.0
REQUEST_EVENTS = ("select-program", "transcribe", "audio-start", "audio-chunk", "audio-stop")
logger = logging.getLogger("edgesv")


@dataclass(frozen=True)
class Ruling:
    speaker: str | None
    passed: bool
    satellite: str


@dataclass
class Proxy:
    upstream: Address
    model: Model
    watcher: VoiceWatcher
    desk: EnrollmentDesk
    false_accept_rate: float
    identify: bool
    on_ruling: Callable[[Ruling], None]

    def __post_init__(self) -> None:
        self._clients = 0
        self._refreshing = asyncio.Lock()

    async def serve(self, address: Address, client: Link) -> None:
        self._clients += 1
        try:
            if self._clients > MAX_CLIENTS:
                raise LinkError(f"more than {MAX_CLIENTS} clients at once")
            while event := await client.read(IDLE_SECONDS):
                if event.type in REQUEST_EVENTS:
                    await self._serve_request(client, event, Satellite(client.peer, str(address)))
                else:
                    await self._serve_other(client, event)
        except EdgeSVError as error:
            logger.warning("%s: %s", client.peer, error)
            with suppress(LinkError):
                await client.write(Error(str(error), "edgesv").event())
        finally:
            self._clients -= 1

    async def _serve_other(self, client: Link, event: Event) -> None:
        if event.type == "describe":
            await client.write(await self._describe(event))
        elif event.type == "ping":
            await client.write(Event("pong", event.data))

    async def _describe(self, event: Event) -> Event:
        upstream = await self.upstream.connect(UPSTREAM)
        try:
            await upstream.write(event)
            info = await _wait_for(_next_of_type(upstream, "info"), DESCRIBE_SECONDS)
        finally:
            upstream.close()
        # The transcript waits for the end of the audio, whatever the upstream can do.
        changes = {"supports_transcript_streaming": False, "requires_external_vad": True}
        try:
            return Event("info", {"asr": [{**program, **changes} for program in info.data.get("asr", [])]})
        except TypeError as error:
            raise LinkError(f"{UPSTREAM} sent malformed info") from error

    async def _serve_request(self, client: Link, first: Event, satellite: Satellite) -> None:
        enrollment = self.desk.claim(satellite)
        await self._refresh()
        with ExitStack() as stack:
            upstream, request = await self.upstream.connect(UPSTREAM), Request(self._verifier)
            answer = asyncio.create_task(_next_of_type(upstream, "transcript"))
            for cleanup in (
                upstream.close,
                request.close,
                lambda: answer.cancel() or answer.cancelled() or answer.exception(),
            ):
                stack.callback(cleanup)
            try:
                async with asyncio.timeout(REQUEST_SECONDS):
                    await self._forward(client, first, upstream, request)
            except TimeoutError as error:
                raise LinkError(f"the request did not end within {REQUEST_SECONDS:.0f} s") from error
            await request.finish()
            transcript = await _wait_for(answer, TRANSCRIBE_SECONDS)
        if enrollment:
            await hand_over(enrollment, satellite, request, str(transcript.data.get("text", "")))
            await client.write(Transcript("").event())
            return
        await self._refresh()
        speaker = (main_speaker if self.identify else sole_speaker)(request.events)
        if speaker not in [voice.name for voice in self.watcher.voices]:
            speaker = None
        ruling = Ruling(speaker, self.identify or speaker is not None, str(satellite))
        self.on_ruling(ruling)
        await client.write(_labelled(transcript, speaker) if ruling.passed else Transcript("").event())

    async def _forward(self, client: Link, event: Event | None, upstream: Link, request: Request) -> None:
        while event:
            if event.type == "audio-chunk":
                request.add(event)
            if event.type in REQUEST_EVENTS:
                await upstream.write(event)
            else:
                await self._serve_other(client, event)
            if event.type == "audio-stop":
                return
            event = await client.read(STALL_SECONDS)
        raise LinkError("the client left in the middle of a request")

    async def _refresh(self) -> None:
        async with self._refreshing:
            await asyncio.to_thread(self.watcher.refresh)

    def _verifier(self, sample_rate: int) -> Verifier:
        return Verifier(self.watcher.voices, sample_rate, model=self.model, false_accept_rate=self.false_accept_rate)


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
        return await asyncio.wait_for(answer, seconds)
    except TimeoutError as error:
        raise LinkError(f"{UPSTREAM} did not answer within {seconds:.0f} s") from error


def _labelled(transcript: Event, speaker: str | None) -> Event:
    """A speaker already in the context may have come from the client, so it never stays."""
    given = transcript.data.get("context")
    context = {key: value for key, value in given.items() if key != "speaker"} if isinstance(given, dict) else {}
    return Event("transcript", {**transcript.data, "context": context | ({"speaker": speaker} if speaker else {})})
