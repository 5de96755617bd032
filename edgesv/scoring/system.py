"""A system is a kernel, a scorer and, optionally, T-norm. A model fuses one or more."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from edgesv.arrays import Array, Arrays, stack
from edgesv.frontend.spectra import FrontEndSettings
from edgesv.scoring import parts
from edgesv.scoring.kernels import Kernel
from edgesv.scoring.parameters import Parameters
from edgesv.scoring.scorers import Scorer
from edgesv.settings import bounded, from_table

MIN_COHORT_VARIANCE = 1e-6


@dataclass(frozen=True)
class SystemSettings:
    kernel: dict[str, Any]  # "kind", and that kernel's Settings
    scorer: dict[str, Any] = field(default_factory=lambda: {"kind": "linear_svm"})
    whitened_size: int = bounded(0, 0, 4096)
    nap_rank: int = bounded(0, 0, 1000)
    # Remove less of each direction the weaker it is, and none of the last. That suits a rank of hundreds.
    soft_nap: bool = False
    background: int = bounded(1000, 2, 20000)
    background_rank: int = bounded(200, 1, 20000)
    cohort: int = bounded(0, 0, 2000)
    cohort_top: int = bounded(2000, 2, 2000)
    # Above 0, a score only loses this share of the cohort's mean, and is not divided by its spread.
    cohort_share: float = bounded(0.0, 0, 1)
    # It also loses this share of what the voice scores against its own nearest of the cohort. Cosine scorers only.
    voice_cohort_share: float = bounded(0.0, 0, 1)

    def __post_init__(self) -> None:
        kernel, scorer = self.kernel_settings(), self.scorer_settings()
        # Spelt out, so that a bundle still says what it means when a default changes.
        object.__setattr__(self, "kernel", {"kind": self.kernel["kind"], **asdict(kernel)})
        object.__setattr__(self, "scorer", {"kind": self.scorer["kind"], **asdict(scorer)})
        if self.voice_cohort_share and not (self.scorer["kind"] == "cosine" and self.cohort):
            raise ValueError("voice_cohort_share needs the cosine scorer and a cohort")
        if self.scorer["kind"] == "gmm_ubm" and not (
            self.kernel["kind"] == "supervector" and scorer.shortlist <= kernel.gaussians
        ):
            raise ValueError("the gmm_ubm scorer needs a supervector kernel with no fewer gaussians than its shortlist")

    def kernel_settings(self) -> Any:
        return _part_settings("edgesv.scoring.kernels", self.kernel, "kernel")

    def scorer_settings(self) -> Any:
        return _part_settings("edgesv.scoring.scorers", self.scorer, "scorer")

    def make_kernel(self, frontend: FrontEndSettings, parameters: Mapping[str, Array]) -> Kernel[Any]:
        kernel: Kernel[Any]
        kernel = parts.find("edgesv.scoring.kernels", self.kernel["kind"]).KERNEL(
            self.kernel_settings(), frontend, parameters
        )
        return kernel

    def make_scorer(self, kernel: Kernel[Any], parameters: Mapping[str, Array]) -> Scorer[Any]:
        scorer: Scorer[Any]
        scorer = parts.find("edgesv.scoring.scorers", self.scorer["kind"]).SCORER(
            self.scorer_settings(), kernel, parameters
        )
        return scorer


def _part_settings(package: str, table: dict[str, Any], where: str) -> Any:
    rest = {key: value for key, value in table.items() if key != "kind"}
    return from_table(parts.find(package, str(table.get("kind"))).Settings, rest, f"{where} '{table['kind']}'")


class System:
    def __init__(self, name: str, settings: SystemSettings, frontend: FrontEndSettings, parameters: Parameters) -> None:
        self.name, self.settings = name, settings
        self.kernel = settings.make_kernel(frontend, parameters.under(f"{name}.kernel"))
        self.scorer = settings.make_scorer(self.kernel, parameters.under(f"{name}.scorer"))
        self.cohort = parameters.under(f"{name}.scorer.cohort")
        self.cohort_size = self.cohort.shape(next(iter(self.cohort)))[0] if self.cohort else 0
        self.cohort_top = min(settings.cohort_top, self.cohort_size)

    def enroll(self, pieces: Array, whole: Array) -> Arrays:
        voice = self.scorer.enroll(pieces, whole)
        if share := self.settings.voice_cohort_share:
            nearest = np.sort(self.cohort["weights"] @ voice["weights"])[-self.cohort_top :]
            voice["bias"] = voice["bias"] - share * nearest.mean()
        return voice

    def bank(self, voices: list[Arrays]) -> Arrays:
        """The voices' arrays stacked, with the T-norm cohort after them, scored like any other voice."""
        stacked = stack(voices)
        if not self.cohort_size:
            return stacked
        return {name: np.concatenate([array, self.cohort[name]]) for name, array in stacked.items()}

    def score(self, statistics: Array, bank: Arrays) -> Array:
        """(windows, statistics size) -> (windows, voices), standardized by the cohort's best scores."""
        scores = self.scorer.score(statistics, bank)
        if not self.cohort_size:
            return scores
        best = np.sort(scores[:, -self.cohort_size :], axis=1)[:, -self.cohort_top :]
        mean = best.sum(axis=1, keepdims=True) / self.cohort_top
        if self.settings.cohort_share:
            return scores[:, : -self.cohort_size] - self.settings.cohort_share * mean
        variance = np.square(best - mean).sum(axis=1, keepdims=True) / self.cohort_top
        return (scores[:, : -self.cohort_size] - mean) / np.sqrt(variance + MIN_COHORT_VARIANCE)
