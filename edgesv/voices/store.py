"""The folder of enrolled voices: one owner-only file each, replaced atomically."""

import dataclasses
import hashlib
import logging
import os
import re
import time
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import platformdirs

from edgesv.audio.files import FilePath
from edgesv.errors import EdgeSVError, VoiceError
from edgesv.model.loading import Model
from edgesv.voices import folder
from edgesv.voices.building import fit_to_model
from edgesv.voices.networks import for_voices
from edgesv.voices.voiceprint import Label, Voiceprint, checked_name, successor

FORGOTTEN = ".forgotten"
logger = logging.getLogger("edgesv")


class Store:
    """`path` defaults to $EDGESV_STORE, and then to the user's data folder."""

    lock_seconds = 60.0  # for which a writer waits for another

    def __init__(self, path: FilePath | None = None) -> None:
        self.path = Path(path or os.environ.get("EDGESV_STORE") or platformdirs.user_data_path("edgesv") / "voices")

    def __contains__(self, name: str) -> bool:
        return self._file(name).name in folder.voice_files(self.path)

    def save(self, voice: Voiceprint, *, replace: bool = True) -> None:
        """Once this returns the voice survives a power cut. Until then, any earlier voice of that name is intact."""
        with self._locked():
            if not replace and voice.name in self:
                raise VoiceError(f"'{voice.name}' is already enrolled")
            self.check_name(voice.name)
            folder.write_private(self._file(voice.name), voice.write)

    def check_name(self, name: str) -> None:
        """A new name must not pass for a stored one, or its person would still be accepted after `forget`."""
        if name not in self and (near := self.near_names(name)):
            raise _too_near(name, near[0])

    def near_names(self, name: str) -> list[str]:
        """The stored names that differ from this one only in case or spacing."""
        name = checked_name(name)
        return sorted(stored for stored, _ in self._labels() if stored != name and _folded(stored) == _folded(name))

    def rename(self, name: str, new_name: str) -> None:
        """It may mend a name's case or spacing."""
        with self._locked():
            voice, new_name = self.load(name), checked_name(new_name)
            if new_name == voice.name:
                return
            if new_name in self:
                raise VoiceError(f"'{new_name}' is already enrolled")
            if near := [other for other in self.near_names(new_name) if other != voice.name]:
                raise _too_near(new_name, near[0])
            folder.move(self._file(name), self._file(new_name), dataclasses.replace(voice, name=new_name).write)

    def update(self, name: str, change: Callable[[Voiceprint], Voiceprint]) -> Voiceprint:
        """Load, change and save with other writers held off, so that no one's change is lost.

        `change` holds them all up, so it must not wait for input.
        """
        with self._locked():
            return self._change(self.load(name), change)

    def update_as_found(self, earlier: Voiceprint, change: Callable[[Voiceprint], Voiceprint]) -> Voiceprint:
        """As `update`, of that very voice, whatever it is called by now."""
        with self._locked():
            return self._change(self.as_found(earlier), change)

    def as_found(self, earlier: Voiceprint) -> Voiceprint:
        """What has become of a voice that was loaded before. Someone else may have its name by now."""
        with suppress(VoiceError):
            if voice := successor(earlier, [self.load(earlier.name)]):
                return voice
        if voice := successor(earlier, self.each_voice(on_error=lambda _: None)):
            return voice
        raise VoiceError(f"'{earlier.name}' was replaced or forgotten meanwhile")

    def save_over_damaged(self, voice: Voiceprint) -> None:
        """A damaged voice has no identity, so it counts as the same one for as long as its file stays unreadable."""
        with self._locked():
            if voice.name not in self or self.load_if_sound(voice.name):
                raise VoiceError(f"'{voice.name}' was replaced or forgotten meanwhile")
            folder.write_private(self._file(voice.name), voice.write)

    def _change(self, earlier: Voiceprint, change: Callable[[Voiceprint], Voiceprint]) -> Voiceprint:
        self.check_name((voice := change(earlier)).name)
        has_less = voice.unlearned_at != earlier.unlearned_at or len(voice.phrases) < len(earlier.phrases)
        is_deletion = has_less and voice.identity == earlier.identity
        (folder.shrink if is_deletion else folder.write_private)(self._file(voice.name), voice.write)
        return voice

    def load(self, name: str, model: Model | None = None) -> Voiceprint:
        """With `model`, a voice that was made for another one is rebuilt from its audio and saved."""
        if name not in self:
            raise self._unknown(name)
        return self._read(self._file(name), model)

    def load_if_sound(self, name: str) -> Voiceprint | None:
        with suppress(VoiceError):
            return self.load(name)
        return None

    def voices(
        self, model: Model | None = None, on_error: Callable[[EdgeSVError], None] | None = None
    ) -> list[Voiceprint]:
        """Every usable voice, by name. Each unusable one goes to `on_error`, or else is logged as a warning."""
        return sorted(self.each_voice(model, on_error), key=lambda voice: voice.name)

    def each_voice(
        self, model: Model | None = None, on_error: Callable[[EdgeSVError], None] | None = None
    ) -> Iterator[Voiceprint]:
        """As `voices`, in no order, with one at a time in memory."""
        model = model and self.model_for(model)
        for file in (files := self._files()):
            try:
                yield self._read(file, model)
            except EdgeSVError as error:
                if file.exists():
                    (on_error or logger.warning)(error)
                else:  # it may only have been renamed, which must not pass for forgetting
                    files += [new for new in self._files() if new not in files]

    def model_for(self, model: Model) -> Model:
        """With the confirming network that these voices were enrolled with, unless the model has chosen."""
        return for_voices(model, self._labels())

    def forget(self, name: str) -> None:
        """Delete the voice with its audio, and whatever interrupted saves have left."""
        file = self._file(name)
        with folder.explained(self.path):
            has_folder, has_draft = self.path.exists(), file.with_suffix(folder.DRAFT).exists()
        if not has_folder:
            raise self._unknown(name)
        with self._locked():
            if name not in self and not has_draft:
                raise self._unknown(name)
            (self.path / FORGOTTEN).touch(0o600)
            os.utime(self.path / FORGOTTEN, ns=(time.time_ns(),) * 2)  # finer than the file system's own clock
            folder.delete([file])

    def last_forgetting(self) -> int:
        """It differs after each `forget`, even of a voice that the caller never saw."""
        with suppress(OSError):
            return (self.path / FORGOTTEN).stat().st_mtime_ns
        return 0

    def revision(self) -> object:
        """A cheap value that differs after any change to a voice's file, by any process."""
        return [mark for name in folder.voice_files(self.path) if (mark := self._mark(name))]

    def _labels(self) -> Iterator[Label]:
        for file in self._files():
            if (label := Voiceprint.read_label(file)) and file == self._file(label.name):
                yield label

    def _mark(self, name: str) -> tuple[object, ...] | None:
        """It differs once that file has been replaced or written to."""
        with folder.explained(self.path), suppress(FileNotFoundError):
            status = os.stat(os.path.join(self.path, name))
            return name, status.st_ino, status.st_ctime_ns, status.st_size
        return None

    def _file(self, name: str) -> Path:
        # The hash keeps names apart that differ only in case or punctuation; the label is for people.
        name = checked_name(name)
        label = re.sub(r"[^A-Za-z0-9]", "_", name)[:40]
        return self.path / f"{label}-{hashlib.sha256(name.encode()).hexdigest()[:16]}{folder.SUFFIX}"

    def _files(self) -> list[Path]:
        return [self.path / name for name in folder.voice_files(self.path)]

    def _read(self, file: Path, model: Model | None) -> Voiceprint:
        before, voice = self._mark(file.name), Voiceprint.read(file)
        # Otherwise a copy of the file would bring a voice back after `forget`.
        if file != self._file(voice.name):
            raise VoiceError(f"{file}: this holds '{voice.name}', and is used only as {self._file(voice.name).name}")
        if model is None or (fitted := fit_to_model(voice, for_voices(model, [voice]))) is voice:
            return voice
        # A change of format alone is not worth saving, and an older edgesv that shares the store could not read it.
        if (fitted.model_id, fitted.network) == (
            voice.model_id,
            voice.network,
        ) and fitted.arrays.keys() <= voice.arrays.keys():
            return fitted
        try:
            with self._locked():
                if before and self._mark(file.name) == before:
                    folder.write_private(file, fitted.write)
        except VoiceError as error:
            logger.warning("'%s' was rebuilt for this model, but not saved: %s", voice.name, error)
        return fitted

    def _locked(self) -> AbstractContextManager[None]:
        return folder.locked(self.path, self.lock_seconds)

    def _unknown(self, name: str) -> VoiceError:
        hint = f"there is '{near[0]}'" if (near := self.near_names(name)) else "`edgesv list` shows who is enrolled"
        return VoiceError(f"no voice named '{name}' in {self.path}; {hint}")


def _folded(name: str) -> str:
    """Without case, spaces and invisible characters."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())
    return "".join(character for character in folded if unicodedata.category(character) not in ("Zs", "Cf"))


def _too_near(name: str, stored: str) -> VoiceError:
    return VoiceError(
        f"'{name}' differs from the enrolled '{stored}' only in case or spacing; use that name, or a distinct one"
    )
