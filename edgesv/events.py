"""What a Verifier reports, and what `verify` returns."""

from dataclasses import dataclass, field
from enum import StrEnum

Span = tuple[float, float]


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


class Reason(StrEnum):
    """Why no one was accepted."""

    NO_SPEECH = "no_speech"
    TOO_SHORT = "too_short"
    UNKNOWN_VOICE = "unknown_voice"
    SEVERAL_VOICES = "several_voices"
    POOR_AUDIO = "poor_audio"

    __repr__ = str.__repr__


@dataclass(frozen=True)
class Event:
    kind: EventKind
    time: float  # seconds of audio since the stream began
    speaker: str | None = None  # on "accept" and "lost"
    scores: dict[str, float] = field(default_factory=dict)  # a log-likelihood ratio for each voice
    # These are as in a Result. "accept", "reject" and "speech_end" have them; only the last has spans.
    reason: Reason | None = None
    nearest: str | None = None
    threshold: float | None = None
    spans: list[Span] = field(default_factory=list)


@dataclass(frozen=True)
class Result:
    decision: Decision
    speaker: str | None
    scores: dict[str, float]
    speech_seconds: float
    reason: Reason | None = None  # None when accepted
    nearest: str | None = None  # the best-scoring voice, accepted or not
    threshold: float | None = None  # what that voice's score needed, here
    spans: list[Span] = field(default_factory=list)  # in seconds: where the accepted speaker talked
    note: str | None = None  # for people: what about the audio stood in the way, where that is known
    others_spoke: bool = False  # the spans leave out someone else's speech

    @property
    def passed(self) -> str | None:
        """Whose words may be acted on: those in `spans`, even if the recording as a whole is refused."""
        return self.nearest if self.spans else None

    def __bool__(self) -> bool:
        """True only for an acceptance, so that `if verify(...)` fails closed."""
        return self.decision == Decision.ACCEPT
