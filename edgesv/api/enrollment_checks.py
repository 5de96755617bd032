"""Reasons to refuse an enrollment, each with what to do about it."""

import numpy as np

from edgesv.api.verification import verify
from edgesv.arrays import Array
from edgesv.errors import DoubtfulVoiceError, EnrollmentError
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.voices.building import fit_to_model
from edgesv.voices.comparing import can_compare, of_halves, score_within
from edgesv.voices.hearing import Hearing
from edgesv.voices.measures import condition_measures
from edgesv.voices.sound import TICK, foreground
from edgesv.voices.voiceprint import AUDIO_RATE, Voiceprint
from edgesv.voices.voicing import voicing

MAX_CLIPPED_SHARE = 0.05  # clean speech has about 0.01
MAX_CHECKED_FRAMES = 2000  # spread over a long clip, so that checking it takes little memory
NARROWBAND_DB = -32.0
LEAST_VOICING_SECONDS = 1.5
LEAST_SELF_TEST_SECONDS = 3.0
# Echo and noise lower all of these together, by far more than one talker differs from another.
PLACE_MEASURES = ("motion0", "motion1", "motion2", "motion3", "fall", "rise")
SAME_PLACE_GAP = 0.7


def check_recording(clip: Array, label: str, wideband: bool) -> None:
    """`clip` is int16 at full scale and holds speech."""
    frames = clip[: len(clip) // 512 * 512].reshape(-1, 512)
    frames = frames[:: 1 + len(frames) // MAX_CHECKED_FRAMES].astype(np.float32)
    levels = frames.std(axis=1)
    loud = frames[levels >= 0.1 * np.percentile(levels, 98)]
    # Resampling and lossy coding roughen a clipped plateau, so look near the top instead of at it.
    low, high = np.percentile(loud, [0.3, 99.7])
    share = float(np.mean((loud >= 0.9 * high) | (loud <= 0.9 * low)))
    if share > MAX_CLIPPED_SHARE:
        raise EnrollmentError(
            f"{label} is heavily clipped ({share:.0%} of the speech); "
            "lower the microphone's gain or step back, and record again"
        )
    if wideband and upper_band_db(loud) < NARROWBAND_DB:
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


def why_not_speech(clip: Array, speech_ticks: Array, same_words: bool) -> str | None:
    """What a clip seems to be instead of one person talking. None also where it is too short to tell."""
    if len(speech_ticks) < LEAST_VOICING_SECONDS * FRAME_RATE:
        return None
    return voicing(clip, speech_ticks[foreground(clip, speech_ticks)[speech_ticks]]).instead_of_speech(same_words)


def only_speech(hearing: Hearing, labels: list[str], same_words: bool = False) -> Hearing:
    """Without the clips that are not speech. An error if that is all of them."""
    each = zip(hearing.clips, hearing.speech, strict=True)
    causes = [why_not_speech(clip, speech.numbers, same_words) for clip, speech in each]
    kept = hearing.only([index for index, cause in enumerate(causes) if not cause])
    label, cause = (labels[0], causes[0]) if not kept.clips else ("the audio", None)
    if len(kept.clips) > 1 or (kept.clips and any(causes)):  # each may have been too short to tell
        starts = np.cumsum([0, *(len(clip) // TICK for clip in kept.clips[:-1])])
        ticks = np.concatenate([start + speech.numbers for start, speech in zip(starts, kept.speech, strict=True)])
        joined = np.concatenate([clip[: len(clip) // TICK * TICK] for clip in kept.clips])
        cause = why_not_speech(joined, ticks, same_words)
    if cause:
        raise EnrollmentError(
            f"{label} sounds like {cause}, and not like one person's speech; "
            "record natural talking in a quiet place, near the microphone"
        )
    return kept


def check_extendable(voice: Voiceprint) -> None:
    if not voice.clips:
        raise EnrollmentError(f"'{voice.name}' kept no audio to add to; enroll again with all the recordings")


def addition_score(voice: Voiceprint, hearing: Hearing) -> float:
    audio = (clip[at : at + AUDIO_RATE] for clip in hearing.clips for at in range(0, len(clip), AUDIO_RATE))
    return verify([voice], audio, AUDIO_RATE, model=hearing.model).scores.get(voice.name, -np.inf)


def expected_score(voice: Voiceprint, hearing: Hearing) -> float:
    """Where the place sounds the same, the owner scores nearly what the recording does against itself. Else 0."""
    model = hearing.model
    if hearing.talking_seconds < LEAST_SELF_TEST_SECONDS or not can_compare(model):
        return 0.0
    whole, known = of_halves(hearing, np.ones(len(hearing.halves[0]), bool)), fit_to_model(voice, model).measures
    new = condition_measures(model, whole.conditions)
    gaps = [new[name] - known[name] for name in PLACE_MEASURES if name in new and name in known]
    return 0.0 if gaps and abs(np.mean(gaps)) > SAME_PLACE_GAP else score_within(whole)


def doubt_about(voice: Voiceprint, hearing: Hearing, same_words: bool = False) -> DoubtfulVoiceError | None:
    """From another place it asks far less than an acceptance does, because there the voice is being missed.

    Takes of the `same_words` are too alike to show what the owner would score.
    """
    limits, score = hearing.model.deciding_calibration.policy.enrollment, addition_score(voice, hearing)
    if score >= limits.doubtful_person and (
        same_words or score >= limits.doubtful_person + limits.same_place_share * expected_score(voice, hearing)
    ):
        return None
    sounds = "sounds like" if score < limits.other_person else "may be"
    return DoubtfulVoiceError(
        f"a new recording {sounds} a different voice from '{voice.name}', "
        f"and whoever is added will be accepted as '{voice.name}'"
    )


def doubt_about_any(voice: Voiceprint, hearing: Hearing) -> DoubtfulVoiceError | None:
    """Of all the clips together, and then of each that is long enough: the owner's would cover for a stranger's."""
    each = [hearing.only([index]) for index in range(len(hearing.clips))] if len(hearing.clips) > 1 else []
    tried = hearing, *(one for one in each if one.talking_seconds >= LEAST_SELF_TEST_SECONDS)
    return next(filter(None, (doubt_about(voice, one) for one in tried)), None)
