"""What a household chooses on the page. Each choice is a small file in the store, unless the command fixes it."""

import json
import logging
from collections.abc import Collection
from pathlib import Path
from typing import Any

from edgesv import EdgeSVError
from edgesv.model.policy import IDENTIFY_RATE
from edgesv.voices.folder import explained, write_private

GATE_RATE = 0.01
GATE_LEVELS = {"strict": 0.002, "balanced": GATE_RATE, "relaxed": 0.05}
IDENTIFY_LEVELS = {"strict": 0.1, "balanced": IDENTIFY_RATE, "relaxed": 0.5}
logger = logging.getLogger("edgesv")


def write_line(file: Path, line: str) -> None:
    with explained(file.parent):
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_private(file, lambda opened: opened.write(f"{line}\n".encode()))


class Choice:
    """The first of the `options` is the safest, and holds where the file cannot be read."""

    def __init__(self, file: Path, options: Collection[str], usual: str, fixed: str | None = None) -> None:
        self._file, self._options, self.is_fixed = file, options, bool(fixed)
        self.value = fixed or self._stored(usual)

    def choose(self, value: str) -> None:
        if self.is_fixed:
            raise EdgeSVError("that was fixed when edgesv was started")
        if value not in self._options:
            raise EdgeSVError(f"the choice must be one of: {', '.join(self._options)}")
        write_line(self._file, value)
        self.value = value

    def _stored(self, usual: str) -> str:
        try:
            value = self._file.read_text(errors="replace").strip()
        except FileNotFoundError:
            return usual
        except OSError:
            value = ""
        if value not in self._options:
            value = next(iter(self._options))
            logger.warning("%s cannot be read, so it is '%s' until you choose again on the page", self._file, value)
        return value


class Strictness(Choice):
    """The false-accept rate, in three steps."""

    def __init__(self, store: Path, identify: bool, fixed: float | None = None) -> None:
        self.levels = {"fixed": fixed} if fixed else IDENTIFY_LEVELS if identify else GATE_LEVELS
        file = store / (".strictness-identify" if identify else ".strictness-gate")
        super().__init__(file, self.levels, "balanced", "fixed" if fixed else None)

    @property
    def rate(self) -> float:
        return self.levels[self.value]


class Table:
    """A JSON object. One that cannot be read starts empty."""

    def __init__(self, file: Path) -> None:
        self._file, self.values = file, dict[str, Any]()
        try:
            self.values = dict(json.loads(file.read_bytes()))
        except FileNotFoundError:
            pass
        except (OSError, ValueError, TypeError) as error:
            logger.warning("%s cannot be read: %s", file, error)

    def update(self, changes: dict[str, Any]) -> None:
        if (values := self.values | changes) != self.values:
            write_line(self._file, json.dumps(values))
            self.values = values


class Choices:
    """Without a page nothing could undo a choice, so then the command alone says whether to block and to learn."""

    def __init__(
        self, store: Path, identify: bool = False, rate: float | None = None, learn: bool = False, has_page: bool = True
    ) -> None:
        self.mode = Choice(
            store / ".mode", ("gate", "naming"), "gate", "naming" if identify else None if has_page else "gate"
        )
        self.learning = Choice(
            store / ".learning", ("off", "on"), "unasked", "on" if learn else None if has_page else "off"
        )
        self.gate = Strictness(store, False, None if identify else rate)
        self._naming = Strictness(store, True, rate if identify else None)
        self.satellite_names = Table(store / ".satellites")
        self.sound = Table(store / ".sound")  # what satellites were asked for when the voices were enrolled

    @property
    def identify(self) -> bool:
        return self.mode.value == "naming"

    @property
    def strictness(self) -> Strictness:
        return self._naming if self.identify else self.gate
