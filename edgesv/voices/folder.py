"""The store's folder: owner-only files that change whole or not at all, whenever a writer is killed."""

import errno
import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from edgesv.errors import VoiceError

SUFFIX, DRAFT = ".voice", ".draft"
# An empty file, OLD.NEW.moving, which says that OLD.voice is void as soon as NEW.voice exists.
MOVING = ".moving"
type Writer = Callable[[BinaryIO], object]


def write_private(file: Path, write: Writer) -> None:
    """Once this returns it survives a power cut. Until then, any earlier file is intact."""
    draft = file.with_suffix(DRAFT) if file.suffix == SUFFIX else file.with_name(file.name + DRAFT)
    try:
        draft.unlink(missing_ok=True)
        with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as opened:
            _durably(opened, write)
        os.replace(draft, file)
    finally:
        draft.unlink(missing_ok=True)
    _sync(file.parent)


def shrink(file: Path, write: Writer) -> None:
    """As `write_private`, but on a full disk in place, since deleting a part must not need room."""
    try:
        write_private(file, write)
    except OSError as error:
        write(content := io.BytesIO())
        if error.errno not in (errno.ENOSPC, errno.EDQUOT) or content.tell() > 512 * file.stat().st_blocks:
            raise
        with file.open("r+b") as opened:
            _durably(opened, lambda _: opened.truncate(opened.write(content.getvalue())))


def move(old: Path, new: Path, write: Writer) -> None:
    """Under the lock. Readers see one of the two at every moment."""
    (old.parent / f"{old.stem}.{new.stem}{MOVING}").touch(0o600)
    try:
        _sync(old.parent)
        write_private(new, write)
    finally:
        _tidy(old.parent)


def delete(files: list[Path]) -> None:
    for file in files:
        file.unlink(missing_ok=True)
        _sync(file.parent)


def voice_files(folder: Path) -> list[str]:
    with explained(folder), suppress(FileNotFoundError):
        names = os.listdir(folder)
        return sorted({name for name in names if name.endswith(SUFFIX)}.difference(_moved(names)))
    return []


@contextmanager
def locked(folder: Path, seconds: float) -> Iterator[None]:
    """Whoever holds it must wait for nothing else. What a killed writer left is cleared away first."""
    from filelock import FileLock, Timeout  # it imports asyncio, which listening can do without

    with explained(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # An empty folder was made to be the store. One with other things in it is not ours to close.
        if not any(folder.iterdir()):
            with suppress(PermissionError):
                folder.chmod(0o700)
        try:
            with FileLock(folder / ".lock", timeout=seconds, mode=0o600):
                _tidy(folder)
                yield
        except Timeout as error:
            raise VoiceError(f"another program has kept the voices locked for {seconds:g} s; try again") from error


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise VoiceError(f"{folder}: cannot use the voice store: {error.strerror or error}") from error


def _moved(names: list[str]) -> list[str]:
    moves = (name.removesuffix(MOVING).partition(".") for name in names if name.endswith(MOVING))
    return [old + SUFFIX for old, _, new in moves if new + SUFFIX in names]


def _tidy(folder: Path) -> None:
    ours = "*-" + "[0-9a-f]" * 16  # the folder may hold other things too
    moved = [folder / name for name in _moved(os.listdir(folder))]
    delete([*moved, *folder.glob(ours + DRAFT), *folder.glob(ours + MOVING)])


def _durably(file: BinaryIO, write: Writer) -> None:
    write(file)
    file.flush()
    os.fsync(file.fileno())


def _sync(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
