"""Wyoming connections on which nothing is unbounded: not an event's size, and not a wait."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from wyoming.event import Event, async_read_event, async_write_event

from edgesv.errors import EdgeSVError

MAX_EVENT_BYTES = 4_000_000
CONNECT_SECONDS = 5.0
WRITE_SECONDS = 15.0


class LinkError(EdgeSVError):
    """The other end is gone, silent or not speaking the protocol."""


@dataclass(frozen=True)
class Address:
    host: str = ""
    port: int = 0
    path: str = ""

    @classmethod
    def parse(cls, uri: str) -> "Address":
        """tcp://HOST:PORT or unix://PATH. Without a host it is loopback."""
        with suppress(ValueError):
            parts = urlsplit(uri)
            if parts.scheme == "tcp" and parts.port:
                return cls(parts.hostname or "127.0.0.1", parts.port)
            if parts.scheme == "unix" and parts.path:
                return cls(path=parts.netloc + parts.path)
        raise EdgeSVError(f"'{uri}' is not an address like tcp://127.0.0.1:10300 or unix:///run/stt.socket")

    def __str__(self) -> str:
        return f"unix://{self.path}" if self.path else f"tcp://{self.host}:{self.port}"

    async def connect(self, role: str) -> "Link":
        opening = (
            asyncio.open_unix_connection(self.path) if self.path else asyncio.open_connection(self.host, self.port)
        )
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                reader, reading = await opening
            # A failed write ends its transport, and with it an answer not yet read. So writing has one of its own.
            _, writer = await asyncio.open_connection(sock=reading.get_extra_info("socket").dup())
            writer.transport.pause_reading()  # type: ignore[attr-defined]
        except OSError as error:
            raise LinkError(f"cannot reach {role} at {self}: {str(error) or 'no answer'}") from error
        return Link(role, reader, writer, reading)

    async def serve(self, handle: Callable[["Link"], Awaitable[None]]) -> asyncio.Server:
        async def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            link = Link("the client", reader, writer)
            # asyncio would print a traceback for each handler that ends cancelled.
            with suppress(asyncio.CancelledError):
                try:
                    await handle(link)
                finally:
                    link.close()

        if self.path:
            return await asyncio.start_unix_server(accept, self.path)
        return await asyncio.start_server(accept, self.host, self.port)


class Link:
    def __init__(
        self, role: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, *others: asyncio.StreamWriter
    ) -> None:
        self.role, self._reader, self._writer, self._others = role, reader, writer, others
        peer = writer.get_extra_info("peername")
        self.peer = peer[0] if isinstance(peer, tuple) else "local"
        self._line = b""

    @property
    def has_left(self) -> bool:
        """Or has only stopped sending, and still waits for an answer."""
        return self._reader.at_eof() or self._reader.exception() is not None

    async def read(self, seconds: float | None) -> Event | None:
        """None when the other end has closed between events."""
        try:
            self._line = b"?"
            async with asyncio.timeout(seconds):
                event = await async_read_event(self)  # type: ignore[arg-type]
        except TimeoutError as error:
            raise LinkError(f"{self.role} was silent for {seconds:.0f} s") from error
        except (OSError, EOFError) as error:
            raise LinkError(f"{self.role} vanished") from error
        except (AttributeError, KeyError, TypeError, RecursionError):
            event = None
        if self._line and not (event and isinstance(event.type, str) and isinstance(event.data, dict)):
            raise LinkError(f"{self.role} sent a malformed or oversized event")
        return event

    async def write(self, event: Event) -> None:
        try:
            async with asyncio.timeout(WRITE_SECONDS):
                await async_write_event(event, self._writer)
        except (OSError, UnicodeError) as error:
            raise LinkError(f"{self.role} vanished or stopped reading") from error

    def close(self) -> None:
        for writer in (self._writer, *self._others):
            writer.close()

    # The package's parser reads through these two, and would otherwise trust any length that an event announces.

    async def readline(self) -> bytes:
        self._line = await self._reader.readline()
        return self._line

    async def readexactly(self, size: int) -> bytes:
        if size > MAX_EVENT_BYTES:
            raise LinkError(f"{self.role} sent an event of {size} bytes; the limit is {MAX_EVENT_BYTES}")
        return await self._reader.readexactly(size)
