"""Events, and a Gate's audio, for asyncio programs."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import ClassVar

from edgesv.api.gate import Gate
from edgesv.api.verifier import Verifier
from edgesv.arrays import Array
from edgesv.audio.samples import Chunk
from edgesv.errors import EdgeSVError
from edgesv.events import Event

MUTE_CHECK_SECONDS = 0.02


@dataclass(frozen=True, eq=False)
class Audio:
    """What `on_audio` would have been called with."""

    kind: ClassVar[str] = "audio"
    speaker: str
    samples: Array = field(repr=False)


@dataclass(frozen=True, eq=False)
class Speech:
    """What `on_speech` would have been called with: anyone's."""

    kind: ClassVar[str] = "speech"
    time: float
    samples: Array = field(repr=False)


type Item = Event | Audio | Speech


async def events(verifier: Verifier, chunks: AsyncIterable[Chunk], *, speech: bool = False) -> AsyncIterator[Item]:
    """Feed the chunks and yield the events, in place of the verifier's callback. Scoring runs off the event loop.

    A Gate that has no `on_audio` yields its audio too, and with `speech` that as well.
    What `end_turn` decides comes at once.
    """
    if speech and not isinstance(verifier, Gate):
        raise EdgeSVError("speech=True needs a Gate")
    loop, found = asyncio.get_running_loop(), asyncio.Queue[Item | None]()

    async def caught_up() -> None:
        """A slow reader holds up the audio, unless it has muted it: that must be fed before it unmutes."""
        while not verifier.muted:
            with suppress(TimeoutError):
                return await asyncio.wait_for(found.join(), MUTE_CHECK_SECONDS)

    async def feed() -> None:
        async for chunk in chunks:
            # A chunk that was taken is fed, even if the loop is left meanwhile.
            await asyncio.shield(asyncio.to_thread(verifier.feed, chunk))
            await caught_up()
        await asyncio.to_thread(verifier.flush)

    verifier.on_event = relay = _Relay(loop, found)
    if isinstance(verifier, Gate) and isinstance(verifier.on_audio, _Relay | None):
        verifier.on_audio = relay
    if isinstance(verifier, Gate) and speech:
        verifier.on_speech = relay
    feeding = asyncio.create_task(feed())
    feeding.add_done_callback(lambda _: found.put_nowait(None))
    try:
        while (item := await found.get()) is not None:
            yield item
            found.task_done()
        await feeding
    finally:
        feeding.cancel()
        relay.is_open = False


@dataclass
class _Relay:
    """Any of the callbacks. An abandoned loop is closed late, so it leaves the callbacks alone."""

    loop: asyncio.AbstractEventLoop
    found: asyncio.Queue[Item | None]
    is_open: bool = True

    def __call__(self, about: Event | str | float, *samples: Array) -> None:
        if self.is_open:
            match about:
                case Event():
                    item: Item = about
                case str():
                    item = Audio(about, *samples)
                case _:
                    item = Speech(about, *samples)
            self.loop.call_soon_threadsafe(self.found.put_nowait, item)
