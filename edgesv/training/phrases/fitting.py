"""A copy of a bundle with its calibration for phrases fitted anew."""

import dataclasses
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edgesv.corpus.readers import read_corpus, read_rows
from edgesv.corpus.repetitions import Repetitions, read_repetitions
from edgesv.corpus.scenes import Augmenter
from edgesv.corpus.workers import Workers
from edgesv.errors import DataError
from edgesv.model import bundle
from edgesv.model.calibration import Calibration, Thresholds
from edgesv.model.conditions import Conditions
from edgesv.model.loading import Model
from edgesv.model.policy import EnrollmentLimits, Policy, Rules
from edgesv.training.calibration.conditions import fit_conditions
from edgesv.training.calibration.fusion import fit_fusion
from edgesv.training.calibration.thresholds import worst_class_levels
from edgesv.training.phrases.homes import Source, plan_homes
from edgesv.training.phrases.trials import Visit, gather, visit
from edgesv.voices.calibrator import Calibrator
from edgesv.voices.voiceprint import LEAST_TAKES

LEAST_SPEAKERS = 8
FOLDS = 3
STRANGER_STEP = 3  # they outnumber the owners seven to one, so the scores are fitted on a third of them
FUSION_COST = 0.05
DECAY_FACTOR = 30.0  # the measures of one word tell homes apart, which a freer fit would learn by heart
# A phrase is whole however short it is, and is tried once.
POLICY = Policy(
    Rules(least_seconds=0.15, enough_seconds=0.15, persistence_slope=0.0),
    enrollment=EnrollmentLimits(two_voices=-2.0, other_person=-5.0),
)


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
    tasks = [(model.spec(), home, augmenter, POLICY.rules.least_seconds) for home in planned]
    visits = list(workers.map("homes", visit, tasks))
    source, confirmer = model.bundle, model.confirmer
    fitted = fit([found.without_network() for found in visits] if confirmer else visits, model, safety_margin)
    calibrations = dataclasses.replace(source.calibrations, phrases=fitted)
    if confirmer:
        entry = dataclasses.replace(confirmer.known, phrases=(fitted := fit(visits, model, safety_margin)))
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


def fit(visits: list[Visit], model: Model, safety_margin: float) -> Calibration:
    # Each corpus is a class of its own, so one of speakers whom the model knows cannot lower the threshold.
    classes: dict[int, list[float]] = {}
    for fold in range(FOLDS):
        # A fit flatters the homes that it has seen, so the threshold comes from the others.
        unseen = _fit_scores([found for i, found in enumerate(visits) if i % FOLDS != fold], model)
        for found in visits[fold::FOLDS]:
            classes.setdefault(found.home.source, []).extend(close_calls(found, unseen, model))
    rates, levels, slope = worst_class_levels([np.array(calls) for calls in classes.values() if calls])
    return dataclasses.replace(_fit_scores(visits, model), thresholds=Thresholds(rates, levels, slope, safety_margin))


def _fit_scores(visits: list[Visit], model: Model) -> Calibration:
    if len({trial.voice == trial.speaker for found in visits for trial in found.trials}) < 2:
        raise DataError("calibration found speech from too few speakers")
    trials = gather([found.thinned(STRANGER_STEP) for found in visits], model.meter.names)
    fusion = fit_fusion(trials, FUSION_COST)
    conditions = fit_conditions(trials, fusion, 0, decay_factor=DECAY_FACTOR) if model.meter.names else Conditions()
    # Takes are always brief, and an unusual word is not an odd channel.
    return Calibration(fusion, dataclasses.replace(conditions, brief_slope=0.0, odd_slope=0.0), policy=POLICY)


def close_calls(found: Visit, calibration: Calibration, model: Model) -> list[float]:
    """The highest threshold that each stranger, from any spot of the home, would have passed."""
    calibrators = {voice: Calibrator(calibration, [own], model.meter.names) for voice, own in found.measures.items()}
    pairs: dict[tuple[str, str], list[float]] = {}
    for voice, speaker, window in found.trials:
        if voice != speaker:
            # As elsewhere, the thresholds must hold without the noise guard.
            calibrated = calibrators[voice].apply(window._replace(noise_rises=np.zeros(1)))
            level = calibrated.llr[0, 0] - calibrated.rises[0, 0] - calibrators[voice].voice_rises[0]
            pairs.setdefault((voice, speaker), []).append(float(level))
    ranked = sorted(pairs.values(), key=lambda tries: -np.mean(tries))
    # Where sex and age are unknown, the likelier half of the pairs stands in for those that share them.
    return [level for tries in ranked[: None if found.home.alike else (len(ranked) + 1) // 2] for level in tries]
