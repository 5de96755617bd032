"""What a Verifier reports, and what `verify` returns."""

from dataclasses import dataclass, field
from enum import StrEnum


class EventKind(StrEnum):
    SPEECH_START = "speech_start"
    SCORE = "score"
    ACCEPT = "accept"
    REJECT = "reject"
    LOST = "lost"
    SPEECH_END = "speech_end"

    __repr__ = str.__repr__


class Decision(StrEnum):
    ACCEPT = "accept"
    REJECT = "reject"
    UNDECIDED = "undecided"

    __repr__ = str.__repr__


@dataclass(frozen=True)
class Event:
    kind: EventKind
    time: float  # seconds of audio since the stream began
    speaker: str | None = None  # on "accept" and "lost"
    scores: dict[str, float] = field(default_factory=dict)  # a log-likelihood ratio for each voice


@dataclass(frozen=True)
class Result:
    decision: Decision
    speaker: str | None
    scores: dict[str, float]
    speech_seconds: float

    def __bool__(self) -> bool:
        """True only for an acceptance, so that `if verify(...)` fails closed."""
        return self.decision == Decision.ACCEPT
