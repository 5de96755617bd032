"""What became of a request, as the log, MQTT and the page tell it."""

from dataclasses import dataclass
from datetime import datetime

from edgesv import Result


@dataclass(frozen=True)
class Ruling:
    speaker: str | None
    passed: bool
    sure: bool  # the name would have passed the gate
    satellite: str
    time: str  # ISO 8601, local
    reason: str | None
    nearest: str | None
    score: float | None
    threshold: float | None
    speech_seconds: float
    trimmed: bool  # someone else's words were left out
    note: str | None  # what about the audio stood in the way

    @classmethod
    def of(cls, result: Result, passed: bool, satellite: str, sure: bool = True) -> "Ruling":
        score = result.scores.get(result.nearest or "")
        return cls(
            speaker=result.passed,
            passed=passed,
            sure=sure and result.passed is not None,
            satellite=satellite,
            time=datetime.now().astimezone().isoformat(timespec="seconds"),
            reason=result.reason,
            nearest=result.nearest,
            score=None if score is None else round(score, 2),
            threshold=None if score is None or result.threshold is None else round(result.threshold, 2),
            speech_seconds=round(result.speech_seconds, 2),
            trimmed=result.others_spoke,
            note=result.note,
        )

    def __str__(self) -> str:
        facts = [self.reason] if self.reason else []
        if self.score is not None and self.threshold is not None:
            facts.append(f"nearest {self.nearest} scored {self.score:+.1f} and needed {self.threshold:+.1f}")
        facts.append(f"{self.speech_seconds:.1f} s of speech")
        if self.speaker and not self.sure:
            facts.append("not sure")
        if self.trimmed:
            facts.append("another voice left out")
        what = f"{'passed' if self.passed else 'blocked'} {self.speaker or '(unknown)'}"
        return f"{self.time} {what} from {self.satellite}: {', '.join(facts)}"
