"""The trust that a turn leaves behind, for an answer too short to earn its own."""

import math

from edgesv.decide.judge import Judge, Judgement
from edgesv.model import policy
from edgesv.voices.bank import VoiceBank
from edgesv.voices.calibrator import Scores


class Trust:
    """An answer continues the turn before it, so it needs only what keeps an acceptance. It never renews the trust."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._voice: tuple[str, str] | None = None
        self.until = -math.inf

    def after_turn(self, voice: tuple[str, str] | None, time: float) -> None:
        """`voice` is the identity that had the turn to itself, if any had."""
        self._voice, self.until = voice, time + self._seconds if self._seconds else -math.inf

    def vouched(self, bank: VoiceBank, judge: Judge, scores: Scores, began: float) -> Judgement | None:
        if began > self.until or max(scores.seconds) >= policy.ENOUGH_SECONDS:
            return None
        of_a_word = Judge(judge.calibration, judge.household, policy.HOLD_RATE, is_phrase=True)
        judgement = of_a_word(scores)
        return judgement if judgement.passes and bank.identities[judgement.nearest or 0] == self._voice else None
