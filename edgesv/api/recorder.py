"""Live audio on its way to an enrollment, and how much speech that needs."""

from dataclasses import dataclass

import numpy as np

from edgesv.arrays import Array
from edgesv.audio.samples import Chunk, Intake, check_sample_rate
from edgesv.errors import EnrollmentError
from edgesv.frontend.features import FeatureStream
from edgesv.frontend.segments import Segmenter
from edgesv.model.loading import Model, or_default
from edgesv.voices.quality import TARGET_SECONDS
from edgesv.voices.voiceprint import AUDIO_RATE

MIN_SECONDS = 3.0
MAX_AUDIO_SECONDS = 1200


@dataclass(frozen=True)
class Progress:
    speech_seconds: float

    @property
    def fraction(self) -> float:
        """Reaches 1 at the amount of speech beyond which more helps little."""
        return min(1.0, self.speech_seconds / TARGET_SECONDS)

    @property
    def enough(self) -> bool:
        return self.speech_seconds >= MIN_SECONDS


def too_long() -> EnrollmentError:
    return EnrollmentError(f"a voice takes at most {MAX_AUDIO_SECONDS // 60} minutes of audio; one minute is plenty")


class Recorder:
    """Gathers live audio for `enroll`, and counts the speech in it as it comes."""

    sample_rate = AUDIO_RATE  # of `audio`

    def __init__(self, sample_rate: int = 16000, *, model: Model | None = None, channel: int | None = None) -> None:
        model = or_default(model)
        check_sample_rate(sample_rate, model.least_sample_rate)
        self._intake, self._to_model = Intake(sample_rate, AUDIO_RATE, channel), Intake(AUDIO_RATE, model.sample_rate)
        self._features, self._segmenter = FeatureStream(model.frontend, model.frontend_parameters), Segmenter()
        self._blocks = [np.zeros(0, np.float32)]
        self._samples = 0

    def feed(self, chunk: Chunk) -> Progress:
        """Takes what Verifier.feed takes."""
        samples = self._intake.push(chunk)
        if self._samples + len(samples) > MAX_AUDIO_SECONDS * AUDIO_RATE:
            raise too_long()
        self._samples += len(samples)
        self._blocks.append(samples)
        self._features.write(self._to_model.push(samples))
        while self._features.ready:
            self._segmenter.push(self._features.read())
        return Progress(self._segmenter.talking_seconds)

    @property
    def speaking(self) -> bool:
        return self._segmenter.in_utterance

    @property
    def audio(self) -> Array:
        return np.concatenate(self._blocks)
