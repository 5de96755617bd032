"""Saving an addition that was made without the store's lock, so that waiting for audio or a person holds up no one."""

from dataclasses import replace

import numpy as np

from edgesv.api.enrollment import without_any_audio
from edgesv.api.enrollment_checks import check_extendable
from edgesv.model.loading import Model
from edgesv.voices.building import rebuilt
from edgesv.voices.networks import for_voices
from edgesv.voices.store import Store
from edgesv.voices.voiceprint import Voiceprint


def save_addition(
    store: Store, earlier: Voiceprint, extended: Voiceprint, model: Model, keep_audio: bool = True
) -> Voiceprint:
    """What `extended` has beyond `earlier` joins that voice as it is by now. If it was forgotten, nothing is saved."""
    clips = [clip for clip in extended.clips if not earlier.has_recording(clip)]
    phrases = {
        text: phrase
        for text, phrase in extended.phrases.items()
        if text not in earlier.phrases or phrase.identity != earlier.phrases[text].identity
    }

    def joined(now: Voiceprint) -> Voiceprint:
        voice = extended
        if len(now.clips) != len(earlier.clips) or not all(map(np.array_equal, now.clips, earlier.clips)):
            check_extendable(now)
            new = (clip for clip in clips if not now.has_recording(clip))
            voice = rebuilt(extended, [*now.clips, *new], for_voices(model, [extended]))
        rest = {"phrases": now.phrases | phrases, "learned": now.learned, "unlearned_at": now.unlearned_at}
        voice = replace(voice, name=now.name, **rest)  # type: ignore[arg-type]
        return voice if keep_audio else without_any_audio(voice, model)

    return store.update_as_found(earlier, joined)
