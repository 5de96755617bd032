"""One file for each scorer, named as it is, with the graph form of its `score`.

A scorer that sums something of its own also has `accumulate`. An SVM also has `score_fixed`, which hands fixed
voices to skl2onnx. One that a device can enroll with has `enroll`.
"""

from typing import Any

import numpy as np
import skl2onnx

from edgesv.scoring import parts
from edgesv.scoring.system import System
from edgesv_export.graph import ML_OPSET, OPSET, Value


def centred_vectors(system: System, statistics: Value) -> tuple[Value, Value]:
    """And their lengths (windows, 1)."""
    vectors = parts.find("edgesv_export.kernels", system.settings.kernel["kind"]).vectors(system.kernel, statistics)
    parameter = statistics.graph.parameters(system.scorer.parameters)
    centred = vectors - parameter("centre")
    if system.settings.whitened_size:
        centred = centred.times_transposed(parameter("whitening"))
    return centred, ((centred * centred).sum(1, keep=True) + 1e-12).op("Sqrt")


def unit_vectors(system: System, statistics: Value) -> Value:
    vectors, lengths = centred_vectors(system, statistics)
    return vectors / lengths


def examples(system: System, statistics: Value) -> Value:
    """What a scorer enrolls from: the unit vectors, after NAP."""
    vectors = unit_vectors(system, statistics)
    if not len(system.scorer.parameters["nuisance"]):
        return vectors
    directions = statistics.graph.parameters(system.scorer.parameters)("nuisance")
    return vectors - vectors.times_transposed(directions) @ directions


def unit(rows: Value) -> Value:
    return rows / (rows.sum_of_squares(1, keep=True) + 1e-12).op("Sqrt")


def apply_estimator(estimator: Any, features: Value, size: int) -> Value:
    """A fitted scikit-learn regressor as nodes: (windows, size) -> (windows, targets)."""
    example = np.zeros((1, size), np.float32)
    converted = skl2onnx.to_onnx(estimator, example, name="svm", target_opset={"": OPSET, "ai.onnx.ml": ML_OPSET})
    return features.graph.inline(converted, features)
