"""Corpora: a folder of speaker/[session/]file, or a Kaldi data directory."""

import csv
import logging
import math
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from unicodedata import normalize

from edgesv.arrays import Array
from edgesv.audio.files import read_audio
from edgesv.errors import DataError

AUDIO_SUFFIXES = {
    ".wav", ".flac", ".opus", ".ogg", ".oga", ".mp3", ".m4a", ".aac", ".webm", ".aif", ".aiff", ".sph", ".caf", ".au",
}  # fmt: skip
SEXES = {"m": "m", "male": "m", "f": "f", "female": "f"}
MOST_NAMED = 20
log = logging.getLogger("edgesv")


@dataclass(frozen=True)
class Utterance:
    name: str
    speaker: str
    session: str
    path: Path
    start: float = 0.0
    stop: float = math.inf

    def read(self, sample_rate: int) -> Array:
        return read_audio(self.path, sample_rate, self.start, self.stop, upsample=False)


@dataclass(frozen=True)
class Corpus:
    utterances: dict[str, Utterance]
    sex: dict[str, str]
    age: dict[str, str]
    origin: dict[str, int] = field(default_factory=dict)  # which of several corpora each speaker is from

    def group(self, speaker: str) -> str:
        """Speakers of one group make hard impostors for each other. Empty when nothing is known."""
        traits = f"{self.sex.get(speaker, '')} {self.age.get(speaker, '')}".strip()
        return f"{traits} {self.origin[speaker]}" if traits and self.origin else traits

    def only(self, speaker_list: Path) -> "Corpus":
        known, wanted = self.by_speaker(), set()
        for where, (speaker,) in read_rows(speaker_list, "speaker", open_ended=True):
            if speaker not in known:
                raise DataError(f"{where}: the corpus has no speaker '{speaker}'")
            wanted.add(speaker)
        return replace(self, utterances={name: u for name, u in self.utterances.items() if u.speaker in wanted})

    def by_speaker(self) -> dict[str, list[Utterance]]:
        speakers: dict[str, list[Utterance]] = {}
        for utterance in self.utterances.values():
            speakers.setdefault(utterance.speaker, []).append(utterance)
        return speakers


def read_corpus(folder: Path) -> Corpus:
    if not folder.is_dir():
        raise DataError(f"{folder}: no such folder")
    utterances = _read_kaldi(folder) if (folder / "wav.scp").exists() else _read_tree(folder)
    if not utterances:
        raise DataError(f"{folder}: found no audio; expected speaker/[session/]file, or a Kaldi wav.scp")
    speakers = dict.fromkeys(utterance.speaker for utterance in utterances)
    sex, age = _traits_of(speakers, folder)
    return Corpus({utterance.name: utterance for utterance in utterances}, sex, age)


def name_speakers(problem: str, names: Collection[str]) -> None:
    """A warning, if there are any."""
    if names:
        more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
        log.warning("%s: %s%s", problem, ", ".join(map(repr, sorted(names)[:MOST_NAMED])), more)


def _traits_of(speakers: Collection[str], folder: Path) -> list[dict[str, str]]:
    """Sex and age group. Impostors are drawn by these, so a gap in them moves the error rates."""
    # A folder from macOS may spell its accents decomposed, where a typed table composes them.
    spelled = {normalize("NFC", speaker): speaker for speaker in speakers}
    tables = [
        {spelled.get(normalize("NFC", name), name): value for name, value in table.items()}
        for table in _read_speakers(folder)
    ]
    absent = {name for table in tables for name in table if name not in speakers}
    name_speakers(f"{folder}: listed with a sex or age, but no speaker is spelled so", absent)
    for table, trait in zip(tables, ("sex (m or f)", "age"), strict=True):
        if table:
            name_speakers(f"{folder}: no {trait} is listed for", [name for name in speakers if name not in table])
    return tables


def read_corpora(folders: Sequence[Path]) -> Corpus:
    """Several as one. A speaker's name must be in one of them only, since it may or may not be the same person."""
    merged = Corpus({}, {}, {})
    for number, folder in enumerate(folders):
        corpus = read_corpus(folder)
        for speaker in corpus.by_speaker():
            if (first := merged.origin.setdefault(speaker, number)) != number:
                raise DataError(f"{folder}: the speaker '{speaker}' is in {folders[first]} too; rename or merge them")
            for mine, theirs in ((merged.sex, corpus.sex), (merged.age, corpus.age)):
                mine.update({speaker: theirs[speaker]} if speaker in theirs else {})
        merged.utterances.update({f"{number}:{name}": u for name, u in corpus.utterances.items()})
    return merged


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise DataError(f"{path}: not UTF-8 text; save it as UTF-8") from error


