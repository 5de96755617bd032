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

MARGIN_TICKS = round(policy.MARGIN_SECONDS * FRAME_RATE)


def without_playback(hearing: Hearing, needed_seconds: float) -> Hearing:
    """Where too little else is left, the speech itself was repeated, and stays."""
    spoken = [flagged(clip, speech.numbers) for clip, speech in zip(hearing.clips, hearing.speech, strict=True)]
    rest = hearing.without([widened(mask, MARGIN_TICKS) for mask in recurring(hearing.clips, spoken)])
    return rest if rest.talking_seconds >= needed_seconds else hearing


def enrollment_talk(model: Model, samples: Array) -> Talk | None:
    return talk_of(VoiceBank(model, [], sums_without_voices=True), samples)


def main_voice(hearing: Hearing) -> tuple[Hearing, bool]:
    """Without quieter or brief talkers, and whether another is left who could be the one that was meant."""
    model, clips = hearing.model, hearing.clips
    if not model.can_compare or not (talk := enrollment_talk(model, clip_samples(hearing.joined(), model))):
        return hearing, False
    own, alike = split(talk, None, policy.DOUBT_RATE)
    is_shared = bool(talk.seconds @ alike > talk.seconds @ own * 10 ** (-policy.BRIEF_VOICE_DECIBELS / 10))
    if (dropped := ~own & ~(alike & is_shared)).any():
        ticks = np.zeros(sum(len(clip) // TICK for clip in clips), bool)
        for start, stop in talk.speech(dropped).spans:
            ticks[round(start * FRAME_RATE) : round(stop * FRAME_RATE)] = True
        masks = np.split(widened(ticks, MARGIN_TICKS // 2), np.cumsum([len(clip) // TICK for clip in clips])[:-1])
        hearing = hearing.without(masks)
    return hearing, is_shared
