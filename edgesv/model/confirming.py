"""A pretrained network together with what the bundle knows of it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from edgesv.arrays import Array, unit_rows
from edgesv.audio.files import FilePath
from edgesv.errors import ModelError
from edgesv.model.calibration import ConfirmCalibration
from edgesv.model.download import NAMED
from edgesv.scoring.embedder import WAVEFORM, SpeakerNetwork

SAME_NETWORK_COSINE = 0.999


@dataclass(frozen=True, eq=False)
class Confirmer:
    network: SpeakerNetwork
    known: ConfirmCalibration
    source: str  # its name, or its absolute path

    @cached_property
    def key(self) -> str:
        return key_of(self.known)

    def embed(self, samples: Array, sample_rate: int) -> Array:
        return self.network.embed(samples, sample_rate, self.known.framework)

    @cached_property
    def _channels(self) -> tuple[Array, Array, Array]:
        known = self.known
        directions = np.reshape(known.channel_directions, (-1, len(known.probe)))
        return np.array(known.centre or 0.0), directions, np.array(known.channel_shares)

    def compensated(self, embeddings: Array) -> Array:
        """(n, size) unit embeddings -> unit vectors with less of the channel in them."""
        centre, directions, shares = self._channels
        centred = embeddings - centre
        return unit_rows(centred - (centred @ directions.T * shares) @ directions)


def key_of(known: ConfirmCalibration) -> str:
    """What a voiceprint files that network's embedding under."""
    return "confirm." + hashlib.sha256(repr(known.probe).encode()).hexdigest()[:12]


def is_same_network(network: SpeakerNetwork, known: ConfirmCalibration) -> bool:
    if (network.framework == WAVEFORM) != (known.framework == WAVEFORM):
        return False
    probe = network.probe(known.probe_seconds, known.framework)
    return len(probe) == len(known.probe) and bool(probe @ known.probe >= SAME_NETWORK_COSINE)


def open_confirmer(path: Path, calibrated: tuple[ConfirmCalibration, ...], asked: FilePath) -> Confirmer:
    network = SpeakerNetwork(path)
    for known in calibrated:
        if is_same_network(network, known):
            return Confirmer(
                network, known, asked if isinstance(asked, str) and asked in NAMED else str(path.absolute())
            )
    raise ModelError(
        f"{path}: this model has no calibration for that network, so its error rates are unknown; run "
        "`edgesv calibrate DATA --confirm NETWORK --out BUNDLE` and use that bundle"
    )
