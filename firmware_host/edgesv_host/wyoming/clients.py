"""Who is connected, and who has long been waiting for the recognizer."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from edgesv_host.wyoming.link import Link, LinkError

MAX_CLIENTS = 64
SLOW_SECONDS = 10


class Clients:
    def __init__(self) -> None:
        self._tasks: dict[Link, asyncio.Task[Any] | None] = {}
        self._waiting_since: dict[object, float] = {}

    @contextmanager
    def admitted(self, client: Link) -> Iterator[None]:
        """One that has hung up keeps its place only until another needs it."""
        if len(self._tasks) >= MAX_CLIENTS:
            if not (gone := next((link for link in self._tasks if link.has_left), None)):
                raise LinkError(f"more than {MAX_CLIENTS} clients at once")
            if task := self._tasks.pop(gone):
                task.cancel()
        self._tasks[client] = asyncio.current_task()
        try:
            yield
        finally:
            self._tasks.pop(client, None)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        self._waiting_since[key := object()] = time.monotonic()
        try:
            yield
        finally:
            del self._waiting_since[key]

    @property
    def are_held_up(self) -> bool:
        waits = [time.monotonic() - since for since in self._waiting_since.values()]
        return len(waits) >= MAX_CLIENTS // 2 or max(waits, default=0) > SLOW_SECONDS
