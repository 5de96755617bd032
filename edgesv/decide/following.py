"""The one loop from audio to verdicts. A Verifier runs it with one decider; evaluation and calibration with many."""

from collections.abc import Sequence
from typing import NamedTuple

from edgesv.arrays import Array
from edgesv.decide.blocks import BlockStream, Summed
from edgesv.decide.claims import Claims
from edgesv.decide.louder import LouderTurns
from edgesv.decide.rules import Decider, Evidence, Verdict
from edgesv.decide.second_opinion import SecondOpinion
from edgesv.decide.turns import TurnTracker
from edgesv.decide.windows import SHORT, RecentBlocks
from edgesv.events import Span
from edgesv.frontend.segments import Onset
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.voices.bank import VoiceBank
from edgesv.voices.calibrator import Opinion


class Step(NamedTuple):
    time: float
    evidence: Evidence | None  # None at the onset of an utterance
    verdicts: list[list[Verdict]]  # of each decider
    utterance: Span  # so far


class Follower:
    """`origin` is the time of the first sample."""

    def __init__(self, bank: VoiceBank, deciders: Sequence[Decider], origin: float = 0.0) -> None:
        model = bank.model
        self._bank, self._deciders, self._origin = bank, deciders, origin
        self._second = SecondOpinion(model.confirmer, model.sample_rate) if model.confirmer else None
        self._blocks = BlockStream(bank, self._second.hear if self._second else None)
        self._recent, self._tracker = RecentBlocks(), TurnTracker(bank)
        self._embed = self._second.embed_spans if self._second else None
        self._louder = LouderTurns(model.calibration.policy.talkers, self._embed, origin)
        self._utterance = (origin, origin)

    def set_bank(self, bank: VoiceBank) -> None:
        # Only sums made for each voice go stale. Otherwise new voices are scored on the speech already heard.
        if not bank or any(system.scorer.sums_per_voice for system in bank.model.systems):
            self._blocks.restart()
            self._recent.clear()
            self._louder.restart()
        self._bank = self._blocks.bank = bank
        self._tracker.set_bank(bank)

    def claims(self, onset: float) -> Claims:
        """For the utterance that has just begun."""
        return Claims(self._recent, self._embed, onset - self._origin)

    def write(self, samples: Array, ending: bool = False) -> None:
        self._blocks.write(samples, ending)

    @property
    def has_work(self) -> bool:
        return self._blocks.has_work

    def read_all(self, samples: Array) -> list[Step]:
        """Every step of a stream that consists of `samples`."""
        self.write(samples, ending=True)
        return list(iter(self.read, None))

    def read(self) -> Step | None:
        item = self._blocks.read()
        if not isinstance(item, Onset):
            return item and self._weigh(item)
        time = self._origin + item.frame / FRAME_RATE
        self._recent.clear()
        self._tracker.restart()
        self._louder.restart()
        self._utterance = (time, time)
        for decider in self._deciders:
            decider.begin(time)
        return Step(time, None, [[] for _ in self._deciders], self._utterance)

    def _weigh(self, item: Summed) -> Step:
        block, bank = item.block, self._bank
        evidence = Evidence(
            self._origin + block.frame / FRAME_RATE, block.last, len(block.frames) / FRAME_RATE, None, [], []
        )
        if item.sums is not None:
            self._recent.add(item.sums, block)
            self._utterance = (self._utterance[0], self._origin + block.stop_frame / FRAME_RATE)
        if not self._recent.count:
            return Step(
                evidence.time, evidence, [decider.consider(evidence) for decider in self._deciders], self._utterance
            )
        windows = bank.windows(self._recent.sums())
        calibrated = bank.calibrator.apply(windows)
        chosen = self._tracker.choose(calibrated.llr, grown=item.sums is not None)
        evidence = evidence._replace(
            opinion=calibrated.opinion(chosen),
            windows=chosen.tolist(),
            window_seconds=windows.seconds.tolist(),
            short_scores=calibrated.llr[SHORT].tolist(),
            louder=self._louder.after(block, bank, self._recent),
        )
        questions = [decider.question(evidence) for decider in self._deciders]
        answers: dict[int | None, Opinion] = {
            window: self._second.on_window(bank, self._recent, windows, window)
            for window in set(questions)
            if self._second and window is not None
        }
        pairs = zip(self._deciders, questions, strict=True)
        verdicts = [decider.consider(evidence, answers.get(window)) for decider, window in pairs]
        return Step(evidence.time, evidence, verdicts, self._utterance)
