import numpy as np
from sklearn.linear_model import LinearRegression

from edgesv.arrays import Arrays
from edgesv.scoring.scorers.linear_svm import LinearSvm
from edgesv.scoring.system import System
from edgesv_export.graph import Value, ints
from edgesv_export.scorers import apply_estimator, centred_vectors, examples, unit, unit_vectors


def score(system: System, statistics: Value, voices: dict[str, Value]) -> Value:
    vectors, lengths = centred_vectors(system, statistics)
    # One window at a time, because onnxruntime repacks and pads a right operand of several columns at every call.
    return (voices["weights"] @ vectors.unsqueeze(2)).reshape(0, -1) / lengths + voices["bias"].reshape(-1)


def score_fixed(system: System, statistics: Value, voices: Arrays) -> Value:
    # skl2onnx would keep every support vector of an SVC. Collapsed, all the voices are one linear model.
    collapsed = LinearRegression()
    collapsed.coef_, collapsed.intercept_ = voices["weights"], voices["bias"][:, 0]
    return apply_estimator(collapsed, unit_vectors(system, statistics), voices["weights"].shape[1])


def enroll(system: System, statistics: Value) -> dict[str, Value]:
    """A voice for each row, from that one example. The background enters through its basis, so no inverse is kept."""
    scorer, x = system.scorer, examples(system, statistics)
    assert isinstance(scorer, LinearSvm) and scorer.settings.least_squares
    inverse, basis = scorer.background_inverse, statistics.graph.parameters(scorer.parameters)("basis")
    # The last column is the bias's.
    coordinates = np.column_stack([scorer.parameters["coordinates"], np.ones(len(inverse))])
    within = x.times_transposed(basis).op("Pad", ints(0, 0, 0, 1), 1.0)
    reduced, plain = within @ (coordinates.T @ inverse @ coordinates), coordinates.T @ inverse.sum(axis=1)
    ridge = 1 / (len(inverse) * scorer.settings.cost)
    own = (within @ plain[:, None] + 1.0) / (x.sum_of_squares(1, True) + (1 + ridge) - (reduced * within).sum(1, True))
    background = own * reduced + plain
    weights, bias = own * x - background.slice(1, 0, -1) @ basis, own - background.slice(1, -1)
    return (
        {"weights": unit(weights), "bias": bias * 0.0}
        if scorer.settings.unit_weights
        else {"weights": weights, "bias": bias}
    )
