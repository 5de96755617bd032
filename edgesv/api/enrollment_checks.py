"""Reasons to refuse an enrollment, each with what to do about it."""

from collections.abc import Iterable

import numpy as np

from edgesv.arrays import Array
from edgesv.decide.judge import Judge
from edgesv.decide.recording import Recording, speech_of
from edgesv.errors import DoubtfulVoiceError, EnrollmentError
from edgesv.model import policy
from edgesv.model.loading import Model, or_default
from edgesv.voices.bank import VoiceBank
from edgesv.voices.hearing import Hearing, clip_samples
from edgesv.voices.sound import is_clipped, loud_stretches
from edgesv.voices.voiceprint import AUDIO_RATE, Voiceprint
from edgesv.voices.voicing import voicing

NARROWBAND_DB = -32.0
LEAST_ALONE_SECONDS = 3.0  # of a recording among others, for it to be judged by itself too
NOT_SPEECH = "sounds like noise, music, a crowd, a machine or an animal, and not like one person's speech"


def check_recording(clip: Array, label: str, wideband: bool) -> None:
    """`clip` is int16 at full scale and holds speech."""
    if is_clipped(clip):
        raise EnrollmentError(f"{label} is heavily clipped; lower the microphone's gain or step back, and record again")
    if wideband and upper_band_db(loud_stretches(clip)) < NARROWBAND_DB:
        raise EnrollmentError(
            f"{label} has no sound above 4 kHz, as from a telephone or a Bluetooth headset, and strangers would be "
            "accepted more often than promised; record with a wideband microphone"
        )


def upper_band_db(frames: Array) -> float:
    """The power from 4.4 to 6 kHz against that from 2 to 3.4 kHz."""
    power = np.square(np.abs(np.fft.rfft(frames * np.hanning(frames.shape[1])))).mean(axis=0) + 1e-9
    hertz = np.fft.rfftfreq(frames.shape[1], 1 / AUDIO_RATE)
    return float(
        10 * np.log10(power[(hertz > 4400) & (hertz < 6000)].mean() / power[(hertz > 2000) & (hertz < 3400)].mean())
    )


def _is_not_speech(hearing: Hearing, same_words: bool) -> bool:
    # Takes of one word have few vowels.
    cues = {name: value for name, value in voicing(hearing).items() if not (same_words and name == "articulation")}
    # The cues hardly depend on the model, so one that has no such check borrows the default's.
    if not (check := hearing.model.bundle.calibrations.not_speech).terms:
        check = or_default(None).bundle.calibrations.not_speech
    return bool(cues) and check.fires(cues, policy.ENROLLMENT_RATE)


def only_speech(hearing: Hearing, same_words: bool = False) -> tuple[Hearing, str | None]:
    """Without the clips that are not speech. If that is all of them, they stay, and come with a complaint."""
    if len(hearing.clips) == 1:
        return hearing, f"{hearing.labels[0]} {NOT_SPEECH}" if _is_not_speech(hearing, same_words) else None
    # Each may be too short to tell, so what is left is checked again.
    kept = hearing.only([i for i in range(len(hearing.clips)) if not _is_not_speech(hearing.only([i]), same_words)])
    return (kept, None) if kept.clips and not _is_not_speech(kept, same_words) else (hearing, f"the audio {NOT_SPEECH}")


def refuse_for(complaint: str | None) -> None:
    if complaint:
        raise EnrollmentError(f"{complaint}; record natural talking in a quiet place, near the microphone")


def check_extendable(voice: Voiceprint) -> None:
    if not voice.clips:
        raise EnrollmentError(f"'{voice.name}' kept no audio to add to; enroll again with all the recordings")


def doubt_about(voice: Voiceprint, hearing: Hearing) -> DoubtfulVoiceError | None:
    """It asks less than an acceptance does, because people add what was missed."""
    bank = VoiceBank(model := hearing.model, [voice])
    recording = Recording(bank, Judge(model.deciding_calibration, [0], policy.ADDITION_RATE), policy.DOUBT_RATE)
    recording.write(clip_samples(hearing.joined(), model), ending=True)
    result = recording.result()
    if result and not result.others_spoke:
        return None
    what = "hold someone else beside" if result.others_spoke else "be a different voice from"
    which = hearing.labels[0] if len(hearing.clips) == 1 else "a new recording"
    return DoubtfulVoiceError(
        f"{which} may {what} '{voice.name}', and whoever is added will be accepted as '{voice.name}'"
    )


def doubt_about_any(voice: Voiceprint, hearing: Hearing) -> DoubtfulVoiceError | None:
    """Of each clip that is long enough, since the owner's would cover for a stranger's, and then of all together."""
    each = [hearing.only([index]) for index in range(len(hearing.clips))] if len(hearing.clips) > 1 else []
    tried = *(one for one in each if one.talking_seconds >= LEAST_ALONE_SECONDS), hearing
    return next(filter(None, (doubt_about(voice, one) for one in tried)), None)


def resembled(voice: Voiceprint, others: Iterable[Voiceprint], model: Model) -> Voiceprint | None:
    """Who a new voice may be already. Two voices of one person would be each other's rivals, and lock them out."""
    if not (bank := VoiceBank(model, others := [other for other in others if other.name != voice.name])):
        return None
    if not voice.clips or not (speech := speech_of(bank, clip_samples(np.concatenate(voice.clips), model))):
        return None
    judgement = Judge(model.deciding_calibration, range(len(bank)), policy.RESEMBLANCE_RATE)(speech.scores)
    return others[judgement.nearest or 0] if judgement.passes else None
