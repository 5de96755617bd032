"""What the page's script calls. Names travel in bodies, never in paths."""

import asyncio
import dataclasses
import hashlib
import io
import re
import tempfile
from pathlib import Path
from typing import Any

import soundfile
from aiohttp import web

from edgesv import AudioError, EdgeSVError, EnrollmentError, Store
from edgesv.arrays import Array
from edgesv.voices.voiceprint import AUDIO_RATE
from edgesv_host.wyoming.history import KEPT_SECONDS, Entry
from edgesv_host.wyoming.page.editing import Editor
from edgesv_host.wyoming.page.overview import overview
from edgesv_host.wyoming.page.session import Session
from edgesv_host.wyoming.proxy import Proxy

MAX_UPLOAD_BYTES = 100_000_000


class Fields:
    """A request's JSON object, whose values are checked as they are read."""

    def __init__(self, values: Any) -> None:
        self._values = values if isinstance(values, dict) else {}

    @classmethod
    async def of(cls, request: web.Request) -> "Fields":
        try:
            return cls(await request.json())
        except (ValueError, LookupError, RecursionError) as error:
            raise EdgeSVError("the request is not JSON") from error

    def get[T](self, key: str, kind: type[T], default: T | None = None) -> T:
        if type(value := self._values.get(key, default)) is not kind:
            raise EdgeSVError(f"'{key}' must be given, as {kind.__name__}")
        return value

    def recording(self) -> tuple[str, str]:
        return self.get("name", str), self.get("id", str)


