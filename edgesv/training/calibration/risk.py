"""The risk: how high strangers score, by what can be known of a voice and of the speech that meets it."""

import dataclasses

import numpy as np

from edgesv.arrays import Array
from edgesv.frontend.conditions import MEASURES, TELEPHONE_TREBLE
from edgesv.model import calibration as named
from edgesv.model.calibration import Calibration, Fusion, Household, Look, Ordinary, Term, total
from edgesv.training.calibration.terms import fit_levels, fit_terms, quantile_loss, rounded
from edgesv.training.calibration.trials import Trials

ORDINARY_SHARE = 0.9
# A real microphone makes people more alike through a poor channel than a simulated home does, and an unseen channel
# more still. No stranger here shows that, so oddness is charged until it costs this share of the owners who got in.
ODD_OWNERS_LOST = 0.15
# A channel is in every part of an enrollment and in its copies, so the more it shows, the more alike they come out.
SELF_TESTS = (".consistency", ".speed_copies")
DIRECTIONS = (
    (named.TEST_SECONDS, 1),
    (named.TEST_SECONDS, -1),
    (named.LOG_SECONDS, -1),
    (named.MATCHING, 1),
    (named.DULLNESS, 1),
    (named.STRANGENESS, 1),
)


def fit_risk(trials: Trials, fusion: Fusion) -> Calibration:
    """One quantile regression, on likely strangers who meet one voice on its own device."""
    self_tests = [name for name in trials.voice if name.endswith(SELF_TESTS)]
    ordinary, strangers = _ordinary(trials, self_tests), trials.only(trials.alike & trials.own_device)
    cues, scores = _cues(strangers, ordinary), _guarded_llr(strangers, fusion)
    risk = fit_terms(cues, [*DIRECTIONS, *((name, 1) for name in self_tests)], quantile_loss(scores))
    alone = Household(levels={Look.RECORDING: fit_levels(scores - total(risk, cues))})
    telephone_band = bool((trials.voice.get("treble", np.zeros(1)) < TELEPHONE_TREBLE).any())
    return Calibration(fusion, ordinary, risk, households=(alone,), telephone_band=telephone_band)


def margins_alone(trials: Trials, calibration: Calibration) -> Array:
    """Each trial's score less its risk."""
    return _guarded_llr(trials, calibration.fusion) - total(calibration.risk, _cues(trials, calibration.ordinary))


def with_clear_voices(calibration: Calibration, trials: Trials) -> Calibration:
    """The clearest quarter of ordinary voices may share a real microphone more closely than any simulated one."""
    if not calibration.ordinary.names or not trials.ordinary.any():
        return calibration
    voices = np.unique(_cues(trials, calibration.ordinary)[named.DULLNESS][trials.ordinary])
    return dataclasses.replace(calibration, clear_voices=rounded(np.percentile(voices, (25, 50))))


def with_oddness(calibration: Calibration, trials: Trials) -> Calibration:
    """It comes after the levels, which must hold without it."""
    trials = trials.only(trials.targets & trials.same_place & ~trials.ordinary)
    if not calibration.ordinary.names or not len(trials.targets):
        return calibration
    margins = margins_alone(trials, calibration) - calibration.table(Look.RECORDING).at(0.01)
    oddness = _cues(trials, calibration.ordinary)[named.ODDNESS]
    if not (charged := (margins > 0) & (oddness > 0)).any():
        return calibration
    (slope,) = rounded([np.quantile(margins[charged] / oddness[charged], ODD_OWNERS_LOST)])
    return dataclasses.replace(calibration, risk=(*calibration.risk, Term(named.ODDNESS, slope, 0.0, 1.0)))


def _guarded_llr(trials: Trials, fusion: Fusion) -> Array:
    gain, offset = fusion.at(trials.seconds)
    return gain * (trials.scores @ fusion.weights) + offset - trials.noise_rises


def _cues(trials: Trials, ordinary: Ordinary) -> dict[str, Array]:
    return ordinary.cues(trials.voice) | {named.TEST_SECONDS: np.log(trials.seconds), named.MATCHING: trials.matching}


def _ordinary(trials: Trials, self_tests: list[str]) -> Ordinary:
    if MEASURES[0] not in trials.voice:
        return Ordinary()
    names = (*MEASURES, *self_tests, named.LOG_SECONDS)
    table = np.column_stack([trials.voice[name] for name in names])
    voices = np.unique(table[trials.ordinary] if trials.ordinary.any() else table, axis=0)
    centre, spread = voices.mean(axis=0), voices.std(axis=0) + 1e-3
    standardized = (voices - centre) / spread
    # A few voices cannot show every way in which ordinary audio varies.
    variances, directions = np.linalg.eigh(standardized.T @ standardized / len(voices))
    whitening = directions / np.sqrt(variances + 0.02 + len(names) / len(voices) ** 1.5) / spread[:, None]
    middle, edge = np.quantile(np.linalg.norm((voices - centre) @ whitening, axis=1), [0.5, ORDINARY_SHARE]) + 1e-6
    (width,) = rounded([max(np.log(edge / middle), 0.01)])
    return Ordinary(names, rounded(centre), tuple(map(rounded, whitening / edge)), width)
