"""A cosine voice is weights and a bias, as a collapsed linear SVM is."""

from edgesv_export.scorers.linear_svm import score, score_fixed

__all__ = ["score", "score_fixed"]
