"""The checks for a second talker, from made-up scenes in which one person talks, or two."""

import dataclasses
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from edgesv.api.enrollment_cleaning import enrollment_talk
from edgesv.arrays import Array
from edgesv.corpus import acoustics
from edgesv.corpus.scenes import Augmenter, excerpt
from edgesv.decide.judge import Judge
from edgesv.decide.recording import talk_of
from edgesv.decide.speech import Talk
from edgesv.decide.split import likeliest, proposals, with_network
from edgesv.model import policy
from edgesv.model.calibration import Check, total
from edgesv.model.loading import Model, ModelSpec
from edgesv.training.calibration.homes import Place
from edgesv.training.calibration.levels import ANY_RATE
from edgesv.training.calibration.terms import fit_check, fit_levels
from edgesv.training.calibration.trials import Visit
from edgesv.voices.bank import VoiceBank

RIGHT_SHARE = 0.85  # of the blocks, in a division that counts as the true one
DIRECTIONS = (
    *((name, 1) for name in ("own", "contrast", "louder", "pause", "own.log_seconds", "rest.log_seconds")),
    *((name, -1) for name in ("rest", "changes", "own.log_seconds")),
)
# Whether each scene of a speaker is an enrollment, and whether they are alone in it. The levels rest on those.
KINDS = (*[(False, True)] * 3, (False, False), (True, True), (True, False))


class Scene(NamedTuple):
    enrolling: bool
    lone: bool
    proposals: list[tuple[dict[str, float], bool]]  # the cues of each, and whether it is right


def scenes(spec: ModelSpec, found: Visit, augmenter: Augmenter) -> list[Scene]:
    model, home, rate = spec.load(), found.home, augmenter.sample_rate
    results: list[Scene] = []
    rng, places, talk_by = np.random.default_rng([*home.seed, 4]), home.scenes(augmenter), home.talk(rate)
    spots = [scene for place, scene in places.items() if place != Place.ELSEWHERE]

    def recorded(samples: Array) -> Array:
        spot = spots[rng.integers(len(spots))]
        return spot.record(rng, samples) if spot else samples

    for voice in found.voices:
        bank = VoiceBank(model, [voice])
        others = [name for name in talk_by if name != voice.name]
        alike = [name for name in others if home.are_alike(name, voice.name) is not False]
        for enrolling, lone in KINDS:
            other = talk_by[rng.choice(alike if alike and rng.random() < 0.8 else others)]
            seconds = rng.uniform(6, 24) if enrolling else np.exp(rng.uniform(np.log(3), np.log(14)))
            samples, owners = _mixture(rng, talk_by[voice.name], None if lone else other, seconds, rate, enrolling)
            # People enroll from several spots, too.
            parts = np.array_split(samples, 2 if enrolling and lone and rng.random() < 0.3 else 1)
            heard = np.concatenate([recorded(part) for part in parts])
            if enrolling and not model.can_compare:
                continue
            if talk := enrollment_talk(model, heard) if enrolling else talk_of(bank, heard):
                results += _described(talk, owners, enrolling, lone)
    return results


def _mixture(
    rng: np.random.Generator, owner: Array, other: Array | None, seconds: float, rate: int, enrolling: bool
) -> tuple[Array, Array]:
    """The samples, and for each whether it lies in the owner's turn. One talker's pieces are joined as two's are."""
    length, kind = min(int(seconds * rate), len(owner)), rng.random()
    own = excerpt(rng, owner, length)
    if other is None and kind < 0.6:
        return np.pad(own, rate // 4), np.ones(length + rate // 2, bool)
    theirs = own if other is None else excerpt(rng, other, length)
    first, second = np.sort(rng.uniform(0.15, 0.85, 2) * length).astype(int)
    turn = (np.arange(length) >= first) & (np.arange(length) < (length if rng.random() < 0.7 else second))
    step_db = rng.normal(0, 2) - (rng.uniform(0, 12) if other is None and rng.random() < 0.15 else 0)
    theirs = theirs * np.float32(acoustics.rms(own) / max(acoustics.rms(theirs), 1e-9) * 10 ** (step_db / 20))
    if other is not None and kind < 0.3:  # a television, which goes on behind the owner
        turn = (np.arange(length) >= first // 2) & (np.arange(length) < max(second, first // 2 + length // 3))
        if enrolling:  # it is heard in the pauses between sentences
            turn = (np.arange(length) + first) % (5 * rate) < 3.5 * rate
        return own * turn + theirs * np.float32(10 ** (-rng.uniform(7, 16) / 20)), turn
    turn ^= rng.random() < 0.5
    changes, gap = np.flatnonzero(np.diff(turn)) + 1, int(max(0, rng.uniform(-0.2, 0.6)) * rate)
    samples = np.insert(np.where(turn, own, theirs), changes.repeat(gap), 0)
    return np.pad(samples, rate // 4), np.pad(np.insert(turn, changes.repeat(gap), False), rate // 4)


def _described(talk: Talk, owners: Array, enrolling: bool, lone: bool) -> Iterator[Scene]:
    model, household = talk.bank.model, None if enrolling else [0]
    if not model.confirmer:
        found = proposals(talk, household)
    elif best := likeliest(talk, household, policy.SUSPICION_RATE):
        found = [with_network(talk, best, household)]
    else:
        found = []
    # The harm of a wrong cut is done to a lone talker who would have passed whole.
    if household and lone and not Judge(model.deciding_calibration, household, ANY_RATE)(talk.speech().scores).passes:
        return
    places = [np.array(block.numbers) * model.frontend.step for block in talk.blocks]
    if lone and enrolling:  # what is much quieter is dropped without a question, and the lesser part is not missed
        found = [one for one in found if one.cues["louder"] < policy.QUIETER_DECIBELS or one.own.mean() < 0.5]
    truth = np.array([owners[at].mean() > 0.5 for at in places])
    agreements = ((own == truth).mean() for own, _ in found)
    right = [max(share, (1 - share) * enrolling) >= RIGHT_SHARE for share in agreements]
    yield Scene(enrolling, lone, [(cues, flag) for (_, cues), flag in zip(found, right, strict=True)])


def fit_talker_check(model: Model, heard: list[Scene], enrolling: bool) -> Check:
    heard, names = [scene for scene in heard if scene.enrolling == enrolling], [s.name for s in model.systems]
    likeness = ("likeness", -1), ("unlikeness", 1)
    directions = [*DIRECTIONS, *((f"{cue}.{name}", sign) for cue, sign in likeness for name in (*names, "confirm"))]
    directions += [("changes", 1)] * enrolling
    options = [([cues for cues, right in scene.proposals if scene.lone or right], not scene.lone) for scene in heard]

    def fitted(rows: list[tuple[dict[str, float], bool]]) -> Check:
        return fit_check([cues for cues, _ in rows], np.array([flag for _, flag in rows], bool), directions)

    # In use only a scene's likeliest proposal counts, so a first fit on all of them picks those for the second.
    first = fitted([(cues, flag) for each, flag in options for cues in each])
    check = fitted([(max(each, key=partial(total, first.terms)), flag) for each, flag in options if each])
    highest = [max(map(partial(total, check.terms), each), default=0) for each, flag in options if not flag]
    return dataclasses.replace(check, levels=fit_levels(np.array(highest))) if check.terms else check
