"""Simulated homes, where the owner and every impostor share a device, a room and its noise."""

import dataclasses
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from typing import NamedTuple

import numpy as np

from edgesv.arrays import Array
from edgesv.corpus import acoustics
from edgesv.corpus.channels import Effect, random_channel, random_codec, real_codec
from edgesv.corpus.scenes import Augmenter, Scene
from edgesv.corpus.speakers import Speaker

GOOD_SECONDS = 40
LEAST_SECONDS = 8
MEMBERS = 8
ENROLLMENT_SECONDS = (20, 20, 20, 20, 12, 7, 4.5)
# Of audio. Each place hears every speaker say about one of each row.
TEST_SECONDS = ((0.7, 1.0, 1.0, 1.4), (1.7, 2.0, 2.5, 3.0), (3.0, 3.0, 3.0, 5.0, 10.0))
PAUSE_SECONDS = 0.5
ROOM_SHARE = 0.5
CHANNEL_SHARE = 0.45
AS_RECORDED_SHARE = 0.12
# Noise and echo hide much of what a channel does, so every third round has poor channels without them.
BARE_CHANNEL_ROUND = 3


class Place(IntEnum):
    """Where a test is spoken, compared with the enrollment."""

    SAME = 0
    ACROSS_THE_HOUSE = 1  # the same device and noise, but another spot
    ELSEWHERE = 2


class Clip(NamedTuple):
    speaker: str
    place: Place
    audio_seconds: float
    samples: Array


