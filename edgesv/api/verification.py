"""Verification of one recording, with hindsight."""

from collections.abc import Iterable

from edgesv.api.phrase_verification import verify_phrase
from edgesv.audio.clips import Clip, stream_clip
from edgesv.audio.samples import Chunk, Intake, check_sample_rate
from edgesv.decide.judge import Judge
from edgesv.decide.recording import Recording
from edgesv.events import Result
from edgesv.model.calibration import check_false_accept_rate
from edgesv.model.loading import Model, one_blas_thread, or_default
from edgesv.voices.bank import shared_bank
from edgesv.voices.voiceprint import Voiceprint


class Examination:
    """`verify` for a recording that arrives in chunks, so that little is left to do when it ends."""

    def __init__(
        self,
        voices: Iterable[Voiceprint],
        sample_rate: int = 16000,
        *,
        model: Model | None = None,
        false_accept_rate: float = 0.01,
    ) -> None:
        check_false_accept_rate(false_accept_rate)
        model = or_default(model)
        check_sample_rate(sample_rate, model.least_sample_rate)
        self._intake = Intake(sample_rate, model.sample_rate)
        self._bank = bank = shared_bank(model, voices)
        self._recording = Recording(bank, Judge(bank.model.deciding_calibration, range(len(bank)), false_accept_rate))

    def feed(self, chunk: Chunk) -> None:
        with one_blas_thread():
            self._recording.write(self._intake.push(chunk))

    def finish(self) -> Result:
        with one_blas_thread():
            self._recording.write(self._intake.flush(), ending=True)
            return self._recording.result()

    def passes_at(self, false_accept_rate: float) -> bool:
        """Once it has finished: would the same speech have passed at this rate?"""
        bank, speech = self._bank, self._recording.speech
        judge = Judge(bank.model.deciding_calibration, range(len(bank)), false_accept_rate)
        return speech is not None and judge(speech.scores).passes


def verify(
    voices: Iterable[Voiceprint],
    audio: Clip,
    sample_rate: int = 16000,
    *,
    model: Model | None = None,
    false_accept_rate: float = 0.01,
    channel: int | None = None,
    phrase: str | None = None,
) -> Result:
    """Is this one of `voices`? `sample_rate` is that of an array; a file has its own.

    A recording in which someone else talks at a like level is refused. To follow a conversation, use a Verifier.
    """
    model = or_default(model)
    if phrase is not None:
        return verify_phrase(voices, audio, sample_rate, phrase, model, false_accept_rate, channel)
    examination = Examination(voices, model.sample_rate, model=model, false_accept_rate=false_accept_rate)
    for samples in stream_clip(audio, sample_rate, model.sample_rate, model.least_sample_rate, channel):
        examination.feed(samples)
    return examination.finish()
