"""Speech as blocks, whose sums add, with its audio at hand for the confirming network."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgesv.arrays import Array, unit_rows
from edgesv.events import Span
from edgesv.frontend.features import HOP_FRAMES, Hop
from edgesv.frontend.segments import BLOCK_FRAMES, PAUSE_FRAMES, Block
from edgesv.frontend.spans import audio_of, joined, spans_of
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.model import policy
from edgesv.scoring.system import System
from edgesv.voices.bank import VoiceBank
from edgesv.voices.calibrator import Scores, Windows
from edgesv.voices.measures import signatures

# No gap within an utterance is longer.
GAP_HOPS = PAUSE_FRAMES // HOP_FRAMES + 2
ALL_COLUMNS = slice(None)
FLOATS_AT_ONCE = 1 << 16  # more would take megabytes, and such passing arrays fragment the heap


@dataclass(eq=False)
class Speech:
    """It need not be in one piece. The confirming network is asked only if `scores` or `embedding` is read."""

    bank: VoiceBank
    sums: Array
    seconds: float
    spans: list[Span]
    embed: Callable[[], Array]

    @cached_property
    def embedding(self) -> Array:
        return unit_rows(self.embed())

    @cached_property
    def window(self) -> Windows:
        window = self.bank.windows(self.sums[None])
        return self.bank.confirmed.extended(window, self.embedding[None]) if self.bank.confirmed else window

    @cached_property
    def scores(self) -> Scores:
        return self.bank.deciding_calibrator.scores(self.window)[0]

    def plus(self, other: "Speech | None") -> "Speech":
        """It no longer needs the audio."""
        parts = [self, other] if other else [self]
        embedding = sum(part.seconds * part.embedding for part in parts) if self.bank.model.confirmer else 0
        sums = np.sum([part.sums for part in parts], axis=0)
        spans = joined([span for part in parts for span in part.spans])
        return Speech(self.bank, sums, sum(part.seconds for part in parts), spans, lambda: np.asarray(embedding))


class Ring:
    """The latest blocks, and their audio without the long pauses. Nothing is subtracted, so every sum is exact."""

    def __init__(self, capacity: int) -> None:
        self.blocks: deque[Block] = deque(maxlen=capacity)
        self.count = 0  # since it was cleared
        self._capacity, self._sums = capacity, np.zeros((capacity, 0), np.float32)
        self._hops: deque[tuple[int, int, Array]] = deque(maxlen=GAP_HOPS * capacity)
        self._samples = self._quiet_hops = 0

    def hear(self, hop: Hop) -> None:
        self._quiet_hops = 0 if hop.speech else self._quiet_hops + 1
        if self._quiet_hops > GAP_HOPS and len(self._hops) > 1:
            del self._hops[-2]
        self._hops.append((self._samples, hop.frames_done, hop.samples))
        self._samples += len(hop.samples)

    def clear(self) -> None:
        self.blocks.clear()
        self.count = 0

    def add(self, block: Block, sums: Array) -> None:
        if self._sums.shape[1] != len(sums):
            self._sums = np.zeros((self._capacity, len(sums)), np.float32)
        self._sums[self.count % self._capacity] = sums
        self.blocks.append(block)
        self.count += 1
        while self._hops[0][1] < self.blocks[0].first_frame - 2 * HOP_FRAMES:
            self._hops.popleft()

    def sums(self, chosen: Array, columns: slice = ALL_COLUMNS) -> Array:
        """Flags (n, blocks) -> (n, columns)."""
        # Only the rows that are asked for are read, in at most two runs.
        first = int(chosen.any(axis=0).argmax())
        weights, start = chosen[:, first:].astype(np.float32), (self.count - len(self.blocks) + first) % self._capacity
        rows = self._sums[start : start + weights.shape[1], columns]
        sums = weights[:, : len(rows)] @ rows
        if wrapped := weights.shape[1] - len(rows):
            sums += weights[:, len(rows) :] @ self._sums[:wrapped, columns]
        return sums

    def audio(self, spans: Sequence[Span], sample_rate: int) -> Array:
        parts = (part for first, _, samples in self._hops for part in audio_of(samples, spans, sample_rate, first))
        return np.concatenate([np.zeros(1, np.float32), *parts])


class Talk:
    """Some of a ring's blocks, until it next changes. A choice among them is a flag for each."""

    def __init__(self, bank: VoiceBank, ring: Ring, places: Array) -> None:
        self.bank, self._ring, self.places = bank, ring, places
        self.blocks = [ring.blocks[place] for place in places.tolist()]
        self.all = np.ones(len(places), bool)
        self.seconds = np.array([len(block.numbers) for block in self.blocks]) / FRAME_RATE
        self.energies = np.array([sum(block.powers) for block in self.blocks])
        self._speech: dict[bytes, Speech] = {}
        self._parts: dict[bytes, Talk] = {}

    def only(self, chosen: Array) -> "Talk":
        if (key := chosen.tobytes()) not in self._parts and not chosen.all():
            self._parts[key] = Talk(self.bank, self._ring, self.places[chosen])
        return self._parts.get(key, self)

    def sums(self, chosen: Array, columns: slice = ALL_COLUMNS) -> Array:
        flags = np.zeros((len(chosen), len(self._ring.blocks)), bool)
        flags[:, self.places] = chosen
        return self._ring.sums(flags, columns)

    def signatures(self, chosen: Array, systems: Sequence[System]) -> Array:
        columns = {system: self.bank.columns[system] for system in systems}
        step = 1 + FLOATS_AT_ONCE // sum(own.stop - own.start for own in columns.values())
        batches = (chosen[at : at + step] for at in range(0, len(chosen), step))
        return np.concatenate([signatures({s: self.sums(rows, own) for s, own in columns.items()}) for rows in batches])

    def cheap_scores(self, chosen: Array) -> list[Scores]:
        return self.bank.calibrator.scores(self.bank.windows(self.sums(chosen)))

    def speech(self, chosen: Array | None = None) -> Speech:
        chosen = self.all if chosen is None else chosen
        if (key := chosen.tobytes()) not in self._speech:
            numbers, cuts, _ = self._timeline
            frames = np.repeat(chosen, np.diff([0, *cuts, len(numbers)]))
            spans = spans_of(numbers, policy.MARGIN_SECONDS, frames)
            ring, model, sums = self._ring, self.bank.model, self.sums(chosen[None])[0]
            self._speech[key] = Speech(
                self.bank,
                sums,
                float(self.seconds[chosen].sum()),
                spans,
                lambda: model.embed(ring.audio(spans, model.sample_rate), policy.PIECE_SECONDS).sum(axis=0),
            )
        return self._speech[key]

    def audio(self, speech: Speech) -> Array:
        return self._ring.audio(speech.spans, self.bank.model.sample_rate)

    @property
    def gaps(self) -> Array:
        """In seconds, between each block and the next."""
        return self._timeline[2]

    @cached_property
    def _timeline(self) -> tuple[Array, Array, Array]:
        """Blocks ignore pauses, so each edge between two moves to the widest gap near it."""
        numbers = np.concatenate([block.numbers for block in self.blocks])
        gaps, cuts = np.maximum(np.diff(numbers, prepend=numbers[0]) - 1, 0) / FRAME_RATE, []
        for edge in np.cumsum([len(block.numbers) for block in self.blocks[:-1]]).tolist():
            first = max(1, edge - BLOCK_FRAMES // 2)
            widest = first + int(gaps[first : edge + BLOCK_FRAMES // 2].argmax())
            cuts.append(widest if gaps[widest] >= policy.WORD_GAP_SECONDS else edge)
        edges = np.maximum.accumulate(np.array(cuts, int))
        return numbers, edges, gaps[edges]
