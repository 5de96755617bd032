from sklearn.linear_model import LinearRegression

from edgesv.arrays import Arrays
from edgesv.scoring.system import System
from edgesv_export.graph import Value
from edgesv_export.scorers import apply_estimator, centred_vectors, unit_vectors


def score(system: System, statistics: Value, voices: dict[str, Value]) -> Value:
    vectors, lengths = centred_vectors(system, statistics)
    # The voices go on the left, because onnxruntime repacks a right operand that is not constant at every call.
    return (voices["weights"] @ vectors.T).T / lengths + voices["bias"].reshape(-1)


def score_fixed(system: System, statistics: Value, voices: Arrays) -> Value:
    # skl2onnx would keep every support vector of an SVC. Collapsed, all the voices are one linear model.
    collapsed = LinearRegression()
    collapsed.coef_, collapsed.intercept_ = voices["weights"], voices["bias"][:, 0]
    return apply_estimator(collapsed, unit_vectors(system, statistics), voices["weights"].shape[1])
