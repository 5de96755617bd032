"""Training of the front end's speech detector, and of the mean that mean subtraction starts from."""

import dataclasses
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from edgesv.arrays import Array, Arrays
from edgesv.corpus import acoustics
from edgesv.corpus.channels import random_channel, through
from edgesv.corpus.scenes import Augmenter
from edgesv.corpus.speakers import Speaker, loud_frames
from edgesv.corpus.workers import Workers
from edgesv.frontend.activity import ActivityCues
from edgesv.frontend.features import FeatureStream
from edgesv.frontend.segments import hear_speech
from edgesv.frontend.spectra import DELTA_REACH, FrontEndSettings

HIDDEN_UNITS = 96
CLIPS_PER_TASK = 50
KEPT_FRAMES = 0.4
EPOCHS = 10
CHANNEL_SHARE = 0.25


def train_detector(
    speakers: list[Speaker], frontend: FrontEndSettings, augmenter: Augmenter, clips: int, seed: int, workers: Workers
) -> Arrays:
    rng = np.random.default_rng(seed)
    shares = np.array([speaker.samples for speaker in speakers])
    chosen = [speakers[i] for i in rng.choice(len(speakers), clips, p=shares / shares.sum())]
    plain = dataclasses.replace(frontend, mean_subtraction_seconds=0.0, spectra=False)
    tasks = [(chosen[at : at + CLIPS_PER_TASK], plain, augmenter, (seed, at)) for at in range(0, clips, CLIPS_PER_TASK)]
    cues, labels = map(np.concatenate, zip(*workers.map("detector examples", _examples, tasks), strict=True))
    spread = cues.std(axis=0) + 1e-3
    cues /= spread
    # Small corpora need as many updates as large ones do.
    batch = int(np.clip(len(cues) // 1000, 32, 512))
    machine = MLPClassifier((HIDDEN_UNITS,), alpha=1e-3, batch_size=batch, max_iter=EPOCHS, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), workers.bar("detector", 2) as advance:
        machine.fit(cues, labels)
        advance()
        machine.set_params(warm_start=True, max_iter=2, learning_rate_init=1e-4).fit(cues, labels)
        advance()
    workers.say(f"detector: loss {machine.loss_:.3f}")
    parameters = {
        "hidden": machine.coefs_[0] / spread[:, None],
        "hidden_bias": machine.intercepts_[0],
        "output": machine.coefs_[1][:, 0],
        "output_bias": machine.intercepts_[1],
    }
    heard = [
        hear_speech(plain, parameters, speaker.audio(0, 10 * plain.sample_rate)).frames for speaker in chosen[:100]
    ]
    return {**parameters, "mean": np.concatenate(heard)[:, : plain.cepstra].mean(axis=0)}


def _examples(
    speakers: list[Speaker], frontend: FrontEndSettings, augmenter: Augmenter, seed: tuple[int, int]
) -> tuple[Array, Array]:
    rng = np.random.default_rng(seed)
    all_cues, all_labels = [], []
    for speaker in speakers:
        samples, labels = _clip(rng, speaker, frontend, augmenter)
        # Cue 0 belongs to a frame before the stream's start, and a frame's middle lies in its second 10 ms.
        cues = _cues(samples, frontend)[DELTA_REACH * frontend.deltas :]
        count = min(len(cues), len(labels) - 1)
        kept = np.flatnonzero(rng.random(count) < KEPT_FRAMES)
        all_cues.append(cues[kept])
        all_labels.append(labels[1:][kept])
    return np.concatenate(all_cues), np.concatenate(all_labels)


def _cues(samples: Array, frontend: FrontEndSettings) -> Array:
    make_cues, found = ActivityCues(frontend.mel_bands), []

    def record(log_mel: Array, count: int) -> Array:
        found.append(make_cues(log_mel, count)[0])
        return np.ones(count, bool)  # so that no hop is skipped as quiet

    FeatureStream(frontend, {}, record).read_all(samples)
    return np.concatenate(found)


def _clip(
    rng: np.random.Generator, speaker: Speaker, frontend: FrontEndSettings, augmenter: Augmenter
) -> tuple[Array, Array]:
    """A few seconds that may start in mid-word, in noise or in digital silence, and which frames are speech."""
    rate = frontend.sample_rate
    length = int(rng.uniform(1.5, 6) * rate)
    lead = np.zeros(rng.choice([0, int(rng.integers(rate))]), np.float32)
    if rng.random() < 0.3:
        sound = augmenter.noise(rng, length, babble=False) if rng.random() < 0.6 else tones(rng, length, rate)
        if rng.random() < 0.4:
            sound = acoustics.convolve(sound, augmenter.room(rng))
        samples = np.concatenate([lead, sound])
        samples = acoustics.add_noise(samples, acoustics.coloured_noise(rng, len(samples)), rng.uniform(10, 80))
        if rng.random() < CHANNEL_SHARE:
            samples = through(random_channel(rng, rate), samples)
        return samples, np.zeros(len(samples) // frontend.step, bool)
    start = int(rng.integers(max(1, speaker.samples - length)))
    clean = np.concatenate([lead, acoustics.change_speed(speaker.audio(start, length), rng.choice([1, 1, 0.92, 1.1]))])
    scene = augmenter.scene(rng, 0.4, (0, 25) if rng.random() < 0.6 else (25, 90), CHANNEL_SHARE)
    samples = scene.record(rng, clean)
    if rng.random() < 0.2:
        samples[: rng.integers(len(lead) + 1)] = 0
    return samples, loud_frames(clean, rate)


def tones(rng: np.random.Generator, length: int, rate: int) -> Array:
    """Harmonic sounds that are not speech: mains hum, beeps, held notes, and wails above any speaking pitch."""
    time = np.arange(length) / rate
    kind = rng.integers(3)
    if kind == 0:
        pitch, loudness = np.full(length, rng.choice([50.0, 60.0, 100.0, 120.0])), np.ones(length)
    else:
        note = (time / rng.uniform(0.15, 1.0)).astype(int)
        pitch = np.exp(rng.uniform(np.log(100 if kind == 1 else 480), np.log(1500), note[-1] + 1))[note]
        if kind == 2:
            pitch *= 1 + rng.uniform(0, 0.15) * np.sin(2 * np.pi * rng.uniform(0.5, 5) * time)
        loudness = (rng.random(note[-1] + 1) < 0.75)[note] * 1.0
    phase = (2 * np.pi * (np.cumsum(pitch) / rate % 1)).astype(np.float32)
    slope = rng.uniform(0.5, 2.5)
    harmonics = range(1, rng.choice([2, 6, 20]))
    partials = [np.sin(k * phase) * (k * pitch < rate / 2) * (rng.uniform(0.2, 1) / k**slope) for k in harmonics]
    return (np.sum(partials, axis=0) * loudness).astype(np.float32)
