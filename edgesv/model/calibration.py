"""What `edgesv calibrate` fits: a fusion of the systems, the risk that a stranger scores high, and the levels."""

import hashlib
import json
import math
import numbers
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from functools import lru_cache
from typing import Any

import numpy as np

from edgesv.arrays import Array, Row
from edgesv.errors import EdgeSVError
from edgesv.frontend.conditions import dullness
from edgesv.model.noise_guard import NoiseGuard
from edgesv.settings import bounded

MIN_FALSE_ACCEPT_RATE = 0.001
MAX_FALSE_ACCEPT_RATE = 0.5
# The cues of risk that are not a voice's measures.
LOG_SECONDS, TEST_SECONDS, MATCHING = "log_seconds", "test.log_seconds", "matching"
DULLNESS, STRANGENESS, ODDNESS = "dullness", "strangeness", "oddness"
RISK, RIVALS = "risk", "rivals"  # a household's cues: that risk without oddness, and the other voices' mean score
Cues = Mapping[str, Any]  # a number for each name, or an array, or a node of an exported graph


def _check_lengths(*columns: tuple[object, ...]) -> None:
    if len(set(map(len, columns))) != 1:
        raise ValueError("the calibration's tables differ in length")


class Look(StrEnum):
    """Each gives a stranger other chances, and so has levels of its own."""

    RECORDING = "recording"
    EARLY = "early"  # at a stream whose utterance goes on
    FINAL = "final"  # back over a stream's utterance, or over a turn that has ended


@dataclass(frozen=True)
class Fusion:
    """llr = gain * (weights . scores) + offset, so it ranks trials of one length as the weighted sum does.

    The gain and the offset are given at a few amounts of speech, and are straight in log(seconds) between them.
    """

    weights: Row = bounded((), -1e9, 1e9)
    seconds: Row = bounded((1.0,), 1e-3, 1e4)
    gains: Row = bounded((0.0,), -1e9, 1e9)
    offsets: Row = bounded((0.0,), -1e9, 1e9)

    def __post_init__(self) -> None:
        _check_lengths(self.seconds, self.gains, self.offsets)

    def at(self, seconds: Any) -> tuple[Any, Any]:
        gain, offset = (np.interp(np.log(seconds), np.log(self.seconds), row) for row in (self.gains, self.offsets))
        return gain, offset


@dataclass(frozen=True)
class Term:
    """max(0, slope * (cue - knot)). It has no ceiling, so what lies beyond all that was fitted counts for the most."""

    cue: str
    slope: float = bounded(0.0, -1e9, 1e9)
    knot: float = bounded(0.0, -1e9, 1e9)
    worst: float = bounded(0.0, -1e9, 1e9)  # stands in for a cue that is not known


def positive(value: Any) -> Any:
    return (value + abs(value)) / 2


def total(terms: tuple[Term, ...], cues: Cues) -> Any:
    """Of the terms whose cues are given."""
    return sum(positive((cues[term.cue] - term.knot) * term.slope) for term in terms if term.cue in cues)


def or_worst(terms: tuple[Term, ...], cues: Mapping[str, Array]) -> dict[str, Array]:
    """With the worst that was fitted in place of NaN."""
    worst = {term.cue: term.worst for term in terms}
    return {name: np.where(np.isnan(cue), worst.get(name, 0), cue) for name, cue in cues.items()}


@dataclass(frozen=True)
class Ordinary:
    """Of voices without a poor channel, nine in ten have |(measures - centre) @ whitening| < 1."""

    names: tuple[str, ...] = ()
    centre: Row = bounded((), -1e9, 1e9)
    whitening: tuple[Row, ...] = bounded((), -1e9, 1e9)
    spread: float = bounded(1.0, 1e-3, 1e3)  # of the logarithm of that distance

    def __post_init__(self) -> None:
        _check_lengths(self.names, self.centre, self.whitening)

    def cues(self, measures: Mapping[str, Array]) -> dict[str, Array]:
        """The measures, and what follows from them. Oddness levels off, since even a slight one shows a channel."""
        if not self.names:
            return dict(measures)
        centred = np.column_stack([measures[name] for name in self.names]) - self.centre
        strangeness = np.log(np.linalg.norm(centred @ np.array(self.whitening), axis=1) + 1e-6)
        oddness = np.tanh(np.maximum(strangeness, 0) / self.spread)
        return {**measures, DULLNESS: dullness(measures), STRANGENESS: strangeness, ODDNESS: oddness}


@dataclass(frozen=True)
class Levels:
    """The level at each of some falling rates, and its rise for each e-fold beyond. Nothing reaches the default."""

    rates: Row = bounded((0.5,), 1e-9, 1)
    levels: Row = bounded((1e9,), -1e9, 1e9)
    tail_slope: float = bounded(1.0, 0, 1e3)

    def __post_init__(self) -> None:
        _check_lengths(self.rates, self.levels)

    def at(self, rate: float) -> float:
        return _level_at(self, rate)


