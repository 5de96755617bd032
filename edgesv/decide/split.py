"""The one search for a second talker, in recordings, streams and enrollments.

A Viterbi search proposes a few divisions of the blocks. A fitted check weighs each one's two parts as wholes, and its
level is set by the share of lone talkers that it may cut.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from edgesv.arrays import Array
from edgesv.decide.speech import Talk
from edgesv.model import policy
from edgesv.model.calibration import Calibration, Check, total
from edgesv.voices.calibrator import Scores

# What a change of talker must gain, as shares of all that there is to gain. They only vary the proposals.
CHANGE_COSTS = (0.6, 0.3, 0.15, 0.07)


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
        alike[own] = ~found.own & (found.cues["louder"] < policy.QUIETER_DECIBELS)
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
    return found if found and check.fires(with_network(talk, found, household), rate) else None


def with_network(talk: Talk, found: Proposal, household: Sequence[int] | None) -> dict[str, float]:
    """The cues, with the confirming network's scores in place of the cheap stage's."""
    own, rest = talk.speech(found.own), talk.speech(~found.own)
    cues = found.cues | _compared("confirm", own.embedding @ rest.embedding, min(own.seconds, rest.seconds))
    # The whole's risk would cost another question.
    return cues | _scored(own.scores, rest.scores, own.scores.risk, household) if household else cues


def proposals(talk: Talk, household: Sequence[int] | None) -> list[Proposal]:
    if talk.seconds.sum() < 2 * policy.LEAST_TURN_SECONDS:
        return []
    pauses = np.minimum(talk.gaps / policy.TURN_GAP_SECONDS, 1)
    found = {
        own.tobytes(): own
        for evidence in _evidence(talk, household)
        for labels in _divisions(evidence, 1 / (1 + 3 * pauses))
        if min(talk.seconds @ labels, talk.seconds @ ~labels) >= policy.LEAST_TURN_SECONDS
        for own in [labels if household else _main_side(talk, labels)]
    }
    if not found:
        return []
    owns, model = np.array(list(found.values())), talk.bank.model
    sides, changes = np.concatenate([owns, ~owns]), owns[:, 1:] != owns[:, :-1]
    seconds = (sides @ talk.seconds).reshape(2, -1)
    columns = {
        "louder": _louder(talk, owns),
        "own.log_seconds": np.log(seconds[0]),
        "rest.log_seconds": np.log(seconds[1]),
        "changes": np.log(changes.sum(axis=1)),
        "pause": changes @ pauses / changes.sum(axis=1),
    }
    # Only whitened vectors are cheap enough for listening.
    for system in (s for s in model.vector_systems if household is None or s.settings.whitened_size):
        ours, theirs = np.split(talk.in_batches(sides, partial(talk.bank.signatures, systems=[system])), 2)
        columns |= _compared(system.name, (ours * theirs).sum(axis=1), seconds.min(axis=0))
    cues = [dict(zip(columns, row, strict=True)) for row in np.column_stack([*columns.values()]).tolist()]
    if household:
        *scores, whole = talk.cheap_scores(np.vstack([sides, talk.all]))
        cues = [
            known | _scored(scores[at], scores[at + len(owns)], whole.risk, household) for at, known in enumerate(cues)
        ]
    return list(map(Proposal, owns, cues))


def _compared(name: str, cosine: Any, seconds: Any) -> dict[str, Any]:
    """`seconds` is the shorter part's. A short one is unlike anything, so that says less."""
    return {f"likeness.{name}": cosine, f"unlikeness.{name}": (1 - cosine) * seconds / (1 + seconds)}


def _scored(own: Scores, rest: Scores, risk: list[float], household: Sequence[int]) -> dict[str, float]:
    """Both against one risk. A part's own would make a noisy word look like a stranger's."""
    voice = max(household, key=own.llr.__getitem__)
    return {"own": own.llr[voice] - risk[voice], "rest": rest.llr[voice] - risk[voice]}


def _louder(talk: Talk, own: Array) -> Array:
    """In decibels, than the rest."""
    return 10 * np.log10((own @ talk.energies) / (own @ talk.seconds) / (~own @ talk.energies) * (~own @ talk.seconds))


def _main_side(talk: Talk, labels: Array) -> Array:
    louder = _louder(talk, labels)
    is_main = louder > 0 if abs(louder) >= policy.QUIETER_DECIBELS else labels.mean() >= 0.5
    return labels if is_main else ~labels


def _evidence(talk: Talk, household: Sequence[int] | None) -> Iterator[Array]:
    """Series over the blocks that may be higher for one talker than for another."""
    loudness = _standardized(np.log(_smoothed(talk.energies / talk.seconds, 3)))
    turn = policy.blocks_in(policy.WINDOW_SECONDS[0])
    if household:
        scores = talk.block_scores[:, household]
        peaks = [_smoothed(column, turn).max() for column in scores.T]
        for voice in sorted({int(np.argmax(peaks)), int(scores.mean(axis=0).argmax())}):
            yield scores[:, voice]
            yield _standardized(scores[:, voice]) + loudness
        return
    yield loudness
    # With no voice to go by: the axes along which neighbourhoods of blocks differ most.
    near = np.abs(np.subtract.outer(*[np.arange(len(loudness))] * 2)) <= turn // 2
    vectors = talk.in_batches(near, talk.bank.signatures)
    vectors -= vectors.mean(axis=0)
    yield from np.linalg.eigh(vectors @ vectors.T)[1].T[-2:]


def _smoothed(values: Array, width: int) -> Array:
    return np.convolve(np.pad(values, width // 2, "edge"), np.ones(width) / width, "valid")


def _standardized(values: Array) -> Array:
    return (values - values.mean()) / (values.std() + 1e-9)


def _divisions(evidence: Array, costs: Array) -> Iterator[Array]:
    """With ever more changes. Each is true about the higher of two means."""
    means = _smoothed(evidence, 5)
    for share in CHANGE_COSTS:
        labels, middle = np.zeros(len(evidence), bool), (means.min() + means.max()) / 2
        for _ in range(2):
            gains = evidence - middle
            labels = best_labels(gains, costs * share * min(gains[gains > 0].sum(), -gains[gains < 0].sum()))
            if labels.all() or not labels.any():
                break
            middle = (evidence[labels].mean() + evidence[~labels].mean()) / 2
        yield labels


def best_labels(gains: Array, costs: Array) -> Array:
    """The (n,) booleans with the greatest sum of gains where true, less costs[i] for a change after item i."""
    low, high, turned = 0.0, float(gains[0]), []
    for gain, cost in zip(gains[1:].tolist(), costs.tolist(), strict=True):
        turned.append((high - cost > low, low - cost > high))
        low, high = max(low, high - cost), max(high, low - cost) + gain
    labels = [high > low]
    for changes in reversed(turned):
        labels.append(labels[-1] != changes[labels[-1]])
    return np.array(labels[::-1])
