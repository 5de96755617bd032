"""GLDS has no basis to learn, only the variance normalization of its monomials."""

import numpy as np

from edgesv.arrays import Arrays
from edgesv.kernels.glds import Glds, Settings
from edgesv.training.bases import Material
from edgesv.training.em import sample_frames


def train(settings: Settings, material: Material) -> Arrays:
    frames = sample_frames(material.shards, material.frontend.cepstral_size, 50_000)
    parameters = {"centre": frames.mean(axis=0), "spread": frames.std(axis=0)}
    statistics = material.sample_statistics(Glds(settings, material.frontend, parameters))
    deviations = (statistics[:, 1:] / statistics[:, :1]).std(axis=0)
    return {**parameters, "scale": np.concatenate([[0], 1 / (deviations + 1e-6)])}
