"""Verification of a live stream, reported through a callback."""

import numbers
import threading
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from edgesv.api.callbacks import call, checked_callback, exclusive
from edgesv.api.learner import Learner
from edgesv.arrays import Array
from edgesv.audio.recent import RecentAudio
from edgesv.audio.samples import Chunk, Intake, check_sample_rate
from edgesv.decide.following import MIDDLE, Follower, Moment
from edgesv.decide.judge import Judge
from edgesv.decide.phrases import PhraseJudge
from edgesv.decide.stream import Decider
from edgesv.errors import EdgeSVError
from edgesv.events import Event, EventKind, Reason, Result, Span
from edgesv.frontend.segments import PAUSE_FRAMES
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.model import policy
from edgesv.model.calibration import Look, check_false_accept_rate
from edgesv.model.loading import Model, one_blas_thread, or_default
from edgesv.voices.bank import VoiceBank, checked_voices
from edgesv.voices.networks import for_voices
from edgesv.voices.voiceprint import Voiceprint

SILENCE_SECONDS = PAUSE_FRAMES / FRAME_RATE
LEAST_SILENCE, MOST_SILENCE = 0.3, 10  # a shorter gap lies between any two words
MOST_TRUST = 300
RECENT_SECONDS = 10  # of audio, held in memory for `verify_phrase` and a learner


