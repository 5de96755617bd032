"""Recordings in which an owner, a stranger of the same sex or both talk, and who spoke when."""

from functools import cache
from typing import NamedTuple

import numpy as np

from edgesv.corpus import acoustics
from edgesv.corpus.readers import read_corpus
from edgesv.corpus.speakers import loud_frames

RATE, STEP = 16000, 160
GAP_SECONDS, EDGE_SECONDS = 0.3, 0.4
TELEVISION_DB = 10
FLOOR_DB = 50


class Person(NamedTuple):
    name: str
    group: str
    enrollment: np.ndarray
    talk: np.ndarray
    neighbour: np.ndarray | None = None  # a third person's talk


class Scene(NamedTuple):
    samples: np.ndarray
    # For each 10 ms: is the owner speaking, and is the stranger speaking outside the owner's turn?
    owner: np.ndarray
    stranger: np.ndarray
    turn: tuple[float, float]  # the owner's, in seconds


@cache
def read_people(folder):
    """Each speaker's first enrollment, and the 3 s trials of their last recording end to end."""
    corpus, people = read_corpus(folder), []
    for name, utterances in corpus.by_speaker().items():
        enrollments = [u for u in utterances if "enroll" in u.name]
        tests = [u for u in utterances if "-3s-" in u.name]
        tests = [u for u in tests if u.path == tests[-1].path]
        if enrollments and len(tests) >= 3:
            talk = np.concatenate([u.read(RATE) for u in tests])
            people.append(Person(name, corpus.group(name), enrollments[0].read(RATE), talk))
    return people


def pairs(rng, people, count):
    """Owners in turn, each with a stranger of their group."""
    others = {p.name: [q for q in people if q.group == p.group and q is not p] for p in people}
    owners = [person for person in people if others[person.name]]
    for index in range(count):
        owner = owners[index % len(owners)]
        stranger = others[owner.name][rng.integers(len(others[owner.name]))]
        thirds = [person for person in people if person is not owner and person is not stranger]
        yield owner, stranger._replace(neighbour=thirds[index % len(thirds)].talk)


def say(rng, person, seconds):
    """So long a stretch that starts and ends in speech, at a set level, and which of its frames are speech."""
    loud, frames = loud_frames(person.talk, RATE), round(seconds * RATE / STEP)
    if not len(starts := np.flatnonzero(loud[:-frames] & loud[frames:])):
        return say(rng, person._replace(talk=np.tile(person.talk, 2)), seconds)
    start = rng.choice(starts)
    samples, speech = person.talk[start * STEP : (start + frames) * STEP], loud[start : start + frames]
    return samples * np.float32(0.03 / acoustics.rms(samples[np.repeat(speech, STEP)])), speech


def in_turn(rng, owner, stranger, turns, gap=GAP_SECONDS):
    """`turns` lists (whether it is the owner's, seconds)."""
    samples, own, other, turn = [], [], [], (0.0, 0.0)
    for index, (owners, seconds) in enumerate(turns):
        pause = np.zeros(round((gap if index else EDGE_SECONDS) * RATE / STEP), bool)
        sound, speech = say(rng, owner if owners else stranger, seconds)
        samples += [np.zeros(len(pause) * STEP, np.float32), sound]
        own += [pause, speech & owners]
        other += [pause, speech & (not owners)]
        if owners:
            stop = sum(map(len, samples)) / RATE
            turn = (stop - len(sound) / RATE, stop)
    return _finished(rng, *map(np.concatenate, (samples, own, other)), turn)


def over_television(rng, talker, television):
    before, seconds, after = rng.uniform(2, 3), rng.uniform(2, 3), rng.uniform(2, 3)
    samples, other = say(rng, television, before + seconds + after)
    sound, speech = say(rng, talker, seconds)
    start, own, other = round(before * RATE / STEP), np.zeros(len(other), bool), other.copy()
    samples = samples * np.float32(10 ** (-TELEVISION_DB / 20))
    samples[start * STEP : start * STEP + len(sound)] += sound
    own[start : start + len(speech)], other[start : start + len(speech)] = speech, False
    return _finished(rng, samples, own, other, (before, before + seconds))


def over_a_programme(rng, owner, stranger, turns):
    """The turns, over a third person who talks before, behind and after them."""
    scene = in_turn(rng, owner, stranger, turns)
    before, after = (round(rng.uniform(2, 3) * RATE / STEP) for _ in range(2))
    own, other = (np.pad(flags, (before, after)) for flags in (scene.owner, scene.stranger))
    programme, _ = say(rng, stranger._replace(talk=np.tile(stranger.neighbour, 2)), len(own) * STEP / RATE)
    samples = np.pad(scene.samples, (before * STEP, after * STEP)) + programme * np.float32(10 ** (-TELEVISION_DB / 20))
    return _finished(rng, samples, own, other, tuple(time + before * STEP / RATE for time in scene.turn))


def _both_over_a_programme(rng, *who):
    turns = [(False, rng.uniform(1.5, 3)), (True, rng.uniform(2, 3))]
    return over_a_programme(rng, *who, turns[:: rng.choice((1, -1))])


def _finished(rng, samples, own, other, turn):
    tail = round(EDGE_SECONDS * RATE / STEP)
    samples = np.pad(samples, (0, tail * STEP))
    samples = acoustics.add_noise(samples, rng.standard_normal(len(samples), np.float32), FLOOR_DB)
    return Scene(samples, np.pad(own, (0, tail)), np.pad(other, (0, tail)), turn)


def _stranger_over_television(rng, owner, stranger):
    scene = over_television(rng, stranger, stranger._replace(talk=stranger.enrollment))
    return scene._replace(owner=scene.owner & False, stranger=scene.owner | scene.stranger)


SCENES = {
    "stranger first": lambda rng, *who: in_turn(rng, *who, [(False, rng.uniform(3, 5)), (True, rng.uniform(2, 4))]),
    "owner first": lambda rng, *who: in_turn(rng, *who, [(True, 1.5), (False, 3)]),
    "owner alone": lambda rng, *who: in_turn(rng, *who, [(True, 7)]),
    "television": over_television,
    "stranger alone": lambda rng, *who: in_turn(rng, *who, [(False, 7)]),
    "stranger over television": _stranger_over_television,
    "takeover": lambda rng, *who: in_turn(rng, *who, [(True, 6), (False, 12)], gap=0),
    "stranger before a long turn": lambda rng, *who: in_turn(rng, *who, [(False, 4), (True, 25)]),
    "long turn": lambda rng, *who: in_turn(rng, *who, [(True, 30)]),
    "both over television": _both_over_a_programme,
    "longer over television": lambda rng, *who: over_a_programme(rng, *who, [(True, rng.uniform(4, 6))]),
    "no pause before the owner": lambda rng, *who: in_turn(rng, *who, [(False, 4), (True, 3)], gap=0),
    "a stranger's last word": lambda rng, *who: in_turn(rng, *who, [(True, 2), (False, 1.2)]),
}
