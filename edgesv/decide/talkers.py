"""With hindsight: did someone else talk too, and which stretches are an enrolled voice's?"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from edgesv.arrays import Array
from edgesv.decide.parts import Part
from edgesv.decide.rules import Finding, Household, find, find_for_recording
from edgesv.decide.stretches import (
    SEED_BLOCKS,
    Timeline,
    higher_stretches,
    less_worst_stretch,
    one_change,
    smoothed_decibels,
)
from edgesv.decide.windows import LONGEST_WINDOW_SECONDS
from edgesv.events import Decision, Reason, Span
from edgesv.frontend.segments import Block
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.model.policy import Talkers
from edgesv.voices.bank import VoiceBank
from edgesv.voices.calibrator import Opinion

PEAK_BLOCKS = 7
LEAST_SHARE = 0.05
MOST_CHANGES = 4
PAIRS_AT_ONCE = 8  # all at once would take a megabyte, and such passing arrays fragment the heap
FAINT_CONTRAST = 1.0  # a talker behind two others draws their scores together
FAINT_SECONDS = 0.9  # less may be that talker, at the edges of the turn


class Division(NamedTuple):
    voice: int
    own: Part
    rest: Part
    changes: int = 1  # of talker
    abruptness: float = 0.0  # from 0, where the talker changes only in pauses, to 1
    sections: float = 1.0  # how many would hold the speech; each has its own chance of a wrong division

    @property
    def decibels(self) -> float:
        return self.own.decibels - self.rest.decibels

    @property
    def contrast(self) -> float:
        return self.own.opinion.scores[self.voice] - self.rest.opinion.scores[self.voice]

    def is_over_quieter(self, talkers: Talkers) -> bool:
        return self.decibels >= talkers.quieter_decibels

    def bar(self, talkers: Talkers, own_score: float) -> float:
        """The rest is someone else's if it scores below this.

        The worst of one talker's speech scores low too, so a rest that is small or picked in scraps must score lower.
        """
        own_seconds = min(self.own.seconds, talkers.share_seconds * self.sections)
        share = math.log(min(1.0, max(LEAST_SHARE, self.rest.seconds / own_seconds)))
        bar = talkers.other + talkers.own_weight * own_score + talkers.share_weight * share
        bar -= talkers.change_penalty * (min(self.changes, MOST_CHANGES) - 1) + talkers.abrupt_penalty * self.abruptness
        return bar + talkers.quieter_bonus * self.is_over_quieter(talkers)

    def evidence(self, talkers: Talkers) -> float:
        """Above 0 if the rest is someone else's."""
        own, rest = (part.opinion.scores[self.voice] for part in (self.own, self.rest))
        return min(self.bar(talkers, own), own - talkers.least_contrast) - rest

    def is_suspicious(self, talkers: Talkers) -> bool:
        own, rest = (part.opinion.scores[self.voice] for part in (self.own, self.rest))
        bar = min(self.bar(talkers, own) + talkers.suspicion, own - talkers.suspicious_contrast)
        return own >= talkers.plausible and rest < bar

    def holds(self, talkers: Talkers, threshold: float) -> bool:
        """A rest that would pass for the voice is never someone else's."""
        long_enough = self.rest.seconds >= talkers.least_seconds
        return long_enough and not self.rest.passes(self.voice, threshold) and self.evidence(talkers) > 0


class _Candidate(NamedTuple):
    division: Division
    own: Array  # which blocks
    by_level: bool


