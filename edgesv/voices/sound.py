"""What a kept clip is like as sound, whatever the model: its loudness over time, its noise, and cutting it."""

from collections.abc import Iterator
from typing import NamedTuple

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
FILLED_DB = 8.0
PAUSE_TICKS = 60
WORD_TICKS = 20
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


class Background(NamedTuple):
    """Quieter sound in the loudest talker's pauses, which may go on behind them."""

    alone: Array  # these two are masks
    audible: Array  # wherever that talker is not well above it
    decibels: float = 0.0  # below that talker
    fills_gaps: bool = False  # between the talker's words. A softer stretch of their own leaves those empty.


def background(clip: Array, speech_ticks: Array) -> Background:
    """Both masks are empty where the clip has none."""
    level, loud, speech = levels(clip), foreground(clip, speech_ticks), flagged(clip, speech_ticks)
    pauses = widened(~widened(loud, WORD_TICKS + PAUSE_TICKS // 2), PAUSE_TICKS // 2)
    alone = pauses & widened(speech, WORD_TICKS)
    if (alone & speech).sum() < 5:
        return Background(np.zeros_like(loud), np.zeros_like(loud))
    (floor, top), (its_floor, its_top) = (np.percentile(level[mask], [15, 90]) for mask in (loud, alone))
    above = min(np.percentile(level[alone & speech], 97), top - FOREGROUND_DB)
    syllables = loud & widened(level > above, 9)
    return Background(alone, widened(~syllables, 3), float(top - its_top), bool(floor - its_floor >= FILLED_DB))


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