class Verifier:
    """Scores a stream against enrolled voices and calls `on_event`.

    The callback runs inside `feed`, `end_turn`, `flush` and `interrupt`, on the caller's thread, one event at a time
    and in order. If it raises, so does that call; no audio or later event is lost, and the next call carries on.
    The callback may call `set_voices`, `mute`, `unmute` and `verify_phrase`.
    Another thread may call the first three, and `end_turn`.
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
        silence_seconds: float = SILENCE_SECONDS,
        trust_seconds: float = 0.0,
    ) -> None:
        self.model = self._given_model = or_default(model)
        check_sample_rate(sample_rate, self.model.least_sample_rate)
        check_false_accept_rate(false_accept_rate)
        silence = _within("silence_seconds", silence_seconds, LEAST_SILENCE, MOST_SILENCE)
        trust = _within("trust_seconds", trust_seconds, 0, MOST_TRUST)
        self.sample_rate, self._false_accept_rate = sample_rate, false_accept_rate
        self.on_event, self._pause_frames = checked_callback(on_event), round(silence * FRAME_RATE)
        self._lock = threading.RLock()
        self.muted = self._was_muted = False
        # Samples, a count of muted ones, or None for an end. They stay here while the callback raises.
        self._waiting: deque[Array | int | None] = deque()
        self._intake = Intake(sample_rate, self.model.sample_rate, channel)
        self.set_voices(voices)
        self._bank = self._wanted
        self._decider = Decider(self._bank, false_accept_rate, trust_seconds=trust)
        self._events: deque[Event] = deque()
        self.speaker: str | None = None  # who is accepted, by the events delivered so far
        self.learner = learner
        self._time = self._began = 0.0
        self._flushing = False
        self._event_time: float | None = None  # while the callback runs
        self._origin = 0.0
        self._start_stream(0.0)
        self._skip(0.0)

    @property
    def threshold(self) -> float:
        """The score that a short, finished utterance needs: the highest of `thresholds`."""
        alone = self.model.deciding_calibration.level(self._false_accept_rate, look=Look.FINAL)
        return max(self.thresholds.values(), default=alone)

    @property
    def thresholds(self) -> dict[str, float]:
        """That score for each of the present voices."""
        bank = self._wanted
        judge = Judge(bank.model.deciding_calibration, range(len(bank)), self._false_accept_rate)
        return bank.named(judge.usual_thresholds(bank.deciding_calibrator, Look.FINAL)) if bank else {}

    @property
    def names(self) -> list[str]:
        return list(self._wanted.names)

    @exclusive
    def feed(self, chunk: Chunk) -> None:
        """Any amount of audio: an array of samples, or bytes of mono int16 or of a WAV."""
        if (muted := self.muted) != self._was_muted:
            self._waiting += self._rest(self._intake.drain())
            self._was_muted = muted
        samples = self._intake.push(chunk)
        self._take_in(len(samples) if muted else samples)

    @exclusive
    def end_turn(self) -> None:
        """The talker has finished: end any utterance now, without waiting for silence. The stream goes on."""
        if self._event_time is not None:
            raise EdgeSVError("the callback cannot call end_turn; call it once `feed` has returned")
        self._take_in(*self._rest(self._intake.drain()))

    @exclusive
    def flush(self) -> None:
        """The stream has ended: score the rest and end any utterance. Later audio carries on the clock."""
        self._take_in(*self._rest(self._intake.flush()))

    def mute(self) -> None:
        """From the next `feed`, which ends any utterance, audio only moves the clock. For while the device speaks."""
        self.muted = True

    def unmute(self) -> None:
        self.muted = False

    @exclusive
    def interrupt(self, missing_seconds: float = 0.0) -> None:
        """Audio went missing. Anyone could have stepped in, so an acceptance is lost and the utterance ends."""
        self._samples += len(self._intake.interrupt())
        now = self._origin + self._samples / self.model.sample_rate
        with one_blas_thread():
            self._queue(self._decider.interrupt(self._moment, now - self._origin))
        dropped = sum(item if isinstance(item, int) else len(item) for item in self._waiting if item is not None)
        self._waiting.clear()
        self._start_stream(now)
        self._skip(dropped / self.model.sample_rate + missing_seconds)
        self._run()

    def set_voices(self, voices: Iterable[Voiceprint]) -> None:
        """Use these voices from now on. If the accepted one is not among them, the next `feed` reports it lost."""
        voices = checked_voices(voices)
        self._wanted = VoiceBank(for_voices(self._given_model, voices), voices)
        self.model = self._wanted.model

    def verify_phrase(self, phrase: str, seconds: float = 2.5) -> Result:
        """Who said `phrase` in the last `seconds` that were fed, or, in the callback, before its event?"""
        if not isinstance(seconds, numbers.Real) or not 0 < seconds <= RECENT_SECONDS:
            raise EdgeSVError(f"seconds must be over 0 and at most {RECENT_SECONDS}, not {seconds!r}")
        end = self._recent.now if self._event_time is None else self._event_time
        samples = self._recent.between(end - seconds, end)
        bank = self._wanted
        judge = PhraseJudge(bank.model, bank.phrase_voices, phrase, self._false_accept_rate)
        return judge.judge(samples, end - len(samples) / self.model.sample_rate)

    def _rest(self, samples: Array) -> tuple[Array | int, None]:
        return len(samples) if self._was_muted else samples, None

    def _take_in(self, *items: Array | int | None) -> None:
        self._waiting += items
        while self._waiting or self._flushing:
            if self._flushing:
                self._run()
                self._start_stream(self._origin + self._samples / self.model.sample_rate)
            elif (item := self._waiting.popleft()) is None:
                self._follower.blocks.write(np.zeros(0, np.float32), ending=True)
                self._flushing = True
            elif isinstance(item, int):
                self._skip(item / self.model.sample_rate)
            else:
                self._samples += len(item)
                self._recent.add(item)
                self._follower.blocks.write(item)
        self._run()

    def _skip(self, seconds: float) -> None:
        """Moves the clock of a stream that has heard nothing yet."""
        self._decider.restart_clock(seconds)
        self._origin += seconds
        kept = RECENT_SECONDS + max(0, self._pause_frames / FRAME_RATE - SILENCE_SECONDS)
        self._recent = RecentAudio(self.model.sample_rate, kept, self._origin)

    def _start_stream(self, origin: float) -> None:
        self._decider.restart_clock(origin - self._origin)
        self._follower = Follower(self._bank, self._pause_frames)
        self._moment: Moment | None = None
        self._origin, self._samples = origin, 0
        self._flushing = False

    def _run(self) -> None:
        while True:
            if self._events:
                self._deliver(self._events.popleft())
            elif self._wanted is not self._bank:
                self._switch(self._wanted)
            elif not (self._follower.blocks.has_work and self._advance()):
                return

    def _advance(self) -> bool:
        with one_blas_thread():
            if (now := self._follower.read()) is None:
                return False
            self._moment = now if isinstance(now, Moment) else None
            if isinstance(now, Moment) and now.cheap and now.new_seconds:
                self._queue([Event(EventKind.SCORE, now.time, None, self._bank.named(now.cheap[MIDDLE].llr))])
            self._queue(self._decider.consider(now))
        return True

    def _queue(self, events: list[Event]) -> None:
        """They, and what the decider has cleared, go from its clock to the stream's."""
        origin, cleared = self._origin, self._decider.claims.cleared
        for event in events:
            self._time = max(self._time, round(origin + event.time, 3))
            spans = [(round(origin + start, 3), round(origin + stop, 3)) for start, stop in event.spans]
            self._events.append(replace(event, time=self._time, spans=spans))
        for name, (start, stop) in cleared:
            self._on_cleared(name, (origin + start, origin + min(stop, self._samples / self.model.sample_rate)))
        cleared.clear()

    def _on_cleared(self, name: str, span: Span) -> None:
        """That audio is the accepted voice's. A Gate hands it on."""

    def _deliver(self, event: Event) -> None:
        # The voice may have been removed, by the callback or another thread, since this event was queued.
        if event.kind == EventKind.ACCEPT and not self._still_wanted(event.speaker):
            self._decider.set_bank(self._bank, None)
            self._decider.claims.withdraw(event.speaker)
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
            stop = min(event.time, event.spans[-1][1] + SILENCE_SECONDS) if event.spans else event.time
            audio = self._recent.between(self._began - policy.LEAD_SECONDS, stop)
            self.learner.hear(audio, self.model.sample_rate, speaker=None if event.reason else event.nearest)

    def _emit(self, event: Event) -> None:
        call(self.on_event, event)

    def _still_wanted(self, name: str | None) -> bool:
        return any(voice[0] == name and voice in self._wanted.identities for voice in self._bank.identities)

    def _switch(self, wanted: VoiceBank) -> None:
        place = None
        if (speaker := self._decider.speaker) is not None:
            if (identity := self._bank.identities[speaker]) in wanted.identities:
                place = wanted.identities.index(identity)
            else:
                self._events.append(Event(EventKind.LOST, self._time, self._bank.names[speaker]))
        for name, _ in set(self._bank.identities) - set(wanted.identities):
            self._decider.claims.withdraw(name)
        self._bank = wanted
        self._follower.set_bank(wanted)
        self._decider.set_bank(wanted, place)


def _within(name: str, seconds: float, least: float, most: float) -> float:
    if isinstance(seconds, numbers.Real) and least <= seconds <= most:
        return seconds
    raise EdgeSVError(f"{name} must be from {least} to {most}, not {seconds!r}")
