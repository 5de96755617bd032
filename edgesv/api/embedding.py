"""A recording as one vector, for clustering and search."""

import numpy as np

from edgesv.arrays import Array
from edgesv.audio.clips import Clip, stream_clip
from edgesv.decide.recording import Recording
from edgesv.errors import AudioError, ModelError
from edgesv.model import policy
from edgesv.model.loading import Model, one_blas_thread, or_default
from edgesv.voices.bank import VoiceBank
from edgesv.voices.measures import signatures


def embed(audio: Clip, sample_rate: int = 16000, *, model: Model | None = None, channel: int | None = None) -> Array:
    """A float32 unit vector of all its speech, taken as one talker's. Only vectors of one model compare."""
    model = or_default(model)
    if not model.can_compare:
        raise ModelError("this model cannot embed, because one of its systems makes no vectors")
    bank = VoiceBank(model, [], sums_without_voices=True)
    recording = Recording(bank, None)
    with one_blas_thread():
        for samples in stream_clip(audio, sample_rate, model.sample_rate, model.least_sample_rate, channel):
            recording.write(samples)
        recording.write(np.zeros(0, np.float32), ending=True)
        if not (speech := recording.speech) or speech.seconds < policy.LEAST_SECONDS:
            found = speech.seconds if speech else 0
            raise AudioError(f"too little speech to embed: found {found:.2f} s and need {policy.LEAST_SECONDS} s")
        statistics = {system: speech.sums[None, bank.columns[system]] for system in model.likeness_systems}
        vector = speech.embedding if model.confirmer else signatures(statistics)[0]
    return vector.astype(np.float32)
