"""What short trials cannot show: strangers who talk on, and a stranger who takes over from the owner."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from edgesv.arrays import Array
from edgesv.corpus.readers import Corpus, Utterance
from edgesv.corpus.workers import Workers
from edgesv.decide.stream import Decider, events_of
from edgesv.evaluation.scoring import Experiment, Scored, accept_times
from edgesv.events import EventKind
from edgesv.voices.bank import VoiceBank
from edgesv.voices.voiceprint import Voiceprint

MONOLOGUE_SECONDS = 60
HOUSEHOLD = 5
OWNER_SECONDS, STRANGER_SECONDS = 6, 12
MAX_STREAMS = 80


def measure_long_streams(experiment: Experiment, corpus: Corpus, scored: Scored, workers: Workers) -> dict[str, Any]:
    talk: dict[str, dict[Utterance, None]] = defaultdict(dict)
    own: dict[str, dict[Utterance, None]] = defaultdict(dict)
    faced: dict[str, dict[str, None]] = defaultdict(dict)
    for trial in (trial for trial in scored.trials if trial.enrollment in scored.voices):
        test = corpus.utterances[trial.test]
        talk[test.speaker][test] = None
        # What a speaker enrolled with is more speech with which to try for someone else's voice.
        if enrollment := corpus.utterances.get(trial.enrollment):
            talk[enrollment.speaker][enrollment] = None
        if trial.target:
            own[trial.enrollment][test] = None
        else:
            faced[test.speaker][trial.enrollment] = None
    rng = np.random.default_rng(experiment.condition.seed)
    monologues = []
    for stranger, names in _some(rng, list(faced.items())):
        # One enrollment of each person, so that five voices are five people.
        people = {scored.speakers[name]: scored.voices[name] for name in _some(rng, list(names))}
        monologues.append((experiment, list(people.values()), list(talk[stranger])))
    pairs = [(name, stranger) for stranger, names in faced.items() for name in names if name in own]
    takeovers = [(experiment, scored.voices[name], list(own[name]), list(talk[who])) for name, who in _some(rng, pairs)]
    counts = list(workers.map("strangers talking", _monologue, monologues))
    delays = [delay for delay in workers.map("takeovers", _takeover, takeovers) if delay is not None]
    return {
        "strangers_talking": [
            _rates(voices, rows) for voices in (1, HOUSEHOLD) if (rows := [r for c in counts for r in c[voices]])
        ],
        "takeovers": len(delays),
        "lost_seconds_median": _quantile(delays, 0.5),
        "lost_seconds_90": _quantile(delays, 0.9),
    }


def _some(rng: np.random.Generator, items: list[Any]) -> list[Any]:
    return [items[i] for i in rng.permutation(len(items))[:MAX_STREAMS]]


def _joined(experiment: Experiment, utterances: list[Utterance], seconds: float) -> Array:
    """The utterances end to end, through one room and one noise."""
    rate, parts = experiment.spec.load().sample_rate, [np.zeros(0, np.float32)]
    for utterance in sorted(utterances, key=lambda u: (u.path, u.start)):
        if sum(map(len, parts)) < seconds * rate:
            parts.append(utterance.read(rate))
    return np.concatenate(parts)[: int(seconds * rate)]


def _monologue(
    experiment: Experiment, voices: list[Voiceprint], talk: list[Utterance]
) -> dict[int, list[tuple[float, int]]]:
    """For one voice enrolled and for five: (seconds, acceptances) against each such household."""
    bank = VoiceBank(experiment.spec.load(), voices)
    samples = experiment.condition.apply(talk[0].name, _joined(experiment, talk, MONOLOGUE_SECONDS))
    homes = [range(at, at + size) for size in (1, HOUSEHOLD) for at in range(0, len(bank) - size + 1, size)]
    streams = events_of(bank, [Decider(bank, experiment.false_accept_rate, home) for home in homes], samples)
    rows: dict[int, list[tuple[float, int]]] = {1: [], HOUSEHOLD: []}
    for home, events in zip(homes, streams, strict=True):
        rows[len(home)].append((len(samples) / bank.model.sample_rate, len(accept_times(events))))
    return rows


def _rates(voices: int, rows: list[tuple[float, int]]) -> dict[str, float]:
    seconds, accepts = np.array(rows).T
    return {
        "voices": voices,
        "streams": len(rows),
        "mean_seconds": float(seconds.mean()),
        "got_in": 100 * float((accepts > 0).mean()),
        "false_accepts_per_hour": 3600 * float(accepts.sum() / seconds.sum()),
    }


def _takeover(experiment: Experiment, voice: Voiceprint, own: list[Utterance], other: list[Utterance]) -> float | None:
    """Seconds from the change to "lost". None where the owner was not accepted then, or a pause came first."""
    bank = VoiceBank(experiment.spec.load(), [voice])
    first, second = _joined(experiment, own, OWNER_SECONDS), _joined(experiment, other, STRANGER_SECONDS)
    samples = experiment.condition.apply(voice.name + other[0].name, np.concatenate([first, second]))
    change, end = len(first) / bank.model.sample_rate, len(samples) / bank.model.sample_rate
    accepted = False
    for event in events_of(bank, [Decider(bank, experiment.false_accept_rate)], samples)[0]:
        if event.time <= change:
            accepted = event.kind == EventKind.ACCEPT
        elif not accepted:
            return None
        elif event.kind == EventKind.LOST:
            return event.time - change
        elif event.kind == EventKind.SPEECH_END:
            # A pause ends the acceptance too, but one that comes late must not hide that "lost" had not come by then.
            late = event.time - change > OWNER_SECONDS / 2
            return None if not late else event.time - change if event.time < end - 0.1 else math.inf
    return None


def _quantile(values: list[float], share: float) -> float | None:
    value = np.quantile(values, share, method="inverted_cdf") if values else math.inf
    return float(value) if math.isfinite(value) else None
