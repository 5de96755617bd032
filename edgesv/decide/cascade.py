"""When to ask the confirming network. Every verdict rests on its answer; the cheap stage only picks the moments."""

import math

from edgesv.decide.rules import Decider, Evidence, Household, Verdict
from edgesv.decide.windows import MIDDLE, SHORT
from edgesv.events import EventKind
from edgesv.model.loading import Model
from edgesv.voices.calibrator import Opinion


class CascadeDecider(Decider):
    _asked, _waited, _just_lost = 0, 0.0, False
    _vouched = math.inf  # the cheap stage's score of the short window when the network last upheld the speaker

    def begin(self, time: float) -> None:
        super().begin(time)
        self._asked, self._waited, self._just_lost = 0, 0.0, False

    def question(self, evidence: Evidence) -> int | None:
        if not evidence.opinion or not self._household:
            return None
        self._waited += evidence.new_seconds
        scores, speaker = evidence.opinion.scores, self._speaker
        window = self._seeking(evidence, scores) if speaker is None else self._following(evidence, speaker)
        return None if window is None or evidence.window_seconds[window] < self._rules.least_seconds else window

    def consider(self, evidence: Evidence, answer: Opinion | None = None) -> list[Verdict]:
        verdicts = super().consider(evidence, answer)
        if answer:
            self._just_lost = any(verdict.kind == EventKind.LOST for verdict in verdicts)
            self._asked, self._waited = 1 if self._just_lost else self._asked + 1, 0.0
            self._vouched = math.inf if self._speaker is None else evidence.short_scores[self._speaker]
        return verdicts

    def _opinion(self, evidence: Evidence, answer: Opinion | None) -> Opinion | None:
        # The last answer may have fallen short only of the margin for an unfinished utterance.
        still_stands = evidence.last and self._waited < self._policy.questions.final_wait
        return answer or (self._judged if still_stands else None)

    def _seeking(self, evidence: Evidence, scores: list[float]) -> int | None:
        questions, best = self._policy.questions, max(self._household, key=scores.__getitem__)
        window = SHORT if self._just_lost else min(evidence.windows[best], MIDDLE)
        promising = scores[best] > questions.promise
        if evidence.last:
            wait = questions.final_wait if promising or not self._rejected else questions.routine_wait
        elif self._asked < len(questions.first_waits):
            wait = questions.first_waits[self._asked]
        else:
            wait = questions.urgent_wait * (1 + window) if promising else questions.routine_wait
        return window if self._waited >= wait else None

    def _following(self, evidence: Evidence, speaker: int) -> int | None:
        questions = self._policy.questions
        # In some rooms the cheap stage always doubts the owner, so only a further fall is news.
        usual = self._vouched - questions.doubt_drop + questions.doubt_return * self._waited
        if evidence.short_scores[speaker] < min(questions.doubt, usual):
            wait = self._rules.least_seconds if evidence.last else questions.doubt_wait
            return SHORT if self._waited >= wait else None
        return MIDDLE if self._waited >= questions.routine_wait else None


def make_decider(model: Model, household: Household) -> Decider:
    return (CascadeDecider if model.confirmer else Decider)(model.deciding_calibration.policy, household)
