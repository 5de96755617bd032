"""The learned basis. It is the only part of training that needs torch."""

from edgesv.arrays import Arrays
from edgesv.errors import require
from edgesv.kernels.network import Settings
from edgesv.training.bases import Material
from edgesv.training.crops import CropSampler

# It draws its own crops from the audio, so a change of the features on disk does not repeat it.
USES_FEATURES = False


def train(settings: Settings, material: Material) -> Arrays:
    trainer = require("edgesv.training.torch_network", "network", "Training a network kernel")
    crops = CropSampler(material.speakers, settings.speeds, material.frontend, material.augmenter, material.seed)
    with material.workers.bar("network", settings.steps) as advance:
        arrays: Arrays = trainer.train_network(settings, crops, material.seed, material.workers.jobs, advance)
    return arrays
