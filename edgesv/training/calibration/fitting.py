"""The steps of a calibration, on speakers that no other stage has seen."""

import dataclasses
from pathlib import Path

import numpy as np

from edgesv.corpus.scenes import Augmenter
from edgesv.corpus.speakers import Speaker
from edgesv.corpus.workers import Workers
from edgesv.model import bundle
from edgesv.model.calibration import Calibration, ConfirmCalibration
from edgesv.model.conditions import Conditions
from edgesv.model.loading import Model, load_model
from edgesv.model.noise_guard import NoiseGuard
from edgesv.training.calibration.channels import with_channel_directions
from edgesv.training.calibration.conditions import fit_conditions
from edgesv.training.calibration.fusion import fit_fusion
from edgesv.training.calibration.homes import Place, plan_homes
from edgesv.training.calibration.thresholds import HOUSEHOLD, fit_thresholds, with_rival_level
from edgesv.training.calibration.trials import CloseCall, Visit, close_calls, gather, household_scores, visit
from edgesv.training.recipe import CalibrationSettings

# Thousands of trials come from a few dozen speakers, so the weights are shrunk. That spreads them over the
# systems, which would only dilute a pretrained network that is far ahead of the rest.
FUSION_COST, CONFIRMED_FUSION_COST = 0.2, 1.0
# Only a test that is duller than its voice is corrected. Simulated homes never share a microphone as real ones do, so a
# correction of clean, matched audio lets in several times as many strangers on a real shared microphone.
ONLY_DULL = Conditions(least_share=0, odd_share=0, dull_start=0.6, dull_full=1.1, corrected_rise=0.5, odd_rise=1.0)
CONFIRMED_LEVELS = dataclasses.replace(ONLY_DULL, odd_slope=3.0)
# Our own scores leave an owner less room for a rise than a pretrained network's do.
LEVELS = dataclasses.replace(ONLY_DULL, odd_slope=1.6, odd_limit=3.2, far_slope=0.55)


def calibrate(
    draft: Path,
    confirm: Path | None,
    speakers: list[Speaker],
    augmenter: Augmenter,
    settings: CalibrationSettings,
    seed: int,
    workers: Workers,
    fused: bool = True,
) -> Calibration:
    """Fit, and write into the bundle in `draft`, the calibration that it decides by: alone, or with that network."""
    model = load_model(draft, confirm=confirm)
    tasks = [(model.spec(), home, augmenter) for home in plan_homes(speakers, settings.homes, seed)]
    visits = [found for found in workers.map("homes", visit, tasks) if found.tests]
    model = fit_scores(model, visits, settings, seed, workers, fused)
    return fit_levels(model, visits, augmenter, settings.safety_margin, workers).deciding_calibration


def fit_scores(
    model: Model, visits: list[Visit], settings: CalibrationSettings, seed: int, workers: Workers, fused: bool
) -> Model:
    if model.confirmer and visits:
        model = _resealed(model, with_channel_directions(model.confirmer.known, visits))
    trials, learned = gather(model, visits), settings.fusion == "learned"
    with workers.bar("fusion", 1):
        if model.confirmer:
            trials = trials if fused else trials.last_system_alone()
            rows, cost = np.asarray(trials.places == Place.SAME), CONFIRMED_FUSION_COST
        else:
            # Poor channels move our own systems' scores so far that allowing for them would cost every clean voice.
            rows, cost = trials.ordinary_rows & (trials.places != Place.ELSEWHERE), FUSION_COST
            cost /= settings.homes  # more homes bring no more speakers
        fusion = fit_fusion(trials.only(rows), cost if learned else None)
        levels = CONFIRMED_LEVELS if model.confirmer else LEVELS
        conditions = fit_conditions(trials, fusion, seed, levels) if learned and model.meter.names else Conditions()
    return _resealed(model, Calibration(fusion, conditions, policy=settings.policy))


def fit_levels(
    model: Model, visits: list[Visit], augmenter: Augmenter, safety_margin: float, workers: Workers
) -> Model:
    streams = [(model.spec(), found.home, found.voices, augmenter) for found in visits]
    calibration = model.deciding_calibration
    ordinary: list[CloseCall] = []
    poor: list[CloseCall] = []
    for calls, found in zip(workers.map("thresholds", close_calls, streams), visits, strict=True):
        # Without conditions nothing tells an odd voice, so the levels must hold in every home.
        (ordinary if found.ordinary or not calibration.conditions else poor).extend(calls)
    thresholds = fit_thresholds(ordinary, poor, calibration.policy.rules, safety_margin)
    rules = with_rival_level(calibration.policy.rules, household_scores(model, visits, HOUSEHOLD))
    policy = dataclasses.replace(calibration.policy, rules=rules)
    return _resealed(model, dataclasses.replace(calibration, thresholds=thresholds, policy=policy))


def set_noise_guard(draft: Path, guard: NoiseGuard) -> None:
    source = bundle.read_bundle(draft)
    bundle.seal(draft, source.manifest.architecture, dataclasses.replace(source.calibrations, noise_guard=guard))


def _resealed(model: Model, change: Calibration | ConfirmCalibration) -> Model:
    """The model, loaded again after the change is written into its bundle."""
    calibrations, confirmer = model.bundle.calibrations, model.confirmer
    if confirmer:
        entry = dataclasses.replace(confirmer.known, calibration=change) if isinstance(change, Calibration) else change
        entries = tuple(entry if known is confirmer.known else known for known in calibrations.confirmed)
        calibrations = dataclasses.replace(calibrations, confirmed=entries)
    elif isinstance(change, Calibration):
        calibrations = dataclasses.replace(calibrations, alone=change)
    bundle.seal(model.bundle.path, model.bundle.manifest.architecture, calibrations)
    return load_model(model.bundle.path, confirm=confirmer.network.path if confirmer else None)
