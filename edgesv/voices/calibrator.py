"""A calibration applied to some voices: raw scores in, log-likelihood ratios and their risks out."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from edgesv.arrays import Array
from edgesv.frontend.conditions import DECIBELS_PER_NAT, TELEPHONE_TREBLE, ConditionMeter, dullness
from edgesv.model import policy
from edgesv.model.calibration import MATCHING, ODDNESS, TEST_SECONDS, Calibration, or_worst, total

# Stands in for a score that is not a number, so that it can only lead to a rejection.
WORST_SCORE = -1000.0
DULLER_NATS = policy.DULLER_DECIBELS / DECIBELS_PER_NAT


class Windows(NamedTuple):
    """Stretches of speech, scored but not yet calibrated."""

    seconds: Array  # (windows,)
    scores: Array  # (windows, voices, systems)
    conditions: Array  # (windows, size): the meter's sums
    noise_rises: Array  # (windows,), from the noise guard


class Scores(NamedTuple):
    """Of one stretch of speech. Each list has an item for each voice."""

    llr: list[float]
    risk: list[float]  # how much higher than at best a stranger would score
    guard: list[float]  # more of that, for noise and odd channels, which no calibration's stranger shows
    seconds: list[float]
    clarity: Sequence[float]  # of the voice's enrollment, from 0 to 1
    is_poor: Callable[[int, float], bool]  # is the audio the likely cause, if that voice falls so far short?


def measure_columns(voices: Sequence[Mapping[str, float]], names: set[str]) -> dict[str, Array]:
    """With NaN where a voice lacks a measure."""
    return {name: np.array([voice.get(name, math.nan) for voice in voices]) for name in names}


class Calibrator:
    def __init__(self, calibration: Calibration, voices: Sequence[Mapping[str, float]], meter: ConditionMeter) -> None:
        self.calibration, self.voice_measures, self._meter = calibration, voices, meter
        cues = calibration.ordinary.cues(measure_columns(voices, calibration.voice_measures | {"treble"}))
        # Another model may have enrolled a voice from the telephone band, which this calibration never saw.
        barred = -WORST_SCORE * ((cues["treble"] < TELEPHONE_TREBLE) & (not calibration.telephone_band))
        self.oddness: Array = cues.get(ODDNESS, 0 * barred)
        cues = or_worst(calibration.risk, cues)
        self.guards: Array = barred + total(calibration.risk, {ODDNESS: cues.pop(ODDNESS, 0)})
        self.risks: Array = 0 * barred + total(calibration.risk, cues)
        self.dullness = np.array([dullness(voice) for voice in voices])
        edges = calibration.clear_voices
        known = np.nan_to_num(self.dullness, nan=-1e3)
        self.clarity: list[float] = (np.interp(known, edges, (1, 0)) if edges else 0 * known).tolist()
        # Windows nearly always hold a whole number of blocks, so the same few amounts come up again and again.
        self._at = lru_cache(maxsize=64)(partial(_for_amounts, calibration))

    def llr(self, windows: Windows) -> Array:
        """(windows, voices)."""
        weights, offsets, _ = self._at(tuple(windows.seconds.tolist()))
        llr = (windows.scores * weights).sum(axis=2) + offsets
        return np.where(np.isfinite(llr), llr, WORST_SCORE)

    def scores(self, windows: Windows) -> list[Scores]:
        seconds = tuple(windows.seconds.tolist())
        risks = self._at(seconds)[2] + self.risks + total(self.calibration.risk, {MATCHING: self.matching(windows)})
        guards = windows.noise_rises[:, None] + self.guards
        rows = zip(self.llr(windows).tolist(), risks.tolist(), guards.tolist(), seconds, strict=True)
        return [
            Scores(llr, risk, guard, [amount] * len(llr), self.clarity, partial(self._is_poor, windows, window))
            for window, (llr, risk, guard, amount) in enumerate(rows)
        ]

    def matching(self, windows: Windows) -> Array:
        """(windows, voices): 1 for speech as clear as the voice's, falling to 0 as noise and echo hide its channel."""
        duller = self._meter.dullness(windows.conditions)[:, None] - self.dullness
        return np.exp(-np.square(np.fmax(duller, 0) / DULLER_NATS))

    def losses(self, conditions: Array, voice: int) -> tuple[float, float]:
        """By how many decibels some speech is duller than that voice's, and has less treble. NaN where unknown."""
        test, own = self._meter.named(conditions), self.voice_measures[voice]
        treble = own.get("treble", math.nan) - test.get("treble", math.nan)
        return DECIBELS_PER_NAT * (dullness(test) - dullness(own)), DECIBELS_PER_NAT * treble

    def _is_poor(self, windows: Windows, window: int, voice: int, shortfall: float) -> bool:
        duller, narrower = self.losses(windows.conditions[window], voice)
        guarded = windows.noise_rises[window] + self.guards[voice] >= shortfall
        return bool(guarded or duller >= policy.DULLER_DECIBELS or narrower >= policy.NARROWER_DECIBELS)


def _for_amounts(calibration: Calibration, seconds: tuple[float, ...]) -> tuple[Array, Array, Array]:
    gains, offsets = calibration.fusion.at(seconds)
    risks = np.zeros((len(seconds), 1)) + total(calibration.risk, {TEST_SECONDS: np.log(seconds)[:, None]})
    return gains[:, None, None] * (calibration.fusion.weights or 0.0), offsets[:, None], risks
