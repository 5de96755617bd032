"""Random rooms, noises and microphones, from recordings where the user has them and synthetic otherwise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edgesv.arrays import Array
from edgesv.audio.files import read_audio
from edgesv.corpus import acoustics
from edgesv.corpus.channels import Effect, random_channel, through
from edgesv.corpus.readers import audio_files
from edgesv.corpus.speakers import Speaker
from edgesv.errors import DataError

MAX_RECORDINGS = 500
MAX_RECORDING_SECONDS = 180
TALKERS = 100


def pick(rng: np.random.Generator, recordings: Sequence[Array]) -> Array:
    return recordings[int(rng.integers(len(recordings)))]


def excerpt(rng: np.random.Generator, samples: Array, length: int) -> Array:
    """A random stretch. A recording that is too short repeats."""
    if len(samples) >= length:
        start = rng.integers(len(samples) - length + 1)
        return samples[start : start + length]
    return np.resize(np.roll(samples, rng.integers(len(samples))), length)


def read_recordings(source: Path | None, sample_rate: int) -> list[Array]:
    """One file, or an even sample of the files under a folder, so that memory stays bounded."""
    if source is None:
        return []
    paths = audio_files(source)
    paths = paths[:: 1 + len(paths) // MAX_RECORDINGS]
    recordings = [read_audio(path, sample_rate, stop=MAX_RECORDING_SECONDS) for path in paths]
    if not (recordings := [samples for samples in recordings if samples.any()]):
        raise DataError(f"{source}: no sound found there")
    return recordings


@dataclass(frozen=True)
class Scene:
    """One microphone in one place. Whatever passes through the same scene shares a channel."""

    response: Array
    noise: Array
    snr_db: float
    channel: tuple[Effect, ...] = ()

    def record(self, rng: np.random.Generator, samples: Array) -> Array:
        wet = acoustics.convolve(samples, self.response)
        return through(self.channel, acoustics.add_noise(wet, excerpt(rng, self.noise, len(samples)), self.snr_db))


@dataclass(frozen=True)
class Augmenter:
    sample_rate: int
    noises: Sequence[Array] = ()
    rooms: Sequence[Array] = ()
    talkers: Sequence[Array] = ()

    def with_talkers(self, speakers: Sequence[Speaker], seed: int) -> "Augmenter":
        """The same, able to make babble from these speakers."""
        rng = np.random.default_rng(seed)
        chosen = rng.permutation(len(speakers))[:TALKERS].tolist()
        return replace(self, talkers=[speakers[i].speech_excerpt(rng, 6 * self.sample_rate) for i in chosen])

    def room(self, rng: np.random.Generator) -> Array:
        if not self.rooms or rng.random() < 0.35:
            return acoustics.room_response(rng, self.sample_rate)
        # Stretching a response makes a larger or smaller room; weakening its tail moves the talker closer.
        room = acoustics.change_speed(pick(rng, self.rooms), rng.uniform(0.75, 1.35))
        room = room[: self.sample_rate].copy()
        room[int(np.argmax(np.abs(room))) + self.sample_rate // 400 :] *= min(1, rng.uniform(0.3, 1.5))
        return room

    def noise(self, rng: np.random.Generator, length: int, babble: bool = True) -> Array:
        kind = rng.random()
        if kind < 0.2 and babble and self.talkers:
            voices = [self.talkers[i] for i in rng.integers(len(self.talkers), size=rng.integers(4, 12))]
            crowd = np.sum([excerpt(rng, voice, length) / acoustics.rms(voice) for voice in voices], axis=0)
            return acoustics.convolve(crowd, self.room(rng))
        if kind > 0.8 or not self.noises:
            return acoustics.coloured_noise(rng, length)
        speed = rng.uniform(0.8, 1.4)
        source = excerpt(rng, pick(rng, self.noises), round(length * speed) + 8)
        noise = acoustics.change_speed(source, speed)[:length]
        return acoustics.convolve(noise, acoustics.microphone_response(rng, self.sample_rate))

    def scene(
        self, rng: np.random.Generator, room_share: float, snr_db: tuple[float, float], channel_share: float = 0.0
    ) -> Scene:
        response = acoustics.microphone_response(rng, self.sample_rate, rng.uniform(0, 4))
        if rng.random() < room_share:
            response = np.convolve(response, self.room(rng))
        channel = random_channel(rng, self.sample_rate) if rng.random() < channel_share else ()
        return Scene(response, self.noise(rng, 20 * self.sample_rate), rng.uniform(*snr_db), channel)


def make_augmenter(sample_rate: int, noise: Path | None, rooms: Path | None) -> Augmenter:
    return Augmenter(sample_rate, read_recordings(noise, sample_rate), read_recordings(rooms, sample_rate))
