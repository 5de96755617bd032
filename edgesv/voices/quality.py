"""How well a voice will be recognized, and what would improve it."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from edgesv.frontend.conditions import TELEPHONE_TREBLE
from edgesv.model.loading import Model, or_default
from edgesv.voices.bank import VoiceBank
from edgesv.voices.building import SIGNAL_TO_NOISE, fit_to_model
from edgesv.voices.voiceprint import Voiceprint

Grade = Literal["good", "fair", "poor"]

TARGET_SECONDS = 20.0
ADVISED_SECONDS = 10.0
# The measure of how much speech the latest enrollment left out, as not the main voice.
DROPPED_SECONDS = "dropped_seconds"
# Each is the value at which a voice is only fair, and then that at which it is poor.
SECONDS = (ADVISED_SECONDS, 5.0)
SIGNAL_TO_NOISE_DB = (21.0, 16.0)
ECHO_DB = (3.0, math.inf)


@dataclass(frozen=True)
class Quality:
    grade: Grade
    advice: list[str]  # sentences, the gravest first


def assess(voice: Voiceprint, model: Model | None = None) -> Quality:
    """It rests on the voice's measures, so it is quick and needs no audio."""
    model = or_default(model)
    voice = fit_to_model(voice, model)
    faults = sorted((fault for fault in _faults(voice, model) if fault[0]), key=lambda fault: -fault[0])
    advice = [sentence for _, sentence in faults]
    if dropped := voice.measures.get(DROPPED_SECONDS):
        advice.append(
            f"Dropped {dropped:.1f} s that was much quieter than the main voice, or unlike it; "
            "it is best to record alone and at an even distance, with radio and television off."
        )
    grades: tuple[Grade, ...] = "good", "fair", "poor"
    return Quality(grades[faults[0][0] if faults else 0], advice)


def _faults(voice: Voiceprint, model: Model) -> list[tuple[int, str]]:
    """How grave each is, from 0 to 2, and its cure."""
    seconds, ratio = voice.speech_seconds, voice.measures.get(SIGNAL_TO_NOISE, math.inf)
    short = sum(seconds < level for level in SECONDS)
    noisy = sum(ratio < level for level in SIGNAL_TO_NOISE_DB)
    # Noise reads as echo too, and any of the other faults can raise the threshold.
    echoing = 0 if noisy else sum(voice.measures.get("echo", 0) > level for level in ECHO_DB)
    narrow = int(voice.measures.get("treble", 0) < TELEPHONE_TREBLE)
    odd = round(float(np.nan_to_num(VoiceBank(model, [voice]).deciding_calibrator.oddness[0], nan=1)))
    return [
        (
            short,
            f"It has only {seconds:.1f} s of speech and will often be missed; "
            f"add more, to about {TARGET_SECONDS:.0f} s.",
        ),
        (noisy, "There is much noise behind the voice; enroll again in a quieter place, or nearer the microphone."),
        (echoing, "The room echoes; unless you will speak from there, enroll again nearer the microphone."),
        (
            narrow,
            "It has no sound above 4 kHz, as from a telephone or a Bluetooth headset; "
            "if another microphone will do the listening, add a recording from that one.",
        ),
        (
            odd if odd > max(short, noisy, narrow) else 0,
            "The sound is unlike any that the model knows, so the voice needs a higher score; "
            "turn off noise suppression and effects, or try another microphone.",
        ),
    ]
