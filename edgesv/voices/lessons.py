"""What a voice has learned: which utterances it keeps, and how they join its enrollment for scoring."""

import dataclasses

import numpy as np

from edgesv.arrays import Array, unit_rows
from edgesv.model import policy
from edgesv.model.loading import Model
from edgesv.scoring.scorers import LinearScorer
from edgesv.voices.voiceprint import Voiceprint

MOST_LESSONS = 12
# Utterances this alike are one recording, heard twice.
REPLAY_COSINE = 0.9


def can_learn(model: Model) -> bool:
    """Only linear scorers' voices can be averaged."""
    return all(isinstance(system.scorer, LinearScorer) for system in model.systems)


def with_lessons(voice: Voiceprint, model: Model) -> Voiceprint:
    """The voice as it scores: the mean of its enrollment, which makes up half or more, and its lessons.

    Its measures stay the enrollment's. Those of a mixture of places would be like no one place, and so odd.
    """
    lessons = [lesson for lesson, _ in voice.learned if lesson.model_id == model.id]
    if not lessons or not can_learn(model):
        return voice
    parts, seconds = [voice, *lessons], np.array([part.speech_seconds for part in (voice, *lessons)])
    learned = seconds[1:].sum()
    share = learned / (learned + max(learned, policy.ENROLLMENT_WEIGHT_SECONDS))
    shares = np.append(1 - share, share * seconds[1:] / learned)
    arrays = dict(voice.arrays)
    for key in voice.arrays:
        if key.endswith((".weights", ".bias", ".embedding")):
            # A lesson has no embedding if it was learned without that network, and kept no audio.
            rows = np.array([part.arrays.get(key, voice.arrays[key]) for part in parts])
            mean = shares @ rows
            if not key.endswith(".bias"):
                mean = unit_rows(mean) * (shares @ np.linalg.norm(rows, axis=1))
            arrays[key] = mean.astype(np.float32)
    return dataclasses.replace(voice, arrays=arrays, learned=())


def least_needed(vectors: Array) -> int | None:
    """Which of the lessons' signatures to drop, if any. The last is new, and stays only if it adds variety."""
    alike = vectors @ vectors.T - 2 * np.eye(len(vectors))
    if alike[-1].max() >= REPLAY_COSINE or (len(vectors) > MOST_LESSONS and alike[-1].max() >= alike[:-1, :-1].max()):
        return len(vectors) - 1
    return int(alike.max(axis=1).argmax()) if len(vectors) > MOST_LESSONS else None
