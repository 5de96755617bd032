"""What the page's script sends, checked as it is read."""

import io
from typing import Any

from aiohttp import web

from edgesv import AudioError, EdgeSVError

MAX_UPLOAD_BYTES = 100_000_000


class NamedAudio(io.BytesIO):
    """A file in memory, which messages call by that name."""

    def __init__(self, name: str, content: bytes = b"") -> None:
        super().__init__(content)
        self.name = name


class Fields:
    def __init__(self, values: Any) -> None:
        self._values = values if isinstance(values, dict) else {}

    @classmethod
    async def of(cls, request: web.Request) -> "Fields":
        try:
            return cls(await request.json())
        except (ValueError, LookupError, RecursionError) as error:
            raise EdgeSVError("the request is not JSON") from error

    @classmethod
    async def of_form(cls, request: web.Request) -> tuple["Fields", list[NamedAudio]]:
        """A form has no booleans: a flag holds if it is there."""
        try:
            form = await request.clone(client_max_size=MAX_UPLOAD_BYTES).post()
        except web.HTTPRequestEntityTooLarge as error:
            raise AudioError(f"an upload may have at most {MAX_UPLOAD_BYTES // 10**6} MB") from error
        except (ValueError, LookupError) as error:
            raise EdgeSVError("the upload is malformed") from error
        files = []
        for upload in (field for field in form.getall("file", []) if isinstance(field, web.FileField)):
            with upload.file as content:
                files.append(NamedAudio(upload.filename, content.read()))
        return cls({key: value if key == "name" else True for key, value in form.items()}), files

    def get[T](self, key: str, kind: type[T], default: T | None = None) -> T:
        if type(value := self._values.get(key, default)) is not kind:
            raise EdgeSVError(f"'{key}' must be given, as {kind.__name__}")
        return value

    def flag(self, key: str) -> bool:
        return self.get(key, bool, False)

    def recording(self) -> tuple[str, str]:
        return self.get("name", str), self.get("id", str)
