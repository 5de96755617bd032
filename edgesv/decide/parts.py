"""Speech as sums, and what a bank of voices makes of it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from edgesv.arrays import Array, unit_rows
from edgesv.decide.stretches import joined
from edgesv.events import Span
from edgesv.voices.bank import VoiceBank
from edgesv.voices.calibrator import Opinion, Windows


class Total(NamedTuple):
    window: Windows  # just one
    embedding: Array | None  # the confirming network's

    def deciding_window(self, bank: VoiceBank) -> Windows:
        if bank.confirmed and self.embedding is not None:
            return bank.confirmed.extended(self.window, self.embedding[None])
        return self.window

    def opinion(self, bank: VoiceBank) -> Opinion:
        """The cheap stage's, unless there is an embedding."""
        calibrator = bank.calibrator if self.embedding is None else bank.deciding_calibrator
        return calibrator.apply(self.deciding_window(bank)).opinion()


@dataclass(frozen=True, eq=False)
class Part:
    """Some speech, which need not be in one piece."""

    bank: VoiceBank
    sums: Array
    seconds: float
    energy: float
    spans: list[Span]
    embedding: Array | None = None  # the confirming network's, as long as the seconds, so that it adds

    @property
    def decibels(self) -> float:
        return 10 * math.log10(self.energy / self.seconds)

    def plus(self, other: "Part") -> "Part":
        embedding = None if self.embedding is None else self.embedding + other.embedding
        amounts = self.sums + other.sums, self.seconds + other.seconds, self.energy + other.energy
        return Part(self.bank, *amounts, joined(self.spans + other.spans), embedding)

    def total(self) -> Total:
        window = self.bank.windows(self.sums[None].astype(np.float32))
        return Total(window, None if self.embedding is None else unit_rows(self.embedding))

    @cached_property
    def opinion(self) -> Opinion:
        return self.total().opinion(self.bank)

    def passes(self, voice: int, threshold: float) -> bool:
        return self.opinion.scores[voice] >= threshold + self.opinion.rises[voice]
