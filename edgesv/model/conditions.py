"""What the conditions of both sides do to a score, and when they are too unfamiliar to trust it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgesv.arrays import Array
from edgesv.frontend.conditions import TELEPHONE_TREBLE
from edgesv.settings import bounded

Row = tuple[float, ...]
LOG_SECONDS = "log_seconds"
# The most that the conditions may multiply or divide a system's weight by is e to this power.
MAX_LOG_FACTOR = 1.5
# Noise and echo lower all of these, so their mean says how dull audio is.
DULLED = ("range", "motion", "fall", "rise")


@dataclass(frozen=True)
class Side:
    """The measures of the test audio, or of a voice, and the range over which the calibration saw each."""

    names: tuple[str, ...] = ()
    centres: Row = bounded((), -1e9, 1e9)
    spreads: Row = bounded((), 1e-9, 1e9)
    lows: Row = bounded((), -1e9, 1e9)
    highs: Row = bounded((), -1e9, 1e9)
    # 1 for a measure of the audio, which is unfamiliar outside its range. 0 for one where more is merely better.
    watched: Row = bounded((), 0, 1)

    def __post_init__(self) -> None:
        if len({len(column) for column in vars(self).values()}) != 1:
            raise ValueError("the tables of the calibration's conditions differ in length")

    @cached_property
    def tables(self) -> tuple[Array, ...]:
        columns = self.centres, self.spreads, self.lows, self.highs, np.divide(self.watched, self.spreads)
        return tuple(np.array(column, np.float32) for column in columns)

    def standardized(self, measures: Array) -> tuple[Array, Array]:
        """(n, names) -> the measures held to their ranges and standardized, and (n,) how far outside they lay."""
        centres, spreads, lows, highs, weights = self.tables
        inside = np.minimum(np.maximum(measures, lows), highs)
        return (inside - centres) / spreads, np.abs(measures - inside) @ weights


@dataclass(frozen=True)
class Conditions:
    """One hidden layer, from both sides' measures and their gaps to a factor for each system's weight, and an offset.

    The inputs are [test, voice, |test - voice| of the measures that both have]. With no units, it changes nothing.
    """

    test: Side = Side()
    voice: Side = Side()
    hidden: tuple[Row, ...] = bounded((), -1e9, 1e9)  # (inputs + 1, units), the last row being the bias
    output: tuple[Row, ...] = bounded((), -1e9, 1e9)  # (units + 1, systems + 1)
    # A voice's oddness is how far its audio lies from that of homes without a poor channel, in standard deviations
    # beyond the edge of those: |(standardized measures - ordinary_centre) @ ordinary_whitening| - ordinary_radius.
    ordinary_centre: Row = bounded((), -1e9, 1e9)
    ordinary_whitening: tuple[Row, ...] = bounded((), -1e9, 1e9)
    ordinary_radius: float = bounded(0.0, 0, 1e9)
    # Or, if that is more, how much better than in those homes its own halves and its speed-changed copies score, which
    # shows channels that no measure of the audio does: standardized measures . copy_weights - copy_limit.
    copy_weights: Row = bounded((), -1e9, 1e9)
    copy_limit: float = bounded(0.0, -1e9, 1e9)
    # The share of the correction that applies to a test that is no duller than the voice, and to an odd voice for each
    # 1 of oddness. It grows to all as the test gets duller by from `dull_start` to `dull_full` standard deviations.
    least_share: float = bounded(1.0, 0, 1)
    odd_share: float = bounded(1.0, 0, 1)
    dull_start: float = bounded(0.3, 0, 10)
    dull_full: float = bounded(1.0, 0.01, 20)
    # Corrected scores spread wider, strangers' too, so the threshold rises by this times the share.
    corrected_rise: float = bounded(0.0, 0, 100)
    # Real poor channels make people more alike than simulated ones, so oddness costs a voice this many nats too.
    # Up to `odd_rise` of them raise its threshold, and the rest come off its scores.
    odd_slope: float = bounded(2.0, 0, 100)
    odd_limit: float = bounded(4.0, 0, 100)
    far_oddness: float = bounded(6.0, 0, 100)  # beyond which the cost grows again, without limit
    far_slope: float = bounded(0.0, 0, 100)
    odd_rise: float = bounded(100.0, 0, 100)
    # The threshold rises by this for each standard deviation that measures lie outside their ranges,
    unfamiliar_slope: float = bounded(2.0, 0, 100)
    # and by `brief_slope` for each e-fold by which an enrollment has less speech than `brief_seconds`.
    brief_seconds: float = bounded(5.0, 0.01, 1000)
    brief_slope: float = bounded(2.0, 0, 100)
    # The audio counts as poor from this rise on, or where it has this much less treble than the voice.
    poor_rise: float = bounded(1.0, 0, 100)
    poor_treble_loss: float = bounded(4.0, 0, 100)

    def __post_init__(self) -> None:
        inputs = len(self.test.names) + len(self.voice.names) + len(self.shared[0])
        if self and (np.shape(self.hidden) != (inputs + 1, len(self.output) - 1) or np.ndim(self.output) != 2):
            raise ValueError("the layers of the calibration's conditions do not fit its measures")

    def __bool__(self) -> bool:
        return bool(self.hidden)

    @property
    def saw_telephone_band(self) -> bool:
        return dict(zip(self.test.names, self.test.lows, strict=True)).get("treble", 0) < TELEPHONE_TREBLE

    @cached_property
    def shared(self) -> tuple[Array, Array]:
        """Where the watched measures of both sides lie in the test's, and in the voice's."""
        watched = (name for name, flag in zip(self.test.names, self.test.watched, strict=True) if flag)
        names = [name for name in watched if name in self.voice.names]
        test, voice = (np.array([side.names.index(n) for n in names], int) for side in (self.test, self.voice))
        return test, voice

    @cached_property
    def layers(self) -> tuple[Array, ...]:
        """The hidden layer's weights for the test, the voice and the gaps; its bias; the output's weights and bias."""
        hidden, output = np.array(self.hidden, np.float32), np.array(self.output, np.float32)
        parts = np.split(hidden[:-1], np.cumsum([len(self.test.names), len(self.voice.names)]))
        return *parts, hidden[-1], output[:-1], output[-1]

    def gaps(self, test: Array, voice: Array) -> Array:
        """Of standardized measures. Both sides standardize a shared measure alike."""
        return np.abs(test[..., self.shared[0]] - voice[..., self.shared[1]])

    @cached_property
    def dullness(self) -> tuple[Array, Array]:
        """Weights for the test's standardized measures, and for the voice's."""
        flags = (np.array([name.startswith(DULLED) for name in side.names]) for side in (self.test, self.voice))
        test, voice = (-flag.astype(np.float32) / max(1, flag.sum()) for flag in flags)
        return test, voice

    def oddness(self, voices: Array) -> Array:
        """Of measures (n, voice.names) that are standardized."""
        whitened = (voices[:, self.shared[1]] - self.ordinary_centre) @ np.array(self.ordinary_whitening)
        distance = np.linalg.norm(whitened, axis=1) - self.ordinary_radius
        return np.maximum(np.maximum(distance, voices @ self.copy_weights - self.copy_limit), 0)

    def caution(self, oddness: Array) -> Array:
        """What oddness costs a voice, in nats."""
        far = self.far_slope * np.maximum(oddness - self.far_oddness, 0)
        return np.minimum(self.odd_slope * oddness, self.odd_limit) + far

    def shares(self, test: Array, voice: Array, oddness: Array) -> Array:
        """How much of the correction applies, from standardized measures."""
        duller = test @ self.dullness[0] - voice @ self.dullness[1]
        dull = (duller - self.dull_start) / (self.dull_full - self.dull_start)
        return np.minimum(np.maximum(dull, np.maximum(self.odd_share * oddness, self.least_share)), 1)

    def corrections(self, test: Array, voices: Array, shares: Array) -> tuple[Array, Array]:
        """Standardized (windows, ...) and (voices, ...) -> factors (windows, voices, systems) and offsets."""
        of_test, of_voice, of_gaps, bias, output, output_bias = self.layers
        hidden = self.gaps(test[:, None], voices) @ of_gaps + (test @ of_test)[:, None] + (voices @ of_voice + bias)
        outputs = (np.tanh(hidden) @ output + output_bias) * shares[..., None]
        return np.exp(MAX_LOG_FACTOR * np.tanh(outputs[..., :-1])), outputs[..., -1]
