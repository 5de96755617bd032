"""A turn that stood out over a quieter talker. A television never pauses, so only the level says that it is over."""

from collections import deque
from collections.abc import Callable
from functools import cache

import numpy as np

from edgesv.arrays import Array, runs
from edgesv.decide.rules import LouderTurn
from edgesv.decide.stretches import higher_stretches, smoothed_decibels
from edgesv.decide.talkers import Division, Hindsight
from edgesv.decide.windows import RING_BLOCKS, RecentBlocks
from edgesv.events import Span
from edgesv.frontend.segments import Block
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.model.policy import Talkers
from edgesv.voices.bank import VoiceBank

AFTER_BLOCKS = 4  # of the quieter talker alone. Fewer may be a soft word.
STALE_BLOCKS = 10  # an acceptance that came any later would surprise
LEAST_BLOCKS = 4
COMPARED_BLOCKS = 8
CHANGE_DECIBELS = 6.0  # what a change of talker must gain, summed over blocks
LEAN = 0.6


class LouderTurns:
    """No voice's score plays a part in finding them, so one search serves every household."""

    def __init__(self, talkers: Talkers, embed: Callable[[list[Span]], Array] | None, origin: float) -> None:
        self._talkers, self._embed, self._origin = talkers, embed, origin
        self._quieter = 10 ** (-talkers.quieter_decibels / 10)
        self._powers: deque[float] = deque(maxlen=RING_BLOCKS)
        self._judged_to = 0  # a frame

    def restart(self) -> None:
        self._powers.clear()

    def after(self, block: Block, bank: VoiceBank, recent: RecentBlocks) -> LouderTurn | None:
        """The turn that this block shows to be over, if there is one. `recent` has the block already."""
        if block.powers:
            self._powers.append(sum(block.powers) / len(block.powers))
        if not (block.last or self._has_fallen()) or not (found := self._latest_turn(recent, block.last)):
            return None
        own, quieter = found
        hindsight = Hindsight(bank, list(recent.blocks), recent.each(len(own)), self._embed)
        turn, rest = hindsight.part(own, self._talkers.overlap_seconds), hindsight.part(quieter)
        if not Division(0, turn, rest).is_over_quieter(self._talkers):
            return None
        self._judged_to = recent.blocks[np.flatnonzero(own)[-1]].stop_frame
        contrasts = np.subtract(turn.opinion.scores, rest.opinion.scores).tolist()
        opinion = cache(lambda: hindsight.for_deciding(turn).opinion)
        start = self._origin + turn.spans[0][0]
        return LouderTurn(start, turn.spans, contrasts, opinion, lambda voice: hindsight.only(own).suspects_two(voice))

    def _has_fallen(self) -> bool:
        """A cheap sign that the search is worth making."""
        powers = list(self._powers)[-AFTER_BLOCKS - COMPARED_BLOCKS :]
        before, after = powers[:-AFTER_BLOCKS], powers[-AFTER_BLOCKS:]
        return len(before) >= LEAST_BLOCKS and sum(after) / len(after) < self._quieter * sum(before) / len(before)

    def _latest_turn(self, recent: RecentBlocks, last: bool) -> tuple[Array, Array] | None:
        """Flags for its blocks, and for the quieter talker's."""
        blocks = recent.blocks
        extent = (blocks[-1].stop_frame - blocks[0].first_frame) / FRAME_RATE
        if extent < self._talkers.whole_seconds or len(blocks) <= LEAST_BLOCKS:
            return None
        levels = smoothed_decibels(np.array(self._powers))
        if (louder := higher_stretches(levels, np.full(len(levels) - 1, CHANGE_DECIBELS), LEAN)) is None:
            return None
        start, stop = runs(louder)[-1].tolist()
        is_over = (0 if last else AFTER_BLOCKS) <= len(louder) - stop <= STALE_BLOCKS
        if not is_over or stop - start < LEAST_BLOCKS or blocks[(start + stop) // 2].first_frame < self._judged_to:
            return None
        return louder & (np.arange(len(louder)) >= start), ~louder
