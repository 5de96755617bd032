"""When the scores justify accepting, rejecting or losing a speaker. The levels are the model's policy."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from edgesv.decide.windows import LONGEST_WINDOW_SECONDS
from edgesv.events import Decision, EventKind, Reason, Span
from edgesv.model.policy import Policy, Rules
from edgesv.voices.calibrator import Opinion

# From the place in the bank of each voice that may be accepted, to its threshold.
Household = Mapping[int, float]
SPENT_SECONDS = 2.0  # after a louder turn is found, until it has left the middle window


class LouderTurn(NamedTuple):
    """Speech over a quieter talker, once it is over."""

    start: float  # on the clock of the evidence
    spans: list[Span]  # from the stream's first sample
    contrasts: list[float]  # by how much the cheap stage scores it above the quieter talker, for each voice
    opinion: Callable[[], Opinion]  # calling it may ask the confirming network
    is_shared: Callable[[int], bool]  # is part of it likely to be someone else's than that voice's?


class Evidence(NamedTuple):
    """The cheap stage's view after one more block, or at the end of an utterance."""

    time: float
    last: bool
    new_seconds: float
    opinion: Opinion | None  # None when there is nothing to score
    windows: list[int]  # the one that speaks for each voice
    window_seconds: list[float]  # an item for each window
    short_scores: Sequence[float] = ()  # of the short window
    louder: LouderTurn | None = None


class Finding(NamedTuple):
    """What some speech comes to, if it is judged now."""

    decision: Decision
    reason: Reason | None
    nearest: int | None = None
    threshold: float | None = None
    scores: tuple[float, ...] = ()


class Verdict(NamedTuple):
    kind: EventKind
    voice: int | None  # who is accepted or lost
    finding: Finding
    spans: Sequence[Span] = ()  # of an accepted turn that is already over


NO_SPEECH = Finding(Decision.UNDECIDED, Reason.NO_SPEECH)
NO_VOICES = Finding(Decision.REJECT, Reason.UNKNOWN_VOICE)


def find(rules: Rules, household: Household, opinion: Opinion, rise: float) -> Finding:
    """For speech that has ended, with `rise` added to the thresholds."""
    best = max(household, key=opinion.scores.__getitem__)
    score, seconds = opinion.scores[best], opinion.seconds[best]
    rivalry = rules.rivalry([opinion.scores[voice] for voice in household if voice != best])
    threshold = household[best] + opinion.rises[best] + rivalry + rise
    decision, reason = Decision.UNDECIDED, Reason.TOO_SHORT
    if seconds >= rules.least_seconds:
        if score >= threshold:
            return Finding(Decision.ACCEPT, None, best, threshold, tuple(opinion.scores))
        if opinion.poor[best] and score >= rules.clearly_not:
            reason = Reason.POOR_AUDIO
        elif seconds >= rules.enough_seconds or score < rules.clearly_not:
            decision, reason = Decision.REJECT, Reason.UNKNOWN_VOICE
    return Finding(decision, reason, best, threshold, tuple(opinion.scores))


def find_for_recording(rules: Rules, household: Household, opinion: Opinion) -> Finding:
    # As for a stream that has just filled its longest window: the threshold was fitted on those.
    return find(rules, household, opinion, rules.recording_penalty(min(opinion.seconds[0], LONGEST_WINDOW_SECONDS)))


