"""Sound that comes again unchanged, such as a device's prompt before each take. It was played, not said."""

from collections.abc import Sequence

import numpy as np
import soxr

from edgesv.arrays import Array
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.model import policy
from edgesv.voices.sound import TICK
from edgesv.voices.voiceprint import AUDIO_RATE

RATE = 4000  # enough to hold a voice's lower harmonics, at a quarter of the work
STEP = RATE // FRAME_RATE


def recurring(clips: Sequence[Array], speech: Sequence[Array]) -> list[Array]:
    """A mask of each clip's ticks, given those of its speech. Stretches are matched by their waveforms."""
    low = [soxr.resample(clip.astype(np.float32), AUDIO_RATE, RATE) for clip in clips]
    sound = np.concatenate([np.resize(part, len(clip) // TICK * STEP) for part, clip in zip(low, clips, strict=True)])
    # The difference evens out the harmonics, so that a held note cannot match itself on its lowest alone.
    sound, spoken = np.diff(sound, prepend=sound[:1]), np.concatenate(speech)
    ticks, shared = round(policy.RECURRING_SECONDS * FRAME_RATE), 1 / (1 + 10 ** (-policy.RECURRING_DECIBELS / 10))
    length, found, size = ticks * STEP, np.zeros(len(spoken), bool), 1 << len(sound).bit_length()
    totals = np.concatenate([[0], np.cumsum(np.square(sound), dtype=np.float64)])
    energies: Array = totals[length:] - totals[:-length]
    norms = np.sqrt(energies.clip(min=1e-9 * totals[-1])).astype(np.float32) + 1e-3
    spectrum = np.fft.rfft(sound, size)
    for tick in range(0, len(spoken) - ticks + 1, ticks // 3):
        at = tick * STEP
        # Where most of the energy lies in one syllable, that could match by chance.
        if spoken[tick : tick + ticks].mean() > 0.5:
            products = np.fft.irfft(spectrum * np.fft.rfft(sound[at : at + length], size).conj())[: len(norms)]
            likeness = products / (norms * norms[at])
            likeness[max(0, at - length) : at + length] = 0
            found[tick : tick + ticks] |= likeness.max() > shared
    return np.split(found, np.cumsum([len(mask) for mask in speech])[:-1])
