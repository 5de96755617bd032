"""The supervector's basis is the UBM."""

from edgesv.arrays import Arrays
from edgesv.kernels.supervector import Settings
from edgesv.training.bases import Material
from edgesv.training.em import train_gmm


def train(settings: Settings, material: Material) -> Arrays:
    size = material.frontend.cepstral_size
    ubm = train_gmm(material.shards, size, settings.gaussians, settings.iterations, material.seed, material.workers)
    return ubm.arrays()
