"""What enrollment finds out about a voice and its recordings, for the calibration."""

import math
from collections.abc import Mapping

import numpy as np

from edgesv.arrays import Array, unit_rows
from edgesv.frontend.spectra import FRAME_RATE, MelAnalyzer
from edgesv.model.calibration import LOG_SECONDS
from edgesv.model.loading import Model
from edgesv.scoring.scorers import VectorScorer
from edgesv.scoring.system import System
from edgesv.voices.pieces import enroll_system, joined_halves

# The owner's own audio at these speeds is a stranger who shares the microphone, the room and the words.
COPY_SPEEDS = (0.88, 1.13)
FALL_FRAMES = 10
BATCH_FRAMES = 250
DRY_FALL_DB = 8.0


def condition_measures(model: Model, sums: Array) -> dict[str, float]:
    """From the meter's sums over a voice's speech."""
    return model.meter.named(sums) | {LOG_SECONDS: math.log(float(sums[0]) / FRAME_RATE)}


def signatures(statistics: Mapping[System, Array]) -> Array:
    """Some systems' (n, statistics) -> unit vectors that are alike where the talker and the place are."""
    vectors = [
        unit_rows(system.scorer.without_nuisance(system.scorer.vectors(sums)))
        for system, sums in statistics.items()
        if isinstance(system.scorer, VectorScorer)
    ]
    return unit_rows(np.hstack(vectors))


def echo(model: Model, recording: Array) -> float:
    """By how many dB loud sounds fail to die away as they do at a close microphone.

    Echo and noise fill those gaps. They also make everyone in that place sound more alike.
    """
    analyzer = MelAnalyzer(model.frontend)
    parts = np.array_split(recording, 1 + len(recording) // (30 * model.sample_rate))
    stride, overlap = BATCH_FRAMES * model.frontend.step, model.frontend.window - 1
    batches = (part[at : at + stride + overlap] for part in parts for at in range(0, len(part) - overlap, stride))
    decibels = np.concatenate([analyzer(batch).mean(axis=1) for batch in batches]) * (10 / math.log(10))
    before, after = decibels[:-FALL_FRAMES], decibels[FALL_FRAMES:]
    falls = (before - after)[before > np.percentile(before, 95) - 15]
    return max(0.0, DRY_FALL_DB - float(np.percentile(falls, 90)))


def consistency(model: Model, system: System, halves: Array) -> float:
    """How each half of the speech, as a voice, scores the other. A channel is in both, so it raises this."""
    parts = np.array_split(halves, 2)
    banks = (system.bank([enroll_system(model, system, part)]) for part in parts)
    pairs = zip(banks, parts[::-1], strict=True)
    return float(np.mean([system.score(joined_halves(other), bank).mean() for bank, other in pairs]))
