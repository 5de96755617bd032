"""The risk: how high strangers score, by what can be known of a voice and of the speech that meets it."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from edgesv.arrays import Array
from edgesv.decide.judge import rivals
from edgesv.frontend.conditions import MEASURES, TELEPHONE_TREBLE
from edgesv.model import calibration as named
from edgesv.model.calibration import Calibration, Fusion, Look, Ordinary, Term, total
from edgesv.training.calibration.terms import fit_levels, fit_terms, quantile_loss, rounded
from edgesv.training.calibration.trials import Trials, household_for

QUANTILE = 0.99  # the default rate's
ORDINARY_SHARE = 0.9
# A real microphone makes people more alike through a poor channel than a simulated home does, and an unseen channel
# more still. No stranger here shows that, so oddness is charged until it costs this share of the owners who got in.
ODD_OWNERS_LOST = 0.4
# A channel is in every part of an enrollment and in its copies, so the more it shows, the more alike they come out.
SELF_TESTS = (".consistency", ".speed_copies", ".background")
DIRECTIONS = (
    (named.RIVALS, 1),
    (named.TEST_SECONDS, 1),
    (named.TEST_SECONDS, -1),
    (named.LOG_SECONDS, -1),
    (named.MATCHING, 1),
    (named.DULLNESS, 1),
    (named.STRANGENESS, 1),
)


def fit_risk(trials: Trials, fusion: Fusion, sizes: Sequence[int]) -> Calibration:
    """One quantile regression. Its levels are those of whole recordings, for households of these sizes."""
    llr, self_tests = _llr(trials, fusion), [name for name in trials.voice if name.endswith(SELF_TESTS)]
    ordinary, usual = _ordinary(trials, self_tests), round(float(np.median(llr[trials.alike & ~trials.targets])), 3)
    best, others, counts = _households(trials, llr, sizes)
    cues = {name: column[best] for name, column in _cues(trials, ordinary).items()}
    cues |= {named.RIVALS: rivals(others, counts, usual)} if len(sizes) > 1 else {}
    scores, directions = (llr - trials.noise_rises)[best], [*DIRECTIONS, *((name, 1) for name in self_tests)]
    risk = fit_terms(cues, directions, quantile_loss(scores, QUANTILE), counts)
    margins = scores - total(risk, cues)
    levels = tuple(fit_levels(margins[counts == size], voices=size) for size in sizes if size in counts)
    telephone_band = bool((trials.voice.get("treble", np.zeros(1)) < TELEPHONE_TREBLE).any())
    return Calibration(fusion, ordinary, risk, usual, levels={Look.RECORDING: levels}, telephone_band=telephone_band)


def margins_alone(trials: Trials, calibration: Calibration) -> Array:
    """Each trial's score less its risk, for a household of one."""
    cues = _cues(trials, calibration.ordinary) | {named.RIVALS: calibration.usual_rival}
    return _llr(trials, calibration.fusion) - trials.noise_rises - total(calibration.risk, cues)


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


def _llr(trials: Trials, fusion: Fusion) -> Array:
    gain, offset = fusion.at(trials.seconds)
    return gain * (trials.scores @ fusion.weights) + offset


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


def _households(trials: Trials, llr: Array, sizes: Sequence[int]) -> tuple[Array, Array, Array]:
    """For strangers on a home's own device: the row of the best voice, the sum of the others' scores, and the size."""
    rng, found = np.random.default_rng(0), []
    strangers = np.flatnonzero(~trials.targets & trials.own_device)
    for rows in np.split(strangers, np.flatnonzero(np.diff(trials.tests[strangers])) + 1):
        for first in rows[trials.alike[rows]]:
            for home in filter(None, (household_for(rng, first, rows.tolist(), size) for size in sizes)):
                found.append((home[llr[home].argmax()], llr[home].sum() - llr[home].max(), len(home)))
    best, others, counts = np.array(found).T
    return best.astype(int), others, counts.astype(int)
