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
from edgesv.model.calibration import Calibration, Levels, Look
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
    tasks = [(model.spec(), number, home, augmenter) for number, home in enumerate(planned)]
    rows = [trial for trials in workers.map("homes", visit, tasks) for trial in trials]
    corpus_of = np.array([planned[row.scene[0]].source for row in rows])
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
    """The levels are the strictest corpus's, so that one of speakers whom the model knows cannot lower them."""
    trials = Trials.of(rows)
    fitted = fit_risk(trials, fit_fusion(trials), [1])
    margins = margins_alone(trials, fitted)
    tables: list[Levels] = [
        fit_levels(margins[trials.alike & (corpus_of == one)]) for one in set(corpus_of[trials.alike])
    ]
    strictest = max(tables, key=lambda table: table.at(0.01))
    return dataclasses.replace(fitted, levels={Look.RECORDING: (strictest,)}, safety_margin=safety_margin)
