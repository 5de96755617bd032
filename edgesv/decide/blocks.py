"""Audio in; the onsets of utterances, and the sums of each block of their speech, out."""

import itertools
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from edgesv.arrays import Array
from edgesv.frontend.features import FeatureStream, Hop
from edgesv.frontend.segments import PAUSE_FRAMES, Block, Onset, Segmenter
from edgesv.voices.bank import VoiceBank


class Summed(NamedTuple):
    block: Block
    sums: Array | None  # None for a block without frames, and where there are no voices


class BlockStream:
    """`on_hop` gets all the audio, before any block that it gives rise to is read.

    Blocks wait until there are `step` of them, or their utterance ends. Large steps cost less, and come later.
    """

    def __init__(
        self, bank: VoiceBank, on_hop: Callable[[Hop], None], pause_frames: int = PAUSE_FRAMES, step: int = 1
    ) -> None:
        self.bank, self._on_hop, self._step = bank, on_hop, step
        self._summed: deque[Array] = deque()  # of the first blocks in `_found`
        self._features, self._segmenter = (
            FeatureStream(bank.model.frontend, bank.model.frontend_parameters),
            Segmenter(pause_frames),
        )
        self._found: deque[Onset | Block] = deque()
        self._ending = False
        self.restart()

    def restart(self) -> None:
        """Forget the kernels' context."""
        self._memories = self.bank.model.start()

    def write(self, samples: Array, ending: bool = False) -> None:
        self._features.write(samples)
        self._ending = ending

    @property
    def has_work(self) -> bool:
        return bool(self._found) or self._features.ready or self._ending

    def read(self) -> Onset | Summed | None:
        """The next thing that the audio written so far gives rise to."""
        while not self._has_step:
            if self._features.ready:
                self._take(self._features.read(), final=False)
            elif self._ending:
                self._ending = False
                self._take(self._features.finish(), final=True)
            else:
                return None
        item = self._found.popleft()
        if isinstance(item, Onset):
            self.restart()
            return item
        if not (self.bank.has_sums and len(item.frames)):
            return Summed(item, None)
        if self._step == 1:
            return Summed(item, self.bank.accumulate(item.frames, self._memories))
        if not self._summed:
            further = itertools.takewhile(lambda found: isinstance(found, Block), self._found)
            blocks = [block.frames for block in (item, *further) if isinstance(block, Block) and len(block.frames)]
            self._summed += list(self.bank.accumulate_blocks(blocks, self._memories))
        return Summed(item, self._summed.popleft())

    @property
    def _has_step(self) -> bool:
        """Only the audio says where a step ends, and never how it was cut."""
        is_full = len(self._found) >= self._step or bool(self._summed)
        return is_full or any(isinstance(found, Onset) or found.last for found in self._found)

    def _take(self, hop: Hop, final: bool) -> None:
        self._on_hop(hop)
        self._found += self._segmenter.push(hop, final)
