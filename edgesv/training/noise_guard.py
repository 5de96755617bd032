"""Fitting of the noise guard, on what the speech detector lets through of speech and of other sounds."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from edgesv.arrays import Array
from edgesv.corpus import acoustics
from edgesv.corpus.scenes import Augmenter
from edgesv.corpus.speakers import Speaker
from edgesv.corpus.workers import Workers
from edgesv.frontend.segments import hear_speech
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.model.loading import Model, ModelSpec
from edgesv.model.noise_guard import NoiseGuard, statistics_of, voice_independent
from edgesv.training.detector import CLIPS_PER_TASK, tones

NOISES_PER_CLIP = 3  # the detector stops most of them
LEAST_FRAMES = 40
FOLDS = 4
SHRINKAGE = 1000  # thousands of weights rest on a handful of recorded noises
# The rise starts beyond this percentile of speech in harsh scenes, and grows by SLOPE for each nat of log odds.
FREE_PERCENTILE = 97
SLOPE = 3.0


def fit_noise_guard(
    model: Model, speakers: list[Speaker], augmenter: Augmenter, clips: int, seed: int, workers: Workers
) -> NoiseGuard:
    if not (systems := voice_independent(model.systems)):
        return NoiseGuard()
    tasks = example_tasks(model, speakers, augmenter, clips, seed)
    examples = [example for found in workers.map("noise guard", _examples, tasks) for example in found]
    is_noise = np.array([flag for flag, _ in examples])
    if min(is_noise.sum(), (~is_noise).sum()) < FOLDS:
        workers.say("noise guard: left out, because too few examples passed the speech detector")
        return NoiseGuard()
    weights, bias = _fit(np.array([row for _, row in examples]), is_noise)
    parts = np.split(weights, np.cumsum([system.kernel.statistics_size for system in systems[:-1]], dtype=int))
    rounded = (tuple(float(f"{weight:.3g}") for weight in part) for part in parts)
    return NoiseGuard({system.name: row for system, row in zip(systems, rounded, strict=True)}, bias)


def some_talk(rng: np.random.Generator, speaker: Speaker, length: int) -> Array:
    return speaker.audio(int(rng.integers(max(1, speaker.samples - length))), length)


def example_tasks(
    model: Model, speakers: list[Speaker], augmenter: Augmenter, clips: int, seed: int
) -> list[tuple[ModelSpec, list[Speaker], Augmenter, tuple[int, int]]]:
    chosen = [speakers[i] for i in np.random.default_rng(seed).integers(len(speakers), size=clips)]
    starts = range(0, clips, CLIPS_PER_TASK)
    return [(model.spec(), chosen[at : at + CLIPS_PER_TASK], augmenter, (seed, at)) for at in starts]


def _fit(rows: Array, is_noise: Array) -> tuple[Array, float]:
    centre, spread = rows.mean(axis=0), rows.std(axis=0)
    spread += 0.1 * np.median(spread) + 1e-9
    rows = (rows - centre) / spread
    machine = LogisticRegression(alpha=SHRINKAGE, class_weight="balanced", max_iter=300)
    unseen = cross_val_predict(machine, rows, is_noise, cv=FOLDS, method="decision_function")
    weights = machine.fit(rows, is_noise).coef_[0] / spread
    bias = machine.intercept_[0] - weights @ centre - np.percentile(unseen[~is_noise], FREE_PERCENTILE)
    return SLOPE * weights, SLOPE * float(bias)


def _examples(
    spec: ModelSpec, speakers: list[Speaker], augmenter: Augmenter, seed: tuple[int, int]
) -> list[tuple[bool, Array]]:
    """Whether each is noise, and its statistics for one second. Both kinds share scenes, so a scene is no clue."""
    model, rng, found = spec.load(), np.random.default_rng(seed), []
    for speaker in speakers:
        length = int(rng.uniform(0.8, 3.5) * model.sample_rate)
        talk = some_talk(rng, speaker, length)
        scene = augmenter.scene(rng, 0.6, (3, 30), 0.3)
        for samples in (talk, *(_noise(rng, augmenter, length) for _ in range(NOISES_PER_CLIP))):
            frames = hear_speech(model.frontend, model.frontend_parameters, scene.record(rng, samples)).frames
            if len(frames) >= LEAST_FRAMES:
                statistics = np.concatenate([*statistics_of(model.systems, frames).values()])
                found.append((samples is not talk, statistics * (FRAME_RATE / len(frames))))
    return found


def _noise(rng: np.random.Generator, augmenter: Augmenter, length: int) -> Array:
    """Few kinds of recorded noise pass the detector, so they are varied widely, and made to come and go."""
    rate = augmenter.sample_rate
    if rng.random() < 0.25:
        sound = np.sum([tones(rng, length, rate) for _ in range(rng.integers(1, 4))], axis=0)
    else:
        sound = augmenter.noise(rng, 2 * length, babble=False)
    sound = np.resize(acoustics.change_speed(sound, np.exp(rng.uniform(-0.6, 0.6))), length)
    if rng.random() < 0.6:
        beats = np.arange(length) / (rate * rng.uniform(0.05, 0.5))
        decibels = rng.normal(0, rng.uniform(3, 12), int(beats[-1]) + 2)
        sound = sound * 10 ** (np.interp(beats, np.arange(len(decibels)), decibels) / 20)
    return (0.03 * sound / max(acoustics.rms(sound), 1e-9)).astype(np.float32)