def read_rows(path: Path, layout: str, open_ended: bool = False) -> Iterator[tuple[str, list[str]]]:
    """Yields ("file:line", fields) for the fields named in `layout`. With `open_ended` the last may hold spaces."""
    count = len(layout.split())
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        fields = line.strip().split(None, count - 1 if open_ended else -1)
        if len(fields) == count:
            yield f"{path}:{number}", fields
        elif fields:
            raise DataError(f"{path}:{number}: expected '{layout}', found {line.strip()[:80]!r}")


def audio_files(folder: Path) -> list[Path]:
    """Those at any depth under a folder, or the one file named."""
    found = [folder] if folder.is_file() else []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in found if path.suffix.lower() in AUDIO_SUFFIXES)


def _read_tree(folder: Path) -> list[Utterance]:
    utterances = []
    for path in audio_files(folder):
        parts = path.relative_to(folder).parts
        if len(parts) not in (2, 3):
            raise DataError(f"{path}: expected speaker/[session/]file below {folder}")
        utterances.append(Utterance("/".join(parts), parts[0], "/".join(parts[:-1]), path.absolute()))
    return utterances


def _keyed_rows(path: Path, layout: str, open_ended: bool = False) -> dict[str, tuple[str, list[str]]]:
    rows: dict[str, tuple[str, list[str]]] = {}
    for where, (key, *rest) in read_rows(path, layout, open_ended):
        if rows.setdefault(key, (where, rest))[1] != rest:
            raise DataError(f"{where}: '{key}' was already given another value at {rows[key][0]}")
    return rows


def _read_kaldi(folder: Path) -> list[Utterance]:
    recordings = {}
    for name, (where, (location,)) in _keyed_rows(folder / "wav.scp", "recording path", open_ended=True).items():
        if location.endswith("|") or location.startswith("|") or location == "-":
            raise DataError(f"{where}: this is a command, and edgesv runs none; give the path of an audio file")
        # Kaldi's own paths are relative to where its scripts run, not to the data directory.
        beside = folder / location
        recordings[name] = (Path(location) if not beside.exists() and Path(location).exists() else beside).absolute()
    speakers = _keyed_rows(folder / "utt2spk", "utterance speaker")
    segments = {name: (str(folder / "wav.scp"), [name, "0", "-1"]) for name in recordings}
    if (folder / "segments").exists():
        segments = _keyed_rows(folder / "segments", "utterance recording start end")
    utterances = []
    for name, (where, (recording, start, stop)) in segments.items():
        if recording not in recordings:
            raise DataError(f"{where}: the recording '{recording}' is not in wav.scp")
        if name not in speakers:
            raise DataError(f"{where}: the utterance '{name}' is not in utt2spk")
        span = parse_span(start, stop, where)
        utterances.append(Utterance(name, speakers[name][1][0], recording, recordings[recording], *span))
    return utterances


def parse_span(start: str, stop: str, where: str) -> tuple[float, float]:
    try:
        begin, end = float(start), math.inf if float(stop) == -1 else float(stop)
    except ValueError:
        begin = end = math.nan
    if not 0 <= begin < end:
        raise DataError(f"{where}: '{start} {stop}' is not a start and a later end, in seconds")
    return begin, end


def _read_speakers(folder: Path) -> tuple[dict[str, str], dict[str, str]]:
    """Sex and age group, from Kaldi's spk2gender or a speakers.tsv with the columns speaker, sex and age."""
    sex, age = {}, {}
    if (folder / "spk2gender").exists():
        for speaker, (where, (value,)) in _keyed_rows(folder / "spk2gender", "speaker m|f").items():
            if value.lower() not in SEXES:
                raise DataError(f"{where}: expected m or f, found '{value}'")
            sex[speaker] = SEXES[value.lower()]
    if (table := folder / "speakers.tsv").exists():
        lines = [line for line in read_text(table).split("\n") if line.strip()]
        rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter="\t")]
        header = [cell.lower() for cell in rows[0]] if rows else []
        if not {"speaker", "sex"} <= set(header):
            raise DataError(f"{table}:1: expected tab-separated columns named speaker, sex and, optionally, age")
        for row in (dict(zip(header, cells, strict=False)) for cells in rows[1:]):
            if row.get("sex", "").lower() in SEXES:
                sex[row.get("speaker", "")] = SEXES[row["sex"].lower()]
            if row.get("age"):
                age[row.get("speaker", "")] = row["age"].lower()
    return sex, age
