"""enroll.onnx: edgesv.voices.building, from sums that were added up, and without enrollment's checks."""

import numpy as np
import onnx

from edgesv.api.recorder import MIN_SECONDS
from edgesv.frontend.conditions import MEASURES, TELEPHONE_TREBLE
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.model.calibration import DULLNESS, LOG_SECONDS, ODDNESS, STRANGENESS, total
from edgesv.model.loading import Model
from edgesv.scoring.system import System
from edgesv.voices.calibrator import WORST_SCORE
from edgesv_export.calibrator import measures
from edgesv_export.device.rows import NEVER, SLOTS, scores_of, sum_sizes, tag_of, voice_sizes
from edgesv_export.graph import Value, concat, ints
from edgesv_export.scoring_path import scorer_graphs, self_contained

# Which slots make the whole, and each half.
GROUPS = np.vstack([np.ones(SLOTS), np.arange(SLOTS) % 2 == 0, np.arange(SLOTS) % 2 == 1]).astype(np.float32)


def measure_names(model: Model) -> set[str]:
    return {*MEASURES, LOG_SECONDS, *(f"{system.name}.consistency" for system in model.systems)}


def enroll_graph(model: Model) -> onnx.ModelProto:
    graph, sizes = self_contained(model), sum_sizes(model)
    *statistics, conditions = graph.input("sums", [SLOTS * sum(sizes)]).reshape(SLOTS, -1).split(sizes, axis=1)
    frames, found = conditions.slice(1, 0, 1), measures(model.meter, conditions.sum(0))
    seconds = frames.sum(0) / FRAME_RATE
    cues = dict(zip(MEASURES, found.split([1] * len(MEASURES)), strict=True)) | {LOG_SECONDS: seconds.op("Log")}
    # Each half is tried on the other's slots, by their shares of its speech.
    tried = frames * GROUPS[:0:-1].T
    row = []
    for system, slots in zip(model.systems, statistics, strict=True):
        voices = _enrolled(system, graph.constant(GROUPS) @ slots)
        row += [voices[name][:1].reshape(-1) for name in ("weights", "bias")]
        scores = scores_of(system, slots, {name: own[1:] for name, own in voices.items()})
        cues[f"{system.name}.consistency"] = ((scores * tried).sum(0) / tried.sum(0)).mean(0, keep=True)
    voice = concat(
        [
            *row,
            *_traits(model, cues, (found @ model.meter.dulling).reshape(1)),
            graph.constant(np.array([tag_of(model)])),
        ],
        axis=0,
    )
    is_sound = (seconds >= MIN_SECONDS) * (abs(voice) < NEVER).least(0)
    graph.output("voice", is_sound.pick(voice, 0.0), [sum(voice_sizes(model))])
    return graph.model("edgesv enrollment")


def _enrolled(system: System, statistics: Value) -> dict[str, Value]:
    voices: dict[str, Value] = scorer_graphs(system).enroll(system, statistics)
    if share := system.settings.voice_cohort_share:
        likeness = voices["weights"].times_transposed(statistics.graph.parameters(system.cohort)("weights"))
        nearest = statistics.graph.node("TopK", [likeness, ints(system.cohort_top)], outputs=2)[0]
        voices["bias"] = voices["bias"] - nearest.mean(1, keep=True) * share
    return voices


def _traits(model: Model, cues: dict[str, Value], dullness: Value) -> list[Value]:
    """As edgesv.voices.calibrator.Calibrator has them."""
    calibration, ordinary, zero = model.calibration, model.calibration.ordinary, dullness * 0.0
    centred = concat([cues[name] for name in ordinary.names], axis=0) - np.array(ordinary.centre)
    strangeness = ((centred @ np.array(ordinary.whitening)).sum_of_squares(0, keep=True).op("Sqrt") + 1e-6).op("Log")
    risk = zero + total(calibration.risk, cues | {DULLNESS: dullness, STRANGENESS: strangeness})
    guard = zero + total(calibration.risk, {ODDNESS: (strangeness.op("Relu") / ordinary.spread).op("Tanh")})
    if not calibration.telephone_band:
        guard = guard + (cues["treble"] < TELEPHONE_TREBLE) * -WORST_SCORE
    clear, dull = calibration.clear_voices or (-NEVER, -NEVER)
    return [risk, guard, ((dull - dullness) / max(dull - clear, 1e-6)).op("Clip", 0.0, 1.0), dullness]
