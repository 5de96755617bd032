"""What the linear and the RBF SVM share: the compressed background and the dual solution."""

import numpy as np

from edgesv.arrays import Array
from edgesv.scoring.scorers import VectorScorer


class SvmScorer[S](VectorScorer[S]):
    def background_products(self) -> Array:
        coordinates = self.parameters["coordinates"]
        products = coordinates @ coordinates.T
        np.fill_diagonal(products, np.maximum(products.diagonal(), self.parameters["energies"]))
        return products

    def across(self, positives: Array) -> Array:
        return (positives @ self.parameters["basis"].T) @ self.parameters["coordinates"].T

    def products(self, positives: Array) -> Array:
        """The inner products among the positives and then the background."""
        across = self.across(positives)
        return np.block([[positives @ positives.T, across], [across.T, self.background_products()]])

    def background_sum(self, weights: Array) -> Array:
        return (weights @ self.parameters["coordinates"]) @ self.parameters["basis"]


def solve(kernel_matrix: Array, positives: int, cost: float) -> tuple[Array, Array]:
    """The signed dual weight of every example, zero unless it is a support vector, and the bias."""
    from sklearn.svm import SVC  # only enrollment pays for this import

    labels = np.arange(len(kernel_matrix)) < positives
    machine = SVC(C=cost, kernel="precomputed", class_weight="balanced", tol=1e-4).fit(kernel_matrix, labels)
    weights = np.zeros(len(labels), np.float32)
    weights[machine.support_] = machine.dual_coef_[0]
    return weights, machine.intercept_.astype(np.float32)
