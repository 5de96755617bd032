"""Finding the main voice in an enrollment, and dropping the rest."""

import numpy as np

from edgesv.arrays import Array
from edgesv.decide.recording import talk_of
from edgesv.decide.speech import Talk
from edgesv.decide.split import split
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.model import policy
from edgesv.model.loading import Model
from edgesv.voices.bank import VoiceBank
from edgesv.voices.hearing import Hearing, clip_samples
from edgesv.voices.recurring import recurring
from edgesv.voices.sound import TICK, flagged, widened

TWO_VOICES = "the recordings seem to hold two different voices, and both would be accepted"
MARGIN_TICKS = round(policy.MARGIN_SECONDS * FRAME_RATE)


def without_playback(hearing: Hearing, needed_seconds: float) -> Hearing:
    """Where too little else is left, the speech itself was repeated, and stays."""
    spoken = [flagged(clip, speech.numbers) for clip, speech in zip(hearing.clips, hearing.speech, strict=True)]
    rest = hearing.without([widened(mask, MARGIN_TICKS) for mask in recurring(hearing.clips, spoken)])
    return rest if rest.talking_seconds >= needed_seconds else hearing


def enrollment_talk(model: Model, samples: Array) -> Talk | None:
    return talk_of(VoiceBank(model, [], sums_without_voices=True), samples)


def main_voice(hearing: Hearing) -> tuple[Hearing, str | None]:
    """Without quieter or brief talkers, and a worry if another is left who could be the one that was meant."""
    if not (talk := _talk_of(hearing)):
        return hearing, None
    own, alike = split(talk, None, policy.DOUBT_RATE)
    worry = None
    if is_shared := bool(talk.seconds @ alike > talk.seconds @ own * 10 ** (-policy.BRIEF_VOICE_DECIBELS / 10)):
        others = _clips_of(hearing, talk, alike)
        worry = TWO_VOICES + (
            f"; the second is in {', '.join(others)}" if 0 < 2 * len(others) <= len(hearing.clips) else ""
        )
    if (dropped := ~own & ~(alike & is_shared)).any():
        theirs = _clips_of(hearing, talk, dropped) if len(hearing.clips) > 1 else []
        hearing = hearing.without(_masks(hearing, talk, dropped))
        # A scrap of what was mostly someone else's is theirs too.
        scraps = [len(speech.frames) < policy.ENOUGH_SECONDS * FRAME_RATE for speech in hearing.speech]
        hearing = hearing.only([at for at, label in enumerate(hearing.labels) if not (scraps[at] and label in theirs)])
    return hearing, worry


def strays(hearing: Hearing) -> list[str]:
    """The labels of the clips that are mostly not the main talker's."""
    talk = _talk_of(hearing)
    return _clips_of(hearing, talk, ~split(talk, None, policy.DOUBT_RATE).own) if talk else []


def _talk_of(hearing: Hearing) -> Talk | None:
    model = hearing.model
    return enrollment_talk(model, clip_samples(hearing.joined(), model)) if model.can_compare else None


def _clips_of(hearing: Hearing, talk: Talk, chosen: Array) -> list[str]:
    """The labels of those whose speech is mostly in these blocks."""
    if not chosen.any():
        return []
    each = zip(hearing.labels, _masks(hearing, talk, chosen), hearing.speech, strict=True)
    return [label for label, mask, speech in each if mask.take(speech.numbers, mode="clip").mean() > 0.5]


def _masks(hearing: Hearing, talk: Talk, chosen: Array) -> list[Array]:
    """Where those blocks lie in each clip."""
    edges = np.cumsum([len(clip) // TICK for clip in hearing.clips])
    ticks = np.zeros(edges[-1], bool)
    for start, stop in talk.speech(chosen).spans:
        ticks[round(start * FRAME_RATE) : round(stop * FRAME_RATE)] = True
    return np.split(widened(ticks, MARGIN_TICKS // 2), edges[:-1])
