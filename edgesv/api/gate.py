"""A Verifier that also hands on the accepted speaker's audio."""

from collections import deque
from collections.abc import Callable, Iterable
from contextlib import ExitStack

import numpy as np

from edgesv.api.callbacks import call, checked_callback, exclusive
from edgesv.api.learner import Learner
from edgesv.api.verifier import SILENCE_SECONDS, Verifier
from edgesv.arrays import Array
from edgesv.audio.held import HeldAudio
from edgesv.audio.samples import Chunk, Intake
from edgesv.events import Event, EventKind, Span
from edgesv.model.loading import Model
from edgesv.model.policy import LEAD_SECONDS
from edgesv.voices.voiceprint import Voiceprint

HELD_SECONDS = 30.0


class Gate(Verifier):
    """Calls `on_audio(speaker, samples)` with mono float32 at `sample_rate`, from the start of the speaker's turn.

    Calls start after "accept", and the last comes before "lost" or "speech_end". The audio trails the talker by 1.2 s
    of speech, and by more while the voice is in doubt, so that the next talker's words can be left out.

    `on_speech(time, samples)` gets every utterance at once, unverified. The spans of its "speech_end" say what counts.
    """

    def __init__(
        self,
        voices: Iterable[Voiceprint],
        sample_rate: int = 16000,
        *,
        on_audio: Callable[[str, Array], object] | None = None,
        on_speech: Callable[[float, Array], object] | None = None,
        model: Model | None = None,
        on_event: Callable[[Event], object] | None = None,
        false_accept_rate: float = 0.01,
        channel: int | None = None,
        learner: Learner | None = None,
        silence_seconds: float = SILENCE_SECONDS,
        trust_seconds: float = 0.0,
    ) -> None:
        super().__init__(
            voices,
            sample_rate,
            model=model,
            on_event=on_event,
            false_accept_rate=false_accept_rate,
            learner=learner,
            silence_seconds=silence_seconds,
            trust_seconds=trust_seconds,
        )
        self.on_audio, self.on_speech = checked_callback(on_audio), checked_callback(on_speech)
        self._to_mono = Intake(sample_rate, sample_rate, channel)
        self._held, self._unoffered = HeldAudio(sample_rate), HeldAudio(sample_rate)
        self._is_offering = False
        self._passing: str | None = None
        self._cleared: deque[tuple[str, Span]] = deque()

    @exclusive
    def feed(self, chunk: Chunk) -> None:
        samples = self._to_mono.push(chunk)
        self._held.add(samples)
        self._unoffered.add(samples)
        super().feed(samples)
        self._offer(self._held.end)
        for held in (self._held, self._unoffered):
            held.take(held.end - HELD_SECONDS)

    @exclusive
    def flush(self) -> None:
        self._to_mono.flush()
        super().flush()

    @exclusive
    def interrupt(self, missing_seconds: float = 0.0) -> None:
        self._to_mono.interrupt()
        try:
            super().interrupt(missing_seconds)
        finally:
            self._held.skip(missing_seconds)
            self._unoffered.skip(missing_seconds)

    def _emit(self, event: Event) -> None:
        # All the state changes first, so that a callback that raises cannot leave the gate open.
        if event.kind == EventKind.ACCEPT:
            self._passing = speaker = event.speaker
        elif event.kind == EventKind.SCORE:
            speaker = self._passing
        else:
            speaker, self._passing = self._passing, None
        if event.kind == EventKind.SPEECH_START:
            self._cleared.clear()
            for held in (self._held, self._unoffered):
                held.take(max(event.time - LEAD_SECONDS, self._origin))  # what came before that was muted
        elif event.kind == EventKind.ACCEPT:
            # An acceptance that was withdrawn before it was reported leaves audio behind.
            self._cleared = deque(item for item in self._cleared if item[0] == speaker)
        # What an acceptance clears waits for the next event, so that "accept" comes first.
        samples = self._take_cleared(speaker if event.kind != EventKind.ACCEPT else None)
        # These run from the last to the first, each even if the one before it raises.
        with ExitStack() as calls:
            calls.callback(super()._emit, event)
            if speaker is not None and len(samples):
                calls.callback(self._hand_on, speaker, samples)
            calls.callback(setattr, self, "_is_offering", event.kind != EventKind.SPEECH_END)
            self._offer(event.time)

    def _hand_on(self, speaker: str, samples: Array) -> None:
        # The last of the audio comes before the event that ends the acceptance.
        afterwards, self.speaker = self.speaker, speaker
        try:
            if self._still_wanted(speaker):
                call(self.on_audio, speaker, samples)
        finally:
            self.speaker = afterwards

    def _on_cleared(self, name: str, span: Span) -> None:
        self._cleared.append((name, span))

    def _take_cleared(self, speaker: str | None) -> Array:
        parts: list[Array] = [np.zeros(0, np.float32)]
        while self._cleared and self._cleared[0][0] == speaker:
            start, stop = self._cleared.popleft()[1]
            self._held.take(start)
            parts.append(self._held.take(stop))
        return np.concatenate(parts)

    def _offer(self, until: float) -> None:
        if self._is_offering and self.on_speech:
            start = self._unoffered.start
            if len(samples := self._unoffered.take(until)):
                call(self.on_speech, start, samples)
