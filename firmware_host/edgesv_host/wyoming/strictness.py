"""The false-accept rate, in the three steps that the page offers. The choice is kept in the store."""

import logging
from pathlib import Path

from edgesv import EdgeSVError
from edgesv.model.policy import IDENTIFY_RATE
from edgesv_host.wyoming.private import write_private

GATE_RATE = 0.01
GATE_LEVELS = {"strict": 0.002, "balanced": GATE_RATE, "relaxed": 0.05}
IDENTIFY_LEVELS = {"strict": 0.1, "balanced": IDENTIFY_RATE, "relaxed": 0.5}
logger = logging.getLogger("edgesv")


class Strictness:
    """A `fixed` rate, from the command line, leaves nothing to choose."""

    def __init__(self, store: Path, identify: bool, fixed: float | None = None) -> None:
        self._file = store / (".strictness-identify" if identify else ".strictness-gate")
        self.levels = {"fixed": fixed} if fixed else IDENTIFY_LEVELS if identify else GATE_LEVELS
        self.level = "fixed" if fixed else self._stored()

    @property
    def rate(self) -> float:
        return self.levels[self.level]

    def choose(self, level: str) -> None:
        if self.level == "fixed":
            raise EdgeSVError("the strictness is fixed by --false-accept-rate")
        if level not in self.levels:
            raise EdgeSVError(f"the strictness must be one of: {', '.join(self.levels)}")
        write_private(self._file, level)
        self.level = level

    def _stored(self) -> str:
        try:
            level = self._file.read_text(errors="replace").strip()
        except FileNotFoundError:
            return "balanced"
        except OSError:
            level = ""
        if level not in self.levels:
            logger.warning("%s cannot be read, so the proxy is strict until you choose again on its page", self._file)
            return "strict"
        return level
