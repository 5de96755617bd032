"""What a model makes of a simulated home, as plain data."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgesv.arrays import Array
from edgesv.corpus.scenes import Augmenter
from edgesv.decide.recording import speech_of
from edgesv.errors import DataError, EnrollmentError
from edgesv.model import policy
from edgesv.model.loading import Model, ModelSpec
from edgesv.training.calibration.homes import Home, Place
from edgesv.training.calibration.terms import columns_of
from edgesv.voices.bank import VoiceBank
from edgesv.voices.building import trial_voice
from edgesv.voices.calibrator import Windows
from edgesv.voices.voiceprint import Voiceprint


class Test(NamedTuple):
    speaker: str
    place: Place
    window: Windows  # by the cheap stage
    embedding: Array | None

    def deciding_window(self, bank: VoiceBank) -> Windows:
        confirmed, embedding = bank.confirmed, self.embedding
        return confirmed.extended(self.window, embedding[None]) if confirmed and embedding is not None else self.window


class Visit(NamedTuple):
    home: Home
    voices: list[Voiceprint]
    tests: list[Test]
    ordinary: bool  # the voices were enrolled without a poor channel


class Trial(NamedTuple):
    scores: Array
    seconds: float
    noise_rise: float
    matching: float
    voice: dict[str, float]
    pair: tuple[str, str]  # the voice and the talker
    alike: bool | None  # they share sex and age group, where that is known
    place: Place
    ordinary: bool


class Trials(NamedTuple):
    """Each array has a row for each trial."""

    voice: dict[str, Array]  # its measures
    scores: Array  # (trials, systems)
    seconds: Array
    noise_rises: Array
    matching: Array
    targets: Array
    alike: Array
    places: Array
    ordinary: Array

    @classmethod
    def of(cls, rows: Sequence[Trial]) -> "Trials":
        if len({row.pair[0] == row.pair[1] for row in rows}) < 2:
            raise DataError("calibration found speech from fewer than two speakers")
        scores, seconds, noise, matching, voices, pairs, _, places, ordinary = zip(*rows, strict=True)
        likely = likely_pairs(rows)
        flags = [voice == talker for voice, talker in pairs], [pair in likely for pair in pairs]
        return cls(columns_of(voices), *map(np.array, (scores, seconds, noise, matching, *flags, places, ordinary)))

    @property
    def same_place(self) -> Array:
        return np.asarray(self.places == Place.SAME)

    @property
    def own_device(self) -> Array:
        return np.asarray(self.places != Place.ELSEWHERE)

    def only(self, rows: Array) -> "Trials":
        voice = {name: column[rows] for name, column in self.voice.items()}
        return Trials(voice, *(column[rows] for column in self[1:]))


def likely_pairs(rows: Sequence[Trial]) -> set[tuple[str, str]]:
    """Strangers who share a voice's sex and age. Where those are unknown, the likelier half stands in for them."""
    scores, unknown = np.array([row.scores for row in rows]), dict[tuple[str, str], list[float]]()
    for row, score in zip(rows, scores @ (1 / (scores.std(axis=0) + 1e-9)), strict=True):
        if row.alike is None and row.pair[0] != row.pair[1]:
            unknown.setdefault(row.pair, []).append(score)
    ranked = sorted(unknown, key=lambda pair: -np.mean(unknown[pair]))
    return {row.pair for row in rows if row.alike and row.pair[0] != row.pair[1]} | set(
        ranked[: (len(ranked) + 1) // 2]
    )


def visit(spec: ModelSpec, home: Home, augmenter: Augmenter) -> Visit:
    model, voices, tests = spec.load(), [], []
    for name, samples in home.enrollments(augmenter):
        with contextlib.suppress(EnrollmentError):
            voices.append(trial_voice(name, samples, model))
    bank = VoiceBank(model, voices)
    for clip in home.tests(augmenter):
        if (speech := speech_of(bank, clip.samples)) and speech.seconds >= policy.LEAST_SECONDS:
            embedding = speech.embedding if model.confirmer else None
            tests.append(Test(clip.speaker, clip.place, bank.windows(speech.sums[None]), embedding))
    return Visit(home, voices, tests, home.is_ordinary(augmenter))


def gather(model: Model, visits: list[Visit]) -> list[Trial]:
    """Every test of a home against every voice of it."""
    rows: list[Trial] = []
    for home, voices, tests, ordinary in visits:
        bank = VoiceBank(model, voices)
        for test in tests:
            window, calibrator = test.deciding_window(bank), bank.deciding_calibrator
            each = bank.names, window.scores[0], calibrator.matching(window)[0], calibrator.voice_measures
            for name, scores, matching, own in zip(*each, strict=True):
                raw = scores, window.seconds[0], window.noise_rises[0], matching, dict(own)
                rows.append(Trial(*raw, (name, test.speaker), home.are_alike(name, test.speaker), test.place, ordinary))
    return rows
