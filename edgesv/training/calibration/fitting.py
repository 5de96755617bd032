"""The steps of a calibration, on speakers that no other stage has seen. Each runs on what those before it fitted."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from edgesv.corpus.scenes import Augmenter
from edgesv.corpus.speakers import Speaker
from edgesv.corpus.workers import Workers
from edgesv.model import bundle
from edgesv.model.calibration import Calibration
from edgesv.model.loading import Model, load_model
from edgesv.training.calibration.choosing import Choice, choose
from edgesv.training.calibration.fusion import fit_fusion
from edgesv.training.calibration.homes import plan_homes
from edgesv.training.calibration.levels import close_calls, fit_households, with_levels
from edgesv.training.calibration.risk import fit_risk, with_clear_voices, with_oddness
from edgesv.training.calibration.talkers import fit_talker_check, scenes
from edgesv.training.calibration.trials import Trials, gather, likely_pairs, visit
from edgesv.training.recipe import CalibrationSettings


def calibrate(
    draft: Path,
    confirm: Path | None,
    speakers: list[Speaker],
    augmenter: Augmenter,
    settings: CalibrationSettings,
    workers: Workers,
    fused: bool = False,
    anew: bool = True,
) -> tuple[Calibration, Choice | None]:
    """Fit, and write into the bundle in `draft`, the calibration that it decides by: alone, or with that network.

    Unless `anew`, one that it already has is changed only as far as these speakers bear out.
    """
    model, homes = load_model(draft, confirm=confirm), plan_homes(speakers, settings.homes)
    visits = [
        found for found in workers.map("homes", visit, [(model.spec(), h, augmenter) for h in homes]) if found.tests
    ]
    trials = Trials.of(rows := gather(model, visits))
    weights = np.ones(trials.scores.shape[1]) if settings.fusion == "equal" else None
    if model.confirmer and not fused:
        weights = np.eye(trials.scores.shape[1])[-1]
    present = model.deciding_calibration
    choice = None if anew or not present.households else choose(present, trials, [row.pair for row in rows], weights)
    if choice and choice.calibration:
        fitted = dataclasses.replace(choice.calibration, safety_margin=settings.safety_margin)
        return _resealed(model, fitted).deciding_calibration, choice
    model = _resealed(model, fitted := fit_risk(trials, fit_fusion(trials, weights)))
    likely = likely_pairs(rows)
    model = _resealed(model, fitted := dataclasses.replace(fitted, households=fit_households(model, visits, likely)))

    tasks: list[tuple[Any, ...]] = [(model.spec(), found, augmenter) for found in visits]
    heard = [scene for found in workers.map("talkers", scenes, tasks) for scene in found]
    split, second_voice = (fit_talker_check(model, heard, enrolling) for enrolling in (False, True))
    model = _resealed(model, fitted := dataclasses.replace(fitted, split=split, second_voice=second_voice))

    tasks = [(model.spec(), found, likely, augmenter) for found in visits]
    calls = [call for calls in workers.map("levels", close_calls, tasks) for call in calls]
    households = tuple(with_levels(household, calls) for household in fitted.households)
    fitted = with_oddness(
        dataclasses.replace(fitted, households=households, safety_margin=settings.safety_margin), trials
    )
    return _resealed(model, with_clear_voices(fitted, trials)).deciding_calibration, choice


def amend(draft: Path, **parts: Any) -> None:
    """Replace those parts of the bundle's Calibrations."""
    source = bundle.read_bundle(draft)
    bundle.seal(draft, source.manifest.architecture, dataclasses.replace(source.calibrations, **parts))


def _resealed(model: Model, change: Calibration) -> Model:
    """The model, loaded again after the change is written into its bundle."""
    if not (confirmer := model.confirmer):
        amend(model.bundle.path, alone=change)
        return load_model(model.bundle.path)
    entry = dataclasses.replace(confirmer.known, calibration=change)
    known = model.bundle.calibrations.confirmed
    amend(model.bundle.path, confirmed=tuple(entry if other is confirmer.known else other for other in known))
    return load_model(model.bundle.path, confirm=confirmer.network.path)
