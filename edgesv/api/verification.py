"""Verification of one recording, with hindsight."""

from collections.abc import Iterable

from edgesv.api.phrase_verification import verify_phrase
from edgesv.arrays import Array
from edgesv.audio.clips import Clip, stream_clip
from edgesv.audio.samples import Chunk, Intake, check_sample_rate
from edgesv.decide.rules import NO_SPEECH, NO_VOICES
from edgesv.decide.talkers import find_for_talkers
from edgesv.decide.whole import WholeRecording
from edgesv.events import Decision, Result
from edgesv.model.calibration import check_false_accept_rate
from edgesv.model.loading import Model, one_blas_thread, or_default
from edgesv.voices.bank import VoiceBank
from edgesv.voices.voiceprint import Voiceprint

TELEPHONE_NOTE = (
    "The recording has only the telephone band, and the voice was enrolled with more. "
    "Add a recording of that kind to the voice."
)


class Examination:
    """`verify` for a recording that arrives in chunks, so that little is left to do when it ends.

    After `finish`, `others_spoke` says that the result's spans leave out someone else's speech.
    """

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
        self._bank = VoiceBank(model, voices)
        self._household = dict(enumerate(self._bank.thresholds(false_accept_rate)))
        self._recording = WholeRecording(self._bank, self._household)
        self._samples = 0
        self.others_spoke = False

    def feed(self, chunk: Chunk) -> None:
        with one_blas_thread():
            self._write(self._intake.push(chunk))

    def finish(self) -> Result:
        bank = self._bank
        with one_blas_thread():
            self._write(self._intake.flush(), ending=True)
            total, division = self._recording.total(), self._recording.division()
        if total is None:
            finding = NO_SPEECH if bank else NO_VOICES
            return Result(finding.decision, None, {}, 0.0, finding.reason)
        opinion = total.opinion(bank)
        finding, own = find_for_talkers(bank, self._household, opinion, division)
        nearest, accepted = bank.name(finding.nearest), finding.decision == Decision.ACCEPT
        self.others_spoke, end = own is not None, self._samples / bank.model.sample_rate
        narrower = bank.calibrator.lacks_band(total.window, finding.nearest or 0)
        spans = own.spans if own else self._recording.utterances if accepted else []
        return Result(
            decision=finding.decision,
            speaker=nearest if accepted else None,
            scores=bank.named(finding.scores),
            speech_seconds=round(own.seconds if own else opinion.seconds[0], 2),
            reason=finding.reason,
            nearest=nearest,
            threshold=finding.threshold,
            spans=[(start, min(stop, end)) for start, stop in spans],
            note=TELEPHONE_NOTE if narrower and not spans else None,
        )

    def _write(self, samples: Array, ending: bool = False) -> None:
        self._samples += len(samples)
        self._recording.write(samples, ending)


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
