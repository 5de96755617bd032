"""The directions in which rooms and channels move a confirming network's embeddings."""

import dataclasses

import numpy as np

from edgesv.model.calibration import ConfirmCalibration
from edgesv.training.calibration.terms import rounded
from edgesv.training.calibration.trials import Visit

MOST_DIRECTIONS = 32
PLACES_PER_DIRECTION = 4
# A direction keeps 1 / sqrt(1 + STRENGTH * its variance between places / the mean variance) of its size.
STRENGTH = 1.5


def with_channel_directions(known: ConfirmCalibration, visits: list[Visit]) -> ConfirmCalibration:
    """Whatever all the speakers of one place have in common, beyond each one's own mean, is the place's doing."""
    heard = [
        (test.speaker, (number, test.place), test.embedding) for number, v in enumerate(visits) for test in v.tests
    ]
    speakers, places, embeddings = (np.array(column) for column in zip(*heard, strict=True))
    residuals = embeddings.copy()
    for speaker in np.unique(speakers):
        residuals[speakers == speaker] -= embeddings[speakers == speaker].mean(axis=0)
    labels = np.unique(places, axis=0, return_inverse=True)[1].ravel()
    shifts = np.array([residuals[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
    _, sizes, directions = np.linalg.svd(shifts / len(shifts) ** 0.5, full_matrices=False)
    count = min(MOST_DIRECTIONS, len(shifts) // PLACES_PER_DIRECTION, embeddings.shape[1] // 4)
    shares = 1 - (1 + STRENGTH * sizes[:count] ** 2 / embeddings.var(axis=0).mean()) ** -0.5
    found = {"channel_directions": tuple(map(rounded, directions[:count])), "channel_shares": rounded(shares)}
    # No centre: people unlike these speakers would all share their distance from it, and so come out alike.
    return dataclasses.replace(known, centre=(), **found)  # type: ignore[arg-type]
