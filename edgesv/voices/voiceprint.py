"""An enrolled voice, and its form as a file. See docs/formats.md."""

import dataclasses
import hashlib
import json
import posixpath
import re
import time
import unicodedata
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open

from edgesv.arrays import Array, Arrays
from edgesv.errors import VoiceError
from edgesv.settings import bounded, from_table
from edgesv.voices.tensors import write_tensors

FORMAT_VERSION = 3
NETWORK_PREFIX = "confirm."
AUDIO_RATE = 16000
MAX_NAME_LENGTH = 200
MAX_FILE_BYTES = 200_000_000
LEAST_TAKES, MOST_TAKES = 3, 10


def checked_name(name: str) -> str:
    """Any printable text is a name. Composed and decomposed accents are the same name."""
    if not isinstance(name, str) or not name.strip() or len(name) > MAX_NAME_LENGTH:
        raise VoiceError(f"a name must be text of 1 to {MAX_NAME_LENGTH} characters")
    if any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in name):
        raise VoiceError(f"the name {name!r} holds a control character")
    return unicodedata.normalize("NFC", name)


def checked_phrase(text: str) -> str:
    """The form in which a voice files a phrase: "Hey, Jarvis!" and "hey_jarvis" are both "hey jarvis"."""
    plain = unicodedata.normalize("NFKC", text.casefold()) if isinstance(text, str) else ""
    words = "".join(" " if unicodedata.category(c)[0] in "CPZ" else c for c in plain[: MAX_NAME_LENGTH + 1]).split()
    if not words or len(plain) > MAX_NAME_LENGTH:
        raise VoiceError(f"a phrase must be its words as text, of 1 to {MAX_NAME_LENGTH} characters")
    return " ".join(words)


@dataclass(frozen=True)
class _Part:
    model_id: str
    speech_seconds: float
    clips: int
    # Format 1 had neither.
    identity: str = ""
    measures: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class _LessonPart(_Part):
    time: float = bounded(0.0, 0, 1e11)


@dataclass(frozen=True, kw_only=True)
class _Header(_Part):
    format_version: int
    name: str
    network: str = ""
    phrases: dict[str, _Part] = field(default_factory=dict)
    learned: tuple[_LessonPart, ...] = ()
    unlearned_at: float = bounded(0.0, 0, 1e11)


class Label(NamedTuple):
    name: str
    network: str


class Lesson(NamedTuple):
    """One utterance that a voice has learned, as a voiceprint of its own."""

    voice: "Voiceprint"
    time: float  # when it was heard, in seconds since 1970


