"""The check by which enrollment tells one person's speech from other sounds that pass the detector.

It is fitted on speech alone. One that also learned from noises let more of the unseen ones through.
"""

import numpy as np

from edgesv.audio.keeping import to_clip
from edgesv.audio.samples import Intake
from edgesv.corpus.scenes import Augmenter
from edgesv.corpus.speakers import Speaker
from edgesv.corpus.workers import Workers
from edgesv.model.calibration import Check, Term, total
from edgesv.model.loading import Model, ModelSpec
from edgesv.training.calibration.terms import columns_of, fit_levels, rounded
from edgesv.training.noise_guard import example_tasks, some_talk
from edgesv.voices.hearing import hear
from edgesv.voices.voiceprint import AUDIO_RATE
from edgesv.voices.voicing import voicing

# The sides of speech on which other sounds lie.
DIRECTIONS = (
    *((name, 1) for name in ("murmur", "pitch", "sustain", "noise")),
    *((name, -1) for name in ("continuity", "periodicity", "sustain", "prominence", "articulation", "signal_to_noise")),
)
PERCENTILES = (75, 98)  # of speech, at which each term is 0 and 1


def fit_not_speech(
    model: Model, speakers: list[Speaker], augmenter: Augmenter, clips: int, seed: int, workers: Workers
) -> Check:
    tasks = example_tasks(model, speakers, augmenter, clips, seed)
    if not (rows := [cues for found in workers.map("voicing", _examples, tasks) for cues in found]):
        return Check()
    cues, terms = columns_of(rows), []
    for name, sign in DIRECTIONS:
        start, stop = np.percentile(sign * cues.get(name, np.zeros(1)), PERCENTILES)
        terms += [Term(name, *rounded([sign / (stop - start), sign * start, sign * stop]))] if stop > start else []
    return Check(tuple(terms), fit_levels(np.atleast_1d(total(tuple(terms), cues))))


def _examples(
    spec: ModelSpec, speakers: list[Speaker], augmenter: Augmenter, seed: tuple[int, int]
) -> list[dict[str, float]]:
    model, rng, found = spec.load(), np.random.default_rng(seed), []
    for speaker in speakers:
        talk = some_talk(rng, speaker, int(rng.uniform(4, 12) * model.sample_rate))
        heard = augmenter.scene(rng, 0.6, (18, 50), 0.2).record(rng, talk / 4)
        found.append(voicing(hear([to_clip(Intake(model.sample_rate, AUDIO_RATE).convert(heard))], model)))
    return list(filter(None, found))
