"""How much of a calibration some speakers can bear to refit, by cross-validation over them."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from edgesv.arrays import Array
from edgesv.errors import DataError
from edgesv.model.calibration import Calibration, Look
from edgesv.training.calibration.fusion import fit_fusion
from edgesv.training.calibration.risk import fit_risk, margins_alone
from edgesv.training.calibration.terms import rounded
from edgesv.training.calibration.trials import Trials

RATE = 0.01
FOLDS = 5
FALSE_ACCEPT_WEIGHT = 10  # against a miss, about as in NIST's detection cost
KEPT, ANEW = "kept it", "fitted it anew"


class Errors(NamedTuple):
    """In percent, of owners and of likely strangers who speak where one voice was enrolled."""

    misses: float
    false_accepts: float


class Choice(NamedTuple):
    action: str
    calibration: Calibration | None  # None where it is to be fitted anew
    before: Errors
    after: Errors


def choose(present: Calibration, trials: Trials, pairs: Sequence[tuple[str, str]], weights: Array | None) -> Choice:
    """A larger change must lower the detection cost by two standard errors, taken over the speakers."""
    speakers = np.unique(pairs, return_inverse=True)[1].reshape(-1, 2)
    judged = trials.same_place & (trials.targets | trials.alike)
    targets, voices = trials.targets[judged], speakers[judged, 0]
    if len(set(targets)) < 2:
        raise DataError("too little of these speakers' audio is speech to judge a calibration by")
    costs = np.where(targets, 1 / targets.sum(), FALSE_ACCEPT_WEIGHT / (~targets).sum())
    changes: dict[str, Callable[[Trials], Calibration]] = {
        "moved its levels halfway": lambda seen: _moved(present, seen, 0.5),
        "moved its levels": lambda seen: _moved(present, seen, 1.0),
        ANEW: lambda seen: fit_risk(seen, fit_fusion(seen, weights)),
    }
    margins = _margins(trials, present)
    action, before = KEPT, (margins[judged] >= 0) != targets
    best = before
    for name, change in changes.items():
        wrong = (_held_out_margins(change, margins, trials, speakers)[judged] >= 0) != targets
        gains = np.bincount(voices, costs * (best.astype(int) - wrong))
        if gains.sum() > 2 * gains.std() * np.sqrt(len(gains)):
            action, best = name, wrong
    chosen = None if action == ANEW else present if action == KEPT else changes[action](trials)
    return Choice(action, chosen, *(Errors(100 * w[targets].mean(), 100 * w[~targets].mean()) for w in (before, best)))


def _held_out_margins(
    change: Callable[[Trials], Calibration], unchanged: Array, trials: Trials, speakers: Array
) -> Array:
    """Each trial's, by a fit that has heard neither its voice nor its talker."""
    margins = unchanged.copy()
    for folds in itertools.combinations(range(FOLDS), 2):
        held = np.isin(speakers % FOLDS, folds)
        seen, unseen = trials.only(~held.any(axis=1)), held.all(axis=1)
        if unseen.any() and seen.targets.any() and (seen.alike & seen.same_place).any():
            margins[unseen] = _margins(trials.only(unseen), change(seen))
    return margins


def _margins(trials: Trials, calibration: Calibration) -> Array:
    return np.nan_to_num(margins_alone(trials, calibration), nan=-1e3) - calibration.table(Look.RECORDING).at(RATE)


def _moved(calibration: Calibration, trials: Trials, share: float) -> Calibration:
    """With every level moved by that share of what would give these strangers the promised rate."""
    step = share * np.quantile(_margins(trials, calibration)[trials.same_place & trials.alike], 1 - RATE)
    households = [
        dataclasses.replace(
            household,
            levels={
                look: dataclasses.replace(table, levels=rounded(np.add(table.levels, step)))
                for look, table in household.levels.items()
            },
        )
        for household in calibration.households
    ]
    return dataclasses.replace(calibration, households=tuple(households))