class Hindsight:
    """Some blocks and the sums of each. `embed` gives the confirming network's embedding of some spans."""

    def __init__(
        self,
        bank: VoiceBank,
        blocks: Sequence[Block],
        sums: Sequence[Array],
        embed: Callable[[list[Span]], Array] | None,
    ) -> None:
        self._bank, self._blocks, self._sums, self._embed = bank, blocks, sums, embed
        self._talkers = bank.model.calibration.policy.talkers
        self._timeline = Timeline(blocks)
        self._seconds = np.array([len(block.numbers) for block in blocks]) / FRAME_RATE
        self._energies = np.array([sum(block.powers) for block in blocks])
        self._extent = (blocks[-1].stop_frame - blocks[0].first_frame) / FRAME_RATE

    def part(self, chosen: Array | None = None, overlap: float = 0.0) -> Part:
        chosen = np.ones(len(self._sums), bool) if chosen is None else chosen
        sums = sum(compress(self._sums, chosen), np.zeros(len(self._sums[0])))
        seconds, energy = float(self._seconds[chosen].sum()), float(self._energies[chosen].sum())
        return Part(self._bank, sums, seconds, energy, self._timeline.spans(chosen, overlap))

    def for_deciding(self, part: Part) -> Part:
        """With the confirming network's embedding, if there is such a network."""
        return replace(part, embedding=part.seconds * self._embed(part.spans)) if self._embed else part

    def only(self, chosen: Array) -> "Hindsight":
        blocks, sums = list(compress(self._blocks, chosen)), list(compress(self._sums, chosen))
        return Hindsight(self._bank, blocks, sums, self._embed)

    def suspects_two(self, voice: int) -> bool:
        """At a like level. It takes far less than a division does, for where a refusal costs little."""
        divisions = (found.division for found in self._candidates([voice], voice) if not found.by_level)
        return any(found.contrast >= FAINT_CONTRAST and found.rest.seconds >= FAINT_SECONDS for found in divisions)

    def divide(self, household: Household, suspect: int, known: bool = False) -> Division | None:
        """None if one voice seems to speak throughout. `suspect` is the voice that the whole comes nearest.

        Where it is `known` that someone else spoke, a suspicion is enough, and the confirming network is not asked.
        """
        talkers = self._bank.policy.talkers
        candidates = [found for found in self._candidates(household, suspect) if found.division.is_suspicious(talkers)]
        if self._embed and not known:
            candidates = list(self._confirmed(candidates, household))
        if not known:
            candidates = [
                found for found in candidates if found.division.holds(talkers, household[found.division.voice])
            ]
        if not candidates:
            return None
        candidates.sort(key=self._merit, reverse=True)
        if not candidates[0].division.is_over_quieter(talkers):
            return candidates[0].division
        # Two people may have talked over the television. Only the search by level keeps both among the louder.
        division, own, _ = max(candidates, key=lambda found: found.by_level)
        among = self.only(own).divide(household, division.voice)
        return among if among and not among.is_over_quieter(talkers) else candidates[0].division

    def _merit(self, candidate: _Candidate) -> float:
        division, _, by_level = candidate
        own, rest = (part.opinion.scores[division.voice] for part in (division.own, division.rest))
        talkers = self._bank.policy.talkers
        return own - talkers.rest_weight * rest + talkers.level_preference * by_level

    def _confirmed(self, candidates: list[_Candidate], household: Household) -> Iterable[_Candidate]:
        """With the network's embeddings. The rest comes first, because with one talker it settles the matter."""
        for found in candidates:
            division = found.division
            rest = self.for_deciding(division.rest)
            if not rest.passes(division.voice, household[division.voice]):
                yield found._replace(division=division._replace(own=self.for_deciding(division.own), rest=rest))

    def _candidates(self, voices: Iterable[int], suspect: int) -> Iterable[_Candidate]:
        talkers = self._talkers
        if self._extent < talkers.whole_seconds or len(self._sums) <= SEED_BLOCKS:
            return
        scores = self._block_scores()
        peaks = {voice: np.convolve(scores[:, voice], np.ones(PEAK_BLOCKS), "valid").max() for voice in voices}
        for voice in sorted({suspect, max(peaks, key=peaks.__getitem__)}):
            for own in self._by_score(scores[:, voice]):
                if division := self._division(voice, own):
                    yield _Candidate(division, own, by_level=False)
            louder = self._by_level(scores[:, voice])
            division = None if louder is None else self._division(voice, louder)
            if louder is not None and division and division.is_over_quieter(talkers):
                yield _Candidate(division, louder, by_level=True)

    def _by_score(self, scores: Array) -> Iterable[Array]:
        talkers = self._talkers
        costs = talkers.change_cost + talkers.abrupt_cost * (1 - self._timeline.pauses)
        own = higher_stretches(scores, costs, talkers.lean)
        # People mostly take one turn each. The free search is drawn off that by a word or two of either.
        in_turns = one_change(scores, self._timeline.pauses == 1)
        if in_turns is not None and (own is None or (own != in_turns).any()):
            yield in_turns
        if own is None:
            return
        yield own
        # In a long turn, the voice's own weak moments join a stranger's words and hide them.
        if self._seconds.sum() > LONGEST_WINDOW_SECONDS and (wider := less_worst_stretch(scores, own)) is not None:
            yield wider

    def _by_level(self, scores: Array) -> Array | None:
        talkers, levels = self._talkers, smoothed_decibels(self._energies / self._seconds)
        costs = talkers.change_cost + talkers.level_abrupt_cost * (1 - self._timeline.pauses)
        evidence = talkers.level_weight * levels + talkers.level_score_weight * scores
        return higher_stretches(evidence, costs, talkers.level_lean)

    def _block_scores(self) -> Array:
        """(blocks, voices): the mean over the two pairs that a block is in. One block alone says too little."""
        bank, scores = self._bank, []
        for at in range(0, len(self._sums) - 1, PAIRS_AT_ONCE):
            sums = np.array([first + second for first, second in pairwise(self._sums[at : at + PAIRS_AT_ONCE + 1])])
            scores.append(bank.calibrator.apply(bank.windows(sums)).llr)
        pairs = np.concatenate(scores)
        return (np.concatenate([pairs[:1], pairs]) + np.concatenate([pairs, pairs[-1:]])) / 2

    def _division(self, voice: int, own: Array) -> Division | None:
        if min(self._seconds[own].sum(), self._seconds[~own].sum()) < self._talkers.least_seconds:
            return None
        pauses = self._timeline.pauses[own[1:] != own[:-1]]
        division = Division(voice, self.part(own), self.part(~own), len(pauses), 1 - float(pauses.mean()))
        if division.is_over_quieter(self._talkers):
            return division._replace(own=self.part(own, self._talkers.overlap_seconds))
        return division


def find_for_talkers(
    bank: VoiceBank, household: Household, whole: Opinion, division: Division | None
) -> tuple[Finding, Part | None]:
    """What a recording comes to, and the part that passes by itself where someone else spoke too."""
    rules, talkers = bank.policy.rules, bank.policy.talkers
    as_one = find_for_recording(rules, household, whole)
    if division is None:
        return as_one, None
    opinion, quieter = division.own.opinion, division.is_over_quieter(talkers)
    passes_as_one = as_one.decision == Decision.ACCEPT
    seconds, margin = division.own.seconds, 0.0
    if not passes_as_one:
        # One stranger's best and worst stretches seldom lie as far apart as two talkers do.
        if division.contrast < talkers.search_contrast:
            return as_one, None
        seconds, margin = (seconds, talkers.quieter_margin) if quieter else (whole.seconds[0], talkers.search_margin)
    own = find(rules, household, opinion, rules.recording_penalty(min(seconds, LONGEST_WINDOW_SECONDS)) + margin)
    several = own._replace(decision=Decision.REJECT, reason=Reason.SEVERAL_VOICES)
    if own.decision == Decision.ACCEPT:
        return own if quieter else several, division.own
    if passes_as_one and quieter:
        return as_one, division.own
    return several if passes_as_one else as_one, None
