"""Trials scored through a bundle. Each utterance is read and analysed once, against all the voices it meets."""

import math
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from edgesv.api.recorder import MAX_AUDIO_SECONDS
from edgesv.arrays import Array
from edgesv.audio.keeping import to_clip
from edgesv.audio.samples import Intake
from edgesv.corpus.readers import Corpus, Utterance, name_speakers
from edgesv.corpus.workers import Workers
from edgesv.decide.recording import speech_of
from edgesv.decide.stream import Decider, events_of
from edgesv.errors import AudioError, DataError, EnrollmentError
from edgesv.evaluation.conditions import Condition
from edgesv.evaluation.trials import Trial, enrollments_of
from edgesv.events import Event, EventKind
from edgesv.model.loading import Model, ModelSpec
from edgesv.voices.bank import VoiceBank
from edgesv.voices.building import build_voice
from edgesv.voices.voiceprint import AUDIO_RATE, Voiceprint

ENROLLMENTS_PER_TASK = 8
TESTS_PER_TASK = 150


@dataclass(frozen=True)
class Experiment:
    spec: ModelSpec
    condition: Condition
    false_accept_rate: float
    streaming: bool

    def audio(self, utterance: Utterance, enrolling: bool = False) -> Array:
        return self.condition.apply(utterance.name, utterance.read(self.spec.load().sample_rate), enrolling)


@dataclass(frozen=True)
class Outcome:
    """The defaults are those of a trial without speech: no evidence either way, and no acceptance."""

    llr: float = 0.0
    systems: tuple[float, ...] = ()
    accept_time: float = math.nan


@dataclass
class Scored:
    trials: list[Trial] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    voices: dict[str, Voiceprint] = field(default_factory=dict)
    speakers: dict[str, str] = field(default_factory=dict)  # of each enrollment
    unreadable: dict[Utterance, str] = field(default_factory=dict)


def score_trials(
    experiment: Experiment, corpus: Corpus, trials: list[Trial], workers: Workers, enrolling: Corpus | None = None
) -> Scored:
    """Trials whose test, or whole enrollment, is unreadable are left out."""
    enrollments = enrollments_of(trials, corpus, enrolling)
    scored, items = Scored(speakers={name: own[0].speaker for name, own in enrollments.items()}), [*enrollments.items()]
    tasks = [(experiment, items[at : at + ENROLLMENTS_PER_TASK]) for at in range(0, len(items), ENROLLMENTS_PER_TASK)]
    for voices, problems in workers.map("enrolling", _enroll, tasks):
        scored.voices |= voices
        scored.unreadable |= problems
    met: dict[str, list[str]] = defaultdict(list)
    for trial in trials:
        if trial.enrollment in scored.voices:
            met[trial.test].append(trial.enrollment)
    tests, batches = list(met), []
    for at in range(0, len(tests), TESTS_PER_TASK):
        batch = {corpus.utterances[name]: met[name] for name in tests[at : at + TESTS_PER_TASK]}
        needed = dict.fromkeys(name for names in batch.values() for name in names)
        batches.append((experiment, [scored.voices[name] for name in needed], batch))
    outcomes: dict[tuple[str, str], Outcome] = {}
    for found, problems in workers.map("scoring", _score, batches):
        outcomes |= found
        scored.unreadable |= problems
    lost = {name for name, own in items if all(utterance in scored.unreadable for utterance in own)}
    name_speakers("too little speech to enroll, so never accepted", enrollments.keys() - scored.voices.keys() - lost)
    scored.trials = [
        t for t in trials if t.enrollment not in lost and corpus.utterances[t.test] not in scored.unreadable
    ]
    scored.outcomes = [outcomes.get((trial.enrollment, trial.test), Outcome()) for trial in scored.trials]
    for problem in dict.fromkeys(scored.unreadable.values()):
        workers.say(f"skipped {problem}")
    if {trial.target for trial in scored.trials} != {True, False}:
        raise DataError("too few files are readable to leave both target and nontarget trials")
    return scored


def _enroll(
    experiment: Experiment, enrollments: list[tuple[str, list[Utterance]]]
) -> tuple[dict[str, Voiceprint], dict[Utterance, str]]:
    """As `edgesv.enroll` would with a clip for each utterance, up to its limit, but without its checks."""
    model, voices, problems = experiment.spec.load(), {}, {}
    for name, utterances in enrollments:
        clips: list[Array] = []
        for utterance in utterances:
            if sum(map(len, clips)) >= MAX_AUDIO_SECONDS * AUDIO_RATE:
                break
            try:
                samples = experiment.audio(utterance, enrolling=True)
                clips.append(to_clip(Intake(model.sample_rate, AUDIO_RATE).convert(samples)))
            except AudioError as error:
                problems[utterance] = str(error)
        if clips:
            with suppress(EnrollmentError):
                voices[name] = build_voice(name, clips, model).without_audio()
    return voices, problems


def _score(
    experiment: Experiment, voices: list[Voiceprint], tests: dict[Utterance, list[str]]
) -> tuple[dict[tuple[str, str], Outcome], dict[Utterance, str]]:
    bank, outcomes, problems = VoiceBank(experiment.spec.load(), voices), {}, {}
    places = {name: place for place, name in enumerate(bank.names)}
    for utterance, names in tests.items():
        try:
            samples = experiment.audio(utterance)
        except AudioError as error:
            problems[utterance] = str(error)
            continue
        if (speech := speech_of(bank, samples)) is None:
            continue
        window, faced = speech.window, [places[name] for name in names]
        llr, accepted = speech.scores.llr, [math.nan] * len(faced)
        if experiment.streaming:
            streams = events_of(bank, [Decider(bank, experiment.false_accept_rate, [v]) for v in faced], samples)
            accepted = [next(iter(accept_times(events)), math.nan) for events in streams]
        for name, voice, time in zip(names, faced, accepted, strict=True):
            outcomes[name, utterance.name] = Outcome(llr[voice], tuple(window.scores[0, voice].tolist()), time)
    return outcomes, problems


def accept_times(events: list[Event]) -> list[float]:
    return [event.time for event in events if event.kind == EventKind.ACCEPT]


def system_scores(model: Model, outcomes: list[Outcome]) -> dict[str, Array]:
    """Each system's raw scores. A trial without speech gets that system's mean."""
    names = [system.name for system in model.systems] + ["confirm"] * bool(model.confirmer)
    table = np.array([outcome.systems or [math.nan] * len(names) for outcome in outcomes])
    means = np.nansum(table, axis=0) / np.maximum(1, np.isfinite(table).sum(axis=0))
    return dict(zip(names, np.where(np.isnan(table), means, table).T, strict=True))
