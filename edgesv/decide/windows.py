"""The last few seconds of an utterance's speech, as windows of three lengths."""

from collections import deque

import numpy as np

from edgesv.arrays import Array
from edgesv.frontend.segments import BLOCK_FRAMES, Block
from edgesv.frontend.spectra import FRAME_RATE

SHORT, MIDDLE, LONG = range(3)
# In blocks: 1.4, 2.8 and 8.4 seconds of speech.
WINDOW_BLOCKS = (7, 14, 42)
RING_BLOCKS = WINDOW_BLOCKS[LONG]
LONGEST_WINDOW_SECONDS = RING_BLOCKS * BLOCK_FRAMES / FRAME_RATE


class RecentBlocks:
    """Memory is constant, and nothing is ever subtracted, so every window is an exact sum.

    One ring holds each block's sums, and another the short window that ended with it. Short windows tile the longer.
    """

    def __init__(self) -> None:
        self._ring = self._shorts = np.zeros((RING_BLOCKS, 0), np.float32)
        self.blocks: deque[Block] = deque(maxlen=RING_BLOCKS)
        self.count = 0

    def clear(self) -> None:
        self.blocks.clear()
        self.count = 0

    def add(self, sums: Array, block: Block) -> None:
        if self._ring.shape[1] != len(sums):
            self._ring, self._shorts = np.zeros((2, RING_BLOCKS, len(sums)), np.float32)
        slot = self.count % RING_BLOCKS
        self._ring[slot] = self._shorts[slot] = sums
        for age in range(1, min(self.count + 1, WINDOW_BLOCKS[SHORT])):
            self._shorts[slot] += self._ring[slot - age]
        self.blocks.append(block)
        self.count += 1

    def sums(self) -> Array:
        """(3, size)."""
        slot, tile = (self.count - 1) % RING_BLOCKS, WINDOW_BLOCKS[SHORT]
        windows = self._shorts[[slot] * len(WINDOW_BLOCKS)]
        for window in (MIDDLE, LONG):
            windows[window] = windows[window - 1]
            for age in range(WINDOW_BLOCKS[window - 1], min(self.count, WINDOW_BLOCKS[window]), tile):
                windows[window] += self._shorts[slot - age]
        return windows

    def each(self, count: int) -> list[Array]:
        """The sums of the latest blocks, oldest first. They are views, which hold until the next `add`."""
        return [self._ring[number % RING_BLOCKS] for number in range(self.count - count, self.count)]

    def first_frame(self, window: int) -> int:
        return self.blocks[-min(WINDOW_BLOCKS[window], len(self.blocks))].first_frame

    def reaches_onset(self, window: int) -> bool:
        return self.count <= WINDOW_BLOCKS[window]
