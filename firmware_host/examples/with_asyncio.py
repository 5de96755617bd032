"""Read events with asyncio: with_asyncio.py FILE"""

import asyncio
import sys
from collections.abc import AsyncIterator

import numpy as np
import soundfile

import edgesv
import edgesv.aio


async def chunks(file: soundfile.SoundFile) -> AsyncIterator[np.ndarray]:
    for chunk in file.blocks(file.samplerate // 10):
        yield chunk


async def main() -> None:
    with soundfile.SoundFile(sys.argv[1]) as file:
        verifier = edgesv.Verifier(edgesv.Store().voices(), file.samplerate)
        async for event in edgesv.aio.events(verifier, chunks(file)):
            if event.kind == "accept":
                print(f"Hello, {event.speaker}")


asyncio.run(main())