@dataclass(frozen=True, eq=False)
class Voiceprint:
    name: str
    model_id: str
    speech_seconds: float
    arrays: Arrays = field(repr=False)
    # The enrollment audio, int16 at AUDIO_RATE, from which another model can rebuild the voice. May be empty.
    clips: tuple[Array, ...] = field(default=(), repr=False)
    measures: dict[str, float] = field(default_factory=dict, repr=False)
    # It stays when the voice is extended or rebuilt, and differs for another enrollment under the same name.
    identity: str = field(default_factory=lambda: uuid.uuid4().hex)
    # These lie beside the enrollment, and change nothing above. A phrase's clips are its takes.
    phrases: dict[str, "Voiceprint"] = field(default_factory=dict, repr=False)
    learned: tuple[Lesson, ...] = field(default=(), repr=False)
    # The name or path of the confirming network that it was enrolled with, or for an earlier format its key.
    network: str = ""
    # When its lessons were last dropped. What a running learner heard before then is void too.
    unlearned_at: float = field(default=0.0, repr=False)

    def has_recording(self, clip: Array) -> bool:
        return any(np.array_equal(clip, kept) for kept in self.clips)

    def without_audio(self) -> "Voiceprint":
        return dataclasses.replace(
            self,
            clips=(),
            phrases={text: phrase.without_audio() for text, phrase in self.phrases.items()},
            learned=tuple(Lesson(voice.without_audio(), heard) for voice, heard in self.learned),
        )

    def without_learning(self) -> "Voiceprint":
        return dataclasses.replace(self, learned=(), unlearned_at=time.time())

    def without_phrase(self, text: str) -> "Voiceprint":
        if (text := checked_phrase(text)) not in self.phrases:
            raise VoiceError(f"'{self.name}' has no phrase '{text}'")
        return dataclasses.replace(self, phrases={key: kept for key, kept in self.phrases.items() if key != text})

    @cached_property
    def digest(self) -> str:
        """The same for two voiceprints exactly when they are one voice and score alike."""
        parts = [(part.model_id, part.identity, sorted(part.measures.items())) for part in self._parts().values()]
        return _digest(repr((self.name, self.network, list(self.phrases), parts)), self.without_audio()._flat_arrays())

    def write(self, file: BinaryIO) -> None:
        header = {
            "format_version": FORMAT_VERSION,
            "name": self.name,
            "network": self.network,
            **_described(self),
            "phrases": {text: _described(phrase) for text, phrase in self.phrases.items()},
            "learned": [_described(voice) | {"time": heard} for voice, heard in self.learned],
        } | ({"unlearned_at": self.unlearned_at} if self.unlearned_at else {})
        text, arrays = json.dumps(header), self._flat_arrays()
        write_tensors(file, arrays, {"edgesv-voiceprint": text, "sha256": _digest(text, arrays)})

    @staticmethod
    def read_label(path: Path) -> Label | None:
        """From the header alone, which is quick. None if that is damaged."""
        try:
            with safe_open(path, "numpy") as file:
                header = json.loads(file.metadata()["edgesv-voiceprint"])
                network = _network_of(header["format_version"], header.get("network", ""), file.keys())
                return Label(checked_name(header["name"]), str(network))
        except (OSError, ValueError, KeyError, TypeError, SafetensorError, VoiceError):
            return None

    def _parts(self) -> dict[str, "Voiceprint"]:
        """By the folder that each has among a file's arrays."""
        phrases = {f"phrase{i}": phrase for i, phrase in enumerate(self.phrases.values())}
        return {"": self, **phrases, **{f"learned{i}": lesson.voice for i, lesson in enumerate(self.learned)}}

    def _flat_arrays(self) -> Arrays:
        return {
            posixpath.join(folder, name): np.ascontiguousarray(array)
            for folder, part in self._parts().items()
            for name, array in (*part.arrays.items(), *((f"clip{i}", clip) for i, clip in enumerate(part.clips)))
        }

    @classmethod
    def read(cls, path: Path) -> "Voiceprint":
        try:
            if path.stat().st_size > MAX_FILE_BYTES:
                raise ValueError(f"it is larger than {MAX_FILE_BYTES} bytes")
            path.open("rb").close()  # safetensors reports a file that may not be read as one that is missing
            with safe_open(path, "numpy") as file:
                metadata, names = file.metadata() or {}, file.keys()
                text = metadata["edgesv-voiceprint"]
                header = _parse_header(text, path)
                arrays = {name: file.get_tensor(name) for name in names}
            if metadata["sha256"] != _digest(text, arrays):
                raise ValueError("its checksum is wrong")
            return _assembled(header, arrays)
        except OSError as error:
            raise VoiceError(f"{path}: cannot read the voiceprint: {error.strerror or error}") from error
        except (ValueError, KeyError, TypeError, SafetensorError) as error:
            raise VoiceError(f"{path}: the voiceprint is damaged ({error}); enroll that voice again") from error


def successor(earlier: Voiceprint, voices: Iterable[Voiceprint]) -> Voiceprint | None:
    """Which of them that voice has become. A name can pass to someone else, and an identity cannot."""
    same = [voice for voice in voices if voice.identity == earlier.identity]
    return max(same, key=lambda voice: voice.name == earlier.name, default=None)


def _described(part: Voiceprint) -> dict[str, object]:
    return vars(_Part(part.model_id, float(part.speech_seconds), len(part.clips), part.identity, part.measures))


def _assembled(header: _Header, arrays: Arrays) -> Voiceprint:
    name = checked_name(header.name)

    def part(folder: str, told: _Part) -> Voiceprint:
        own = {posixpath.basename(key): array for key, array in arrays.items() if posixpath.dirname(key) == folder}
        clips = tuple(own.pop(f"clip{i}") for i in range(told.clips))
        identity = told.identity or _digest(header.name, {"clip": clips[0]} if clips else own)[:32]
        return Voiceprint(name, told.model_id, told.speech_seconds, own, clips, told.measures, identity)

    return dataclasses.replace(
        part("", header),
        network=_network_of(header.format_version, header.network, arrays),
        unlearned_at=header.unlearned_at,
        phrases={text: part(f"phrase{i}", told) for i, (text, told) in enumerate(header.phrases.items())},
        learned=tuple(Lesson(part(f"learned{i}", told), told.time) for i, told in enumerate(header.learned)),
    )


def _network_of(version: int, stated: str, arrays: Iterable[str]) -> str:
    keys = (key.removesuffix(".embedding") for key in sorted(arrays) if re.fullmatch(r"confirm\.\w+\.embedding", key))
    return next(keys, "") if version < 3 else stated


def _parse_header(text: str, path: Path) -> _Header:
    table = json.loads(text)
    if table["format_version"] > FORMAT_VERSION:
        raise VoiceError(
            f"{path}: the voiceprint has the newer format version {table['format_version']}; upgrade edgesv"
        )
    return from_table(_Header, table, "header")


def _digest(text: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype.str}{list(array.shape)}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
