"""Some voices, stacked so that a model scores them all at once."""

import weakref
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from edgesv.arrays import Array, under
from edgesv.errors import VoiceError
from edgesv.model.loading import Model
from edgesv.scoring.backends import NumpyScoring, Scoring, statistics_columns
from edgesv.scoring.kernels import Memory
from edgesv.voices.building import TYPICAL_SPEECH, fit_to_model
from edgesv.voices.calibrator import Calibrator, Scores, Windows
from edgesv.voices.confirming import ConfirmedVoices
from edgesv.voices.lessons import with_lessons
from edgesv.voices.networks import for_voices
from edgesv.voices.voiceprint import Voiceprint

_last_bank: list[tuple[list[weakref.ref[Voiceprint]], "VoiceBank"]] = []


def checked_voices(voices: Iterable[Voiceprint]) -> list[Voiceprint]:
    given = list(voices) if isinstance(voices, Iterable) else [voices]
    if not all(isinstance(voice, Voiceprint) for voice in given):
        raise VoiceError("the voices must be a list of Voiceprints, from edgesv.enroll or a Store")
    if twice := [name for name, count in Counter(voice.name for voice in given).items() if count > 1]:
        raise VoiceError(f"two of the voices are named '{twice[0]}'")
    return given


def fitted_voices(voices: Iterable[Voiceprint], model: Model) -> list[Voiceprint]:
    return [fit_to_model(voice, model) for voice in checked_voices(voices)]


class VoiceBank:
    """An empty one is false, and scores nothing. With `sums_without_voices` it still sums, to compare speech."""

    def __init__(self, model: Model, voices: Iterable[Voiceprint], sums_without_voices: bool = False) -> None:
        fitted = [with_lessons(voice, model) for voice in fitted_voices(voices, model)]
        self.model = model
        self.names = [voice.name for voice in fitted]
        self.identities = [(voice.name, voice.identity) for voice in fitted]
        self.phrase_voices = [replace(voice.without_audio(), arrays={}) for voice in fitted]
        self.confirmed: ConfirmedVoices | None = None
        self.columns = statistics_columns(model.systems, len(fitted))  # of the sums
        self.has_sums = bool(fitted) or sums_without_voices
        if not fitted:
            # The graphs cannot run without voices.
            self._in_steps = NumpyScoring(model.systems, [{}] * len(model.systems), 0)
            self._scoring: Scoring = self._in_steps
            return
        banks = [system.bank([under(system.name, voice.arrays) for voice in fitted]) for system in model.systems]
        self._scoring, self._in_steps = (
            model.scoring(banks, len(fitted)),
            NumpyScoring(model.systems, banks, len(fitted)),
        )
        self._noise_weights = model.noise_guard.row(
            model.systems, (own.stop - own.start for own in self.columns.values())
        )
        self._typical_speech = [voice.arrays.get(TYPICAL_SPEECH) for voice in fitted]
        self.calibrator = Calibrator(model.calibration, [voice.measures for voice in fitted], model.meter)
        if model.confirmer:
            self.confirmed = ConfirmedVoices(model, model.confirmer, fitted)

    def __len__(self) -> int:
        return len(self.names)

    @property
    def deciding_calibrator(self) -> Calibrator:
        return self.confirmed.calibrator if self.confirmed else self.calibrator

    def accumulate(self, frames: Array, memories: list[Memory]) -> Array:
        """(n, frame_size) -> sums that add from block to block: the systems' statistics, then the conditions'."""
        conditions = self.model.meter.accumulate(frames)  # first, because the systems' weights empty the cache
        return np.concatenate([self._scoring.accumulate(frames, memories), conditions])

    def accumulate_blocks(self, blocks: Sequence[Array], memories: list[Memory]) -> Array:
        """A row for each. A stream must keep to this or to `accumulate`, whose memories may be laid out otherwise."""
        conditions = [self.model.meter.accumulate(frames) for frames in blocks]
        return np.hstack([self._in_steps.accumulate_blocks(blocks, memories), conditions])

    def windows(self, sums: Array) -> Windows:
        meter = self.model.meter
        conditions = sums[:, -meter.size :].copy()  # a view would keep all the sums alive
        seconds = meter.seconds(conditions)
        noise_rises = self.model.noise_guard.rises(sums[:, : -meter.size] @ self._noise_weights, seconds)
        return Windows(seconds, self._scoring.score(sums), conditions, noise_rises)

    def typical_scores(self, voice: int) -> Scores | None:
        """Of an average piece of that voice's speech, against all the voices. None where it kept none."""
        if (sums := self._typical_speech[voice]) is None:
            return None
        window = self.windows(sums[None])
        if self.confirmed:
            window = self.confirmed.extended(window, self.confirmed.embeddings[voice, None])
        return self.deciding_calibrator.scores(window)[0]

    def name(self, voice: int | None) -> str | None:
        return None if voice is None else self.names[voice]

    def named(self, scores: Sequence[float]) -> dict[str, float]:
        return dict(zip(self.names, scores, strict=True)) if scores else {}


def shared_bank(model: Model, voices: Iterable[Voiceprint]) -> VoiceBank:
    """With the voices' network. The same voices get the last one again, which is let go as soon as any of them is."""
    model = for_voices(model, voices := checked_voices(voices))
    fitted = fitted_voices(voices, model)
    for references, bank in _last_bank[:]:
        if bank.model is model and [reference() for reference in references] == fitted:
            return bank
    bank = VoiceBank(model, fitted)
    _last_bank[:] = [([weakref.ref(voice, lambda _: _last_bank.clear()) for voice in fitted], bank)]
    return bank
