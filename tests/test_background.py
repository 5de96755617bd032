"""What training learns for a scorer, against plain formulas, on vectors whose nuisance is known."""

import dataclasses
import json
from types import SimpleNamespace

import numpy as np
import pytest

from edgesv.arrays import unit_rows
from edgesv.corpus.workers import start_workers
from edgesv.scoring.system import SystemSettings
from edgesv.training.background import WHITENING_SMOOTHING, train_scorer
from edgesv.training.features import Take, shards_in

SPEAKERS, TAKES, SIZE = 30, 6, 40


class FirstFrame:
    statistics_size = SIZE

    def start(self):
        return []

    def accumulate(self, frames, memory):
        return frames[0]

    def vectors(self, statistics):
        return statistics


@pytest.fixture(scope="module")
def vectors():
    """(speakers, takes, size). Speakers differ most along other directions than their takes do."""
    rng = np.random.default_rng(0)
    between, within = np.ones((2, SIZE)) * [[1], [0.3]]
    between[:3], within[3:5] = 6, (4, 3)
    plain = rng.normal(size=(SPEAKERS, 1, SIZE)) * between + rng.normal(size=(SPEAKERS, TAKES, SIZE)) * within
    return (2 + plain @ np.linalg.qr(rng.normal(size=(SIZE, SIZE)))[0]).astype(np.float32)


@pytest.fixture
def learn(vectors, tmp_path):
    for number, part in enumerate(np.split(vectors, 3)):
        takes = [Take(f"{number}-{i // TAKES}", 1.0, True, 2 * i, 2 * i + 2) for i in range(len(part) * TAKES)]
        np.save(tmp_path / f"{number}.npy", part.reshape(-1, SIZE).repeat(2, axis=0))
        (tmp_path / f"{number}.json").write_text(json.dumps(list(map(dataclasses.astuple, takes))))

    def parameters(**settings):
        with start_workers(1) as workers:
            data = SimpleNamespace(folder=tmp_path, shards=shards_in(tmp_path), piece_frames=2, seed=0, workers=workers)
            system = SystemSettings({"kind": "glds"}, {"kind": "linear_svm"}, **settings)
            return train_scorer(system, FirstFrame(), data)

    return parameters


def within_speaker_scatter(vectors):
    residuals = (vectors - vectors.mean(axis=1, keepdims=True)).reshape(-1, SIZE)
    return residuals.T @ residuals


def test_nap_removes_the_directions_that_vary_most_within_speakers(learn, vectors):
    learned = learn(nap_rank=2)
    np.testing.assert_allclose(learned["centre"], vectors.mean(axis=(0, 1)), atol=1e-4)
    units = unit_rows(vectors.reshape(-1, SIZE) - learned["centre"])
    top = np.linalg.eigh(within_speaker_scatter(units.reshape(vectors.shape)))[1][:, -2:]
    np.testing.assert_allclose(learned["nuisance"].T @ learned["nuisance"], top @ top.T, atol=1e-3)
    np.testing.assert_allclose(learned["coordinates"] @ learned["basis"], units - units @ top @ top.T, atol=1e-3)


def test_soft_nap_removes_less_of_each_weaker_direction(learn, vectors):
    learned = learn(nap_rank=4, soft_nap=True)
    units = unit_rows(vectors.reshape(-1, SIZE) - learned["centre"])
    variances, top = (part[..., -4:] for part in np.linalg.eigh(within_speaker_scatter(units.reshape(vectors.shape))))
    shares = 1 - (variances[0] / variances) ** 2
    np.testing.assert_allclose(learned["nuisance"].T @ learned["nuisance"], (top * shares) @ top.T, atol=2e-3)


def test_whitening_is_by_the_smoothed_scatter_within_speakers(learn, vectors):
    whitening, scatter = learn(whitened_size=SIZE)["whitening"], within_speaker_scatter(vectors)
    smoothed = scatter + WHITENING_SMOOTHING * np.trace(scatter) / SIZE * np.eye(SIZE)
    evened = whitening @ smoothed @ whitening.T
    np.testing.assert_allclose(evened / evened[0, 0], np.eye(SIZE), atol=1e-3)


def test_a_narrow_whitening_keeps_what_tells_speakers_apart(learn, vectors):
    kept = vectors @ learn(whitened_size=3)["whitening"].T
    assert kept.mean(axis=1).var(axis=0).min() > 50 * kept.var(axis=1).mean(axis=0).max()
