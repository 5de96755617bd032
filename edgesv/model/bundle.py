"""The model bundle on disk: a manifest that names and checksums every other file. See docs/formats.md."""

import dataclasses
import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from edgesv.errors import ModelError
from edgesv.model.architecture import Architecture
from edgesv.model.calibration import Calibrations
from edgesv.model.migration import migrated_calibrations
from edgesv.scoring.backends import SCORES_GRAPH, STATISTICS_GRAPH
from edgesv.scoring.parameters import Parameters
from edgesv.settings import from_table

FORMAT = "edgesv-bundle"
FORMAT_VERSION = 3
MANIFEST = "manifest.json"
PARAMETERS = "parameters.safetensors"
CALIBRATION = "calibration.json"
FILES = (PARAMETERS, CALIBRATION, STATISTICS_GRAPH, SCORES_GRAPH)
MAX_JSON_BYTES = 4_000_000


@dataclass(frozen=True)
class FileEntry:
    bytes: int
    sha256: str


@dataclass(frozen=True)
class Manifest:
    format: str
    format_version: int
    model_id: str
    architecture: dict[str, Any]
    files: dict[str, FileEntry]


@dataclass(frozen=True)
class Bundle:
    path: Path
    manifest: Manifest
    architecture: Architecture
    parameters: Parameters
    calibrations: Calibrations

    @property
    def has_graphs(self) -> bool:
        return SCORES_GRAPH in self.manifest.files


def read_bundle(path: Path) -> Bundle:
    if not os.path.isfile(path / MANIFEST):
        raise ModelError(f"{path}: not a model bundle, which is a folder that holds {MANIFEST}")
    name = MANIFEST
    try:
        manifest = _parse_manifest(_read_json(path / MANIFEST), path)
        architecture = from_table(Architecture, manifest.architecture, "architecture")
        for name, entry in manifest.files.items():
            if (path / name).stat().st_size != entry.bytes or _describe(path / name) != entry:
                raise ValueError("its checksum is wrong")
        name = CALIBRATION
        table = _read_json(path / name)
        if manifest.format_version < FORMAT_VERSION:
            table = migrated_calibrations(table, manifest.format_version, architecture)
        calibrations = from_table(Calibrations, table, "calibration")
        name = PARAMETERS
        parameters = Parameters.open(path / name)
    except (OSError, ValueError, RecursionError, SafetensorError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise ModelError(f"{path}: the bundle is damaged in {name}: {cause}") from error
    return Bundle(path, manifest, architecture, parameters, calibrations)


def _parse_manifest(table: Any, path: Path) -> Manifest:
    version = table.get("format_version") if isinstance(table, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ModelError(
            f"{path}: the bundle has format version {version}, newer than the {FORMAT_VERSION} that this edgesv "
            "reads; upgrade edgesv"
        )
    manifest = from_table(Manifest, table, "manifest")
    if manifest.format != FORMAT or manifest.format_version < 1:
        raise ValueError("it is not an edgesv manifest")
    if set(manifest.files) not in (set(FILES), {PARAMETERS, CALIBRATION}):
        raise ValueError("it lists the wrong files")
    if manifest.model_id != _model_id(manifest.architecture, manifest.files[PARAMETERS]):
        raise ValueError("model_id does not match the architecture and the parameters")
    return manifest


def _read_json(path: Path) -> Any:
    if path.stat().st_size > MAX_JSON_BYTES:
        raise ValueError(f"it is larger than {MAX_JSON_BYTES} bytes")
    return json.loads(path.read_bytes())


def _describe(path: Path) -> FileEntry:
    with path.open("rb") as file:
        return FileEntry(path.stat().st_size, hashlib.file_digest(file, "sha256").hexdigest())


def _model_id(architecture: dict[str, Any], parameters: FileEntry) -> str:
    """The calibration is left out, so that refitting it keeps every voiceprint valid."""
    return hashlib.sha256((json.dumps(architecture, sort_keys=True) + parameters.sha256).encode()).hexdigest()[:16]


def seal(folder: Path, table: dict[str, Any], calibrations: Calibrations) -> None:
    """Write the calibration, and a manifest for the files that are in `folder`. `table` is the architecture."""
    text = json.dumps(dataclasses.asdict(calibrations), indent=1)
    # One line for each row of numbers.
    (folder / CALIBRATION).write_text(re.sub(r"\n +(?=-?\d)|(?<=\d)\n +(?=\])", "", text) + "\n")
    files = {name: _describe(folder / name) for name in FILES if (folder / name).exists()}
    manifest = Manifest(FORMAT, FORMAT_VERSION, _model_id(table, files[PARAMETERS]), table, files)
    (folder / MANIFEST).write_text(json.dumps(dataclasses.asdict(manifest), indent=1) + "\n")
    # safetensors writes owner-only files, but a service under another user has to read the model.
    shutil.copymode(folder / MANIFEST, folder / PARAMETERS)


def check_destination(out: Path) -> None:
    if out.exists() and not (
        out.is_dir() and (_is_bundle(out) or not any((out / n).exists() for n in (MANIFEST, *FILES)))
    ):
        raise ModelError(f"{out}: writing a bundle there would overwrite something that is not one")


def _is_bundle(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() and FORMAT.encode() in (folder / MANIFEST).read_bytes()


@contextmanager
def writing(out: Path) -> Iterator[Path]:
    """Yields an empty folder. Its files replace the bundle in `out` only once all of them are written."""
    check_destination(out)
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out, prefix=".new-") as draft:
        yield Path(draft)
        for name in (*FILES, MANIFEST):
            if Path(draft, name).exists():
                os.replace(Path(draft, name), out / name)
            else:
                (out / name).unlink(missing_ok=True)
