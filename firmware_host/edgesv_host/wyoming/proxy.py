"""The proxy. Nothing that the upstream says reaches a client before the request has been judged."""

import asyncio
import dataclasses
import logging
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial

from wyoming.asr import Transcript
from wyoming.error import Error
from wyoming.event import Event

from edgesv import EdgeSVError, Learner, Model, Result
from edgesv.api.verification import Examination
from edgesv_host.watching import VoiceWatcher
from edgesv_host.wyoming.choices import Choices
from edgesv_host.wyoming.clients import MAX_CLIENTS, Clients
from edgesv_host.wyoming.enrolling import EnrollmentDesk, Heard, Satellite
from edgesv_host.wyoming.history import Entry, History
from edgesv_host.wyoming.link import Address, Link, LinkError
from edgesv_host.wyoming.request import RATE, Request
from edgesv_host.wyoming.roster import Names, Roster, renamed
from edgesv_host.wyoming.rulings import Ruling
from edgesv_host.wyoming.sensor import SpeakerSensor
from edgesv_host.wyoming.upstream import SOUND_PREFERENCES, Transcription, describe, transcribe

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
    choices: Choices
    on_ruling: Callable[[Ruling], None]
    tag: bool = False
    sensor: SpeakerSensor | None = None
    learner: Learner | None = None
    history: History = field(default_factory=History)
    desk: EnrollmentDesk = field(default_factory=EnrollmentDesk)

    def __post_init__(self) -> None:
        self.clients, self._refreshing = Clients(), asyncio.Lock()
        self.roster = self._read_roster()
        self.followers: list[Callable[[Names], None]] = [self.history.follow]  # all that holds a name or audio
        self.satellites: list[str] = []  # that have spoken
        self.problem: str | None = None  # why the last request failed, if it did

    async def serve(self, address: Address, client: Link) -> None:
        try:
            with self.clients.admitted(client):
                while event := await client.read(IDLE_SECONDS):
                    if event.type in REQUEST_EVENTS:
                        await self._serve_request(client, event, Satellite(client.peer, str(address)))
                    else:
                        await self._serve_other(client, event)
        except EdgeSVError as error:
            logger.warning("%s: %s", client.peer, error)
            with suppress(LinkError):
                await client.write(Error(str(error), "edgesv").event())

    async def refresh(self) -> None:
        # Shielded, or a request that is cancelled would let a second reload start beside its own.
        await asyncio.shield(self._refresh())

    async def _refresh(self) -> None:
        async with self._refreshing:
            earlier, self.roster = self.roster, await asyncio.to_thread(self._read_roster)
            if names := self.roster.changes_since(earlier):
                for follower in self.followers:
                    follower(names)

    def _read_roster(self) -> Roster:
        self.watcher.refresh()
        return Roster(self.watcher.voices, self.watcher.store.last_forgetting())

    async def _serve_other(self, client: Link, event: Event) -> None:
        if event.type == "describe":
            await client.write(await self._describe())
        elif event.type == "ping":
            await client.write(Event("pong", event.data))

    async def _describe(self) -> Event:
        """The sound follows the recognizer's wishes only until someone is enrolled."""
        sound = self.choices.sound
        await self.refresh()
        with self.clients.waiting():
            info = await describe(self.upstream, sound.values if self.roster.voices else {})
        for program in info.data["asr"][:1]:
            try:
                await asyncio.to_thread(sound.update, {key: program.get(key, True) for key in SOUND_PREFERENCES})
            except EdgeSVError as error:
                logger.warning("%s", error)
        return info

    async def _serve_request(self, client: Link, first: Event, satellite: Satellite) -> None:
        enrollment, choices = self.desk.claim(satellite), self.choices
        if str(satellite) not in self.satellites:
            self.satellites = [*self.satellites[1 - MAX_CLIENTS :], str(satellite)]
        if self.sensor:
            self.sensor.clear()
        await self.refresh()
        roster, identify = self.roster, choices.identify
        examine = partial(Examination, roster.voices, model=self.model, false_accept_rate=choices.strictness.rate)
        try:
            with closing(Request(examine)) as request:
                result, transcript = await self._hear(client, first, request, whole=bool(enrollment))
                samples = await request.samples(result.spans if result.others_spoke else ())
                is_sure = not identify or (result.passed is not None and request.passes_at(choices.gate.rate))
        except EdgeSVError as error:
            self.problem = str(error)
            raise
        self.problem, text = None, str(transcript.data.get("text", ""))
        if enrollment:
            await enrollment.take(Heard(str(satellite), text, samples))
            await client.write(Transcript("").event())
            return
        await self.refresh()
        result = renamed(result, names := self.roster.changes_since(roster))
        ruling = Ruling.of(result, identify or result.passed is not None, str(satellite), is_sure)
        if result.passed or None not in names.values():  # or it may be a forgotten person's
            self.history.add(Entry(ruling, text, samples))
            if self.learner and choices.learning.value == "on" and not result.others_spoke:
                self.learner.hear(samples, RATE, speaker=result.passed)
        if self.sensor and ruling.passed:
            roster = self.roster
            await self.sensor.show(ruling)
            await self.refresh()  # that wait can be long
            if renamed(result, self.roster.changes_since(roster)).passed is None and ruling.speaker:
                ruling = dataclasses.replace(ruling, speaker=None, passed=identify, sure=False)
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
                with self.clients.waiting():
                    return dataclasses.replace(result, others_spoke=False), await live.transcript()
        with self.clients.waiting():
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


def _labelled(transcript: Event, speaker: str | None, tag: bool) -> Event:
    """A speaker already in the context may have come from the client, so it never stays."""
    given = transcript.data.get("context")
    context = {key: value for key, value in given.items() if key != "speaker"} if isinstance(given, dict) else {}
    data = {**transcript.data, "context": context | ({"speaker": speaker} if speaker else {})}
    if tag and (text := str(data.get("text", "")).strip()):
        # A guest is tagged too, or one could begin a sentence with something that is transcribed as a tag.
        data["text"] = f"[{speaker or 'unknown'}] {text}"
    return Event("transcript", data)
