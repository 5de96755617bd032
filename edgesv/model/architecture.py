"""What a recipe and a bundle both say about a model: everything but the trained numbers."""

import re
from dataclasses import dataclass, field

from edgesv.frontend.spectra import FrontEndSettings
from edgesv.scoring.system import SystemSettings
from edgesv.settings import bounded


@dataclass(frozen=True)
class EnrollmentSettings:
    piece_seconds: float = bounded(3.0, 0.5, 600)
    # Learn from all the speech as one example, and not from its pieces. A voice then follows from its sums alone.
    whole: bool = False
    # Whether to measure the voice against itself, for the calibration.
    self_test: bool = False


@dataclass(frozen=True)
class Architecture:
    systems: dict[str, SystemSettings]
    frontend: FrontEndSettings = field(default_factory=FrontEndSettings)
    enrollment: EnrollmentSettings = field(default_factory=EnrollmentSettings)

    def __post_init__(self) -> None:
        if not 1 <= len(self.systems) <= 16:
            raise ValueError("a model needs 1 to 16 systems")
        for name, system in self.systems.items():
            if not re.fullmatch(r"[a-z][a-z0-9_]*", name) or name in ("frontend", "confirm", "fused"):
                raise ValueError(f"'{name}' cannot name a system; use lower-case letters, digits and _")
            if system.kernel["kind"] == "network" and not self.frontend.spectra:
                raise ValueError("the network kernel needs frontend.spectra = true")