@dataclass(frozen=True)
class Home:
    """Only a description: its audio is made again from the seed wherever it is needed."""

    members: list[Speaker]
    seed: tuple[int, ...]
    as_recorded: bool
    bare_channel: bool = False
    mixed: bool = False  # no two of its members share a group

    def are_alike(self, first: str, second: str) -> bool | None:
        """Do they share sex and age? None where that is not known."""
        one, other = (next(member.group for member in self.members if member.name == name) for name in (first, second))
        return one == other if one and other and not self.mixed else None

    def is_ordinary(self, augmenter: Augmenter) -> bool:
        """Its own device has no poor channel."""
        scene = self.scenes(augmenter)[Place.SAME]
        return not (scene and scene.channel)

    def enrollments(self, augmenter: Augmenter) -> Iterator[tuple[str, Array]]:
        scene, rng = self.scenes(augmenter)[Place.SAME], np.random.default_rng([*self.seed, 1])
        for speaker, enrollment, _ in self._speech(augmenter.sample_rate):
            yield speaker.name, scene.record(rng, enrollment) if scene else enrollment

    def tests(self, augmenter: Augmenter, places: tuple[Place, ...] = tuple(Place)) -> Iterator[Clip]:
        scenes, rate = self.scenes(augmenter), augmenter.sample_rate
        for number, (speaker, _, rest) in enumerate(self._speech(rate)):
            for place in (place for place in places if place in scenes):
                rng, scene = np.random.default_rng([*self.seed, 2, number, place]), scenes[place]
                for seconds in (float(rng.choice(row)) for row in TEST_SECONDS):
                    start = int(rng.integers(max(1, len(rest) - int(seconds * rate))))
                    samples = rest[start : start + int(seconds * rate)]
                    if scene:
                        # Half are commands between pauses, and half are cut out of running speech.
                        pauses = (rng.uniform(0, PAUSE_SECONDS * rate, 2) * rng.integers(2)).astype(int)
                        samples = scene.record(rng, np.pad(samples, pauses))
                    yield Clip(speaker.name, place, seconds, samples)

    def talk(self, rate: int) -> dict[str, Array]:
        """What each member says in one sitting, apart from enrolling, as it was recorded."""
        talk = {}
        for speaker, _, (start, length) in self._spans(rate):
            edges = np.clip(np.cumsum([0, *speaker.session_samples]), start, start + length)
            longest = np.diff(edges).argmax()
            talk[speaker.name] = speaker.audio(edges[longest], edges[longest + 1] - edges[longest])
        return talk

    def _speech(self, rate: int) -> Iterator[tuple[Speaker, Array, Array]]:
        return ((who, who.audio(*enrollment), who.audio(*rest)) for who, enrollment, rest in self._spans(rate))

    def _spans(self, rate: int) -> Iterator[tuple[Speaker, tuple[int, int], tuple[int, int]]]:
        """The start and length of the enrollment, and of other audio, which is often of another session."""
        rng = np.random.default_rng([*self.seed, 3])
        for speaker in self.members:
            length = min(int(rng.choice(ENROLLMENT_SECONDS) * rate), speaker.samples // 2)
            wanted = min(int(3 * max(TEST_SECONDS[-1]) * rate), speaker.samples - length)
            first, second = np.sort(rng.integers(speaker.samples - length - wanted + 1, size=2)).tolist()
            if rng.random() < 0.5:
                yield speaker, (first, length), (second + length, wanted)
            else:
                yield speaker, (second + wanted, length), (first, wanted)

    def scenes(self, augmenter: Augmenter) -> dict[Place, Scene | None]:
        if self.as_recorded:
            return {Place.SAME: None}
        rng, rate = np.random.default_rng([*self.seed, 0]), augmenter.sample_rate

        def device(snr_db: float, channel_share: float) -> Scene:
            response = acoustics.microphone_response(rng, rate, rng.uniform(0, 4))
            channel = random_channel(rng, rate, real_codecs=True) if rng.random() < channel_share else ()
            return Scene(response, augmenter.noise(rng, 20 * rate), snr_db, channel)

        def in_a_room(scene: Scene) -> Scene:
            return dataclasses.replace(scene, response=np.convolve(scene.response, augmenter.room(rng)))

        if self.bare_channel:
            bare = dataclasses.replace(device(rng.uniform(40, 80), 0), channel=_harsh_channel(rng, rate))
            return {Place.SAME: bare, Place.ELSEWHERE: dataclasses.replace(bare, channel=())}
        own = device(rng.uniform(8, 30) if rng.random() < 0.5 else rng.uniform(30, 70), CHANNEL_SHARE)
        same = in_a_room(own) if rng.random() < ROOM_SHARE else own
        other = device(rng.uniform(2, 25), CHANNEL_SHARE / 2)
        elsewhere = in_a_room(other) if rng.random() < ROOM_SHARE else other
        if rng.random() < AS_RECORDED_SHARE:
            return {Place.SAME: None, Place.ACROSS_THE_HOUSE: in_a_room(device(70, 0)), Place.ELSEWHERE: elsewhere}
        return {Place.SAME: same, Place.ACROSS_THE_HOUSE: in_a_room(own), Place.ELSEWHERE: elsewhere}


def _harsh_channel(rng: np.random.Generator, rate: int) -> tuple[Effect, ...]:
    """MP3 at a low rate makes people more alike than any other channel tried, so it gets a share of its own."""
    kind = rng.random()
    if kind < 0.25:
        return (
            partial(
                real_codec,
                rate=rate,
                codec_rate=rate,
                kind="MP3",
                subtype="MPEG_LAYER_III",
                squeeze=rng.uniform(0.87, 0.99),
            ),
        )
    return (random_codec(rng, rate),) if kind < 0.35 else random_channel(rng, rate, real_codecs=True)


def plan_homes(speakers: list[Speaker], rounds: int) -> list[Home]:
    """In each round every speaker lives in one home, with both sexes of their kind. The first round is as recorded."""
    kinds: dict[str, list[Speaker]] = {}
    for speaker in sorted(speakers, key=lambda speaker: speaker.name):
        kinds.setdefault(re.sub(r"^[fm]\b", "", speaker.group), []).append(speaker)
    loners = [members[0] for members in kinds.values() if len(members) == 1]
    pools = [members for members in (*kinds.values(), loners) if len(members) > 1] or [speakers]
    homes = []
    for turn, (number, pool) in itertools.product(range(rounds), enumerate(pools)):
        shuffled = [pool[i] for i in np.random.default_rng([turn, number]).permutation(len(pool))]
        # Dealt out in turn, so that each home has as many of either sex.
        dealt, count = sorted(shuffled, key=lambda speaker: speaker.group), -(-len(pool) // MEMBERS)
        for part, members in enumerate(dealt[first::count] for first in range(count)):
            mixed = len({member.group for member in members}) == len(members)
            homes.append(Home(members, (turn, number, part), not turn, (turn + 1) % BARE_CHANNEL_ROUND == 0, mixed))
    return homes
