"""Whether sound that the speech detector let through is one person talking.

The detector is made to miss no speech, a frame at a time. Over some seconds a talker shows more: a pitch, which is
followed from moment to moment but never held for long, and varied syllables that stand out from what lies between.
"""

import math
from typing import NamedTuple

import numpy as np

from edgesv.arrays import Array, unit_rows
from edgesv.voices.sound import HERTZ, decibels, flagged, levels, signal_to_noise, sliding, spectra, widened
from edgesv.voices.voiceprint import AUDIO_RATE

HARMONICS = (HERTZ > 70) & (HERTZ < 2500)
PERIODS = np.arange(AUDIO_RATE // 500, AUDIO_RATE // 60)
FORMANT_EDGES = np.geomspace(250, 3400, 13)
SYLLABLE_DB = 6.0
GLIDE_TICKS, MAX_GLIDE = 3, 0.08
NOTE_TICKS = (30, 50)
AMPLE_SIGNAL_TO_NOISE = 20.0


class Voicing(NamedTuple):
    continuity: float  # the share of syllable peaks through which a pitch can be followed
    periodicity: float  # of those peaks, as a correlation
    murmur: float  # the same of the quieter half of the time, which other voices fill
    pitch: float  # the median, in Hz
    sustain: float  # how alike the harmonics are NOTE_TICKS later, as a cosine
    prominence: float  # of the syllables over the median level around them, in dB
    articulation: float  # how far the spectrum's shape differs from peak to peak, in dB
    signal_to_noise: float

    def instead_of_speech(self, same_words: bool = False) -> str | None:
        """What it seems to be, if not one talker. `benchmarks/refusals.py` measures these levels."""
        ratio = min(self.signal_to_noise, AMPLE_SIGNAL_TO_NOISE)
        unbroken = ratio < AMPLE_SIGNAL_TO_NOISE
        # Noise lowers one of these terms and echo another, but a crowd lowers them all.
        clarity = math.log(max(self.prominence, 0.1)) + 1.25 * self.continuity + 0.04 * ratio
        if self.continuity + 2.5 * self.periodicity < 0.8:
            return "noise or whispering"
        if self.pitch > 420:
            return "cries or whistles"
        if unbroken and self.sustain > 0.55:
            return "music or a hum"
        if clarity < 3.15:
            return "a crowd, music, or a voice lost in noise"
        # The nearest of a crowd stand out as an owner would, but the pitches behind them never stop or settle.
        if unbroken and clarity < 4.0 and self.murmur > 0.18 and self.sustain < 0.15:
            return "a crowd, or a voice with others close behind it"
        if self.articulation < 4.0 and self.periodicity < 0.33 and not same_words:
            return "a machine or an animal"
        return None


def voicing(clip: Array, ticks: Array) -> Voicing:
    """Of the speech at those ticks, of which there must be some."""
    level = levels(clip)
    high, middle = np.percentile(sliding(level, 150)[ticks[::10]], [95, 50], axis=1)
    below = (sliding(level, 50).max(axis=1) - level)[ticks]
    peaks = ticks[below <= max(SYLLABLE_DB, below.min())]
    around = np.flatnonzero(widened(flagged(clip, ticks), 100))
    valleys = around[level[around] <= np.median(level[around])]
    periods, strengths, combs = map(np.concatenate, zip(*map(_harmonics, spectra(clip)), strict=True))
    glides = np.log(periods.take(peaks + GLIDE_TICKS, mode="clip") / periods[peaks])
    later = (combs.take(peaks + lag, axis=0, mode="clip") for lag in NOTE_TICKS)
    return Voicing(
        continuity=float(np.mean(np.abs(glides) < MAX_GLIDE)),
        periodicity=float(np.median(strengths[peaks])),
        murmur=float(np.median(strengths[valleys])),
        pitch=float(AUDIO_RATE / np.median(periods[peaks])),
        sustain=float(np.mean([np.median(np.einsum("ij,ij->i", combs[peaks], comb)) for comb in later])),
        prominence=float(np.median(high - middle)),
        articulation=_articulation(clip, peaks),
        signal_to_noise=signal_to_noise(clip, ticks),
    )


def _articulation(clip: Array, peaks: Array) -> float:
    """Vowels differ from one another, and one bark or roar is much like the next."""
    bands = (HERTZ[:, None] >= FORMANT_EDGES[:-1]) & (HERTZ[:, None] < FORMANT_EDGES[1:])
    energies = decibels(np.concatenate([power @ bands for power in spectra(clip)]) + 1e-3)
    shapes = np.mean([energies.take(peaks + lag, axis=0, mode="clip") for lag in (-2, 0, 2)], axis=0)
    return float((shapes - shapes.mean(axis=1, keepdims=True)).std(axis=0).mean())


def _harmonics(power: Array) -> tuple[Array, Array, Array]:
    """Each tick's period in samples, the correlation at it, and its spectrum less the envelope, at unit length."""
    magnitudes = np.sqrt(power)
    # The window's own autocorrelation falls with the lag, which settles ties for the shortest period.
    correlations = np.fft.irfft(magnitudes * HARMONICS)
    candidates = correlations[:, PERIODS] / (correlations[:, :1] + 1e-9)
    envelope = np.abs(HERTZ[:, None] - HERTZ[HARMONICS]) < 200
    combs = magnitudes[:, HARMONICS] - magnitudes @ (envelope / envelope.sum(axis=0)).astype(np.float32)
    return PERIODS[candidates.argmax(axis=1)], candidates.max(axis=1), unit_rows(combs)
