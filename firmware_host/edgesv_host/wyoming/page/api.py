"""What the page's script calls. Names travel in bodies, never in paths."""

import asyncio
import dataclasses
import hashlib
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from aiohttp import web

from edgesv import DoubtfulVoiceError, EdgeSVError, EnrollmentError, Store, Voiceprint
from edgesv.arrays import Array
from edgesv.voices.voiceprint import checked_name
from edgesv_host.outlets import Outlet
from edgesv_host.wyoming.history import KEPT_SECONDS, Entry
from edgesv_host.wyoming.page.editing import Editor, as_wav, recording_key
from edgesv_host.wyoming.page.fields import Fields, NamedAudio
from edgesv_host.wyoming.page.overview import overview
from edgesv_host.wyoming.page.session import SPOTS, Session
from edgesv_host.wyoming.proxy import Proxy

LOCK_SECONDS = 10.0  # a proxy that is stopping waits for its edit
type Answer = dict[str, Any] | web.Response | None


class Api:
    def __init__(self, proxy: Proxy, store: Store, logs: Sequence[Outlet]) -> None:
        self._proxy, self._logs, self.store = proxy, logs, Store(store.path)
        self.store.lock_seconds = LOCK_SECONDS
        self._editor = Editor(self.store, proxy.model)
        # Threads of their own, so that no amount of waiting here takes one from a voice command.
        self._edits, self._reads = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._session: Session | None = None
        proxy.followers.append(lambda names: self._session.follow(names) if self._session else None)

    def routes(self) -> list[web.RouteDef]:
        actions = (
            *(self.set_strictness, self.set_mode, self.set_learning, self.name_satellite),
            *(self.rename, self.forget, self.unlearn, self.upload, self.play_recording, self.remove_recording),
            *(self.play_request, self.claim_request, self.clear_requests),
            *(self.start, self.resume, self.play_take, self.drop_take, self.save, self.cancel),
        )
        return [
            *(web.get(f"/api/{view.__name__}", partial(self._answer, view)) for view in (self.state, self.voices)),
            *(web.post(f"/api/{action.__name__}", partial(self._answer, action)) for action in actions),
        ]

    def close(self) -> None:
        for threads in (self._edits, self._reads):
            threads.shutdown(wait=False, cancel_futures=True)

    async def _answer(self, action: Callable[[web.Request], Awaitable[Answer]], request: web.Request) -> web.Response:
        await self._proxy.refresh()  # a shell may have forgotten someone just now
        answer = await action(request)
        return answer if isinstance(answer, web.Response) else web.json_response(answer or {})

    async def _edit[T](self, change: Callable[..., T], *arguments: object) -> T:
        result = await asyncio.wrap_future(self._edits.submit(change, *arguments))
        await self._proxy.refresh()
        return result

    async def _read[T](self, look: Callable[..., T], *arguments: object) -> T:
        return await asyncio.wrap_future(self._reads.submit(look, *arguments))

    async def state(self, _: web.Request) -> Answer:
        """Quick, because the page polls it. `revision` changes whenever `voices` would."""
        proxy, choices = self._proxy, self._proxy.choices
        revision = repr((await asyncio.to_thread(self.store.revision), choices.strictness.rate))
        requests = [
            {"id": key, "text": entry.text, "added_to": entry.added_to, "recording": entry.recording}
            | dataclasses.asdict(entry.ruling)
            for key, entry in reversed(proxy.history.entries.items())
        ]
        unnamed = {key: f"Satellite {number}" for number, key in enumerate(proxy.satellites, start=1)}
        return {
            "revision": hashlib.sha256(revision.encode()).hexdigest(),
            "identify": choices.identify,
            "mode_fixed": choices.mode.is_fixed,
            "learning": proxy.learner and {"value": choices.learning.value, "fixed": choices.learning.is_fixed},
            "problem": self._problem(),
            "satellites": unnamed | choices.satellite_names.values,
            "strictness": {"level": choices.strictness.value, "levels": choices.strictness.levels},
            "kept_minutes": KEPT_SECONDS // 60,
            "requests": requests,
            "session": self._session and self._session.state(),
        }

    def _problem(self) -> str | None:
        if self._proxy.clients.are_held_up:
            return "The speech-to-text service is not answering, so commands are waiting"
        if self._proxy.problem:
            return f"The last request failed: {self._proxy.problem}"
        return next(
            (f"Commands work, but the log is not being written: {log.problem}" for log in self._logs if log.problem),
            None,
        )

    async def voices(self, _: web.Request) -> Answer:
        return await self._read(overview, self.store, self._proxy.watcher.model, self._proxy.choices.strictness.rate)

    # Choices

    async def set_strictness(self, request: web.Request) -> None:
        await self._edit(self._proxy.choices.strictness.choose, (await Fields.of(request)).get("level", str))

    async def set_mode(self, request: web.Request) -> None:
        await self._edit(self._proxy.choices.mode.choose, (await Fields.of(request)).get("value", str))

    async def set_learning(self, request: web.Request) -> None:
        await self._edit(self._proxy.choices.learning.choose, (await Fields.of(request)).get("value", str))

    async def name_satellite(self, request: web.Request) -> None:
        fields, names = await Fields.of(request), self._proxy.choices.satellite_names
        if (key := fields.get("id", str)) not in (*self._proxy.satellites, *names.values):
            raise EdgeSVError("no such satellite has spoken")
        await self._edit(names.update, {key: checked_name(fields.get("name", str))})

    # Voices

    async def rename(self, request: web.Request) -> None:
        fields = await Fields.of(request)
        await self._edit(self._editor.rename, fields.get("name", str), fields.get("new_name", str))

    async def forget(self, request: web.Request) -> None:
        await self._edit(self._editor.forget, (await Fields.of(request)).get("name", str))

    async def unlearn(self, request: web.Request) -> None:
        await self._edit(self._editor.unlearn, (await Fields.of(request)).get("name", str))

    async def upload(self, request: web.Request) -> Answer:
        fields, files = await Fields.of_form(request)
        target = await self._read(self._editor.destination, name := fields.get("name", str), fields.flag("add"))
        return await self._store_speech(name, target, files, fields)

    async def _store_speech(self, name: str, target: Voiceprint | None, clips: list[NamedAudio], fields: Fields) -> Any:
        if target:
            return await self._edit(self._editor.extend, target, clips, fields.flag("force"))
        return await self._edit(self._editor.enroll, name, clips, fields.flag("force"), fields.flag("distinct"))

    async def play_recording(self, request: web.Request) -> Answer:
        return _sound(await self._read(self._editor.recording, *(await Fields.of(request)).recording()))

    async def remove_recording(self, request: web.Request) -> None:
        await self._edit(self._editor.remove_recording, *(await Fields.of(request)).recording())

    # The last requests

    async def play_request(self, request: web.Request) -> Answer:
        return _sound(self._entry(await Fields.of(request)).samples)

    async def claim_request(self, request: web.Request) -> Answer:
        fields = await Fields.of(request)
        return await self._edit(self._claim, self._entry(fields), fields.get("name", str), fields.flag("force"))

    def _claim(self, entry: Entry, name: str, force: bool) -> Answer:
        """Edits take turns, so no request can go to two voices."""
        if entry.added_to and entry.recording in {*map(recording_key, self._editor.voice(entry.added_to).clips)}:
            raise EnrollmentError(f"that request was already added to '{entry.added_to}'")
        answer = self._editor.extend(self._editor.voice(name), [as_wav(entry.samples, "this command")], force)
        entry.added_to, entry.recording = answer["name"], answer["recording"]
        return answer

    async def clear_requests(self, _: web.Request) -> None:
        self._proxy.history.entries.clear()

    def _entry(self, fields: Fields) -> Entry:
        if entry := self._proxy.history.entries.get(fields.get("id", str)):
            return entry
        raise EdgeSVError("that request is no longer kept")

    # Enrolling through a satellite

    async def start(self, request: web.Request) -> None:
        fields = await Fields.of(request)
        target = await self._read(self._editor.destination, name := fields.get("name", str), fields.flag("add"))
        if self._session and not self._session.ended:
            raise EnrollmentError("another enrollment is in progress")
        satellite = fields.get("satellite", str, "") or None
        self._session = Session(self._proxy.desk, self._proxy.model, name, target, satellite)

    async def resume(self, _: web.Request) -> None:
        self._open_session().listen()

    async def play_take(self, request: web.Request) -> Answer:
        if take := self._open_session().takes.get((await Fields.of(request)).get("id", str)):
            return _sound(take.heard.samples)
        raise EdgeSVError("that sentence is no longer kept")

    async def drop_take(self, request: web.Request) -> None:
        self._open_session().drop((await Fields.of(request)).get("id", str))

    async def save(self, request: web.Request) -> Answer:
        """Only the takes in `ids`, so that one which came after the user had looked is not saved unseen.

        With `add`, they go to the voice of that `name` instead.
        """
        fields, session = await Fields.of(request), self._open_session()
        target, ids = session.target, fields.get("ids", list)
        takes = [take for key, take in session.takes.items() if key in ids]
        clips = [as_wav(take.heard.samples, take.label) for take in takes]
        if fields.flag("add"):
            target = await self._read(self._editor.destination, fields.get("name", str), True)
        try:
            answer = await self._store_speech(session.name, target, clips, fields)
        except DoubtfulVoiceError as doubt:
            spots = [[take for take in takes if take.spot == spot] for spot in range(SPOTS)]
            if labels := await self._read(self._editor.strays, spots):
                raise DoubtfulVoiceError(
                    f"{', '.join(labels)} may be someone else's; play it, and drop it if so"
                ) from doubt
            raise
        session.close("saved")
        return answer

    async def cancel(self, _: web.Request) -> None:
        if self._session:
            self._session.close("cancelled")

    def _open_session(self) -> Session:
        if self._session and not self._session.ended:
            return self._session
        raise EnrollmentError("that enrollment has ended, and nothing of it is kept")


def _sound(samples: Array) -> web.Response:
    return web.Response(body=as_wav(samples).getvalue(), content_type="audio/wav")
