"""An enrollment through a satellite, from three spots. Its takes live in memory until they are saved, or expire."""

import asyncio
import secrets
import textwrap
from typing import Any, NamedTuple

from edgesv import EnrollmentError, Model, Progress, Recorder, Voiceprint
from edgesv_host.enroll import PROMPTS
from edgesv_host.wyoming.enrolling import Enrollment, EnrollmentDesk, Heard
from edgesv_host.wyoming.history import KEPT_SECONDS
from edgesv_host.wyoming.roster import Names

LISTEN_SECONDS = 180  # without a sentence, after which the satellite takes commands again
MAX_TAKES = 40
SPOTS, SPOT_SECONDS = 3, 11  # of speech, which is about 45 s of talk in all
# People say commands otherwise than they read, so these take turns with the sentences.
COMMANDS = (
    "Turn on the hall light.",
    "What time is it?",
    "Play the next song.",
    "Close the bedroom blinds.",
    "Make it a bit warmer.",
    "Stop the timer.",
)


class Take(NamedTuple):
    heard: Heard
    speech_seconds: float
    spot: int
    number: int

    @property
    def label(self) -> str:
        words = textwrap.shorten(self.heard.text, 40, placeholder="…")
        return f"sentence {self.number}" + (f" (“{words}”)" if words else "")


class Session:
    """With a `target`, it extends that voice, whatever that comes to be called."""

    def __init__(
        self, desk: EnrollmentDesk, model: Model, name: str, target: Voiceprint | None, satellite: str | None
    ) -> None:
        self._desk, self._model, self._id = desk, model, secrets.token_hex(8)
        self._enrollment = Enrollment(self._take, satellite)
        self._timers: list[asyncio.TimerHandle] = []
        self.name, self.target, self._count = name, target and target.without_audio(), 0
        self.takes: dict[str, Take] = {}
        self.ended: str | None = None  # how
        self.listen()

    @property
    def listening(self) -> bool:
        return self._desk.current is self._enrollment

    def listen(self) -> None:
        if self._desk.current and not self.listening:
            raise EnrollmentError("another enrollment is in progress")
        self._desk.current = self._enrollment
        self._cancel_timers()
        later = asyncio.get_running_loop().call_later
        self._timers = [later(LISTEN_SECONDS, self._pause), later(KEPT_SECONDS, self.close, "expired")]

    def drop(self, key: str) -> None:
        self.takes.pop(key, None)
        self._free_satellite()

    def follow(self, names: Names) -> None:
        if self.target and self.name in names:
            if (name := names[self.name]) is None:
                self.close("forgotten")
            self.name = name or self.name

    def close(self, how: str) -> None:
        self._pause()
        self._cancel_timers()
        self.takes.clear()
        self.target, self.ended = None, self.ended or how

    def state(self) -> dict[str, Any]:
        if self.ended:
            return {"id": self._id, "ended": self.ended}
        prompts = (PROMPTS, COMMANDS)[self._count % 2]
        return {
            "id": self._id,
            "name": self.name,
            "listening": self.listening,
            "spot": self._spot,
            "any_satellite": not (self._enrollment.wanted or self._enrollment.chosen),
            "sentence": prompts[self._count // 2 % len(prompts)],
            "speech_seconds": sum(min(seconds, SPOT_SECONDS) for seconds in self._seconds),
            "target_seconds": SPOTS * SPOT_SECONDS,
            "enough": Progress(sum(self._seconds)).enough,
            "takes": [{"id": key, "number": take.number, "text": take.heard.text} for key, take in self.takes.items()],
        }

    @property
    def _seconds(self) -> list[float]:
        return [sum(take.speech_seconds for take in self.takes.values() if take.spot == spot) for spot in range(SPOTS)]

    @property
    def _spot(self) -> int | None:
        """The first that needs more speech."""
        return next((spot for spot, seconds in enumerate(self._seconds) if seconds < SPOT_SECONDS), None)

    async def _take(self, heard: Heard) -> None:
        progress = await asyncio.to_thread(lambda: Recorder(model=self._model).feed(heard.samples))
        if self.ended or len(self.takes) >= MAX_TAKES or not progress.speech_seconds or (spot := self._spot) is None:
            self._free_satellite()
            return
        self._count += 1
        self.takes[secrets.token_hex(8)] = Take(heard, progress.speech_seconds, spot, self._count)
        self._free_satellite()
        if self._spot is None or len(self.takes) >= MAX_TAKES:
            self._pause()
        elif self.listening:
            self.listen()

    def _free_satellite(self) -> None:
        """Each spot may be at another satellite, and its first sentence settles which."""
        if not any(take.spot == self._spot for take in self.takes.values()):
            self._enrollment.chosen = None

    def _pause(self) -> None:
        if self.listening:
            self._desk.current = None

    def _cancel_timers(self) -> None:
        for timer in self._timers:
            timer.cancel()
