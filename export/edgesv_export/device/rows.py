"""The layout of a block's sums and of a voice's row, and the scores of one against the other."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgesv.arrays import Array
from edgesv.model.loading import Model
from edgesv.scoring.system import System
from edgesv.voices.bank import VoiceBank
from edgesv.voices.lessons import with_lessons
from edgesv.voices.voiceprint import Voiceprint
from edgesv_export.graph import Value, concat
from edgesv_export.scoring_path import scorer_graphs, t_norm

# Blocks go to each slot in turn, a few at a time. Added up, the slots are pieces that a voice can be tested on.
SLOTS, SLOT_BLOCKS = 8, 6
NEVER = 1e9  # a score that nothing reaches


class Traits(NamedTuple):
    """The end of a row. Before it come each system's weights and bias."""

    risk: Value
    guard: Value
    clarity: Value
    dullness: Value
    tag: Value


def tag_of(model: Model) -> float:
    """A row with any other, such as one of zeros or of another model, is never accepted. It is exact in float32."""
    return float(int(model.id[:6], 16) + 1)


def sum_sizes(model: Model) -> list[int]:
    return [*(system.kernel.statistics_size for system in model.systems), model.meter.size]


def voice_sizes(model: Model) -> list[int]:
    weights = (s.settings.whitened_size or len(s.scorer.parameters["centre"]) for s in model.systems)
    return [*(size for length in weights for size in (length, 1)), *[1] * len(Traits._fields)]


def parts_of(model: Model, voices: Value) -> tuple[list[dict[str, Value]], Traits]:
    parts, count = voices.split(voice_sizes(model), axis=1), 2 * len(model.systems)
    each = [{"weights": parts[at], "bias": parts[at + 1]} for at in range(0, count, 2)]
    return each, Traits(*(part.reshape(-1) for part in parts[count:]))


def scores_of(system: System, statistics: Value, voices: dict[str, Value]) -> Value:
    """(windows, voices)."""
    if system.cohort_size:
        cohort = statistics.graph.parameters(system.cohort)
        voices = {name: concat([own, cohort(name)], axis=0) for name, own in voices.items()}
    return t_norm(system, scorer_graphs(system).score(system, statistics, voices))


def stored_rows(model: Model, voices: Sequence[Voiceprint]) -> Array:
    """(voices, d), with what they have learned."""
    learned, own = [with_lessons(voice, model) for voice in voices], VoiceBank(model, voices).calibrator
    names = [f"{system.name}.{part}" for system in model.systems for part in ("weights", "bias")]
    arrays = (np.array([voice.arrays[name] for voice in learned]) for name in names)
    traits = own.risks, own.guards, own.clarity, own.dullness, np.full(len(voices), tag_of(model))
    return np.column_stack([*arrays, *traits]).astype("<f4")
