"""What the page does to the store. Slow; call off the loop."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import edgesv
from edgesv import Model, Store, VoiceError, Voiceprint
from edgesv.api.enrollment import without_recording
from edgesv.api.enrollment_checks import check_extendable
from edgesv.arrays import Array
from edgesv.voices.voiceprint import AUDIO_RATE


@dataclass(frozen=True)
class Editor:
    store: Store
    model: Model

    def check(self, name: str, add: bool) -> None:
        """So that nobody speaks for half a minute in vain."""
        if add:
            check_extendable(self.store.load(name))
        elif name in self.store:
            raise VoiceError(f"'{name}' is already enrolled; choose another name, or add to that voice")
        self.store.check_name(name)

    def enroll(self, name: str, clips: Sequence[Array | Path], add: bool, force: bool) -> Voiceprint:
        def build(earlier: Voiceprint | None) -> Voiceprint:
            return edgesv.enroll(
                name,
                clips,
                AUDIO_RATE,
                model=self.model if earlier else self.store.model_for(self.model),
                add_to=earlier,
                force=force,
            )

        self.check(name, add)
        if add:
            return self.store.update(name, build)
        self.store.save(voice := build(None), replace=False)
        return voice

    def recording(self, name: str, key: str) -> Array:
        voice = self.store.load(name)
        return voice.clips[_index(voice, key)]

    def remove_recording(self, name: str, key: str) -> None:
        self.store.update(name, lambda voice: without_recording(voice, _index(voice, key), self.model))


def recording_key(clip: Array) -> str:
    """Not its number, which a change from elsewhere could give to another recording."""
    return hashlib.sha256(clip.tobytes()).hexdigest()[:16]


def _index(voice: Voiceprint, key: str) -> int:
    for index, clip in enumerate(voice.clips):
        if recording_key(clip) == key:
            return index
    raise VoiceError(f"'{voice.name}' no longer has that recording")
