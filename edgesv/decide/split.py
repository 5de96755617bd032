"""The one search for a second talker, in recordings, streams and enrollments.

A search proposes divisions of the blocks. A fitted check weighs each one's two parts as wholes, and its
level is set by the share of lone talkers that it may cut.
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from edgesv.arrays import Array
from edgesv.decide.division import contrast, divided, like_levels, likeness
from edgesv.decide.speech import Talk
from edgesv.model import policy
from edgesv.model.calibration import Calibration, Check, total
from edgesv.scoring.system import System
from edgesv.voices.calibrator import Scores

# Of contrast, for a change of talker within speech and at a pause. They only steer the search, and decide nothing.
CHANGE_COSTS = (4.0, 2.0)


class Proposal(NamedTuple):
    own: Array  # a flag for each block
    cues: dict[str, float]


class Split(NamedTuple):
    own: Array  # true throughout for a lone talker
    alike: Array  # the rest, less what is much quieter


def split(talk: Talk, household: Sequence[int] | None, rate: float = policy.CUT_RATE) -> Split:
    """The own blocks are an enrolled voice's, or without a household the main talker's.

    They are searched again, and with cause: a cut may have left some, or a television hidden a second person.
    """
    own, alike = talk.all.copy(), ~talk.all
    while found := _confirmed(talk.only(own), household, rate):
        is_alike = found.cues["louder"] < policy.QUIETER_DECIBELS
        # With no voice to go by, some part is always quieter than what is left.
        if not (household or is_alike or (own | alike).all()):
            break
        alike[own] = ~found.own & is_alike
        own[own] = found.own
        if household:
            rate = max(rate, policy.DOUBT_RATE)
    return Split(own, alike)


def check_of(calibration: Calibration, household: Sequence[int] | None) -> Check:
    return calibration.second_voice if household is None else calibration.split


def likeliest(talk: Talk, household: Sequence[int] | None, rate: float) -> Proposal | None:
    """By the cheap stage, if its check fires at that rate."""
    check = check_of(talk.bank.model.calibration, household)
    best = max(proposals(talk, household), key=lambda found: total(check.terms, found.cues), default=None)
    return best if best and check.fires(best.cues, rate) else None


def _confirmed(talk: Talk, household: Sequence[int] | None, rate: float) -> Proposal | None:
    model = talk.bank.model
    if not model.confirmer or rate >= policy.SUSPICION_RATE:
        return likeliest(talk, household, rate)
    found, check = likeliest(talk, household, policy.SUSPICION_RATE), check_of(model.deciding_calibration, household)
    found = found and with_network(talk, found, household)
    return found if found and check.fires(found.cues, rate) else None


def with_network(talk: Talk, found: Proposal, household: Sequence[int] | None) -> Proposal:
    """With the confirming network's scores, and its choice of side, in place of the cheap stage's."""
    own, rest = talk.speech(found.own), talk.speech(~found.own)
    cues = found.cues | _compared("confirm", own.embedding @ rest.embedding, min(own.seconds, rest.seconds))
    # The whole's risk would cost another question.
    return _sided(talk, Proposal(found.own, cues), household, (own.scores, rest.scores) if household else ())


def proposals(talk: Talk, household: Sequence[int] | None) -> list[Proposal]:
    model = talk.bank.model
    if not (found := _divisions(talk, model.likeness_systems)):
        return []
    sides = np.array([side for own, _ in found for side in (own, ~own)])
    for system in model.likeness_systems if household else model.vector_systems:
        vectors = talk.signatures(sides, [system])
        for (own, cues), one, other in zip(found, vectors[::2], vectors[1::2], strict=True):
            cues |= _compared(system.name, one @ other, min(talk.seconds @ own, talk.seconds @ ~own))
    scores = talk.cheap_scores(np.vstack([sides, talk.all])) if household else []
    found = [_sided(talk, one, household, scores[2 * at : 2 * at + 2] + scores[-1:]) for at, one in enumerate(found)]
    # A loud word or two is no main talker.
    return [
        one for one in found if household or one.own.mean() >= 0.5 or talk.seconds @ one.own >= policy.USUAL_SECONDS
    ]


def _divisions(talk: Talk, systems: Sequence[System]) -> list[Proposal]:
    """One by the voices, and one by the levels too, since a quieter talker behind both sides makes them alike."""
    least = policy.blocks_in(policy.LEAST_TURN_SECONDS)
    if len(talk.blocks) < 2 * least:
        return []
    pauses = np.minimum(talk.gaps / policy.TURN_GAP_SECONDS, 1)
    levels, costs = like_levels(np.log(talk.energies / talk.seconds)), np.interp(pauses, (0, 1), CHANGE_COSTS)
    voices = likeness(talk.signatures(np.eye(len(levels), dtype=bool), systems)) if systems else levels
    sides = (divided(alike, costs, least) for alike in (voices, voices + levels))
    weighed = voices * _counted_share(talk)
    return [
        Proposal(side, {"contrast": contrast(weighed, side), "changes": np.log(len(at)), "pause": pauses[at].mean()})
        for side in {(side ^ side[0]).tobytes(): side for side in sides}.values()
        if min(talk.seconds @ side, talk.seconds @ ~side) >= policy.LEAST_TURN_SECONDS
        for at in np.diff(side).nonzero()
    ]


def _sided(talk: Talk, found: Proposal, household: Sequence[int] | None, scores: Sequence[Scores]) -> Proposal:
    """With the side that scores higher as its own, or else the main talker's. `scores` has both, and any whole."""
    own, cues = found.own, dict(found.cues)
    if household:
        first, voice = max(itertools.product((0, 1), household), key=lambda at: scores[at[0]].llr[at[1]])
        # Both against one risk. A part's own would make a noisy word look like a stranger's.
        whole = scores[2] if len(scores) > 2 else scores[first]
        risk, own = whole.risk[voice] + whole.guard[voice], own ^ bool(first)
        cues |= {"own": scores[first].llr[voice] - risk, "rest": scores[1 - first].llr[voice] - risk}
    else:
        louder = _louder(talk, own)
        own = own ^ (louder < 0 if abs(louder) >= policy.QUIETER_DECIBELS else own.mean() < 0.5)
    seconds = talk.seconds * _counted_share(talk)
    lengths = {"own.log_seconds": np.log(seconds @ own), "rest.log_seconds": np.log(seconds @ ~own)}
    return Proposal(own, cues | lengths | {"louder": _louder(talk, own)})


def _counted_share(talk: Talk) -> float:
    """Evidence grows with length, until a mere change of seat would prove a second talker."""
    return min(1.0, policy.MOST_EVIDENCE_SECONDS / float(talk.seconds.sum()))


def _compared(name: str, cosine: Any, seconds: Any) -> dict[str, Any]:
    """`seconds` is the shorter part's. A short one is unlike anything, so that says less."""
    return {f"likeness.{name}": cosine, f"unlikeness.{name}": (1 - cosine) * seconds / (1 + seconds)}


def _louder(talk: Talk, own: Array) -> float:
    """In decibels, than the rest."""
    ours, theirs = (side @ talk.energies / (side @ talk.seconds) for side in (own, ~own))
    return float(10 * np.log10(ours / theirs))
