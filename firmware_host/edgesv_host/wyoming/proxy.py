"""The proxy. Nothing that the upstream says reaches a client before the request has been judged."""

import asyncio
import dataclasses
import logging
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field

from wyoming.asr import Transcript
from wyoming.error import Error
from wyoming.event import Event

from edgesv import Decision, EdgeSVError, Learner, Model, Result
from edgesv.api.verification import Examination
from edgesv.events import Reason
from edgesv_host.watching import VoiceWatcher
from edgesv_host.wyoming.enrolling import EnrollmentDesk, Heard, Satellite
from edgesv_host.wyoming.history import Entry, History
from edgesv_host.wyoming.link import Address, Link, LinkError
from edgesv_host.wyoming.request import RATE, Request
from edgesv_host.wyoming.rulings import Ruling
from edgesv_host.wyoming.sensor import SpeakerSensor
from edgesv_host.wyoming.strictness import Strictness
from edgesv_host.wyoming.upstream import Transcription, describe, transcribe

MAX_CLIENTS = 64
IDLE_SECONDS = 300.0
STALL_SECONDS = 15.0
REQUEST_SECONDS = 240.0
REQUEST_EVENTS = ("select-program", "transcribe", "audio-start", "audio-chunk", "audio-stop")
logger = logging.getLogger("edgesv")


@dataclass
class Proxy:
    upstream: Address
    model: Model
    watcher: VoiceWatcher
    strictness: Strictness
    on_ruling: Callable[[Ruling], None]
    identify: bool = False
    tag: bool = False
    sensor: SpeakerSensor | None = None
    learner: Learner | None = None
    history: History = field(default_factory=History)
    desk: EnrollmentDesk = field(default_factory=EnrollmentDesk)

    def __post_init__(self) -> None:
        self._clients = 0
        self._refreshing = asyncio.Lock()
        self.problem: str | None = None  # why the last request failed, if it did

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

    async def refresh(self) -> None:
        async with self._refreshing:
            await asyncio.to_thread(self.watcher.refresh)

    async def _serve_other(self, client: Link, event: Event) -> None:
        if event.type == "describe":
            await client.write(await describe(self.upstream))
        elif event.type == "ping":
            await client.write(Event("pong", event.data))

    async def _serve_request(self, client: Link, first: Event, satellite: Satellite) -> None:
        enrollment = self.desk.claim(satellite)
        if self.sensor:
            self.sensor.clear()
        await self.refresh()
        try:
            with closing(Request(self._examine)) as request:
                result, transcript = await self._hear(client, first, request, whole=bool(enrollment))
                samples = await request.samples(result.spans if result.others_spoke else ())
        except EdgeSVError as error:
            self.problem = str(error)
            raise
        self.problem, text = None, str(transcript.data.get("text", ""))
        if enrollment:
            await enrollment.take(Heard(str(satellite), text, samples))
            await client.write(Transcript("").event())
            return
        result = await self._unless_forgotten(result)
        ruling = Ruling.of(result, self.identify or result.passed is not None, str(satellite))
        self.history.add(Entry(ruling, text, samples))
        if self.learner and not result.others_spoke:
            self.learner.hear(samples, RATE, speaker=result.passed)
        if self.sensor and ruling.passed:
            await self.sensor.show(ruling)
        self.on_ruling(ruling)
        await client.write(_labelled(transcript, ruling.speaker, self.tag) if ruling.passed else Transcript("").event())

    async def _hear(self, client: Link, first: Event, request: Request, whole: bool) -> tuple[Result, Event]:
        """With `whole`, no one's words are left out."""
        async with Transcription.open(self.upstream) as live:
            try:
                async with asyncio.timeout(REQUEST_SECONDS):
                    await self._forward(client, first, live, request)
            except TimeoutError as error:
                raise LinkError(f"the request did not end within {REQUEST_SECONDS:.0f} s") from error
            result = await request.result()
            if whole or not result.others_spoke:
                return dataclasses.replace(result, others_spoke=False), await live.transcript()
        return result, await transcribe(self.upstream, live.settings, await request.samples(result.spans))

    async def _forward(self, client: Link, event: Event | None, live: Transcription, request: Request) -> None:
        while event:
            if event.type in REQUEST_EVENTS:
                await live.send(request.take(event))
            else:
                await self._serve_other(client, event)
            if event.type == "audio-stop":
                return
            event = await client.read(STALL_SECONDS)
        raise LinkError("the client left in the middle of a request")

    async def _unless_forgotten(self, result: Result) -> Result:
        await self.refresh()
        if result.passed is None or result.passed in (voice.name for voice in self.watcher.voices):
            return result
        return Result(Decision.REJECT, None, {}, result.speech_seconds, Reason.UNKNOWN_VOICE)

    def _examine(self, sample_rate: int) -> Examination:
        return Examination(self.watcher.voices, sample_rate, model=self.model, false_accept_rate=self.strictness.rate)


def _labelled(transcript: Event, speaker: str | None, tag: bool) -> Event:
    """A speaker already in the context may have come from the client, so it never stays."""
    given = transcript.data.get("context")
    context = {key: value for key, value in given.items() if key != "speaker"} if isinstance(given, dict) else {}
    data = {**transcript.data, "context": context | ({"speaker": speaker} if speaker else {})}
    if tag and (text := str(data.get("text", "")).strip()):
        # A guest is tagged too, or one could begin a sentence with something that is transcribed as a tag.
        data["text"] = f"[{speaker or 'unknown'}] {text}"
    return Event("transcript", data)
