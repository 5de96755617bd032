"""The only place where a score is compared with what it needs."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from edgesv.events import Decision, Reason
from edgesv.model import policy
from edgesv.model.calibration import (
    MATCHING,
    RISK,
    RIVALS,
    TEST_SECONDS,
    Calibration,
    Cues,
    Household,
    Look,
    positive,
    total,
)
from edgesv.voices.calibrator import Calibrator, Scores


class Judgement(NamedTuple):
    decision: Decision
    reason: Reason | None
    nearest: int | None = None
    threshold: float | None = None
    margin: float = -math.inf  # of that voice's score over the threshold; without enough speech it has none
    scores: Sequence[float] = ()
    plain: bool = False  # plainly someone else

    @property
    def passes(self) -> bool:
        return self.decision == Decision.ACCEPT

    def for_poor_audio(self) -> "Judgement":
        return self._replace(decision=Decision.UNDECIDED, reason=Reason.POOR_AUDIO)


NO_SPEECH = Judgement(Decision.UNDECIDED, Reason.NO_SPEECH)
NO_VOICES = Judgement(Decision.REJECT, Reason.UNKNOWN_VOICE)


class Judge:
    """`household` has the place, among the scores, of each voice that may be accepted."""

    def __init__(
        self,
        calibration: Calibration,
        household: Sequence[int],
        false_accept_rate: float,
        is_phrase: bool = False,
    ) -> None:
        self.calibration, self.household = calibration, household
        self._least_seconds = policy.LEAST_PHRASE_SECONDS if is_phrase else policy.LEAST_SECONDS
        self._enough_seconds = policy.LEAST_PHRASE_SECONDS if is_phrase else policy.ENOUGH_SECONDS
        voices = max(1, len(household))
        self.levels = {look: calibration.level(false_accept_rate, voices, look) for look in Look}
        self.hold = min(calibration.level(policy.HOLD_RATE, voices), *self.levels.values())
        self._sure = calibration.level(min(false_accept_rate, policy.CUT_RATE), voices)
        self._plain = calibration.level(policy.PLAIN_RATE, voices)
        self.try_slope = calibration.table(Look.RECORDING, voices).tail_slope
        self._fitted = calibration.household(voices)
        # What one voice alone would need, above this household's level.
        self.alone = calibration.level(false_accept_rate) - self.levels[Look.RECORDING]

    def __call__(
        self, scores: Scores, look: Look = Look.RECORDING, tries: float = 1.0, voice: int | None = None
    ) -> Judgement:
        """Of that voice, or else of the best. The nth try gets the rate / n², so that all of them add up to little."""
        return self._compare(scores, self.levels[look] + 2 * self.try_slope * math.log(tries), voice)

    def holding(self, scores: Scores, voice: int | None = None) -> Judgement:
        """At the lower level that keeps an acceptance."""
        return self._compare(scores, self.hold, voice)

    def surely(self, scores: Scores) -> Judgement:
        """At the rate for which the split was fitted, however loose this one is."""
        return self._compare(scores, self._sure, None)

    def usual_thresholds(self, calibrator: Calibrator, look: Look) -> list[float]:
        """What each voice needs for a short, clear utterance that the others take for a stranger's."""
        heard = total(self.calibration.risk, {TEST_SECONDS: math.log(policy.USUAL_SECONDS), MATCHING: 1.0})
        cues = {RISK: heard + calibrator.risks, RIVALS: self._fitted.usual_rivals}
        risen = rise(self._fitted, cues, np.array(calibrator.clarity), self.alone)
        return list(map(float, self.levels[look] + risen + calibrator.guards))

    def _compare(self, scores: Scores, level: float, voice: int | None) -> Judgement:
        llr = scores.llr
        best = max(self.household, key=llr.__getitem__) if voice is None else voice
        cues = cues_of(scores, self.household, best)
        risk = rise(self._fitted, cues, scores.clarity[best], self.alone) + scores.guard[best]
        threshold, seconds = level + risk, scores.seconds[best]
        if seconds < self._least_seconds:
            return Judgement(Decision.UNDECIDED, Reason.TOO_SHORT, best, threshold, scores=llr)
        margin = llr[best] - threshold
        if margin >= 0:
            return Judgement(Decision.ACCEPT, None, best, threshold, margin, llr)
        plain = llr[best] < min(self._plain + risk, 0)
        refusal = Judgement(Decision.REJECT, Reason.UNKNOWN_VOICE, best, threshold, margin, llr, plain)
        if not plain and seconds < self._enough_seconds:
            return refusal._replace(decision=Decision.UNDECIDED, reason=Reason.TOO_SHORT)
        return refusal


def rise(household: Household, cues: Cues, clarity: Any, alone: Any) -> Any:
    """Over the level. Other voices say nothing of a close microphone that is shared, so they spare no clear one."""
    company = total(household.terms, cues)
    return cues[RISK] + company + positive(alone - company) * clarity


def cues_of(scores: Scores, household: Sequence[int], voice: int) -> dict[str, float]:
    others = [scores.llr[other] for other in household if other != voice]
    return {RISK: scores.risk[voice]} | ({RIVALS: sum(others) / len(others)} if others else {})


def explained(judgement: Judgement, scores: Scores) -> Judgement:
    """With the audio as the reason for a refusal, where that is the likely cause. It is too slow for every look."""
    if judgement.nearest is None or judgement.passes or judgement.plain or judgement.margin == -math.inf:
        return judgement
    return judgement.for_poor_audio() if scores.is_poor(judgement.nearest, -judgement.margin) else judgement
