"""Which utterances a voice may learn.

A stranger who talks for long enough has a lucky utterance, so a wide margin is not enough. The rest of what that
talker said must fit too, and fit the enrollment alone, so that one lesson can never vouch for the next.
"""

import dataclasses
import math
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from edgesv.arrays import Array
from edgesv.decide.judge import Judge
from edgesv.decide.recording import Recording, speech_of
from edgesv.frontend.segments import hear_speech
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.model import policy
from edgesv.model.loading import Model
from edgesv.voices.bank import VoiceBank
from edgesv.voices.building import TYPICAL_SPEECH, build_voice
from edgesv.voices.calibrator import Scores
from edgesv.voices.hearing import clip_samples
from edgesv.voices.lessons import MOST_LESSONS, least_needed
from edgesv.voices.measures import signatures
from edgesv.voices.voiceprint import Lesson, Voiceprint, successor

REMEMBERED = 40  # utterances, of anyone, in memory only
ENOUGH_UTTERANCES = 24  # of a talker, after which a lesson's review ends
MOST_REVIEWS = 2 * MOST_LESSONS


@dataclass(eq=False)
class _Utterance:
    clip: Array
    sums: Array
    scores: Scores | None = None  # against the enrollments, once they were needed


@dataclass(eq=False)
class _Review:
    name: str
    lesson: Lesson
    talker: VoiceBank  # of the lesson alone
    margins: list[float] = field(default_factory=list)  # of that talker's utterances, at LESSON_RATE
    stands: bool = False


class Teacher:
    def __init__(self, model: Model) -> None:
        self.model, self._cheap = model, dataclasses.replace(model, confirmer=None)
        self._heard: deque[_Utterance] = deque(maxlen=REMEMBERED)
        self._reviews: list[_Review] = []
        self.voices: dict[str, Voiceprint] = {}

    def set_voices(self, voices: Sequence[Voiceprint]) -> None:
        """Fitted to the model. A voice that is another object than before loses what was not yet part of it."""
        changed = {voice.name for voice in voices if voice is not self.voices.get(voice.name)}
        names = {name: now.name for name, voice in self.voices.items() if (now := successor(voice, voices))}
        if len(names) < len(self.voices):  # any of it may be the forgotten person's
            self._heard.clear()
        self.voices = {voice.name: voice for voice in voices}
        reviews = [dataclasses.replace(r, name=names[r.name]) for r in self._reviews if r.name in names]
        self._reviews = [review for review in reviews if review.name not in changed or self._holds(review)]
        self._enrollments = VoiceBank(self.model, [voice.without_learning() for voice in voices])
        for utterance in self._heard:
            utterance.scores = None
        for review in self._reviews:
            if not review.stands:
                self._withdraw(review)

    def hear(self, clip: Array, accepted: str | None, heard_at: float = math.inf) -> None:
        """Any utterance, as a voice keeps audio, who was accepted on it, and when."""
        model = self.model
        frames = hear_speech(model.frontend, model.frontend_parameters, clip_samples(clip, model)).frames
        if not self.voices or len(frames) < policy.LEAST_LESSON_SECONDS * FRAME_RATE:
            return
        utterance = _Utterance(clip, self._enrollments.accumulate(frames, model.start()))
        for review in self._reviews:
            self._weigh(review, [utterance])
        self._reviews = [review for review in self._reviews if len(review.margins) < ENOUGH_UTTERANCES]
        voice = self.voices.get(accepted or "")
        if voice and voice.unlearned_at < heard_at and self._deserves_review(voice.name, utterance):
            self._open_review(voice.name, utterance)
        self._heard.append(utterance)

    def _deserves_review(self, name: str, utterance: _Utterance) -> bool:
        # Variety comes first, because it costs no question to the confirming network.
        if self._dropped_for(name, utterance.sums) == len(self.voices[name].learned):
            return False
        bank = VoiceBank(self.model, self.voices.values())
        recording = Recording(bank, judge := self._judge(bank, policy.LESSON_RATE))
        recording.write(clip_samples(utterance.clip, self.model), ending=True)
        if (result := recording.result()).speaker != name or result.others_spoke or not recording.speech:
            return False
        # A second voice that would have been accepted too leaves it open whose lesson this is.
        return sum(judge(recording.speech.scores, voice=voice).passes for voice in judge.household) == 1

    def _judge(self, bank: VoiceBank, rate: float) -> Judge:
        return Judge(bank.model.deciding_calibration, range(len(bank)), rate)

    def _open_review(self, name: str, utterance: _Utterance) -> None:
        voice = build_voice(name, [utterance.clip], self.model)
        review = _Review(name, Lesson(voice, time.time()), VoiceBank(self._cheap, [voice]))
        review.margins.append(self._margin(name, utterance))
        self._weigh(review, self._heard)
        self._reviews.append(review)
        if len(self._reviews) > MOST_REVIEWS:
            self._reviews.remove(min(self._reviews, key=self._holds))

    def _weigh(self, review: _Review, utterances: Sequence[_Utterance]) -> None:
        if utterances:
            talker, same = review.talker, self._judge(review.talker, policy.HOLD_RATE)
            scores = talker.calibrator.scores(talker.windows(np.array([heard.sums for heard in utterances])))
            alike = (heard for heard, own in zip(utterances, scores, strict=True) if same(own).passes)
            review.margins += [self._margin(review.name, heard) for heard in alike]
        first, most = policy.REVIEW_RATES
        asked, given = (
            self.model.deciding_calibration.level(rate, len(self.voices))
            for rate in (min(most, first * len(review.margins)), policy.LESSON_RATE)
        )
        stood, review.stands = review.stands, bool(np.median(review.margins) >= asked - given)
        if review.stands != stood:
            (self._teach if review.stands else self._withdraw)(review)

    def _margin(self, name: str, utterance: _Utterance) -> float:
        bank = self._enrollments
        if utterance.scores is None:
            speech = speech_of(bank, clip_samples(utterance.clip, self.model))
            assert speech
            utterance.scores = speech.scores
        return self._judge(bank, policy.LESSON_RATE)(utterance.scores, voice=bank.names.index(name)).margin

    def _dropped_for(self, name: str, sums: Array) -> int | None:
        kept = [lesson.voice.arrays[TYPICAL_SPEECH] for lesson in self.voices[name].learned]
        rows, columns = np.array([*kept, sums]), self._enrollments.columns
        return least_needed(signatures({system: rows[:, own] for system, own in columns.items()}))

    def _holds(self, review: _Review) -> bool:
        return any(voice.identity == review.lesson.voice.identity for voice, _ in self.voices[review.name].learned)

    def _teach(self, review: _Review) -> None:
        voice = self.voices[review.name]
        dropped = self._dropped_for(review.name, review.lesson.voice.arrays[TYPICAL_SPEECH])
        if dropped != len(voice.learned):
            lessons = tuple(lesson for i, lesson in enumerate((*voice.learned, review.lesson)) if i != dropped)
            self.voices[review.name] = dataclasses.replace(voice, learned=lessons)

    def _withdraw(self, review: _Review) -> None:
        if self._holds(review):
            voice, identity = self.voices[review.name], review.lesson.voice.identity
            lessons = tuple(lesson for lesson in voice.learned if lesson.voice.identity != identity)
            self.voices[review.name] = dataclasses.replace(voice, learned=lessons)
