"""What a model makes of a simulated home, as plain data: first raw scores, and once it is calibrated, close calls."""

import contextlib
from typing import NamedTuple

import numpy as np

from edgesv.arrays import Array
from edgesv.corpus.scenes import Augmenter
from edgesv.decide.cascade import make_decider
from edgesv.decide.following import Follower
from edgesv.decide.parts import Total
from edgesv.decide.whole import total_of
from edgesv.errors import DataError, EnrollmentError
from edgesv.model.conditions import LOG_SECONDS
from edgesv.model.loading import Model, ModelSpec
from edgesv.training.calibration.homes import Home, Place
from edgesv.voices.bank import VoiceBank
from edgesv.voices.building import trial_voice
from edgesv.voices.calibrator import measure_table
from edgesv.voices.voiceprint import Voiceprint

# Higher than any score, so that no one is accepted and every look counts.
UNREACHABLE = 1e4


class Test(NamedTuple):
    speaker: str
    place: Place
    total: Total


class Visit(NamedTuple):
    home: Home
    voices: list[Voiceprint]
    tests: list[Test]
    ordinary: bool = True  # the voices were enrolled without a poor channel


class Trials(NamedTuple):
    """Each array has a row for each trial."""

    scores: Array  # (trials, systems)
    test: dict[str, Array]  # the measures of each side, by name
    voice: dict[str, Array]
    targets: Array
    ordinary: Array | None = None  # the voice was enrolled without a poor channel; None means all
    places: Array | None = None  # of the tests

    @property
    def seconds(self) -> Array:
        return np.exp(self.test[LOG_SECONDS])

    @property
    def ordinary_rows(self) -> Array:
        return np.ones(len(self.targets), bool) if self.ordinary is None or not self.ordinary.any() else self.ordinary

    def only(self, rows: Array) -> "Trials":
        test, voice = ({name: column[rows] for name, column in side.items()} for side in (self.test, self.voice))
        return Trials(self.scores[rows], test, voice, self.targets[rows])

    def last_system_alone(self) -> "Trials":
        """Without the other systems' scores, or the measures that they made."""
        voice = {name: row for name, row in self.voice.items() if "." not in name or name.startswith("confirm.")}
        return self._replace(scores=self.scores * (np.arange(self.scores.shape[1], 0, -1) == 1), voice=voice)

    def of_voice(self, names: tuple[str, ...]) -> Array:
        return np.array([self.voice[name] for name in names]).reshape(len(names), len(self.targets)).T


class CloseCall(NamedTuple):
    """The highest threshold that an impostor's stream would have passed, over all its looks."""

    level: float
    audio_seconds: float
    voice: str
    speaker: str
    likeness: float  # of the voice and another member, who is neither of these two


def visit(spec: ModelSpec, home: Home, augmenter: Augmenter) -> Visit:
    model, voices = spec.load(), []
    for name, samples in home.enrollments(augmenter):
        with contextlib.suppress(EnrollmentError):
            voices.append(trial_voice(name, samples, model))
    bank = VoiceBank(model, voices)
    totals = ((clip, total_of(bank, clip.samples)) for clip in home.tests(augmenter))
    return Visit(
        home,
        voices,
        [Test(clip.speaker, clip.place, total) for clip, total in totals if total],
        home.is_ordinary(augmenter),
    )


def gather(model: Model, visits: list[Visit]) -> Trials:
    """Every test of a home against every voice of it, as far as there is enough speech to decide on."""
    scores, tests, voices, targets, ordinary, places = [], [], [], [], [], []
    for _, enrolled, heard, is_ordinary in visits:
        bank = VoiceBank(model, enrolled)
        calibrator, voice_names = bank.deciding_calibrator, sorted(bank.deciding_calibrator.voice_measures[0])
        table = measure_table(calibrator.voice_measures, voice_names)
        for test in heard:
            window = test.total.deciding_window(bank)
            if window.seconds[0] >= bank.policy.rules.least_seconds:
                scores.append(window.scores[0])
                tests.append(np.tile(np.append(np.log(window.seconds), window.measures), (len(bank), 1)))
                voices.append(table)
                targets.append(np.array(bank.names) == test.speaker)
                ordinary.append(np.full(len(bank), is_ordinary))
                places.append(np.full(len(bank), test.place))
    if not any(len(row) > 1 for row in targets):
        raise DataError("calibration found speech from fewer than two speakers")
    test_side = dict(zip((LOG_SECONDS, *calibrator.test_measures), np.concatenate(tests).T, strict=True))
    voice_side = dict(zip(voice_names, np.concatenate(voices).T, strict=True))
    return Trials(np.concatenate(scores), test_side, voice_side, *map(np.concatenate, (targets, ordinary, places)))


def household_scores(model: Model, visits: list[Visit], size: int) -> Array:
    """(utterances, size): strangers on a home's own device against so many of its voices."""
    rows = []
    for found in (found for found in visits if found.ordinary and len(found.voices) > size):
        bank = VoiceBank(model, found.voices)
        for number, test in enumerate(test for test in found.tests if test.place != Place.ELSEWHERE):
            scores = np.array(test.total.opinion(bank).scores)
            rows.append(np.roll(scores[np.array(bank.names) != test.speaker], number)[:size])
    return np.reshape(rows, (-1, size))


def close_calls(spec: ModelSpec, home: Home, voices: list[Voiceprint], augmenter: Augmenter) -> list[CloseCall]:
    """Of strangers who stand where the owner stood."""
    bank, calls = VoiceBank(spec.load(), voices), []
    rises = bank.deciding_calibrator.voice_rises.tolist() if bank else []
    likeness = (bank.cross_scores + bank.cross_scores.T) / 2
    for clip in home.tests(augmenter, (Place.SAME,)):
        faced = [voice for voice, name in enumerate(bank.names) if name != clip.speaker]
        deciders = [make_decider(bank.model, {v: UNREACHABLE + rises[v]}) for v in faced]
        Follower(bank, deciders).read_all(clip.samples)
        for voice, decider, other in zip(faced, deciders, np.roll(faced, 1), strict=True):
            level, alike = (
                max(decider.closest + UNREACHABLE, -100),
                likeness[voice, other] if other != voice else np.nan,
            )
            calls.append(CloseCall(level, clip.audio_seconds, bank.names[voice], clip.speaker, float(alike)))
    if home.alike:
        return calls
    # Where sex and age are unknown, the likelier half of the pairs stands in for those that share them.
    pairs: dict[tuple[str, str], list[CloseCall]] = {}
    for call in calls:
        pairs.setdefault((call.voice, call.speaker), []).append(call)
    ranked = sorted(pairs.values(), key=lambda tries: -np.mean([call.level for call in tries]))
    return [call for tries in ranked[: (len(ranked) + 1) // 2] for call in tries]
