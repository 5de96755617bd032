"""Whether sound that the speech detector let through is one person talking.

The detector is made to miss no speech, a frame at a time. Over some seconds a talker shows more: a pitch, which is
followed from moment to moment but never held for long, and varied syllables that stand out from what lies between.
"""

import math

import numpy as np

from edgesv.arrays import Array, unit_rows
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.voices.hearing import Hearing
from edgesv.voices.sound import (
    HERTZ,
    TICK,
    decibels,
    flagged,
    foreground,
    levels,
    signal_to_noise,
    sliding,
    spectra,
    widened,
)
from edgesv.voices.voiceprint import AUDIO_RATE

HARMONICS = (HERTZ > 70) & (HERTZ < 2500)
PERIODS = np.arange(AUDIO_RATE // 500, AUDIO_RATE // 60)
FORMANT_EDGES = np.geomspace(250, 3400, 13)
SYLLABLE_DB = 6.0
GLIDE_TICKS, MAX_GLIDE = 3, 0.08
NOTE_TICKS = (30, 50)
LEAST_SECONDS = 1.5  # less shows too little
AMPLE_DECIBELS = 30.0  # over the noise. Beyond it, recordings differ only in their equipment.


def voicing(hearing: Hearing) -> dict[str, float]:
    """The cues of all its clips together, by the loudest talker. Empty where there is too little to tell."""
    guard, seconds = hearing.model.noise_guard, sum(len(speech.numbers) for speech in hearing.speech) / FRAME_RATE
    if seconds < LEAST_SECONDS:
        return {}
    clip, starts = hearing.joined(), np.cumsum([0, *(len(clip) // TICK for clip in hearing.clips[:-1])])
    ticks = np.concatenate([start + speech.numbers for start, speech in zip(starts, hearing.speech, strict=True)])
    ticks, level = ticks[foreground(clip, ticks)[ticks]], levels(clip)
    sums = {system.name: own.sum(axis=0) for system, own in zip(hearing.model.systems, hearing.halves, strict=True)}
    surroundings: Array = sliding(level, 150)[ticks[::10]]
    high, middle = np.percentile(surroundings, [95, 50], axis=1)
    below = (sliding(level, 50).max(axis=1) - level)[ticks]
    peaks = ticks[below <= max(SYLLABLE_DB, below.min())]
    around = np.flatnonzero(widened(flagged(clip, ticks), 100))
    valleys = around[level[around] <= np.median(level[around])]
    periods, strengths, combs = map(np.concatenate, zip(*map(_harmonics, spectra(clip)), strict=True))
    glides = np.log(periods.take(peaks + GLIDE_TICKS, mode="clip") / periods[peaks])
    later = (combs.take(peaks + lag, axis=0, mode="clip") for lag in NOTE_TICKS)
    return {
        # The share of syllable peaks through which a pitch can be followed.
        "continuity": float(np.mean(np.abs(glides) < MAX_GLIDE)),
        # As a correlation: of those peaks, and of the quieter half of the time, which other voices fill.
        "periodicity": float(np.median(strengths[peaks])),
        "murmur": float(np.median(strengths[valleys])),
        "pitch": float(AUDIO_RATE / np.median(periods[peaks])),
        # How alike the harmonics are NOTE_TICKS later.
        "sustain": float(np.mean([np.median(np.einsum("ij,ij->i", combs[peaks], comb)) for comb in later])),
        # Of the syllables over the median level around them.
        "prominence": math.log(max(float(np.median(high - middle)), 0.1)),
        "articulation": _articulation(clip, peaks),
        "signal_to_noise": min(signal_to_noise(clip, ticks), AMPLE_DECIBELS),
    } | ({"noise": guard.weighted(sums) / seconds + guard.bias} if guard.weights else {})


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
