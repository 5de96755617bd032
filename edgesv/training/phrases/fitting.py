"""A copy of a bundle with its calibration for phrases fitted anew."""

import dataclasses
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edgesv.arrays import Array
from edgesv.corpus.readers import read_corpus, read_rows
from edgesv.corpus.repetitions import Repetitions, read_repetitions
from edgesv.corpus.scenes import Augmenter
from edgesv.corpus.workers import Workers
from edgesv.errors import DataError
from edgesv.model import bundle
from edgesv.model.calibration import Calibration, Household, Look
from edgesv.model.loading import Model
from edgesv.training.calibration.fusion import fit_fusion
from edgesv.training.calibration.risk import fit_risk, margins_alone
from edgesv.training.calibration.terms import fit_levels
from edgesv.training.calibration.trials import Trial, Trials
from edgesv.training.phrases.homes import Source, plan_homes
from edgesv.training.phrases.trials import visit, without_network
from edgesv.voices.voiceprint import LEAST_TAKES

LEAST_SPEAKERS = 8


def refit_phrases(
    model: Model,
    corpora: list[list[Source]],
    out: Path,
    augmenter: Augmenter,
    rounds: int,
    safety_margin: float,
    workers: Workers,
) -> Calibration:
    """Fits the model alone and, if it has a confirming network, with that too. Returns the one that it decides by."""
    bundle.check_destination(out)
    planned = plan_homes(corpora, rounds, 0)
    if (count := len({speaker for home in planned for speaker in home.members})) < LEAST_SPEAKERS:
        raise DataError(
            f"found {count} speakers who say some words {LEAST_TAKES + 1} times or more, as someone else does; "
            f"false accepts cannot be estimated from fewer than {LEAST_SPEAKERS}"
        )
    found = list(workers.map("homes", visit, [(model.spec(), home, augmenter) for home in planned]))
    rows = [trial for trials in found for trial in trials]
    corpus_of = np.repeat([home.source for home in planned], list(map(len, found)))
    source, confirmer = model.bundle, model.confirmer
    fitted = fit(list(map(without_network, rows)) if confirmer else rows, corpus_of, safety_margin)
    calibrations = dataclasses.replace(source.calibrations, phrases=fitted)
    if confirmer:
        entry = dataclasses.replace(confirmer.known, phrases=(fitted := fit(rows, corpus_of, safety_margin)))
        entries = tuple(entry if known is confirmer.known else known for known in calibrations.confirmed)
        calibrations = dataclasses.replace(calibrations, confirmed=entries)
    with bundle.writing(out) as draft:
        for file in source.manifest.files:
            shutil.copyfile(source.path / file, draft / file)
        bundle.seal(draft, source.manifest.architecture, calibrations)
    return fitted


def read_sources(folders: Sequence[Path], speaker_list: Path | None) -> list[list[Source]]:
    """For each corpus, its groups of speakers. A list narrows those corpora that have any speaker of it."""
    listed = {name for _, (name,) in read_rows(speaker_list, "speaker", open_ended=True)} if speaker_list else set()
    corpora, used = [], False
    for folder in folders:
        repetitions = read_repetitions(folder, corpus := read_corpus(folder))
        groups: dict[str, Repetitions] = {}
        for speaker in sorted(listed & set(repetitions) or repetitions):
            groups.setdefault(corpus.group(speaker), {})[speaker] = repetitions[speaker]
        corpora.append([Source(speakers, alike=bool(group)) for group, speakers in groups.items()])
        used |= not listed.isdisjoint(repetitions)
    if speaker_list and not used:
        raise DataError(f"{speaker_list}: none of these speakers is in the corpora")
    return corpora


def fit(rows: list[Trial], corpus_of: Array, safety_margin: float) -> Calibration:
    """With the weights of whichever corpus misses the fewest of all. Where devices differ, some views learn those."""
    trials = Trials.of(rows)
    corpora = sorted(set(corpus_of[trials.alike]) & set(corpus_of[trials.targets]))
    weights = (fit_fusion(trials.only(corpus_of == one)).weights for one in corpora)
    each = [_strictest(trials, corpus_of, np.array(row)) for row in weights]
    best = max(each, key=lambda fitted: (margins_alone(trials, fitted)[trials.targets] >= fitted.level(0.01)).sum())
    return dataclasses.replace(best, safety_margin=safety_margin)


def _strictest(trials: Trials, corpus_of: Array, weights: Array) -> Calibration:
    """The levels are the strictest corpus's, so that one of speakers whom the model knows cannot lower them."""
    fitted = fit_risk(trials, fit_fusion(trials, weights))
    margins = margins_alone(trials, fitted)
    tables = [fit_levels(margins[trials.alike & (corpus_of == one)]) for one in set(corpus_of[trials.alike])]
    strictest = max(tables, key=lambda table: table.at(0.01))
    return dataclasses.replace(fitted, households=(Household(levels={Look.RECORDING: strictest}),))
