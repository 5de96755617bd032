"""The one loop from audio to the moments of a stream. A Verifier has one decider; evaluation and calibration many."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from edgesv.arrays import Array
from edgesv.decide.blocks import BlockStream
from edgesv.decide.speech import Ring, Speech, Talk
from edgesv.frontend.segments import PAUSE_FRAMES, Block, Onset
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.model import policy
from edgesv.voices.bank import VoiceBank
from edgesv.voices.calibrator import Scores

SHORT, MIDDLE = range(2)
WINDOW_BLOCKS = tuple(map(policy.blocks_in, policy.WINDOW_SECONDS))
KEPT_BLOCKS = policy.blocks_in(policy.KEPT_SECONDS)
_IN_WINDOW = np.arange(KEPT_BLOCKS, 0, -1) <= np.array(WINDOW_BLOCKS)[:, None]


class Start(NamedTuple):
    """Of an utterance."""

    time: float


class Moment:
    """After one more block, or at an utterance's end. It holds until the next. Times count from the first sample."""

    def __init__(self, bank: VoiceBank, ring: Ring, block: Block) -> None:
        self.bank, self.ring, self.block = bank, ring, block
        self.time, self.last, self.new_seconds = block.frame / FRAME_RATE, block.last, len(block.frames) / FRAME_RATE
        self._windows = _IN_WINDOW[:, KEPT_BLOCKS - len(ring.blocks) :]
        # The cheap stage's, for each window. Empty where there is nothing to score.
        self.cheap = bank.calibrator.scores(bank.windows(ring.sums(self._windows))) if ring.blocks else []

    def scores(self, window: int) -> Scores:
        """Those that decide. Reading them may ask the confirming network."""
        return self.speech(window).scores if self.bank.confirmed else self.cheap[window]

    def speech(self, window: int) -> Speech:
        return self.talk.speech(self._windows[window])

    @cached_property
    def talk(self) -> Talk:
        return Talk(self.bank, self.ring, np.arange(len(self.ring.blocks)))

    def since(self, time: float) -> Array:
        """Flags for the blocks that lie mostly after it."""
        return np.array([block.first_frame + block.stop_frame > 2 * time * FRAME_RATE for block in self.ring.blocks])

    def behind(self, blocks: int) -> float:
        """The time since which there have been so many."""
        return self.ring.blocks[-1 - blocks].stop_frame / FRAME_RATE if blocks < len(self.ring.blocks) else 0.0


class Follower:
    def __init__(self, bank: VoiceBank, pause_frames: int = PAUSE_FRAMES) -> None:
        self._ring = Ring(KEPT_BLOCKS)
        self.blocks = BlockStream(bank, self._ring.hear, pause_frames)

    def set_bank(self, bank: VoiceBank) -> None:
        # Only sums made for each voice go stale. Otherwise new voices are scored on the speech already heard.
        if not bank or any(system.scorer.sums_per_voice for system in bank.model.systems):
            self.blocks.restart()
            self._ring.clear()
        self.blocks.bank = bank

    def read(self) -> Start | Moment | None:
        if (item := self.blocks.read()) is None:
            return None
        if isinstance(item, Onset):
            self._ring.clear()
            return Start(item.frame / FRAME_RATE)
        if item.sums is not None:
            self._ring.add(item.block, item.sums)
        return Moment(self.blocks.bank, self._ring, item.block)

    def read_all(self, samples: Array) -> Iterator[Start | Moment]:
        self.blocks.write(samples, ending=True)
        return iter(self.read, None)
