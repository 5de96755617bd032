"""What a scorer needs from other people's speech: the centre, whitening, NAP, the background and the cohort."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.extmath import randomized_svd

from edgesv.arrays import Array, Arrays, prefixed, stack
from edgesv.errors import DataError
from edgesv.scoring.kernels import Kernel
from edgesv.scoring.scorers import Scorer, VectorScorer
from edgesv.scoring.scorers._svm import SvmScorer
from edgesv.scoring.system import SystemSettings
from edgesv.training.features import Shard
from edgesv.training.kernels import TrainingSet

NAP_PASSES = 5
NAP_OVERSAMPLING = 20
COHORT_PIECES = 10
MAX_WHITENED_INPUT = 4096
WHITENING_SMOOTHING = 0.25  # of the mean variance, so that the weakest directions are not blown up


def train_scorer(system: SystemSettings, kernel: Kernel[Any], data: TrainingSet) -> Arrays:
    parameters: Arrays = {}
    scorer = system.make_scorer(kernel, parameters)
    if isinstance(scorer, VectorScorer):
        files = [data.folder / f"{shard.path.stem}.npz" for shard in data.shards]
        tasks = [(kernel, s, data.piece_frames, file) for s, file in zip(data.shards, files, strict=True)]
        totals = data.workers.sum("vectors", _write_vectors, tasks)
        parameters["centre"] = centre = (totals["sum"] / totals["count"]).astype(np.float32)
        if system.whitened_size:
            parameters["whitening"] = _whitening(files, centre, system.whitened_size, data)
        parameters["nuisance"] = _nuisance_directions(files, scorer, system.nap_rank, system.soft_nap, data)
        if isinstance(scorer, SvmScorer):
            share = min(1.0, system.background / float(totals["count"][0]))
            background = scorer.without_nuisance(_even_sample(files, scorer, share))
            parameters |= compress(background, system.background_rank, data.seed)
        for file in files:
            file.unlink()
    if system.cohort:
        parameters |= prefixed("cohort", _cohort(scorer, system.cohort, data))
    return parameters


def _write_vectors(kernel: Kernel[Any], shard: Shard, piece_frames: int, file: Path) -> Arrays:
    voices: dict[tuple[str, float], int] = {}
    statistics, labels = [], []
    for take, frames in shard.pieces(piece_frames):
        statistics.append(kernel.accumulate(frames, kernel.start()))
        labels.append(voices.setdefault((take.speaker, take.speed), len(voices)))
    vectors = kernel.vectors(np.array(statistics or [np.zeros(kernel.statistics_size, np.float32)]))[: len(labels)]
    np.savez(file, vectors=vectors, labels=np.array(labels, int))
    return {"sum": vectors.sum(axis=0), "count": np.array([len(vectors)])}


def _read_vectors(file: Path) -> tuple[Array, Array]:
    with np.load(file) as saved:
        return saved["vectors"], saved["labels"]


def _within_speaker(vectors: Array, labels: Array) -> Array:
    residuals = vectors.copy()
    for label in np.unique(labels):
        residuals[labels == label] -= vectors[labels == label].mean(axis=0)
    return residuals


def _whitening(files: list[Path], centre: Array, size: int, data: TrainingSet) -> Array:
    """(size, raw size): evens out the variation within speakers, then keeps the directions that vary most."""
    if len(centre) > MAX_WHITENED_INPUT:
        raise DataError(f"whitening takes vectors of at most {MAX_WHITENED_INPUT} values, not {len(centre)}; use NAP")
    scatter = data.workers.sum("whitening", _scatters, [(file, centre) for file in files])
    variances, directions = np.linalg.eigh(scatter["within"])
    evening = (directions / np.sqrt(variances / variances.mean() + WHITENING_SMOOTHING)).T
    mixtures = np.linalg.eigh(evening @ scatter["total"] @ evening.T)[1][:, ::-1][:, :size]
    return (mixtures.T @ evening).astype(np.float32)


def _scatters(file: Path, centre: Array) -> Arrays:
    vectors, labels = _read_vectors(file)
    centred, residuals = vectors - centre, _within_speaker(vectors, labels)
    return {"total": centred.T @ centred, "within": residuals.T @ residuals}


def _nuisance_directions(
    files: list[Path], scorer: VectorScorer[Any], rank: int, soft: bool, data: TrainingSet
) -> Array:
    """(rank, size): the top eigenvectors of the within-speaker scatter, by subspace iteration over the shards.

    A row's squared length is the share of its direction that is removed.
    """
    size = scorer.normalized(scorer.parameters["centre"][None]).shape[1]
    if not (rank := min(rank, size - 1)):
        return np.zeros((0, size), np.float32)
    image = np.random.default_rng(data.seed).standard_normal((size, rank + NAP_OVERSAMPLING))
    for index in range(NAP_PASSES):
        span = np.linalg.qr(image)[0].astype(np.float32)
        tasks = [(file, scorer, span) for file in files]
        image = data.workers.sum(f"NAP {index + 1}/{NAP_PASSES}", _scatter_times, tasks)["image"]
    variances, rotation = (part[..., ::-1][..., :rank] for part in np.linalg.eigh(span.T @ image))
    if soft:
        variances = np.maximum(variances, 1e-12)
        rotation = rotation * np.sqrt(1 - (variances[-1] / variances) ** 2)
    return (span @ rotation).T.astype(np.float32)


def _scatter_times(file: Path, scorer: VectorScorer[Any], span: Array) -> Arrays:
    vectors, labels = _read_vectors(file)
    residuals = _within_speaker(scorer.normalized(vectors), labels)
    return {"image": residuals.T @ (residuals @ span)}


def _even_sample(files: list[Path], scorer: VectorScorer[Any], share: float) -> Array:
    chosen, seen = [], 0
    for file in files:
        vectors = _read_vectors(file)[0]
        marks = np.floor((seen + np.arange(len(vectors) + 1)) * share)
        chosen.append(vectors[np.diff(marks) > 0])
        seen += len(vectors)
    return scorer.normalized(np.concatenate(chosen))


def compress(background: Array, rank: int, seed: int) -> Arrays:
    """The best approximation of the given rank, as coordinates in an orthonormal basis."""
    basis = randomized_svd(background, min(rank, *background.shape), n_iter=4, random_state=seed)[2]
    return {"basis": basis, "coordinates": background @ basis.T, "energies": np.square(background).sum(axis=1)}


def _cohort(scorer: Scorer[Any], size: int, data: TrainingSet) -> Arrays:
    voices = [
        (shard, voice)
        for shard in data.shards
        for voice in dict.fromkeys((t.speaker, t.speed) for t in shard.takes() if t.stop - t.start > data.piece_frames)
    ]
    wanted: dict[Shard, list[tuple[str, float]]] = defaultdict(list)
    for index in np.random.default_rng(data.seed).permutation(len(voices))[:size]:
        wanted[voices[index][0]].append(voices[index][1])
    tasks = [(scorer, shard, names, data.piece_frames) for shard, names in wanted.items()]
    return stack([voice for found in data.workers.map("cohort", _enroll_some, tasks) for voice in found])


def _enroll_some(scorer: Scorer[Any], shard: Shard, names: list[tuple[str, float]], piece_frames: int) -> list[Arrays]:
    pieces, kernel, voices = list(shard.pieces(piece_frames)), scorer.kernel, []
    for name in names:
        own = [frames for take, frames in pieces if (take.speaker, take.speed) == name]
        own = own[:: 1 + len(own) // (COHORT_PIECES + 1)]
        statistics = np.stack([kernel.accumulate(frames, kernel.start()) for frames in own])
        voices.append(scorer.enroll(statistics, statistics.sum(axis=0)))
    return voices
