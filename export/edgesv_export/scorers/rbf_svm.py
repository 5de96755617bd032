import numpy as np
from sklearn.svm import SVR

from edgesv.arrays import Arrays
from edgesv.scoring.system import System
from edgesv_export.graph import Value, concat
from edgesv_export.scorers import apply_estimator, unit_vectors


def _vectors(system: System, statistics: Value) -> Value:
    vectors = unit_vectors(system, statistics)
    if not system.settings.nap_rank:
        return vectors
    directions = statistics.graph.parameters(system.scorer.parameters)("nuisance")
    return vectors - vectors.times_transposed(directions) @ directions


def score(system: System, statistics: Value, voices: dict[str, Value]) -> Value:
    parameter, vectors = statistics.graph.parameters(system.scorer.parameters), _vectors(system, statistics)
    energies = vectors.sum_of_squares(1)

    def similarity(own_energies: Value, products: Value) -> Value:
        return ((products * 2.0 - own_energies.unsqueeze(-1) - energies) * system.scorer.settings.gamma).op("Exp")

    own = similarity(voices["own_energies"], voices["own"] @ vectors.T)
    products = vectors.times_transposed(parameter("basis")).times_transposed(parameter("coordinates")).T
    background = voices["background_duals"] @ similarity(parameter("energies"), products)
    return ((voices["own_duals"].unsqueeze(2) * own).sum(1) + background + voices["bias"]).T


def score_fixed(system: System, statistics: Value, voices: Arrays) -> Value:
    """The support vectors span few dimensions, so they are stored in those, which keeps every distance exact.

    Two more coordinates hold what lies outside the span: one the test vector's part, one a support vector's.
    """
    parameters, vectors = system.scorer.parameters, _vectors(system, statistics)
    own = voices["own"].reshape(-1, voices["own"].shape[2])
    span = np.linalg.qr(np.vstack([parameters["basis"], own[own.any(axis=1)]]).T)[0]
    inside = vectors @ span
    outside = (vectors.sum_of_squares(1, keep=True) - inside.sum_of_squares(1, keep=True)).op("Relu").op("Sqrt")
    features, background = concat([inside, outside, outside * 0.0], axis=1), parameters["basis"] @ span
    columns = []
    for voice in range(len(voices["bias"])):
        duals = np.concatenate([voices["own_duals"][voice], voices["background_duals"][voice]])
        places = np.vstack([voices["own"][voice] @ span, parameters["coordinates"] @ background])
        energies = np.concatenate([voices["own_energies"][voice], parameters["energies"]])
        rest = (energies - (places * places).sum(axis=1)).clip(min=0) ** 0.5
        machine = SVR(kernel="rbf")
        machine.support_ = np.flatnonzero(duals)
        machine.support_vectors_ = np.column_stack([places, 0 * rest, rest])[duals != 0]
        machine.dual_coef_, machine.intercept_ = duals[None, duals != 0], voices["bias"][voice]
        machine._gamma = system.scorer.settings.gamma
        columns.append(apply_estimator(machine, features, span.shape[1] + 2))
    return concat(columns, axis=1)
