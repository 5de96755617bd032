"""Events, and a Gate's audio, for asyncio programs."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator
from dataclasses import dataclass, field
from typing import ClassVar

from edgesv.api.gate import Gate
from edgesv.api.verifier import Verifier
from edgesv.arrays import Array
from edgesv.audio.samples import Chunk
from edgesv.events import Event


@dataclass(frozen=True, eq=False)
class Audio:
    """What `on_audio` would have been called with."""

    kind: ClassVar[str] = "audio"
    speaker: str
    samples: Array = field(repr=False)


async def events(verifier: Verifier, chunks: AsyncIterable[Chunk]) -> AsyncIterator[Event | Audio]:
    """Feed the chunks and yield the events, in place of the verifier's callback. Scoring runs off the event loop.

    A Gate that has no `on_audio` yields its audio too. What `end_turn` decides comes at once, from any task or thread.
    """
    loop, found = asyncio.get_running_loop(), asyncio.Queue[Event | Audio | None]()

    def put(item: Event | Audio) -> None:
        loop.call_soon_threadsafe(found.put_nowait, item)

    async def feed() -> None:
        async for chunk in chunks:
            await asyncio.to_thread(verifier.feed, chunk)
            await found.join()  # so that a slow reader holds up the audio, and nothing piles up
        await asyncio.to_thread(verifier.flush)

    verifier.on_event = put
    if gate := verifier if isinstance(verifier, Gate) and verifier.on_audio is None else None:
        gate.on_audio = lambda speaker, samples: put(Audio(speaker, samples))
    feeding = asyncio.create_task(feed())
    feeding.add_done_callback(lambda _: found.put_nowait(None))
    try:
        while (item := await found.get()) is not None:
            yield item
            found.task_done()
        await feeding
    finally:
        feeding.cancel()
        verifier.on_event = None
        if gate:
            gate.on_audio = None
