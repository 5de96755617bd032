"""Scores between the parts of one enrollment, from the statistics that building the voice needs anyway."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgesv.arrays import Array, unit_rows
from edgesv.model.calibration import Calibration
from edgesv.model.loading import Model
from edgesv.scoring.scorers import VectorScorer
from edgesv.voices.calibrator import Calibrator, Windows
from edgesv.voices.confirming import PIECE_SECONDS, ConfirmedVoices
from edgesv.voices.hearing import Hearing, clip_samples, evenly_cut
from edgesv.voices.measures import condition_measures
from edgesv.voices.pieces import enroll_system, half_edges, half_pieces
from edgesv.voices.voiceprint import Voiceprint

CONFIRMED_SECONDS = 15  # of each part, which bounds the confirming network's work
WORD_GAP_TICKS = 8
LEAST_HALVES = 2


@dataclass(frozen=True, eq=False)
class Part:
    hearing: Hearing
    chosen: Array  # a flag for each of the hearing's frames
    halves: list[Array]

    @cached_property
    def conditions(self) -> Array:
        return self.hearing.model.meter.accumulate(self.hearing.frames[self.chosen])

    @cached_property
    def embedding(self) -> Array:
        hearing, model = self.hearing, self.hearing.model
        assert model.confirmer
        clips = evenly_cut(hearing.clips, hearing.around(self.chosen, WORD_GAP_TICKS), CONFIRMED_SECONDS)
        samples = clip_samples(np.concatenate(clips), model)
        pieces = np.array_split(samples, max(1, round(len(samples) / (PIECE_SECONDS * model.sample_rate))))
        return unit_rows(np.sum([model.confirmer.embed(piece, model.sample_rate) for piece in pieces], axis=0))


def can_compare(model: Model) -> bool:
    return all(isinstance(system.scorer, VectorScorer) for system in model.systems)


def of_frames(hearing: Hearing, chosen: Array) -> Part:
    return Part(hearing, chosen, half_pieces(hearing.model, hearing.frames[chosen]))


def of_halves(hearing: Hearing, flags: Array) -> Part:
    return Part(hearing, np.repeat(flags, _half_lengths(hearing)), [own[flags] for own in hearing.halves])


def most_different_parts(hearing: Hearing) -> tuple[Part, Part] | None:
    """The half pieces on each side of the axis along which they differ most, the larger part first."""
    scorers = [system.scorer for system in hearing.model.systems if isinstance(system.scorer, VectorScorer)]
    each = zip(scorers, hearing.halves, strict=True)
    vectors = np.hstack([unit_rows(scorer.without_nuisance(scorer.vectors(own))) for scorer, own in each])
    vectors -= vectors.mean(axis=0)
    # A talker's turn lasts a while, and what one talker's words make of a half piece does not.
    vectors += (np.eye(len(vectors), k=1) + np.eye(len(vectors), k=-1)) @ vectors / 2
    axis = np.linalg.eigh(vectors @ vectors.T)[1][:, -1]
    side = axis > 0
    for _ in range(5):
        if side.any() and not side.all():
            side = axis > (axis[side].mean() + axis[~side].mean()) / 2
    larger = side if side.mean() >= 0.5 else ~side
    return (of_halves(hearing, larger), of_halves(hearing, ~larger)) if (~larger).sum() >= LEAST_HALVES else None


def compare(enrolled: Part, tested: Part) -> float:
    """The log-likelihood ratio of one part against a voice made of another."""
    model = enrolled.hearing.model
    scores = [
        system.score(theirs.sum(axis=0, keepdims=True), system.bank([enroll_system(system, ours)]))
        for system, ours, theirs in zip(model.systems, enrolled.halves, tested.halves, strict=True)
    ]
    sums = tested.conditions[None]
    window = Windows(model.meter.seconds(sums), np.stack(scores, axis=2), model.meter.measures(sums), np.zeros(1))
    measures = _typical_measures(model.deciding_calibration)
    measures |= condition_measures(model, enrolled.conditions)
    if not model.confirmer:
        return float(Calibrator(model.calibration, [measures], model.meter.names).apply(window).llr[0, 0])
    arrays = {f"{model.confirmer.key}.embedding": enrolled.embedding}
    confirmed = ConfirmedVoices(model, model.confirmer, [Voiceprint("part", model.id, 0.0, arrays, (), measures)])
    window = confirmed.extended(window, tested.embedding[None])
    return float(confirmed.calibrator.apply(window).llr[0, 0])


def mutual_score(first: Part, second: Part) -> float:
    return (compare(first, second) + compare(second, first)) / 2


def score_within(part: Part) -> float:
    """The mean score of each half of a part against the other."""
    early, middle = part.chosen & (np.cumsum(part.chosen) <= part.chosen.sum() // 2), len(part.halves[0]) // 2
    first = Part(part.hearing, early, [own[:middle] for own in part.halves])
    return mutual_score(first, Part(part.hearing, part.chosen & ~early, [own[middle:] for own in part.halves]))


def _half_lengths(hearing: Hearing) -> Array:
    return np.diff(half_edges(hearing.model, sum(len(speech.frames) for speech in hearing.speech)))


def _typical_measures(calibration: Calibration) -> dict[str, float]:
    """They stand in for a self-test, which a part is too short for."""
    fusion, voice = calibration.fusion, calibration.conditions.voice
    middles = np.mean([fusion.measure_lows, fusion.measure_highs], axis=0).tolist()
    return dict(zip(fusion.measures, middles, strict=True)) | dict(zip(voice.names, voice.centres, strict=True))
