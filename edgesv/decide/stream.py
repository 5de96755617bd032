"""A stream's decision: split and judge as for a recording, with early looks, holding, and a price on further tries."""

import math
from collections.abc import Sequence

from edgesv.arrays import Array
from edgesv.decide.claims import Claims
from edgesv.decide.following import MIDDLE, SHORT, WINDOW_BLOCKS, Follower, Moment, Start
from edgesv.decide.judge import NO_SPEECH, NO_VOICES, Judge, Judgement
from edgesv.decide.recording import split_for, with_cause
from edgesv.decide.schedule import Schedule
from edgesv.decide.speech import Talk
from edgesv.decide.split import split
from edgesv.decide.trust import Trust
from edgesv.events import Decision, Event, EventKind
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.model import policy
from edgesv.model.calibration import Look
from edgesv.voices.bank import VoiceBank
from edgesv.voices.calibrator import Scores


class Decider:
    """About one household. Times are those of the moments."""

    _has_heard: bool

    def __init__(
        self,
        bank: VoiceBank,
        false_accept_rate: float,
        household: Sequence[int] | None = None,
        trust_seconds: float = 0.0,
    ) -> None:
        self._rate, self._trust = false_accept_rate, Trust(trust_seconds)
        self.speaker: int | None = None
        self._schedule = Schedule(False)
        self.set_bank(bank, None, household)
        self._tried = self._time = 0.0  # the speech that came near a voice but was not accepted, as of that time
        # By how much a score has passed what it needed, at most. Calibration reads it.
        self.closest = dict.fromkeys(Look, -math.inf)
        self._begin(0.0)
        self._speaking = False

    def set_bank(self, bank: VoiceBank, speaker: int | None, household: Sequence[int] | None = None) -> None:
        """`speaker` is the accepted voice's new place, or None if it is gone."""
        household = range(len(bank)) if household is None else household
        self._bank, self.speaker, self._judgement = bank, speaker, NO_SPEECH
        self._schedule.asks_network = bool(bank.model.confirmer)
        self._judge = Judge(bank.model.deciding_calibration, household, self._rate)
        self._cheap = Judge(bank.model.calibration, household, self._rate)

    def consider(self, now: Start | Moment) -> list[Event]:
        if isinstance(now, Start):
            self._begin(now.time)
            return [Event(EventKind.SPEECH_START, now.time)]
        events = []
        if now.new_seconds:
            if self._has_heard and now.ring.count <= 1:  # the voices changed, and what came before has no scores
                self.claims.floor = max(self.claims.floor, now.block.first_frame / FRAME_RATE)
            self._has_heard = True
        if now.cheap:
            self._last_speech = now.ring.blocks[-1].stop_frame / FRAME_RATE
            events += self._follow(now, self.speaker) if self.speaker is not None else []
            events += self._seek(now) if self.speaker is None and (now.last or not events) else []
        return [*events, self._end(now.time)] if now.last else events

    def interrupt(self, now: Moment | None, time: float) -> list[Event]:
        """Audio went missing, and anyone could have stepped in."""
        events = []
        if self.speaker is not None:
            events.append(Event(EventKind.LOST, time, self._bank.names[self.speaker]))
            if now and now.cheap and now.bank is self._bank:
                self._close(now, now.time, policy.CUT_RATE)
        self.claims.latest, self._judgement = None, NO_SPEECH.for_poor_audio()
        events += [self._end(time)] if self._speaking else []
        self._trust.after_turn(None, time)
        return events

    def restart_clock(self, time: float) -> None:
        """That time is 0 from now on."""
        self._time -= time
        self._trust.until -= time

    def _begin(self, time: float) -> None:
        self.claims, self._schedule = Claims(time), Schedule(bool(self._bank.model.confirmer))
        self._judgement, self._speaking, self._rejected = NO_SPEECH, True, False
        self._last_speech, self._blocks_since_near = time, math.inf
        self._began, self._has_heard, self._gave_up, self._is_trusted = time, False, False, False
        self._count_try(time, 0)

    def _end(self, time: float) -> Event:
        if not self._is_trusted:
            had_turn = None if self.speaker is None or self.claims.several else self._bank.identities[self.speaker]
            self._trust.after_turn(had_turn, time)
        self.speaker, self._speaking = None, False
        plain = self._event(EventKind.SPEECH_END, time, self._judgement if self._bank else NO_VOICES)
        return self.claims.ending(plain, self._last_speech)

    def _event(self, kind: EventKind, time: float, judgement: Judgement) -> Event:
        nearest, scores = self._bank.name(judgement.nearest), self._bank.named(judgement.scores)
        speaker = nearest if kind == EventKind.ACCEPT else None
        return Event(kind, time, speaker, scores, judgement.reason, nearest, judgement.threshold)

    def _count_try(self, time: float, near_seconds: float) -> None:
        if not near_seconds:
            self._tried *= 0.5 ** (max(0.0, time - self._time) / policy.TRY_HALF_LIFE_SECONDS)
        self._tried, self._time = min(self._tried + near_seconds, policy.MOST_TRIED_SECONDS), time

    def _judged(self, scores: Scores, look: Look) -> Judgement:
        judgement = self._judge(scores, look, max(1.0, self._tried / policy.TRY_SECONDS))
        self.closest[look] = max(self.closest[look], judgement.margin)
        return judgement

    def _seek(self, now: Moment) -> list[Event]:
        near = self._cheap.holding(now.cheap[SHORT]).passes
        if now.new_seconds:
            self._count_try(now.time, now.new_seconds * near)
        self._blocks_since_near = 0 if near else self._blocks_since_near + 1
        due, unsettled = self._schedule.is_due(now.new_seconds, near), now.since(self.claims.floor)
        if not unsettled.any():
            return []
        # A television never pauses, so only the fall of the score shows that a command is over.
        is_over = now.last or self._blocks_since_near == policy.blocks_in(policy.AFTER_SECONDS)
        events = self._look_back(now, now.talk.only(unsettled)) if is_over else []
        return self._look_early(now, unsettled) if due and not (events or now.last) else events

    def _look_early(self, now: Moment, unsettled: Array) -> list[Event]:
        """At the longest window that holds nothing which is settled."""
        if (window := next((w for w in (MIDDLE, SHORT) if unsettled[-WINDOW_BLOCKS[w] :].all()), None)) is None:
            return []
        self._judgement = judgement = self._judged(now.scores(window), Look.EARLY)
        if judgement.passes:
            accept = self._accept(now, judgement)
            self._skip_others(now, now.talk.only(unsettled), window)
            return [accept]
        is_hopeless = judgement.plain or now.ring.count >= policy.blocks_in(policy.PATIENCE_SECONDS)
        if is_hopeless and not self._gave_up:
            self._gave_up = True
            self._judgement = with_cause(judgement, now.speech(window), now.talk)[0]
            return self._reject(now)
        return []

    def _skip_others(self, now: Moment, talk: Talk, window: int) -> None:
        """Settles all before the speaker's latest turn: as theirs, or as no one's."""
        assert self.speaker is not None
        has_earlier = len(talk.blocks) > WINDOW_BLOCKS[window]
        own, alike = split(talk, [self.speaker], policy.DOUBT_RATE if has_earlier else policy.CUT_RATE)
        if not own[: own.nonzero()[0][-1]].all():
            self.claims.several |= bool(alike.any())
            *earlier, latest = talk.speech(own).spans
            self.claims.give(self._about, earlier)
            self.claims.floor = max(self.claims.floor, latest[0])
        elif now.ring.count > len(now.ring.blocks):
            self.claims.floor = max(self.claims.floor, talk.speech().spans[0][0])
        self._turn_start = self.claims.floor

    def _look_back(self, now: Moment, talk: Talk) -> list[Event]:
        own, alike = talk.all, ~talk.all
        # Speech that never came near a voice, and fails as a whole, has no part worth searching for.
        if self._blocks_since_near < math.inf or self._judge.holding(talk.speech().scores).passes:
            own, alike = split_for(self._judge, talk)
        if own[-1] and not now.last:
            return []
        judgement = self._judged(talk.speech(own).scores, Look.FINAL)
        if not judgement.passes and now.last and talk is now.talk:
            vouched = self._trust.vouched(self._bank, self._judge, talk.speech().scores, self._began)
            judgement, self._is_trusted = vouched or judgement, bool(vouched)
        if not judgement.passes:
            if not now.last:
                return []
            self._judgement = with_cause(judgement, talk.speech(own), talk)[0]
            return self._reject(now)
        accept = self._accept(now, judgement)
        is_whole = own.all() and now.ring.count == len(now.ring.blocks)
        self.claims.give(accept, [(0, now.time)] if is_whole else talk.speech(own).spans)
        self.claims.several |= bool(alike.any())
        return [accept] if now.last else [accept, self._lose(now)]

    def _accept(self, now: Moment, judgement: Judgement) -> Event:
        self.speaker, self._judgement, self._rejected, self._tried = judgement.nearest, judgement, False, 0.0
        self._schedule.relax()
        self._gave_up = False
        self._about = self._event(EventKind.ACCEPT, now.time, judgement)
        return self._about

    def _reject(self, now: Moment) -> list[Event]:
        if self._rejected or self._judgement.decision != Decision.REJECT:
            return []
        self._rejected = True
        return [self._event(EventKind.REJECT, now.time, self._judgement)]

    def _lose(self, now: Moment) -> Event:
        name, self.speaker = self._bank.name(self.speaker), None
        self._schedule, self._blocks_since_near = Schedule(bool(self._bank.confirmed), policy.LOOK_SECONDS), math.inf
        return Event(EventKind.LOST, now.time, name, self._bank.named(self._judgement.scores))

    def _follow(self, now: Moment, speaker: int) -> list[Event]:
        short = now.cheap[SHORT]
        doubt = not self._cheap.holding(short, speaker).passes
        if not now.last and (self._schedule.is_due(now.new_seconds, doubt) or not self._bank.confirmed):
            scores = now.scores(SHORT if doubt or not self._bank.confirmed else MIDDLE)
            self._judgement, best = self._judge.holding(scores, speaker), self._judge(scores, Look.EARLY)
            if not self._judgement.passes or (best.passes and best.nearest != speaker):
                self._close(now, self.claims.floor, policy.SUSPICION_RATE)
                return [self._lose(now)]
        if now.last:
            held = self._judgement if self._bank.confirmed else self._judge.holding(now.talk.speech().scores, speaker)
            if held.nearest == speaker:
                self._about = self._event(EventKind.ACCEPT, now.time, held)
            self._close(now, now.time, policy.CUT_RATE)
            return []
        # A block is cleared by the short window that starts with it. An earlier one could pass on an earlier talker.
        sure = self._cheap(short, Look.FINAL, voice=speaker).passes
        lag = WINDOW_BLOCKS[SHORT] - 1 if sure else policy.blocks_in(policy.HELD_SECONDS)
        self.claims.give(self._about, [(0, now.behind(lag))])
        return []

    def _close(self, now: Moment, until: float, rate: float) -> None:
        """Gives the speaker what is theirs of the audio that was held: with no change of talker, all up to `until`."""
        assert self.speaker is not None
        turn = now.since(self._turn_start)
        turn[-1] = True
        own, alike = split(talk := now.talk.only(turn), [self.speaker], rate)
        self.claims.give(self._about, [(0, until)] if own.all() else talk.speech(own).spans)
        self.claims.several |= bool(alike.any())


def events_of(bank: VoiceBank, deciders: Sequence[Decider], samples: Array) -> list[list[Event]]:
    """Each decider's events for a stream that consists of `samples`, but for the scores."""
    events: list[list[Event]] = [[] for _ in deciders]
    for now in Follower(bank).read_all(samples):
        for own, decider in zip(events, deciders, strict=True):
            own += decider.consider(now)
    return events
