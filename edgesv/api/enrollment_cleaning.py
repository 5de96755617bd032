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
# People seldom drop their own voice so far, for so long and so often.
APART_DECIBELS, APART_SECONDS, APART_PAUSES = 9.5, 4.5, 3
LEAST_SENTENCE_SECONDS = 1.5  # of the main voice, between two such pauses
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
    longest = max(found, key=lambda heard: heard.alone.sum())
    if clear.sum() < LEAST_SPLIT_SECONDS * FRAME_RATE:
        return hearing.without(masks) if longest.fills_gaps else hearing
    limits, main = hearing.model.deciding_calibration.policy.enrollment, of_frames(hearing, clear)
    score = compare(main, of_frames(hearing, alone))
    if score < limits.background_voice:
        return hearing.without(masks)
    if not longest.fills_gaps:
        return hearing
    if score < score_within(main) - limits.softer_voice_margin:
        raise EnrollmentError(
            "a quieter talker is heard in the pauses, and is so mixed with the main voice that they would be "
            "accepted too; record again with radio and television off, at an even distance from the microphone"
        )
    pauses = 1 + np.sum(np.diff(np.cumsum(clear)[alone]) >= LEAST_SENTENCE_SECONDS * FRAME_RATE)
    is_lasting = APART_SECONDS * FRAME_RATE <= alone.sum() < clear.sum() and pauses >= APART_PAUSES
    return hearing.without(masks) if is_lasting and longest.decibels >= APART_DECIBELS else hearing


def second_voice(hearing: Hearing) -> Suspect:
    """The smaller of the two most different parts of the speech."""
    if hearing.talking_seconds < LEAST_SPLIT_SECONDS or not (parts := most_different_parts(hearing)):
        return NO_SUSPECT
    larger, smaller = parts
    masks = hearing.around(smaller.chosen, TURN_MARGIN_TICKS)
    return Suspect(masks, float(np.mean(smaller.chosen)), mutual_score(larger, smaller))
