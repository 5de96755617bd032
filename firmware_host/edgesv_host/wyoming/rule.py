"""Whose request it is, and which of its words count. Needs none of the `wyoming` extra."""

from dataclasses import dataclass

from edgesv import Result
from edgesv.api.verification import Examination

GATE_RATE, IDENTIFY_RATE = 0.01, 0.35


@dataclass(frozen=True)
class Verdict:
    result: Result
    speaker: str | None = None
    # When someone else spoke too: the speaker's stretches, in seconds, which alone may be transcribed.
    only: tuple[tuple[float, float], ...] = ()


def judge(examination: Examination) -> Verdict:
    """Call it once all the audio has been fed."""
    result = examination.finish()
    if not result.spans:
        return Verdict(result)
    return Verdict(result, result.nearest, tuple(result.spans) if examination.others_spoke else ())
