"""What a kept clip is like as sound, whatever the model: its loudness over time, its noise, and cutting it."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgesv.arrays import Array, runs
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.voices.voiceprint import AUDIO_RATE

TICK = AUDIO_RATE // FRAME_RATE
WINDOW = 640
FFT_SIZE = 1024
HERTZ = np.fft.rfftfreq(FFT_SIZE, 1 / AUDIO_RATE)
# What a telephone carries, and most of a voice's power.
SPEECH_BAND = (HERTZ > 200) & (HERTZ < 3400)
BATCH_TICKS = 250
FOREGROUND_DB = 7.0
STRETCH, MOST_STRETCHES = 512, 2000
MAX_CLIPPED_SHARE = 0.05  # clean speech has about 0.01
FADE = np.linspace(0, 1, TICK // 2)


def spectra(clip: Array) -> Iterator[Array]:
    """The power (ticks, HERTZ) around each tick, a batch at a time."""
    windows = sliding_window_view(np.pad(clip, WINDOW // 2), WINDOW)[::TICK][: len(clip) // TICK]
    taper = np.hanning(WINDOW).astype(np.float32)
    for at in range(0, len(windows), BATCH_TICKS):
        yield np.square(np.abs(np.fft.rfft(windows[at : at + BATCH_TICKS] * taper, FFT_SIZE, norm="forward")))


def powers(clip: Array) -> Array:
    """(ticks,) in the speech band."""
    return np.concatenate([np.zeros(0), *(batch[:, SPEECH_BAND].sum(axis=1) for batch in spectra(clip))]) + 1e-3


def decibels(power: Array) -> Array:
    return 10 * np.log10(power)


def levels(clip: Array) -> Array:
    """(ticks,) in dB, a little smoothed."""
    return decibels(sliding(powers(clip), 2).mean(axis=1))


def foreground(clip: Array, speech_ticks: Array) -> Array:
    """The mask of the stretches whose syllables are about as loud as the loudest talker's."""
    peaks = sliding(levels(clip), 15).max(axis=1)
    # The median keeps a soft word with its sentence, and a loud syllable of the background out.
    steady = np.median(sliding(peaks[::5], 10), axis=1).repeat(5)[: len(peaks)]
    return steady > np.percentile(steady[speech_ticks], 90) - FOREGROUND_DB


def is_clipped(samples: Array) -> bool:
    """Of audio that holds speech."""
    loud = np.sort(loud_stretches(samples), axis=None)  # several times faster than np.percentile
    # Resampling and lossy coding roughen a clipped plateau, so look near the top instead of at it.
    low, high = loud[[round(share * (len(loud) - 1)) for share in (0.003, 0.997)]]
    return bool(np.mean((loud >= 0.9 * high) | (loud <= 0.9 * low)) > MAX_CLIPPED_SHARE)


def loud_stretches(samples: Array) -> Array:
    """(n, STRETCH), spread over long audio so that they take little memory."""
    stretches = (
        np.resize(samples, (1, STRETCH)) if len(samples) < STRETCH else samples[: len(samples) // STRETCH * STRETCH]
    )
    stretches = stretches.reshape(-1, STRETCH)[:: 1 + len(samples) // (STRETCH * MOST_STRETCHES)].astype(np.float32)
    levels = stretches.std(axis=1)
    return stretches[levels >= 0.1 * np.percentile(levels, 98)]


def flagged(clip: Array, ticks: Array) -> Array:
    mask = np.zeros(len(clip) // TICK, bool)
    mask[ticks] = True
    return mask


def sliding(values: Array, reach: int) -> Array:
    """(n,) -> (n, 2 * reach + 1): each value with its neighbours, as a view."""
    return sliding_window_view(np.pad(values, reach, "edge"), 2 * reach + 1)


def widened(mask: Array, reach: int) -> Array:
    return np.asarray(sliding(mask, reach).any(axis=1)) if len(mask) else mask


def cut(clip: Array, kept: Array) -> Array:
    """The kept ticks, joined. Each stretch fades in and out, so that no join clicks."""
    stretches = [clip[start:stop].copy() for start, stop in runs(kept) * TICK]
    for stretch in stretches:
        stretch[: len(FADE)] = stretch[: len(FADE)] * FADE
        stretch[-len(FADE) :] = stretch[-len(FADE) :] * FADE[::-1]
    return np.concatenate([clip[:0], *stretches])


def signal_to_noise(clip: Array, speech_ticks: Array) -> float:
    """In dB: the mean power of the speech, over that of the gaps in it."""
    power = powers(clip)
    floors = sliding(sliding(power, 4).mean(axis=1), FRAME_RATE).min(axis=1)
    noise = np.median(floors[speech_ticks])
    return float(decibels(np.maximum(power[speech_ticks].mean() / noise - 1, 0.1)))
