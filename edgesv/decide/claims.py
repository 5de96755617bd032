"""Which of a stream's speech each acceptance covers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from edgesv.arrays import Array
from edgesv.decide.rules import Finding, Household
from edgesv.decide.stretches import joined
from edgesv.decide.talkers import Hindsight
from edgesv.decide.windows import SHORT, WINDOW_BLOCKS, RecentBlocks
from edgesv.events import Span
from edgesv.frontend.segments import BLOCK_FRAMES
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.voices.bank import VoiceBank

LEAD_SECONDS = 0.3  # speech starts a little before it is detected
# A block is cleared by the short window that starts with it. One that starts earlier could pass on an earlier talker.
LAG_SECONDS = (WINDOW_BLOCKS[SHORT] - 1) * BLOCK_FRAMES / FRAME_RATE
EDGE_SECONDS = 0.6  # by which a turn over a quieter talker may outlast its loud part
TURN_SECONDS = 2.0  # how far back an acceptance reaches after someone else, where no change of talker can be found


@dataclass
class Claim:
    name: str
    scores: dict[str, float]  # these two are of the acceptance
    threshold: float | None
    start: float
    cleared: float  # its audio has been given out up to here


class Claims:
    """Of one utterance. Times count from the stream's first sample.

    `cleared` gains (name, span) for audio that may be handed on. That cannot be taken back, so it trails the talker.
    """

    def __init__(self, recent: RecentBlocks, embed: Callable[[list[Span]], Array] | None, onset: float) -> None:
        self._recent, self._embed = recent, embed
        self._floor = max(0.0, onset - LEAD_SECONDS)  # no later claim reaches back beyond this
        self._refused = False
        self._open: Claim | None = None
        self.latest: Claim | None = None  # that has closed with some speech
        self.spans: dict[str, list[Span]] = {}
        self.cleared: list[tuple[str, Span]] = []
        self.several = False  # someone else spoke at a like level

    def refuse(self) -> None:
        self._refused = True

    def accept(self, bank: VoiceBank, household: Household, voice: int, finding: Finding, now: float) -> None:
        start, stop = self._floor, math.inf
        if (found := self._stretches(bank, household, voice, start, self._refused)) is not None:
            own, rest = found
            # The latest turn: what the voice said since anyone else who came before its last words.
            start = max([start, *(end for begin, end in rest if begin < own[-1][0])])
            start, stop = max(self._floor, next(begin for begin, end in own if end > start)), own[-1][1]
        elif self._refused or self._recent.count > len(self._recent.blocks):
            start, self.several = max(start, now - TURN_SECONDS), True
        self._open = Claim(bank.names[voice], bank.named(finding.scores), finding.threshold, start, start)
        self._clear(min(stop, self._behind(LAG_SECONDS)))

    def accept_finished(
        self, bank: VoiceBank, household: Household, voice: int, finding: Finding, turn: Sequence[Span], now: float
    ) -> None:
        """A turn over a quieter talker. The voice's scores find its edges better than the level alone did."""
        found = self._stretches(bank, household, voice, self._floor, known=True)
        first, last = max(self._floor, turn[0][0] - EDGE_SECONDS), min(now, turn[-1][1] + EDGE_SECONDS)
        claim = Claim(bank.names[voice], bank.named(finding.scores), finding.threshold, first, first)
        own = [span for span in found[0] if span[0] < turn[-1][1] and span[1] > turn[0][0]] if found else []
        self._settle(claim, [(max(first, start), min(last, stop)) for start, stop in own or turn])
        self._refused = True

    def follow(self, bank: VoiceBank, short_scores: Sequence[float]) -> None:
        """After each block, with the cheap stage's scores of the short window."""
        if self._open:
            talkers = bank.model.calibration.policy.talkers
            sure = short_scores[bank.names.index(self._open.name)] >= talkers.sure
            self._clear(self._behind(LAG_SECONDS if sure else talkers.held_seconds))

    def close(self, bank: VoiceBank, household: Household, now: float, lost: bool) -> None:
        if not (claim := self._open):
            return
        found = self._stretches(bank, household, bank.names.index(claim.name), claim.start, lost)
        if found is None:
            spans = [(claim.start, claim.cleared if lost else now)]
        else:
            earliest = max(claim.start, self._recent.blocks[0].first_frame / FRAME_RATE)
            forgotten = [(claim.start, earliest)] * (self._recent.count > len(self._recent.blocks))
            spans = joined([(max(claim.start, start), min(now, stop)) for start, stop in found[0]] + forgotten)
        self._settle(claim, spans)
        self.several |= lost and found is None
        self._refused |= lost

    def _settle(self, claim: Claim, spans: list[Span]) -> None:
        spans = [(start, stop) for start, stop in spans if stop > start]
        self.cleared += [
            (claim.name, (max(start, claim.cleared), stop)) for start, stop in spans if stop > claim.cleared
        ]
        if spans:
            self.spans.setdefault(claim.name, []).extend(spans)
            self.latest = claim
        self._open, self._floor = None, max([claim.cleared, *(stop for _, stop in spans)])

    def withdraw(self, name: str | None) -> None:
        """That accepted voice was removed."""
        self.spans = {whose: spans for whose, spans in self.spans.items() if whose != name}
        if self.latest and self.latest.name == name:
            self.latest = None
        if self._open:
            self._floor, self._refused = self._open.cleared, True
            self._open = None

    def _stretches(
        self, bank: VoiceBank, household: Household, voice: int, since: float, known: bool
    ) -> tuple[list[Span], list[Span]] | None:
        """The voice's spans and the others', if others spoke in what is remembered since then."""
        count = sum((block.first_frame + block.stop_frame) / 2 > since * FRAME_RATE for block in self._recent.blocks)
        if not count:
            return None
        hindsight = Hindsight(bank, list(self._recent.blocks)[-count:], self._recent.each(count), self._embed)
        if not (division := hindsight.divide({voice: household[voice]}, voice, known)):
            return None
        self.several |= not division.is_over_quieter(bank.policy.talkers)
        return division.own.spans, division.rest.spans

    def _behind(self, seconds: float) -> float:
        """The time since which there has been so much speech."""
        blocks, count = self._recent.blocks, round(seconds * FRAME_RATE / BLOCK_FRAMES)
        return blocks[-1 - count].stop_frame / FRAME_RATE if count < len(blocks) else 0.0

    def _clear(self, until: float) -> None:
        if (claim := self._open) and until > claim.cleared:
            self.cleared.append((claim.name, (claim.cleared, until)))
            claim.cleared = until
