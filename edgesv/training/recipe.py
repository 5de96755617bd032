"""A recipe: the model's architecture, and how to train it."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path

import edgesv_models
from edgesv.corpus.readers import read_text
from edgesv.errors import DataError
from edgesv.model.architecture import Architecture
from edgesv.settings import bounded, from_table


@dataclass(frozen=True)
class Augmentation:
    """What the UBM, the bases, NAP and the background see. The network and the detector draw their own."""

    copies: int = bounded(0, 0, 16)
    channel_share: float = bounded(0.0, 0, 1)  # of the copies
    speeds: tuple[float, ...] = bounded((1.0,), 0.7, 1.4)
    speaker_seconds: float = bounded(1200.0, 5, 36000)

    def __post_init__(self) -> None:
        if 1 not in self.speeds:
            raise ValueError("augmentation.speeds must include 1.0")


@dataclass(frozen=True)
class CalibrationSettings:
    speakers: int = bounded(48, 2, 10000)
    homes: int = bounded(12, 1, 1000)
    fusion: str = "learned"
    safety_margin: float = bounded(0.0, 0, 20)

    def __post_init__(self) -> None:
        if self.fusion not in ("learned", "equal"):
            raise ValueError("calibration.fusion must be 'learned' or 'equal'")


@dataclass(frozen=True)
class Recipe(Architecture):
    seed: int = bounded(1, 0, 2**31)
    detector_clips: int = bounded(4000, 10, 20000)
    augmentation: Augmentation = field(default_factory=Augmentation)
    calibration: CalibrationSettings = field(default_factory=CalibrationSettings)

    def architecture(self) -> Architecture:
        return Architecture(self.systems, self.frontend, self.enrollment)


def read_recipe(name: str) -> Recipe:
    """A TOML file, or the name of a recipe that ships with edgesv."""
    shipped = {path.stem: path for path in edgesv_models.RECIPES.glob("*.toml")}
    path = Path(name) if Path(name).is_file() else shipped.get(name)
    if path is None:
        raise DataError(f"{name}: no such recipe file; the shipped recipes are {', '.join(sorted(shipped))}")
    try:
        return from_table(Recipe, tomllib.loads(read_text(path)), "recipe")
    except ValueError as error:
        raise DataError(f"{path}: {error}") from error
