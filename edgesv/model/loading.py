"""A loaded model: a bundle, a backend and, optionally, a confirming network."""

import importlib.util
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from threadpoolctl import ThreadpoolController

import edgesv_models
from edgesv.arrays import Array, Arrays
from edgesv.audio.files import FilePath
from edgesv.errors import ModelError
from edgesv.frontend.conditions import ConditionMeter
from edgesv.frontend.spectra import FrontEndSettings
from edgesv.model.bundle import CALIBRATION, Bundle, read_bundle
from edgesv.model.calibration import Calibration
from edgesv.model.confirming import Confirmer, open_confirmer
from edgesv.model.download import locate
from edgesv.model.noise_guard import NoiseGuard, voice_independent
from edgesv.scoring.backends import NumpyScoring, OnnxGraphs, OnnxScoring, Scoring
from edgesv.scoring.kernels import Memory
from edgesv.scoring.parameters import Parameters
from edgesv.scoring.scorers import VectorScorer
from edgesv.scoring.system import System

Backend = Literal["numpy", "onnx"]
TELEPHONE_RATE = 8000


@dataclass(frozen=True, eq=False)
class Model:
    """It never changes and holds no stream's state, so any number of streams and threads can share one."""

    bundle: Bundle = field(repr=False)
    systems: list[System] = field(repr=False)
    graphs: OnnxGraphs | None
    confirmer: Confirmer | None = field(repr=False)
    follows_voices: bool = False  # no one chose a network or none, so the voices' own is used

    @property
    def id(self) -> str:
        return self.bundle.manifest.model_id

    @property
    def backend(self) -> Backend:
        return "onnx" if self.graphs else "numpy"

    @property
    def frontend(self) -> FrontEndSettings:
        return self.bundle.architecture.frontend

    @cached_property
    def frontend_parameters(self) -> Parameters:
        return self.bundle.parameters.under("frontend")

    @cached_property
    def meter(self) -> ConditionMeter:
        return ConditionMeter(self.frontend)

    @property
    def sample_rate(self) -> int:
        return self.frontend.sample_rate

    @property
    def least_sample_rate(self) -> int:
        """Only a calibration that has seen audio without the upper band keeps its promise on it."""
        return TELEPHONE_RATE if self.deciding_calibration.telephone_band else self.sample_rate

    @property
    def calibration(self) -> Calibration:
        return self.bundle.calibrations.alone

    @property
    def deciding_calibration(self) -> Calibration:
        return self.confirmer.known.calibration if self.confirmer else self.calibration

    @property
    def noise_guard(self) -> NoiseGuard:
        return self.bundle.calibrations.noise_guard

    @property
    def vector_systems(self) -> list[System]:
        return [system for system in self.systems if isinstance(system.scorer, VectorScorer)]

    @property
    def likeness_systems(self) -> list[System]:
        """Those that best compare two stretches of speech. Whitened vectors are the cheapest too."""
        return [system for system in self.vector_systems if system.settings.whitened_size] or self.vector_systems

    @property
    def can_compare(self) -> bool:
        """Two stretches of speech, without an enrolled voice."""
        return len(self.vector_systems) == len(self.systems)

    def embed(self, samples: Array, piece_seconds: float) -> Array:
        """(pieces, size): the confirming network's unit vectors for equal pieces of at most that length."""
        assert self.confirmer
        pieces = np.array_split(samples, max(1, math.ceil(len(samples) / self.sample_rate / piece_seconds)))
        return np.array([self.confirmer.embed(piece, self.sample_rate) for piece in pieces])

    def spec(self) -> "ModelSpec":
        confirm = self.confirmer.network.path.absolute() if self.confirmer else None
        checksum = self.bundle.manifest.files[CALIBRATION].sha256
        return ModelSpec(self.bundle.path.absolute(), self.backend, confirm, self.id, checksum)

    def start(self) -> list[Memory]:
        return [system.kernel.start() for system in self.systems]

    def scoring(self, banks: list[Arrays], voice_count: int) -> Scoring:
        if self.graphs:
            return OnnxScoring(self.graphs, self.systems, banks, voice_count)
        return NumpyScoring(self.systems, banks, voice_count)


