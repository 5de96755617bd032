"""Finding the main voice in an enrollment, and dropping the rest."""

import math
from typing import NamedTuple

import numpy as np

from edgesv.arrays import Array
from edgesv.errors import EnrollmentError
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.voices.comparing import can_compare, compare, most_different_parts, mutual_score, of_frames, score_within
from edgesv.voices.hearing import Hearing
from edgesv.voices.sound import background

# Anyone's soft words come to a second or two, and a tenth of their speech.
LEAST_BACKGROUND_SECONDS = 3.0
LEAST_BACKGROUND_SHARE = 0.1
LEAST_SPLIT_SECONDS = 2.0
# A second voice with more than this share of the speech could be the one that was meant.
MAX_DROPPED_SHARE = 0.25
TURN_MARGIN_TICKS = 50  # a turn can begin anywhere in a half piece


class Suspect(NamedTuple):
    """Some of the speech, and its score against the rest."""

    masks: list[Array]
    share: float
    score: float


NO_SUSPECT = Suspect([], 0.0, math.inf)


def main_voice(hearing: Hearing) -> Hearing:
    if not can_compare(hearing.model):
        return hearing
    limit = hearing.model.deciding_calibration.policy.enrollment.two_voices
    hearing = _without_background(hearing)
    suspect = second_voice(hearing)
    if suspect.score < limit and suspect.share <= MAX_DROPPED_SHARE:
        hearing = hearing.without(suspect.masks)
        suspect = second_voice(hearing)
    if suspect.score < limit:
        raise EnrollmentError(
            "the recordings seem to hold two different voices; record one person alone, with radio and television off. "
            "If it is one person in very different places, give one recording at a time, the later ones with --add"
        )
    return hearing


def _without_background(hearing: Hearing) -> Hearing:
    """A television is heard alone in the pauses, and colours all but the loud syllables in between."""
    found = [background(clip, speech.numbers) for clip, speech in zip(hearing.clips, hearing.speech, strict=True)]
    masks = [heard.audible for heard in found]
    alone, clear = hearing.frames_in([heard.alone for heard in found]), ~hearing.frames_in(masks)
    if alone.sum() < LEAST_BACKGROUND_SECONDS * FRAME_RATE or alone.mean() < LEAST_BACKGROUND_SHARE:
        return hearing
    if clear.sum() >= LEAST_SPLIT_SECONDS * FRAME_RATE:
        limits, main = hearing.model.deciding_calibration.policy.enrollment, of_frames(hearing, clear)
        score = compare(main, of_frames(hearing, alone))
        if score >= limits.background_voice:
            if score >= score_within(main) - limits.softer_voice_margin:
                return hearing
            raise EnrollmentError(
                "a quieter talker is heard in the pauses, and is so mixed with the main voice that they would be "
                "accepted too; record again with radio and television off, at an even distance from the microphone"
            )
    return hearing.without(masks)


def second_voice(hearing: Hearing) -> Suspect:
    """The smaller of the two most different parts of the speech."""
    if hearing.talking_seconds < LEAST_SPLIT_SECONDS or not (parts := most_different_parts(hearing)):
        return NO_SUSPECT
    larger, smaller = parts
    masks = hearing.around(smaller.chosen, TURN_MARGIN_TICKS)
    return Suspect(masks, float(np.mean(smaller.chosen)), mutual_score(larger, smaller))