class Decider:
    """The state of one stream's decision about a household."""

    def __init__(self, policy: Policy, household: Household) -> None:
        self._policy, self._rules, self._household = policy, policy.rules, household
        self._speaker: int | None = None
        self._judged: Opinion | None = None  # what this utterance was last judged on
        self._finding = NO_SPEECH
        self._speaking = self._rejected = False
        self._unaccepted_seconds = self._ended = 0.0
        self._accepted_at = -math.inf  # the latest time at which anyone was
        # A voice whose finished turn was accepted, and for how much more speech the windows hold that turn.
        self._spent_voice, self._spent_seconds = 0, 0.0
        # The most by which a voice's score has passed what it needed so far. Calibration reads it.
        self.closest = -math.inf

    @property
    def speaker(self) -> int | None:
        return self._speaker

    def begin(self, time: float) -> None:
        self._speaking, self._judged, self._finding = True, None, NO_SPEECH
        self._spent_seconds = 0.0
        self._unaccepted_seconds *= 0.5 ** (max(0.0, time - self._ended) / self._rules.persistence_half_life)

    def question(self, evidence: Evidence) -> int | None:
        """The window on which the confirming network's answer is wanted. Call it once before each `consider`."""
        return None

    def consider(self, evidence: Evidence, answer: Opinion | None = None) -> list[Verdict]:
        if self._speaker is None and not self._is_far_off(evidence):
            self._unaccepted_seconds += evidence.new_seconds
        opinion = self._opinion(evidence, answer) if self._household else None
        self._spent_seconds -= evidence.new_seconds
        verdicts = self._judge_turn(evidence.louder, evidence.last) if evidence.louder else []
        if opinion and not verdicts and not self._is_spent(opinion):
            verdicts = self._judge(opinion, evidence.last)
        if self._speaker is not None:
            self._accepted_at = evidence.time
        if evidence.last:
            if self._finding is NO_SPEECH and evidence.opinion and self._household:
                # The confirming network was never asked, so all that can be said is who came nearest.
                cheap = find(self._rules, self._household, evidence.opinion, 0.0)
                self._finding = cheap._replace(decision=Decision.UNDECIDED, reason=Reason.TOO_SHORT)
            verdicts.append(self._end(evidence.time))
        return verdicts

    def interrupt(self, time: float) -> list[Verdict]:
        """Audio went missing, and anyone could have stepped in."""
        verdicts = [] if self._speaker is None else [Verdict(EventKind.LOST, self._speaker, NO_SPEECH)]
        self._speaker, self._finding = None, Finding(Decision.UNDECIDED, Reason.POOR_AUDIO)
        if self._speaking:
            verdicts.append(self._end(time))
        self._ended = time
        return verdicts

    def change_voices(self, household: Household, speaker: int | None) -> None:
        """`speaker` is the accepted voice's new place, or None if it is gone."""
        self._household, self._speaker, self._judged = household, speaker, None
        self._finding = NO_SPEECH if speaker is None else Finding(Decision.ACCEPT, None, speaker, household[speaker])

    def _is_far_off(self, evidence: Evidence) -> bool:
        if not evidence.opinion or not self._household:
            return False
        return max(evidence.opinion.scores[voice] for voice in self._household) < self._rules.persistence_floor

    def _is_spent(self, opinion: Opinion) -> bool:
        return self._spent_seconds > 0 and max(self._household, key=opinion.scores.__getitem__) == self._spent_voice

    def _end(self, time: float) -> Verdict:
        finding = self._finding if self._household else NO_VOICES
        self._speaker, self._speaking, self._rejected, self._ended = None, False, False, time
        return Verdict(EventKind.SPEECH_END, None, finding)

    def _opinion(self, evidence: Evidence, answer: Opinion | None) -> Opinion | None:
        return evidence.opinion

    def _judge_turn(self, turn: LouderTurn, last: bool) -> list[Verdict]:
        """As a recording of its own, unless it was accepted while it lasted."""
        talkers, household = self._policy.talkers, self._household
        standing_out = [voice for voice in household if turn.contrasts[voice] >= talkers.suspicious_contrast]
        if not standing_out or self._speaker is not None or self._accepted_at > turn.start:
            return []
        opinion = turn.opinion()
        finding = find(
            self._rules, household, opinion, self._rules.recording_penalty(opinion.seconds[0]) + talkers.quieter_margin
        )
        if finding.nearest not in standing_out:
            return []
        self.closest = max(self.closest, opinion.scores[finding.nearest] - (finding.threshold or 0.0))
        if finding.decision != Decision.ACCEPT or turn.is_shared(finding.nearest):
            return []
        self._finding, self._rejected = finding, False
        self._spent_voice, self._spent_seconds = finding.nearest, SPENT_SECONDS
        accept = Verdict(EventKind.ACCEPT, finding.nearest, finding, turn.spans)
        return [accept] if last else [accept, Verdict(EventKind.LOST, finding.nearest, NO_SPEECH)]

    def _judge(self, opinion: Opinion, last: bool) -> list[Verdict]:
        rules, scores = self._rules, opinion.scores
        best = max(self._household, key=scores.__getitem__)
        seconds = opinion.seconds[best]
        early = 0.0 if last else rules.early_margin * max(0.0, 1 - seconds / rules.early_seconds)
        finding = find(rules, self._household, opinion, early + rules.persistence_penalty(self._unaccepted_seconds))
        if seconds < rules.least_seconds:
            self._finding = finding if self._speaker is None else self._finding
            return []
        self._judged, passes = opinion, finding.decision == Decision.ACCEPT
        self.closest = max(self.closest, scores[best] - (finding.threshold or 0.0))
        verdicts = []
        if (speaker := self._speaker) is not None:
            floor = self._household[speaker] - rules.hysteresis
            # In poor audio strangers pass `keep` too.
            floor = opinion.rises[speaker] + (floor if opinion.poor[speaker] else min(rules.keep, floor))
            if scores[speaker] > floor and not (passes and scores[best] > scores[speaker] + rules.takeover_lead):
                self._finding = Finding(Decision.ACCEPT, None, speaker, floor, finding.scores)
                return []
            verdicts.append(Verdict(EventKind.LOST, speaker, finding))
            self._speaker = None
        if passes and early and any(scores[best] - scores[v] < rules.lead for v in self._household if v != best):
            finding = finding._replace(decision=Decision.UNDECIDED, reason=Reason.TOO_SHORT)
        elif passes:
            self._speaker, self._rejected, self._unaccepted_seconds = best, False, 0.0
            verdicts.append(Verdict(EventKind.ACCEPT, best, finding))
        elif finding.decision == Decision.REJECT and not self._rejected and (last or self._hopeless(opinion, best)):
            self._rejected = True
            verdicts.append(Verdict(EventKind.REJECT, None, finding))
        self._finding = finding
        return verdicts

    def _hopeless(self, opinion: Opinion, voice: int) -> bool:
        rules, seconds = self._rules, opinion.seconds[voice]
        clearly_not = seconds >= rules.enough_seconds and opinion.scores[voice] < rules.clearly_not
        return clearly_not or seconds >= rules.patience_seconds
