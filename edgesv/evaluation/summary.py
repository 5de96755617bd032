"""The figures of one evaluation, as the JSON that `edgesv evaluate --json` prints."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgesv.arrays import Array
from edgesv.corpus.readers import Corpus
from edgesv.corpus.workers import Workers
from edgesv.evaluation.long_streams import measure_long_streams
from edgesv.evaluation.metrics import Curve, cllr, eer_interval, error_interval, min_cllr
from edgesv.evaluation.scoring import Experiment, score_trials, system_scores
from edgesv.evaluation.trials import Trial


@dataclass(frozen=True)
class Evaluation:
    trials: list[Trial]
    targets: Array
    scores: Array
    by_system: dict[str, Array]
    figures: dict[str, Any]

    def score_lines(self) -> str:
        scored = zip(self.trials, self.scores.tolist(), strict=True)
        return "".join(f"{trial.enrollment} {trial.test} {score!r}\n" for trial, score in scored)


def evaluate(
    experiment: Experiment,
    corpus: Corpus,
    trials: list[Trial],
    workers: Workers,
    long_streams: bool = True,
    enrolling: Corpus | None = None,
) -> Evaluation:
    model, scored = experiment.spec.load(), score_trials(experiment, corpus, trials, workers, enrolling)
    targets = np.array([trial.target for trial in scored.trials])
    scores = np.array([outcome.llr for outcome in scored.outcomes])
    accept_times = np.array([outcome.accept_time for outcome in scored.outcomes])
    enrolled = np.array([scored.speakers[trial.enrollment] for trial in scored.trials])
    tested = np.array([corpus.utterances[trial.test].speaker for trial in scored.trials])
    by_system = system_scores(model, scored.outcomes)

    def describe(chosen: Array) -> dict[str, Any]:
        figures = _detection(scores[chosen], targets[chosen]) | {"cllr": cllr(scores[chosen], targets[chosen])}
        figures["min_cllr"] = min_cllr(scores[chosen], targets[chosen])
        return figures | (_streaming(accept_times[chosen], targets[chosen]) if experiment.streaming else {})

    figures = describe(np.ones(len(targets), bool)) | {
        "eer_interval": eer_interval(scores, targets, enrolled, tested),
        "by_sex": _by_group((enrolling or corpus).sex, enrolled, targets, describe),
        "by_age": _by_group((enrolling or corpus).age, enrolled, targets, describe),
        "by_kernel": {name: _detection(raw, targets) for name, raw in by_system.items()},
        "unreadable": len(scored.unreadable),
        "trials_left_out": len(trials) - len(scored.trials),
        "trials_without_speech": sum(not outcome.systems for outcome in scored.outcomes),
        "model": model.id,
        "calibration": model.deciding_calibration.id,
        "confirm": model.confirmer.known.name if model.confirmer else None,
        "false_accept_rate": experiment.false_accept_rate,
        "threshold": model.deciding_calibration.level(experiment.false_accept_rate),
        "snr_db": experiment.condition.snr_db if experiment.condition.noises else None,
    }
    if experiment.streaming:
        wrong = np.isnan(accept_times) == targets
        for kind, side in (("false_accepts", ~targets), ("misses", targets)):
            figures[f"{kind}_count"] = int(wrong[side].sum())
            figures[f"{kind}_interval"] = error_interval(wrong[side], enrolled[side], tested[side])
    if experiment.streaming and long_streams:
        figures |= measure_long_streams(experiment, corpus, scored, workers)
    return Evaluation(scored.trials, targets, scores, by_system, figures)


def _detection(scores: Array, targets: Array) -> dict[str, Any]:
    curve = Curve.of(scores, targets)
    return {
        "eer": curve.eer(),
        "min_dcf": curve.min_dcf(),
        "min_dcf_raw_x100": 100 * curve.raw_min_dcf(),
        "targets": int(targets.sum()),
        "nontargets": int((~targets).sum()),
    }


def _streaming(accept_times: Array, targets: Array) -> dict[str, Any]:
    accepted = ~np.isnan(accept_times)
    times = accept_times[accepted & targets]
    return {
        "false_accepts": 100 * float(accepted[~targets].mean()),
        "misses": 100 * float(1 - accepted[targets].mean()),
        "accept_seconds_median": float(np.median(times)) if len(times) else None,
    }


def _by_group(
    labels: dict[str, str], speakers: Array, targets: Array, describe: Callable[[Array], dict[str, Any]]
) -> dict[str, Any]:
    of_trial = np.array([labels.get(speaker, "") for speaker in speakers])
    groups = {label: of_trial == label for label in sorted(set(labels.values()))}
    return {label: describe(chosen) for label, chosen in groups.items() if len(set(targets[chosen])) == 2}
