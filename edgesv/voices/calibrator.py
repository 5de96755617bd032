"""A calibration applied to some voices: raw scores in, log-likelihood ratios and how far to trust them out."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from edgesv.arrays import Array
from edgesv.frontend.conditions import TELEPHONE_TREBLE
from edgesv.model.calibration import Calibration
from edgesv.model.conditions import LOG_SECONDS

# Stands in for a score that is not a number, so that it can only lead to a rejection.
WORST_SCORE = -1000.0


class Windows(NamedTuple):
    """Stretches of speech, scored but not yet calibrated."""

    seconds: Array  # (windows,)
    scores: Array  # (windows, voices, systems)
    measures: Array  # (windows, measures) of the audio
    noise_rises: Array  # (windows,), from the noise guard

    def only(self, window: int) -> "Windows":
        return Windows(*(array[window][None] for array in self))


class Opinion(NamedTuple):
    """Each list has an item for each voice."""

    scores: list[float]
    seconds: list[float]
    rises: list[float]  # of the threshold, for this audio
    poor: list[bool]  # the audio, and not the talker, is the likely cause of a refusal


class Calibrated(NamedTuple):
    llr: Array  # (windows, voices)
    seconds: Array  # (windows,)
    rises: Array  # (windows, voices)
    poor: Array  # (windows, voices)

    def opinion(self, windows: Array | None = None) -> Opinion:
        """With each voice judged on its own choice of window, or else on the first."""
        voices = np.arange(self.llr.shape[1])
        chosen = 0 * voices if windows is None else windows
        columns = self.llr[chosen, voices], self.seconds[chosen], self.rises[chosen, voices], self.poor[chosen, voices]
        return Opinion(*(column.tolist() for column in columns))


def measure_table(voices: Sequence[Mapping[str, float]], names: Sequence[str]) -> Array:
    """(voices, names), with NaN where a voice lacks a measure."""
    return np.array([[voice.get(name, math.nan) for name in names] for voice in voices]).reshape(len(voices), -1)


class Calibrator:
    """`test_measures` names the columns of the windows' measures."""

    def __init__(
        self, calibration: Calibration, voices: Sequence[Mapping[str, float]], test_measures: Sequence[str]
    ) -> None:
        self.calibration, self.voice_measures, self.test_measures = calibration, voices, tuple(test_measures)
        fusion, conditions = calibration.fusion, calibration.conditions
        self.terms = fusion.voice_terms(measure_table(voices, fusion.measures))
        # Windows nearly always hold a whole number of blocks, so the same few amounts come up again and again.
        self._plain = lru_cache(maxsize=64)(self._weights_and_offsets)
        log_seconds, self._treble = measure_table(voices, (LOG_SECONDS, "treble")).T
        # Another model may have enrolled a voice from the telephone band, which this calibration never saw.
        self._barred = (self._treble < TELEPHONE_TREBLE) & (not conditions.saw_telephone_band)
        self.voice_rises: Array = -WORST_SCORE * self._barred
        self.discounts: Array = np.zeros(len(voices))  # of each voice's scores, for a poor channel
        if not conditions:
            return
        self.columns = np.array([(LOG_SECONDS, *test_measures).index(name) for name in conditions.test.names])
        table = measure_table(voices, conditions.voice.names)
        known = np.where(np.isnan(table), conditions.voice.centres, table).astype(np.float32)
        self.standardized, outside = conditions.voice.standardized(known)
        self.oddness = conditions.oddness(self.standardized)
        # A little oddness is often chance, so it only raises the bar. More shows that the scores are too high.
        caution = conditions.caution(self.oddness)
        self.discounts = np.maximum(caution - conditions.odd_rise, 0)
        self.voice_rises += np.minimum(caution, conditions.odd_rise)
        self.voice_rises += conditions.unfamiliar_slope * (outside + np.isnan(table).any(axis=1))
        self.voice_rises += conditions.brief_slope * np.fmax(0, math.log(conditions.brief_seconds) - log_seconds)

    def _weights_and_offsets(self, seconds: tuple[float, ...]) -> tuple[Array, Array]:
        weights, measure_gain, offset = self.calibration.fusion.at(np.array(seconds))
        return weights[:, None], measure_gain[:, None] * self.terms + offset[:, None] - self.discounts

    def lacks_band(self, window: Windows, voice: int) -> bool:
        """The window has only the telephone band, and that voice has more."""
        measures = dict(zip(self.test_measures, window.measures[0], strict=True))
        return bool(measures.get("treble", math.nan) < TELEPHONE_TREBLE <= self._treble[voice])

    def apply(self, windows: Windows) -> Calibrated:
        conditions = self.calibration.conditions
        weights, offsets = self._plain(tuple(windows.seconds.tolist()))
        rises, poor = np.zeros(offsets.shape) + windows.noise_rises[:, None], np.zeros(offsets.shape, bool)
        if conditions:
            measures = np.concatenate([np.log(windows.seconds)[:, None], windows.measures], axis=1)
            test, outside = conditions.test.standardized(measures[:, self.columns])
            rises += conditions.unfamiliar_slope * outside[:, None]
            treble = windows.measures[:, self.test_measures.index("treble"), None]
            poor = rises + self.voice_rises + self.discounts >= conditions.poor_rise
            poor |= self._treble - treble >= conditions.poor_treble_loss
            shares = conditions.shares(test[:, None], self.standardized, self.oddness)
            if shares.any():
                factors, shifts = conditions.corrections(test, self.standardized, shares)
                weights, offsets = weights * factors, offsets + shifts
                rises += conditions.corrected_rise * shares
        else:
            poor |= self._barred | (rises >= conditions.poor_rise)
        llr = (windows.scores * weights).sum(axis=2) + offsets
        return Calibrated(np.where(np.isfinite(llr), llr, WORST_SCORE), windows.seconds, rises, poor)
