"""What `verify` does when it is given a phrase."""

from collections.abc import Iterable

import numpy as np

from edgesv.arrays import Array
from edgesv.audio.clips import Clip, stream_clip
from edgesv.decide.phrases import PhraseJudge
from edgesv.errors import AudioError
from edgesv.events import Result
from edgesv.model.calibration import check_false_accept_rate
from edgesv.model.loading import Model
from edgesv.voices.bank import checked_voices, fitted_voices
from edgesv.voices.networks import for_voices
from edgesv.voices.voiceprint import Voiceprint

MOST_AUDIO_SECONDS = 15


def verify_phrase(
    voices: Iterable[Voiceprint],
    audio: Clip,
    sample_rate: int,
    text: str,
    model: Model,
    false_accept_rate: float,
    channel: int | None,
) -> Result:
    check_false_accept_rate(false_accept_rate)
    model = for_voices(model, voices := checked_voices(voices))
    judge = PhraseJudge(model, fitted_voices(voices, model), text, false_accept_rate)
    blocks = stream_clip(audio, sample_rate, model.sample_rate, model.least_sample_rate, channel)
    return judge.judge(gather_briefly(blocks, model.sample_rate, "the recording"))


def gather_briefly(blocks: Iterable[Array], sample_rate: int, label: str) -> Array:
    kept, length = [np.zeros(0, np.float32)], 0
    for block in blocks:
        if (length := length + len(block)) > MOST_AUDIO_SECONDS * sample_rate:
            raise AudioError(f"{label} is over {MOST_AUDIO_SECONDS} s long; give only the seconds around the phrase")
        kept.append(block)
    return np.concatenate(kept)
