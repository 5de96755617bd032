"""Verification of a live stream, reported through a callback."""

import numbers
from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

from edgesv.api.learner import Learner
from edgesv.audio.recent import RecentAudio
from edgesv.audio.samples import Chunk, Intake, check_sample_rate
from edgesv.decide.cascade import make_decider
from edgesv.decide.following import Follower, Step
from edgesv.decide.phrases import PhraseJudge
from edgesv.decide.rules import Finding, Verdict
from edgesv.errors import EdgeSVError
from edgesv.events import Decision, Event, EventKind, Reason, Result, Span
from edgesv.model.calibration import check_false_accept_rate
from edgesv.model.loading import Model, one_blas_thread, or_default
from edgesv.voices.bank import VoiceBank
from edgesv.voices.voiceprint import Voiceprint

RECENT_SECONDS = 10  # of audio, held in memory for `verify_phrase` and a learner
LEAD_SECONDS = 0.3


class _Enrolled(NamedTuple):
    bank: VoiceBank
    thresholds: dict[int, float]


class Verifier:
    """Scores a stream against enrolled voices and calls `on_event`.

    The callback runs inside `feed`, `flush` and `interrupt`, on the caller's thread, one event at a time and in
    order. If it raises, so does that call; no audio or later event is lost, and the next call carries on.
    The callback may call `set_voices` and `verify_phrase`, and another thread only `set_voices`.
    """

    def __init__(
        self,
        voices: Iterable[Voiceprint],
        sample_rate: int = 16000,
        *,
        model: Model | None = None,
        on_event: Callable[[Event], object] | None = None,
        false_accept_rate: float = 0.01,
        channel: int | None = None,
        learner: Learner | None = None,
    ) -> None:
        self.model = or_default(model)
        check_sample_rate(sample_rate, self.model.least_sample_rate)
        check_false_accept_rate(false_accept_rate)
        self.sample_rate, self.on_event, self._false_accept_rate = sample_rate, on_event, false_accept_rate
        self._intake = Intake(sample_rate, self.model.sample_rate, channel)
        self.set_voices(voices)
        self._bank, self._thresholds = self._wanted
        self._decider = make_decider(self.model, self._thresholds)
        self._events: deque[Event] = deque()
        self.speaker: str | None = None  # who is accepted, by the events delivered so far
        self.learner = learner
        self._time = self._began = 0.0
        self._flushing = False
        self._event_time: float | None = None  # while the callback runs
        self._recent = RecentAudio(self.model.sample_rate, RECENT_SECONDS)
        self._start_stream(0.0)

    @property
    def threshold(self) -> float:
        """The score that a short, finished utterance needs: the highest of `thresholds`."""
        alone = self.model.deciding_calibration.thresholds.level(self._false_accept_rate)
        return max(self._wanted.thresholds.values(), default=alone)

    @property
    def thresholds(self) -> dict[str, float]:
        """That score for each of the present voices."""
        bank, thresholds = self._wanted
        return bank.named(list(thresholds.values()))

    @property
    def names(self) -> list[str]:
        return list(self._wanted.bank.names)

    def feed(self, chunk: Chunk) -> None:
        """Any amount of audio: an array of samples, or bytes of mono int16 or of a WAV."""
        samples = self._intake.push(chunk)
        if self._flushing:
            self._finish_flush()
        self._samples += len(samples)
        self._recent.add(samples)
        self._follower.write(samples)
        self._run()

    def flush(self) -> None:
        """The stream has ended: score the rest and end any utterance. Later audio carries on the clock."""
        if not self._flushing:
            rest = self._intake.flush()
            self._samples += len(rest)
            self._recent.add(rest)
            self._follower.write(rest, ending=True)
            self._flushing = True
        self._finish_flush()

    def interrupt(self, missing_seconds: float = 0.0) -> None:
        """Audio went missing. Anyone could have stepped in, so an acceptance is lost and the utterance ends."""
        self._samples += len(self._intake.interrupt())
        now = self._origin + self._samples / self.model.sample_rate
        for verdict in self._decider.interrupt(self._clock(now)):
            if verdict.kind == EventKind.LOST:
                self._claims.close(self._bank, self._thresholds, now - self._origin, lost=False)
                self._note_cleared()
            self._queue(verdict, now)
        self._recent = RecentAudio(self.model.sample_rate, RECENT_SECONDS, now + missing_seconds)
        self._start_stream(now + missing_seconds)
        self._run()

    def set_voices(self, voices: Iterable[Voiceprint]) -> None:
        """Use these voices from now on. If the accepted one is not among them, the next `feed` reports it lost."""
        bank = VoiceBank(self.model, voices)
        self._wanted = _Enrolled(bank, dict(enumerate(bank.thresholds(self._false_accept_rate))))

    def verify_phrase(self, phrase: str, seconds: float = 2.5) -> Result:
        """Who said `phrase` in the last `seconds` that were fed, or, in the callback, before its event?"""
        if not isinstance(seconds, numbers.Real) or not 0 < seconds <= RECENT_SECONDS:
            raise EdgeSVError(f"seconds must be over 0 and at most {RECENT_SECONDS}, not {seconds!r}")
        end = self._recent.now if self._event_time is None else self._event_time
        samples = self._recent.between(end - seconds, end)
        judge = PhraseJudge(self.model, self._wanted.bank.phrase_voices, phrase, self._false_accept_rate)
        return judge.judge(samples, end - len(samples) / self.model.sample_rate)

    def _start_stream(self, origin: float) -> None:
        self._follower = Follower(self._bank, [self._decider], origin)
        self._claims = self._follower.claims(origin)
        self._origin, self._samples = origin, 0
        self._flushing = False

    def _finish_flush(self) -> None:
        self._run()
        self._start_stream(self._origin + self._samples / self.model.sample_rate)

    def _run(self) -> None:
        while True:
            if self._events:
                self._deliver(self._events.popleft())
            elif self._wanted.bank is not self._bank:
                self._switch(self._wanted)
            elif not (self._follower.has_work and self._advance()):
                return

    def _advance(self) -> bool:
        with one_blas_thread():
            if step := self._follower.read():
                self._report(step)
        return step is not None

    def _report(self, step: Step) -> None:
        if not step.evidence:
            self._claims = self._follower.claims(step.time)
            self._events.append(Event(EventKind.SPEECH_START, self._clock(step.time)))
        elif step.evidence.opinion and step.evidence.new_seconds:
            scores = self._bank.named(step.evidence.opinion.scores)
            self._events.append(Event(EventKind.SCORE, self._clock(step.time), None, scores))
        for verdict in step.verdicts[0]:
            self._claim(verdict, step.time - self._origin)
            if verdict.kind == EventKind.SPEECH_END and self._claims.latest:
                self._events.append(self._claimed_end(verdict.finding, step))
            else:
                self._queue(verdict, step.time)
        if step.evidence and step.evidence.short_scores:
            self._claims.follow(self._bank, step.evidence.short_scores)
        self._note_cleared()

    def _claim(self, verdict: Verdict, now: float) -> None:
        if verdict.kind == EventKind.REJECT:
            self._claims.refuse()
        elif verdict.voice is not None and verdict.spans:
            self._claims.accept_finished(
                self._bank, self._thresholds, verdict.voice, verdict.finding, verdict.spans, now
            )
        elif verdict.voice is not None and verdict.kind == EventKind.ACCEPT:
            self._claims.accept(self._bank, self._thresholds, verdict.voice, verdict.finding, now)
        else:
            self._claims.close(self._bank, self._thresholds, now, lost=verdict.kind == EventKind.LOST)

    def _note_cleared(self) -> None:
        for name, (start, stop) in self._claims.cleared:
            self._on_cleared(name, (self._origin + start, self._origin + stop))
        self._claims.cleared.clear()

    def _on_cleared(self, name: str, span: Span) -> None:
        """That audio is the accepted voice's. A Gate hands it on."""

    def _claimed_end(self, finding: Finding, step: Step) -> Event:
        """It speaks of the last voice to be accepted, even if that was lost since."""
        claims, (first, last) = self._claims, step.utterance
        assert claims.latest
        name, scores, threshold = claims.latest.name, claims.latest.scores, claims.latest.threshold
        still_accepted = finding.decision == Decision.ACCEPT and self._bank.name(finding.nearest) == name
        if still_accepted:
            scores, threshold = self._bank.named(finding.scores), finding.threshold
        spans = [(max(first, self._origin + a), min(last, self._origin + z)) for a, z in claims.spans[name]]
        spans = [(round(start, 3), round(stop, 3)) for start, stop in spans if stop > start]
        reason = Reason.SEVERAL_VOICES if claims.several or len(claims.spans) > 1 else None
        return Event(EventKind.SPEECH_END, self._clock(step.time), None, scores, reason, name, threshold, spans)

    def _clock(self, time: float) -> float:
        self._time = max(self._time, round(time, 3))
        return self._time

    def _queue(self, verdict: Verdict, time: float) -> None:
        (kind, voice, finding, _), bank = verdict, self._bank
        why = (finding.reason, bank.name(finding.nearest), finding.threshold) if kind != EventKind.LOST else (None,) * 3
        self._events.append(Event(kind, self._clock(time), bank.name(voice), bank.named(finding.scores), *why))

    def _deliver(self, event: Event) -> None:
        # The voice may have been removed, by the callback or another thread, since this event was queued.
        if event.kind == EventKind.ACCEPT and not self._still_wanted(event.speaker):
            self._decider.change_voices(self._thresholds, None)
            self._claims.withdraw(event.speaker)
            return
        if event.kind == EventKind.LOST and event.speaker != self.speaker:  # its acceptance was never reported
            return
        if event.spans and not self._still_wanted(event.nearest):
            event = Event(event.kind, event.time, reason=Reason.UNKNOWN_VOICE)
        if event.kind != EventKind.SCORE:
            self.speaker = event.speaker if event.kind == EventKind.ACCEPT else None
        self._teach(event)
        self._event_time = event.time
        try:
            self._emit(event)
        finally:
            self._event_time = None

    def _teach(self, event: Event) -> None:
        if event.kind == EventKind.SPEECH_START:
            self._began = event.time
        elif event.kind == EventKind.SPEECH_END and self.learner:
            audio = self._recent.between(self._began - LEAD_SECONDS, event.time)
            self.learner.hear(audio, self.model.sample_rate, speaker=None if event.reason else event.nearest)

    def _emit(self, event: Event) -> None:
        if self.on_event:
            self.on_event(event)

    def _still_wanted(self, name: str | None) -> bool:
        return any(voice[0] == name and voice in self._wanted.bank.identities for voice in self._bank.identities)

    def _switch(self, wanted: _Enrolled) -> None:
        place = None
        if (name := self._bank.name(self._decider.speaker)) is not None:
            if (identity := self._bank.identities[self._bank.names.index(name)]) in wanted.bank.identities:
                place = wanted.bank.identities.index(identity)
            else:
                self._events.append(Event(EventKind.LOST, self._time, name))
                self._claims.withdraw(name)
        self._bank, self._thresholds = wanted
        self._follower.set_bank(self._bank)
        self._decider.change_voices(self._thresholds, place)
