"""A cosine voice is weights and a bias, as a collapsed linear SVM is."""

from edgesv.scoring.system import System
from edgesv_export.graph import Value
from edgesv_export.scorers import examples, unit
from edgesv_export.scorers.linear_svm import score, score_fixed

__all__ = ["enroll", "score", "score_fixed"]


def enroll(system: System, statistics: Value) -> dict[str, Value]:
    weights = unit(examples(system, statistics))
    return {"weights": weights, "bias": weights.slice(1, 0, 1) * 0.0}
