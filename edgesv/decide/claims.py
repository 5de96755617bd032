"""Which of an utterance's audio is whose."""

from collections.abc import Sequence
from dataclasses import replace

from edgesv.events import Event, Reason, Span
from edgesv.frontend.spans import joined
from edgesv.model import policy


class Claims:
    """`cleared` gains (name, span) for audio that may be handed on. That cannot be taken back."""

    def __init__(self, onset: float) -> None:
        self.floor = max(0.0, onset - policy.LEAD_SECONDS)  # all before it is settled
        self.cleared: list[tuple[str, Span]] = []
        self.several = False  # someone else spoke at a like level
        self.latest: Event | None = None  # about the last voice that has any audio
        self._onset, self._spans = onset, dict[str, list[Span]]()

    def give(self, about: Event, spans: Sequence[Span]) -> None:
        """To the event's nearest voice, as far as they are not settled."""
        assert about.nearest is not None
        if spans := joined([(max(self.floor, start), stop) for start, stop in spans]):
            self.cleared += [(about.nearest, span) for span in spans]
            self._spans[about.nearest] = joined([*self._spans.get(about.nearest, ()), *spans])
            self.floor, self.latest = spans[-1][1], about

    def withdraw(self, name: str | None) -> None:
        """That voice was removed."""
        self._spans = {whose: spans for whose, spans in self._spans.items() if whose != name}
        if self.latest and self.latest.nearest == name:
            self.latest = None

    def ending(self, plain: Event, last_speech: float) -> Event:
        """The "speech_end", which speaks of the last voice to be accepted, even if that was lost since."""
        if not self.latest:
            return plain
        spans = joined([(max(self._onset, a), min(last_speech, z)) for a, z in self._spans[self.latest.nearest or ""]])
        reason = Reason.SEVERAL_VOICES if self.several or len(self._spans) > 1 else None
        return replace(self.latest, kind=plain.kind, time=plain.time, speaker=None, reason=reason, spans=spans)
