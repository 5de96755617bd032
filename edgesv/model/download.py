"""Networks known by name. Naming one is the only thing that makes edgesv fetch anything."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from edgesv.audio.files import FilePath
from edgesv.errors import ModelError, require


@dataclass(frozen=True)
class HubFile:
    repository: str
    revision: str
    name: str
    sha256: str


NAMED = {
    "campplus": HubFile(
        "csukuangfj/speaker-embedding-models",
        "0743f301363dec56491a490f6d6cbc9d67f9a3bf",
        "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
        "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
    )
}


def locate(name_or_path: FilePath, may_download: bool = True) -> Path:
    if isinstance(name_or_path, str) and name_or_path in NAMED:
        return fetch(NAMED[name_or_path], may_download)
    if not os.path.isfile(name_or_path):
        raise ModelError(f"{name_or_path}: no such file; give an ONNX speaker network, or one of: {', '.join(NAMED)}")
    return Path(name_or_path)


def fetch(file: HubFile, may_download: bool = True) -> Path:
    """The file from the local cache, with no request at all, or else downloaded into it with a progress bar."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read by the import; hf_xet follows it too
    hub = require("huggingface_hub", "confirm", "Downloading a network")
    cached = hub.try_to_load_from_cache(file.repository, file.name, revision=file.revision)
    if not (may_download or isinstance(cached, str)):
        raise ModelError(f"{file.name} has not been downloaded on this machine")
    try:
        path = Path(
            cached
            if isinstance(cached, str)
            else hub.hf_hub_download(file.repository, file.name, revision=file.revision, token=False)
        )
    except Exception as error:  # the hub's errors, and those of its HTTP client, share no narrower base
        raise ModelError(
            f"cannot download {file.name} from huggingface.co/{file.repository} ({error}); "
            "fetch it on another machine and give its path"
        ) from error
    with path.open("rb") as content:
        if hashlib.file_digest(content, "sha256").hexdigest() != file.sha256:
            raise ModelError(f"{path.resolve()}: the download has the wrong checksum; delete it and try again")
    return path
