"""The last requests, for the page. They live in memory only, and not for long."""

import asyncio
import secrets
from dataclasses import dataclass, replace

from edgesv.arrays import Array
from edgesv_host.wyoming.roster import Names
from edgesv_host.wyoming.rulings import Ruling

KEPT_REQUESTS = 20
KEPT_SECONDS = 600


@dataclass
class Entry:
    ruling: Ruling
    text: str
    samples: Array  # int16 at request.RATE: what was transcribed
    added_to: str | None = None
    recording: str | None = None  # its key in that voice


class History:
    def __init__(self, size: int = KEPT_REQUESTS) -> None:
        self._size = size
        self.entries: dict[str, Entry] = {}

    def add(self, entry: Entry) -> None:
        # Not a counter: a page left open over a restart must not add another request to a voice.
        key = secrets.token_hex(8)
        self.entries[key] = entry
        asyncio.get_running_loop().call_later(KEPT_SECONDS, self.entries.pop, key, None)
        if len(self.entries) > self._size:
            del self.entries[next(iter(self.entries))]

    def follow(self, names: Names) -> None:
        """Whatever is not known to be someone else's may be a forgotten person's."""

        def now(name: str | None) -> str | None:
            return names.get(name, name) if name else None

        for key, entry in list(self.entries.items()):
            ruling, whose = entry.ruling, now(entry.added_to or entry.ruling.speaker)
            if None in names.values() and not (whose and now(ruling.speaker or whose)):
                del self.entries[key]
            entry.ruling = replace(ruling, speaker=now(ruling.speaker), nearest=now(ruling.nearest))
            entry.added_to = now(entry.added_to)