class Api:
    def __init__(self, proxy: Proxy, store: Store, uris: list[str]) -> None:
        self._proxy, self._store, self._uris = proxy, store, uris
        self._editor = Editor(store, proxy.model)
        self._session: Session | None = None

    def routes(self) -> list[web.RouteDef]:
        actions = (
            *(self.set_strictness, self.rename, self.forget, self.upload, self.play_recording, self.remove_recording),
            *(self.play_request, self.claim_request, self.clear_requests),
            *(self.start, self.resume, self.play_take, self.drop_take, self.save, self.cancel),
        )
        return [
            web.get("/api/state", self.state),
            web.get("/api/voices", self.voices),
            *(web.post(f"/api/{action.__name__}", action) for action in actions),
        ]

    async def state(self, _: web.Request) -> web.Response:
        """Quick, because the page polls it. `revision` changes whenever `voices` would."""
        proxy, strictness = self._proxy, self._proxy.strictness
        revision = repr((await asyncio.to_thread(self._store.revision), strictness.rate))
        requests = [
            {"id": key, "text": entry.text, "added_to": entry.added_to, **dataclasses.asdict(entry.ruling)}
            for key, entry in reversed(proxy.history.entries.items())
        ]
        return web.json_response(
            {
                "revision": hashlib.sha256(revision.encode()).hexdigest(),
                "identify": proxy.identify,
                "problem": proxy.problem,
                "uris": self._uris,
                "strictness": {"level": strictness.level, "levels": strictness.levels},
                "kept_minutes": KEPT_SECONDS // 60,
                "requests": requests,
                "session": self._session.state() if self._session and self._session.open else None,
            }
        )

    async def voices(self, _: web.Request) -> web.Response:
        found = await asyncio.to_thread(overview, self._store, self._proxy.watcher.model, self._proxy.strictness.rate)
        return web.json_response(found)

    async def set_strictness(self, request: web.Request) -> web.Response:
        await asyncio.to_thread(self._proxy.strictness.choose, (await Fields.of(request)).get("level", str))
        return _done()

    # Voices

    async def rename(self, request: web.Request) -> web.Response:
        fields = await Fields.of(request)
        name, new_name = fields.get("name", str), fields.get("new_name", str)
        await asyncio.to_thread(self._store.rename, name, new_name)
        self._proxy.history.rename(name, new_name)
        return _done()

    async def forget(self, request: web.Request) -> web.Response:
        name = (await Fields.of(request)).get("name", str)
        await asyncio.to_thread(self._store.forget, name)
        self._proxy.history.forget(name)
        return _done()

    async def upload(self, request: web.Request) -> web.Response:
        """A form with `name`, any number of `file`, and `add` and `force` where they hold."""
        try:
            form = await request.clone(client_max_size=MAX_UPLOAD_BYTES).post()
        except web.HTTPRequestEntityTooLarge as error:
            raise AudioError(f"an upload may have at most {MAX_UPLOAD_BYTES // 10**6} MB") from error
        except (ValueError, LookupError) as error:
            raise EdgeSVError("the upload is malformed") from error
        files = [field for field in form.getall("file", []) if isinstance(field, web.FileField)]
        name = Fields(dict(form)).get("name", str)
        await asyncio.to_thread(self._enroll_files, name, files, "add" in form, "force" in form)
        return _done()

    def _enroll_files(self, name: str, files: list[web.FileField], add: bool, force: bool) -> None:
        with tempfile.TemporaryDirectory() as folder:
            paths = {}
            for number, upload in enumerate(files):
                suffix = re.search(r"\.[A-Za-z0-9]{1,5}\Z|\Z", upload.filename)
                path = Path(folder, f"{number}-upload{suffix[0] if suffix else ''}")
                with upload.file as content:
                    path.write_bytes(content.read())
                paths[path] = upload.filename
            try:
                self._editor.enroll(name, list(paths), add, force)
            except EdgeSVError as error:
                for path, known_as in paths.items():
                    error.args = (str(error).replace(str(path), known_as),)
                raise

    async def play_recording(self, request: web.Request) -> web.Response:
        return _sound(await asyncio.to_thread(self._editor.recording, *(await Fields.of(request)).recording()))

    async def remove_recording(self, request: web.Request) -> web.Response:
        await asyncio.to_thread(self._editor.remove_recording, *(await Fields.of(request)).recording())
        return _done()

    # The last requests

    async def play_request(self, request: web.Request) -> web.Response:
        return _sound(self._entry(await Fields.of(request)).samples)

    async def claim_request(self, request: web.Request) -> web.Response:
        fields = await Fields.of(request)
        entry, name, force = self._entry(fields), fields.get("name", str), fields.get("force", bool, False)
        if entry.added_to:
            raise EnrollmentError(f"that request was already added to '{entry.added_to}'")
        entry.added_to = name
        try:
            await asyncio.to_thread(self._editor.enroll, name, [entry.samples], True, force)
        except Exception:
            entry.added_to = None
            raise
        return _done()

    async def clear_requests(self, _: web.Request) -> web.Response:
        self._proxy.history.entries.clear()
        return _done()

    def _entry(self, fields: Fields) -> Entry:
        if entry := self._proxy.history.entries.get(fields.get("id", str)):
            return entry
        raise EdgeSVError("that request is no longer kept")

    # Enrolling through a satellite

    async def start(self, request: web.Request) -> web.Response:
        fields = await Fields.of(request)
        name, add, satellite = fields.get("name", str), fields.get("add", bool, False), fields.get("satellite", str, "")
        await asyncio.to_thread(self._editor.check, name, add)
        if self._session and self._session.open:
            raise EnrollmentError("another enrollment is in progress")
        self._session = Session(self._proxy.desk, self._proxy.model, name, add, satellite or None)
        return _done()

    async def resume(self, _: web.Request) -> web.Response:
        self._open_session().listen()
        return _done()

    async def play_take(self, request: web.Request) -> web.Response:
        if take := self._open_session().takes.get((await Fields.of(request)).get("id", str)):
            return _sound(take.heard.samples)
        raise EdgeSVError("that sentence is no longer kept")

    async def drop_take(self, request: web.Request) -> web.Response:
        self._open_session().takes.pop((await Fields.of(request)).get("id", str), None)
        return _done()

    async def save(self, request: web.Request) -> web.Response:
        """Only the takes in `ids`, so that one which came after the user had looked is not saved unseen."""
        fields, session = await Fields.of(request), self._open_session()
        clips = [take.heard.samples for key, take in session.takes.items() if key in fields.get("ids", list)]
        await asyncio.to_thread(self._editor.enroll, session.name, clips, session.add, fields.get("force", bool, False))
        session.close()
        return _done()

    async def cancel(self, _: web.Request) -> web.Response:
        if self._session:
            self._session.close()
        return _done()

    def _open_session(self) -> Session:
        if self._session and self._session.open:
            return self._session
        raise EnrollmentError("that enrollment has ended, and nothing of it is kept")


def _done() -> web.Response:
    return web.json_response({})


def _sound(samples: Array) -> web.Response:
    soundfile.write(file := io.BytesIO(), samples, AUDIO_RATE, format="WAV")
    return web.Response(body=file.getvalue(), content_type="audio/wav")
