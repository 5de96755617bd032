"""From the systems' raw scores to one log-likelihood ratio, and from a false-accept rate to a threshold."""

import math
import numbers
from dataclasses import dataclass, field

import numpy as np

from edgesv.arrays import Array
from edgesv.errors import EdgeSVError
from edgesv.model.conditions import Conditions, Row
from edgesv.model.noise_guard import NoiseGuard
from edgesv.model.policy import Policy
from edgesv.settings import bounded

MIN_FALSE_ACCEPT_RATE = 0.001
MAX_FALSE_ACCEPT_RATE = 0.5
MOST_LIKENESS_FACTOR = 4.0


@dataclass(frozen=True)
class Fusion:
    """llr = gain * (weights . scores) + measure_gain * (measure_weights . voice's measures) + offset.

    The gains and the offset are given at a few amounts of speech, and are straight in log(seconds) between them.
    The defaults, which stand in while a calibration is being fitted, score 0.
    """

    weights: Row = bounded((), -1e9, 1e9)
    measures: tuple[str, ...] = ()
    measure_weights: Row = bounded((), -1e9, 1e9)
    measure_lows: Row = bounded((), -1e9, 1e9)
    measure_highs: Row = bounded((), -1e9, 1e9)
    seconds: Row = bounded((1.0,), 1e-3, 1e4)
    gains: Row = bounded((0.0,), -1e9, 1e9)
    measure_gains: Row = bounded((0.0,), -1e9, 1e9)
    offsets: Row = bounded((0.0,), -1e9, 1e9)

    def __post_init__(self) -> None:
        _check_lengths(self.seconds, self.gains, self.measure_gains, self.offsets)
        _check_lengths(self.measures, self.measure_weights, self.measure_lows, self.measure_highs)

    def voice_terms(self, measures: Array) -> Array:
        """(voices, measures) -> (voices,). A measure that a voice lacks, NaN, counts as the least favourable."""
        worst = np.where(np.less(self.measure_weights, 0), self.measure_highs, self.measure_lows)
        known = np.where(np.isnan(measures), worst, measures)
        return np.clip(known, self.measure_lows, self.measure_highs) @ np.array(self.measure_weights)

    def at(self, seconds: Array) -> tuple[Array, Array, Array]:
        """(n,) -> each system's weight (n, systems), the measures' gain (n,) and the offset (n,)."""
        position, knots = np.log(seconds), np.log(self.seconds)
        gain, measure_gain, offset = (
            np.interp(position, knots, row) for row in (self.gains, self.measure_gains, self.offsets)
        )
        return gain[:, None] * (self.weights or 0.0), measure_gain, offset


@dataclass(frozen=True)
class Thresholds:
    """The default accepts no one."""

    # The threshold for one voice at each of these falling false-accept rates, and its rise for each e-fold beyond.
    false_accept_rates: Row = bounded((0.5,), 1e-9, 1)
    levels: Row = bounded((1e9,), -1e9, 1e9)
    tail_slope: float = bounded(1.0, 0, 1e3)
    # Added to every threshold, for what real homes share that simulated ones do not.
    safety_margin: float = bounded(0.0, 0, 20)
    # Where the other voices score above `typical_likeness` against this one, each nat divides its share of the rate by
    # e^likeness_slope.
    typical_likeness: float = bounded(0.0, -1e3, 1e3)
    likeness_slope: float = bounded(0.0, 0, 1)

    def __post_init__(self) -> None:
        _check_lengths(self.false_accept_rates, self.levels)

    def level(self, false_accept_rate: float) -> float:
        rarity, known = -math.log(false_accept_rate), -np.log(self.false_accept_rates)
        beyond = self.tail_slope * max(0, rarity - known[-1])
        return float(np.interp(rarity, known, self.levels) + beyond + self.safety_margin)

    def household(self, false_accept_rate: float, likeness: Array) -> list[float]:
        """Each voice's threshold, from how the voices score against each other (voices, voices).

        The voices share the rate. Voices that come out alike show a device on which strangers will too.
        """
        count, both_ways = len(likeness), (likeness + likeness.T) / 2
        if count == 1:
            return [self.level(false_accept_rate)]
        means = (both_ways.sum(axis=1) - both_ways.diagonal()) / (count - 1)
        exponents = np.clip(self.likeness_slope * (means - self.typical_likeness), 0, math.log(MOST_LIKENESS_FACTOR))
        return [self.level(false_accept_rate / (count * math.exp(exponent))) for exponent in exponents]


@dataclass(frozen=True)
class Calibration:
    fusion: Fusion = field(default_factory=Fusion)
    conditions: Conditions = field(default_factory=Conditions)
    thresholds: Thresholds = field(default_factory=Thresholds)
    policy: Policy = field(default_factory=Policy)

    @property
    def voice_measures(self) -> set[str]:
        return {*self.fusion.measures, *self.conditions.voice.names}


@dataclass(frozen=True)
class ConfirmCalibration:
    """The calibration with one pretrained network as a further system."""

    name: str
    framework: str
    # The network is recognized by its embedding of this much of a fixed signal.
    probe_seconds: float = bounded(1.0, 0.5, 10)
    probe: Row = ()
    # An embedding loses the centre, and then these shares of its parts along the directions that channels move it.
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
    # It raises the thresholds of all of those. They are fitted without it, so it can only make them safer.
    noise_guard: NoiseGuard = field(default_factory=NoiseGuard)


def _check_lengths(*columns: tuple[object, ...]) -> None:
    if len(set(map(len, columns))) != 1:
        raise ValueError("the calibration's tables differ in length")


def check_false_accept_rate(rate: float) -> None:
    if not isinstance(rate, numbers.Real) or not MIN_FALSE_ACCEPT_RATE <= rate <= MAX_FALSE_ACCEPT_RATE:
        raise EdgeSVError(
            f"false_accept_rate must be from {MIN_FALSE_ACCEPT_RATE} to {MAX_FALSE_ACCEPT_RATE}, not {rate!r}; "
            "the calibration data cannot vouch for a lower one"
        )
