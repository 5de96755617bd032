"""What the page does to the store. Slow; call off the loop."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import soundfile

from edgesv import EnrollmentError, Model, Store, VoiceError, Voiceprint
from edgesv.api.enrollment import try_enrolling, without_recording
from edgesv.api.enrollment_checks import check_extendable, resembled
from edgesv.api.enrollment_cleaning import strays
from edgesv.api.extending import save_addition
from edgesv.arrays import Array
from edgesv.voices.hearing import hear
from edgesv.voices.voiceprint import AUDIO_RATE
from edgesv_host.saving import usable_voices
from edgesv_host.wyoming.page.fields import NamedAudio
from edgesv_host.wyoming.page.session import Take


class AlreadyEnrolledError(EnrollmentError):
    def __init__(self, name: str) -> None:
        super().__init__(f"this sounds like {name}, who is already enrolled")
        self.name = name


@dataclass(frozen=True)
class Editor:
    store: Store
    model: Model

    def voice(self, name: str) -> Voiceprint:
        return self.store.load(self._known(name))

    def destination(self, name: str, add: bool) -> Voiceprint | None:
        """The voice to extend, if any. It is checked first, so that nobody speaks for a minute in vain."""
        if add:
            check_extendable(voice := self.voice(name))
            return voice
        if name in self.store:
            raise VoiceError(f"'{name}' is already enrolled; choose another name, or add to that voice")
        self.store.check_name(name)
        return None

    def enroll(self, name: str, clips: Sequence[NamedAudio], force: bool, distinct: bool) -> dict[str, Any]:
        """`distinct` says that it is none of those who are enrolled, however alike."""
        self.destination(name, add=False)
        voice, doubt, notes = try_enrolling(
            name, clips, AUDIO_RATE, model := self.store.model_for(self.model), force=force
        )
        if not distinct and (twin := resembled(voice, usable_voices(self.store, model), model)):
            raise AlreadyEnrolledError(twin.name)
        if doubt:
            raise doubt
        self.store.save(voice, replace=False)
        return {"name": voice.name, "notes": notes}

    def extend(self, target: Voiceprint, clips: Sequence[NamedAudio], force: bool) -> dict[str, Any]:
        earlier = self.store.as_found(target)
        voice, doubt, notes = try_enrolling(earlier.name, clips, AUDIO_RATE, self.model, earlier, force)
        if doubt:
            raise doubt
        if len(voice.clips) == len(earlier.clips):
            raise EnrollmentError(" ".join(["nothing was added.", *notes]))
        name = save_addition(self.store, earlier, voice, self.model).name
        return {"name": name, "notes": notes, "recording": recording_key(voice.clips[-1])}

    def strays(self, spots: Iterable[Sequence[Take]]) -> list[str]:
        """Within one spot, no change of room can pass for another talker, or hide one."""
        model = self.store.model_for(self.model)
        hearings = (
            hear([take.heard.samples for take in takes], model, [take.label for take in takes]) for takes in spots
        )
        return [label for hearing in hearings if len(hearing.clips) > 1 for label in strays(hearing.spoken())]

    def rename(self, name: str, new_name: str) -> None:
        self.store.rename(self._known(name), new_name)

    def forget(self, name: str) -> None:
        self.store.forget(self._known(name))

    def unlearn(self, name: str) -> None:
        self.store.update(self._known(name), Voiceprint.without_learning)

    def recording(self, name: str, key: str) -> Array:
        """Of its enrollment, or one that it learned."""
        voice = self.voice(name)
        clips = [*voice.clips, *(clip for lesson, _ in voice.learned for clip in lesson.clips)]
        return clips[_index(name, clips, key)]

    def remove_recording(self, name: str, key: str) -> None:
        self.store.update(
            self._known(name), lambda voice: without_recording(voice, _index(name, voice.clips, key), self.model)
        )

    def _known(self, name: str) -> str:
        """The store's own message is for a shell."""
        if name not in self.store:
            raise VoiceError(f"there is no voice named '{name}' any more")
        return name


def as_wav(samples: Array, name: str = "") -> NamedAudio:
    soundfile.write(file := NamedAudio(name), samples, AUDIO_RATE, format="WAV")
    file.seek(0)
    return file


def recording_key(clip: Array) -> str:
    """Not its number, which a change from elsewhere could give to another recording."""
    return hashlib.sha256(clip.tobytes()).hexdigest()[:16]


def _index(name: str, clips: Sequence[Array], key: str) -> int:
    for index, clip in enumerate(clips):
        if recording_key(clip) == key:
            return index
    raise VoiceError(f"'{name}' no longer has that recording")
