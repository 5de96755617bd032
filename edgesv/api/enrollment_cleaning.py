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
    model = hearing.model
    if not model.can_compare or not (talk := enrollment_talk(model, clip_samples(hearing.joined(), model))):
        return hearing, None
    own, alike = split(talk, None, policy.DOUBT_RATE)
    is_shared, worry = bool(talk.seconds @ alike > talk.seconds @ own * 10 ** (-policy.BRIEF_VOICE_DECIBELS / 10)), None
    if is_shared:
        shares = (
            mask[speech.numbers.clip(max=len(mask) - 1)].mean()
            for mask, speech in zip(_masks(hearing, talk, alike), hearing.speech, strict=True)
        )
        others = [label for label, share in zip(hearing.labels, shares, strict=True) if share > 0.5]
        worry = TWO_VOICES + (f"; the second is in {', '.join(others)}" if others else "")
    if (dropped := ~own & ~(alike & is_shared)).any():
        hearing = hearing.without(_masks(hearing, talk, dropped))
    return hearing, worry


def _masks(hearing: Hearing, talk: Talk, chosen: Array) -> list[Array]:
    """Where those blocks lie in each clip."""
    edges = np.cumsum([len(clip) // TICK for clip in hearing.clips])
    ticks = np.zeros(edges[-1], bool)
    for start, stop in talk.speech(chosen).spans:
        ticks[round(start * FRAME_RATE) : round(stop * FRAME_RATE)] = True
    return np.split(widened(ticks, MARGIN_TICKS // 2), edges[:-1])