@dataclass(frozen=True)
class ModelSpec:
    """What another process needs to load the same model. The last two fields keep it from reusing an older one."""

    path: Path
    backend: Backend
    confirm: Path | None
    model_id: str
    calibration_checksum: str

    def load(self) -> Model:
        return _load_once(self)


@lru_cache(maxsize=1)
def _load_once(spec: ModelSpec) -> Model:
    return load_model(spec.path, backend=spec.backend, confirm=spec.confirm or False)


def load_model(
    path: FilePath | None = None, *, backend: Backend | None = None, confirm: FilePath | Literal[False] | None = None
) -> Model:
    """Load a bundle, by default the one that ships with edgesv.

    `backend` defaults to "onnx" where onnxruntime is installed. `confirm` is "campplus" or the path of a
    speaker network in ONNX, which is then asked before anyone is accepted. Without it, voices are judged with the
    network that they were enrolled with; with False, by the model alone.
    """
    if backend not in (None, "numpy", "onnx"):
        raise ModelError(f"the backend must be 'numpy' or 'onnx', not {backend!r}")
    bundle = read_bundle(edgesv_models.DEFAULT_BUNDLE if path is None else Path(path))
    can_use_onnx = backend != "numpy" and bundle.has_graphs and importlib.util.find_spec("onnxruntime")
    if backend == "onnx" and not can_use_onnx:
        cause = "onnxruntime is not installed" if bundle.has_graphs else f"{path} has not been through `edgesv export`"
        raise ModelError(f"the onnx backend cannot be used: {cause}")
    frontend, described = bundle.architecture.frontend, bundle.architecture.systems
    systems = [System(name, settings, frontend, bundle.parameters) for name, settings in described.items()]
    model = Model(bundle, systems, OnnxGraphs(bundle.path) if can_use_onnx else None, None, confirm is None)
    _check_fit(model, model.calibration, len(systems))
    _check_noise_guard(model)
    if confirm is None or confirm is False:
        return model
    if not isinstance(confirm, str | os.PathLike):
        raise ModelError(f"confirm must be a network's name or path, or False, and not {confirm!r}")
    return with_confirmer(model, open_confirmer(locate(confirm), bundle.calibrations.confirmed, confirm))


def with_confirmer(model: Model, confirmer: Confirmer) -> Model:
    _check_fit(model, confirmer.known.calibration, len(model.systems) + 1)
    return replace(model, confirmer=confirmer, follows_voices=False)


def _check_fit(model: Model, calibration: Calibration, systems: int) -> None:
    if len(calibration.fusion.weights) not in (0, systems):
        raise ModelError(f"{model.bundle.path}: its calibration is for another number of systems")


def _check_noise_guard(model: Model) -> None:
    sizes = {name: len(row) for name, row in model.noise_guard.weights.items()}
    if sizes and sizes != {system.name: system.kernel.statistics_size for system in voice_independent(model.systems)}:
        raise ModelError(f"{model.bundle.path}: its noise guard is for other systems")


def or_default(model: Model | None) -> Model:
    if not isinstance(model, Model | None):
        raise ModelError(f"model must come from edgesv.load_model, and not be a {type(model).__name__}")
    return model or _default_model()


@cache
def _default_model() -> Model:
    return load_model()


@cache
def _blas_libraries() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The products here are so small that further BLAS threads would only spin.

    threadpoolctl's own context manager does the same, but costs a twentieth of all the work on a block.
    """
    busy = [(library, count) for library in _blas_libraries() if (count := library.get_num_threads()) != 1]
    for library, _ in busy:
        library.set_num_threads(1)
    try:
        yield
    finally:
        for library, count in busy:
            library.set_num_threads(count)