@lru_cache(maxsize=256)
def _level_at(table: Levels, rate: float) -> float:
    """Every request and every search asks for the same few."""
    rarity, known = -math.log(rate), -np.log(table.rates)
    return float(np.interp(rarity, known, table.levels) + table.tail_slope * max(0, rarity - known[-1]))


@dataclass(frozen=True)
class Check:
    """A guard, with levels by the share of innocent speech that it may stop."""

    terms: tuple[Term, ...] = ()
    levels: Levels = Levels()

    def fires(self, cues: Cues, rate: float) -> bool:
        return bool(total(self.terms, cues) > self.levels.at(rate))


@dataclass(frozen=True)
class Household:
    """Other voices show what a room does to all scores, so with their `terms` the foreseen risk counts for less."""

    voices: int = bounded(1, 1, 1000)
    terms: tuple[Term, ...] = ()
    usual_rivals: float = bounded(0.0, -1e3, 1e3)
    levels: dict[str, Levels] = field(default_factory=dict)  # by Look


@dataclass(frozen=True)
class Calibration:
    """A score needs the level for its look, its rate and its household, plus its risk and its household's terms."""

    fusion: Fusion = Fusion()
    ordinary: Ordinary = Ordinary()
    risk: tuple[Term, ...] = ()
    # A voice is wholly clear up to the first dullness, and not at all from the second.
    clear_voices: tuple[float, ...] = bounded((), -1e3, 1e3)
    households: tuple[Household, ...] = ()  # ever larger
    safety_margin: float = bounded(0.0, 0, 20)
    telephone_band: bool = False  # it was fitted on such audio too
    split: Check = Check()  # of a recording, between an enrolled voice and someone else
    second_voice: Check = Check()  # of an enrollment

    def __post_init__(self) -> None:
        _check_lengths(self.clear_voices or (0, 0), (0, 0))

    @property
    def id(self) -> str:
        """Bundles that differ only in their calibration share a model's id."""
        return hashlib.sha256(json.dumps(asdict(self)).encode()).hexdigest()[:8]

    def household(self, voices: int) -> Household:
        return next((fitted for fitted in reversed(self.households) if fitted.voices <= voices), Household())

    def table(self, look: Look, voices: int = 1) -> Levels:
        return self.household(voices).levels.get(look, Levels())

    def level(self, rate: float, voices: int = 1, look: Look = Look.RECORDING) -> float:
        """Voices beyond those of the nearest fitted household share the rate."""
        return self.table(look, voices).at(rate * self.household(voices).voices / voices) + self.safety_margin

    @property
    def voice_measures(self) -> set[str]:
        cues = {term.cue for term in self.risk} - {TEST_SECONDS, MATCHING, DULLNESS, STRANGENESS, ODDNESS}
        return cues | set(self.ordinary.names)


@dataclass(frozen=True)
class ConfirmCalibration:
    """The calibration with one pretrained network as a further system."""

    name: str
    framework: str
    # The network is recognized by its embedding of this much of a fixed signal.
    probe_seconds: float = bounded(1.0, 0.5, 10)
    probe: Row = ()
    # In formats 1 and 2, an embedding loses a centre, or these shares of the directions that channels move it in.
    centre: Row = bounded((), -1, 1)
    channel_directions: tuple[Row, ...] = bounded((), -1, 1)
    channel_shares: Row = bounded((), 0, 1)
    calibration: Calibration = field(default_factory=Calibration)
    phrases: Calibration = field(default_factory=Calibration)

    def __post_init__(self) -> None:
        _check_lengths(self.channel_directions, self.channel_shares)
        _check_lengths(self.probe, self.centre or self.probe, *self.channel_directions)


@dataclass(frozen=True)
class Calibrations:
    alone: Calibration = field(default_factory=Calibration)
    confirmed: tuple[ConfirmCalibration, ...] = ()
    # For takes of a phrase. Without weights, the model has none.
    phrases: Calibration = field(default_factory=Calibration)
    # These two need recorded noises and many speakers, so `train` fits them and `calibrate` keeps them.
    noise_guard: NoiseGuard = field(default_factory=NoiseGuard)
    not_speech: Check = Check()  # of an enrollment


def check_false_accept_rate(rate: float) -> None:
    if not isinstance(rate, numbers.Real) or not MIN_FALSE_ACCEPT_RATE <= rate <= MAX_FALSE_ACCEPT_RATE:
        raise EdgeSVError(
            f"false_accept_rate must be from {MIN_FALSE_ACCEPT_RATE} to {MAX_FALSE_ACCEPT_RATE}, not {rate!r}; "
            "the calibration data cannot vouch for a lower one"
        )
