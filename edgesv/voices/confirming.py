"""The voices as a confirming network knows them: their embeddings, and its calibration."""

from collections.abc import Sequence

import numpy as np
import soxr

from edgesv.arrays import Array, Arrays, unit_rows
from edgesv.model.confirming import Confirmer
from edgesv.model.loading import Model
from edgesv.voices.calibrator import Calibrator, Windows
from edgesv.voices.hearing import Hearing
from edgesv.voices.measures import COPY_SPEEDS
from edgesv.voices.voiceprint import Voiceprint

PIECE_SECONDS = 4
COPY_SECONDS = 4


def embed_voice(hearing: Hearing, confirmer: Confirmer) -> tuple[Arrays, dict[str, float]]:
    """The arrays and the measures that a voiceprint keeps for this network."""
    model, samples = hearing.model, hearing.trimmed()
    stretches = np.array_split(samples, 1 + len(samples) // (COPY_SECONDS * model.sample_rate))
    loudest = max(stretches, key=lambda stretch: float(stretch @ stretch))
    pieces = model.embed(samples, PIECE_SECONDS)
    total = pieces.sum(axis=0)
    consistency = float((pieces * unit_rows(total - pieces)).sum(axis=1).mean()) if len(pieces) > 1 else 1.0
    copies = [confirmer.embed(soxr.resample(loudest, speed, 1.0), model.sample_rate) for speed in COPY_SPEEDS]
    # The two copies are two strangers who share this voice's channel.
    measures = {"consistency": consistency, "speed_copies": float(copies[0] @ copies[1])}
    return {f"{confirmer.key}.embedding": unit_rows(total)}, {f"{confirmer.key}.{k}": v for k, v in measures.items()}


def embedding_of(voice: Voiceprint, confirmer: Confirmer) -> Array | None:
    return voice.arrays.get(f"{confirmer.key}.embedding")


class ConfirmedVoices:
    def __init__(self, model: Model, confirmer: Confirmer, voices: Sequence[Voiceprint]) -> None:
        self.confirmer = confirmer
        self.embeddings = np.array([embedding_of(voice, confirmer) for voice in voices])
        self._vectors = confirmer.compensated(self.embeddings)
        measures = [{key.replace(confirmer.key, "confirm"): value for key, value in v.measures.items()} for v in voices]
        self.calibrator = Calibrator(confirmer.known.calibration, measures, model.meter)

    def extended(self, windows: Windows, embeddings: Array) -> Windows:
        """The windows with the network as one more system, given its embedding (windows, size) of each."""
        cosines = self.confirmer.compensated(embeddings) @ self._vectors.T
        return windows._replace(scores=np.concatenate([windows.scores, cosines[..., None]], axis=2))
