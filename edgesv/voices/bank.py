"""Some voices, stacked so that a model scores them all at once."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from edgesv.arrays import Array, under
from edgesv.errors import VoiceError
from edgesv.model.loading import Model
from edgesv.model.policy import Policy
from edgesv.scoring.backends import statistics_edges
from edgesv.scoring.kernels import Memory
from edgesv.voices.building import TYPICAL_SPEECH, fit_to_model
from edgesv.voices.calibrator import Calibrator, Windows
from edgesv.voices.confirming import ConfirmedVoices
from edgesv.voices.lessons import with_lessons
from edgesv.voices.voiceprint import Voiceprint

CROSS_SCORING_BATCH = 16


def fitted_voices(voices: Iterable[Voiceprint], model: Model) -> list[Voiceprint]:
    given = list(voices) if isinstance(voices, Iterable) else [voices]
    if not all(isinstance(voice, Voiceprint) for voice in given):
        raise VoiceError("the voices must be a list of Voiceprints, from edgesv.enroll or a Store")
    if twice := [name for name, count in Counter(voice.name for voice in given).items() if count > 1]:
        raise VoiceError(f"two of the voices are named '{twice[0]}'")
    return [fit_to_model(voice, model) for voice in given]


class VoiceBank:
    """An empty one is false, and scores nothing."""

    def __init__(self, model: Model, voices: Iterable[Voiceprint]) -> None:
        fitted = [with_lessons(voice, model) for voice in fitted_voices(voices, model)]
        self.model = model
        self.names = [voice.name for voice in fitted]
        self.identities = [(voice.name, voice.identity) for voice in fitted]
        self.phrase_voices = [replace(voice.without_audio(), arrays={}) for voice in fitted]
        self.confirmed: ConfirmedVoices | None = None
        if not fitted:
            return
        banks = [system.bank([under(system.name, voice.arrays) for voice in fitted]) for system in model.systems]
        self._scoring = model.scoring(banks, len(fitted))
        self._noise_weights = model.noise_guard.row(
            model.systems, np.diff(statistics_edges(model.systems, len(fitted)))
        )
        self._typical_speech = [voice.arrays.get(TYPICAL_SPEECH) for voice in fitted]
        self.calibrator = Calibrator(model.calibration, [voice.measures for voice in fitted], model.meter.names)
        if model.confirmer:
            self.confirmed = ConfirmedVoices(model, model.confirmer, fitted)

    def __len__(self) -> int:
        return len(self.names)

    @property
    def policy(self) -> Policy:
        return self.model.deciding_calibration.policy

    @property
    def deciding_calibrator(self) -> Calibrator:
        return self.confirmed.calibrator if self.confirmed else self.calibrator

    def accumulate(self, frames: Array, memories: list[Memory]) -> Array:
        """(n, frame_size) -> sums that add from block to block: the systems' statistics, then the conditions'."""
        conditions = self.model.meter.accumulate(frames)  # first, because the systems' weights empty the cache
        return np.concatenate([self._scoring.accumulate(frames, memories), conditions])

    def windows(self, sums: Array) -> Windows:
        meter = self.model.meter
        conditions = sums[:, -meter.size :]
        seconds, measures = meter.seconds(conditions), meter.measures(conditions)
        noise_rises = self.model.noise_guard.rises(sums[:, : -meter.size] @ self._noise_weights, seconds)
        return Windows(seconds, self._scoring.score(sums), measures, noise_rises)

    @cached_property
    def cross_scores(self) -> Array:
        """(voices, voices): row i is voice i's typical speech against each voice. Typical where it cannot be known."""
        scores = np.full((len(self),) * 2, self.model.deciding_calibration.thresholds.typical_likeness, np.float32)
        known = [(i, sums) for i, sums in enumerate(self._typical_speech if self else ()) if sums is not None]
        for at in range(0, len(known), CROSS_SCORING_BATCH):
            rows, sums = map(np.array, zip(*known[at : at + CROSS_SCORING_BATCH], strict=True))
            windows = self.windows(sums)
            if self.confirmed:
                windows = self.confirmed.extended(windows, self.confirmed.embeddings[rows])
            scores[rows] = self.deciding_calibrator.apply(windows).llr
        return scores

    def thresholds(self, false_accept_rate: float, household: Sequence[int] | None = None) -> list[float]:
        """What each voice of the household, by default all, needs for a short, finished utterance in familiar audio."""
        voices = np.arange(len(self)) if household is None else np.array(household)
        if not len(voices):
            return []
        likeness = self.cross_scores[np.ix_(voices, voices)] if len(voices) > 1 else np.zeros((1, 1))
        levels = self.model.deciding_calibration.thresholds.household(false_accept_rate, likeness)
        return (levels + self.deciding_calibrator.voice_rises[voices]).tolist()

    def name(self, voice: int | None) -> str | None:
        return None if voice is None else self.names[voice]

    def named(self, scores: Sequence[float]) -> dict[str, float]:
        return dict(zip(self.names, scores, strict=True)) if scores else {}
