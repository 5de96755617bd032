"""Enrollment through a satellite. The proxy only lends its audio; the page or a command confirms and saves.

The command meets the proxy at an owner-only socket in the store, so no Wyoming client can start an enrollment.
"""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, chdir, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from wyoming.event import Event

from edgesv.arrays import Array
from edgesv_host.wyoming.link import Address, Link, LinkError

# Used from within the store's folder, because a socket's path may have only about 100 bytes.
SOCKET = Address(path=".wyoming.socket")
PROXY = "`edgesv wyoming`, which must be running on the same store,"
MAX_SECONDS = 900
logger = logging.getLogger("edgesv")


class Satellite(NamedTuple):
    """The protocol names no satellite, so one is told by where it connects from and to."""

    peer: str
    uri: str

    def __str__(self) -> str:
        return f"{self.peer} on {self.uri}"


class Heard(NamedTuple):
    satellite: str
    text: str
    samples: Array  # int16 at Recorder.sample_rate


@dataclass
class Enrollment:
    take: Callable[[Heard], Awaitable[None]]
    wanted: str | None  # a satellite, its peer or its uri; None takes the first that speaks
    chosen: Satellite | None = None


class EnrollmentDesk:
    """The proxy's side. One enrollment at a time, which whoever began it also ends."""

    def __init__(self) -> None:
        self.current: Enrollment | None = None

    @asynccontextmanager
    async def open(self, store: Path) -> AsyncIterator[None]:
        server = None
        try:
            store.mkdir(mode=0o700, parents=True, exist_ok=True)
            with chdir(store):
                with suppress(LinkError):
                    (await SOCKET.connect(PROXY)).close()
                    raise OSError("another proxy on this store offers it")
                server = await SOCKET.serve(self._attend)
                Path(SOCKET.path).chmod(0o600)
        except OSError as error:
            logger.warning("no enrollment through this proxy: %s", error)
        try:
            yield
        finally:
            if server:
                server.close()
                (store / SOCKET.path).unlink(missing_ok=True)

    async def _attend(self, command: Link) -> None:
        with suppress(LinkError):
            if not (order := await command.read(5)):
                return
            if self.current:
                await command.write(Event("busy"))
                return
            self.current = Enrollment(partial(_hand_over, command), order.data.get("satellite"))
            try:
                await command.write(Event("ready"))
                await command.read(min(order.data["seconds"], MAX_SECONDS))
            finally:
                self.current = None

    def claim(self, satellite: Satellite) -> Enrollment | None:
        """The enrollment that a request starting now belongs to. It is then no command, even if that expires."""
        current = self.current
        if current and current.wanted in (None, str(satellite), *satellite) and current.chosen in (None, satellite):
            current.chosen = satellite
            return current
        return None


async def _hand_over(command: Link, heard: Heard) -> None:
    with suppress(LinkError):
        await command.write(Event("heard", {"satellite": heard.satellite, "text": heard.text}, heard.samples.tobytes()))


@asynccontextmanager
async def borrow_satellite(store: Path, satellite: str | None, seconds: float) -> AsyncIterator[AsyncIterator[Heard]]:
    """The command's side: yields what the satellite hears, until the time is up."""
    if not (store / SOCKET.path).exists():
        raise LinkError(f"cannot reach {PROXY} in {store}")
    with chdir(store):
        proxy = await SOCKET.connect(PROXY)

    async def requests() -> AsyncIterator[Heard]:
        while event := await proxy.read(None):
            samples = np.frombuffer(event.payload or b"", "<i2")
            yield Heard(event.data["satellite"], event.data["text"], samples)

    try:
        await proxy.write(Event("enroll", {"satellite": satellite, "seconds": seconds}))
        if not (answer := await proxy.read(5)) or answer.type != "ready":
            raise LinkError("another enrollment is in progress")
        yield requests()
    finally:
        proxy.close()
