"""Standard output and error for a server, which neither a full disk nor a stalled reader may stop."""

import io
import logging
import math
import os
import queue
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import TextIO

KEPT_WRITES = 2000
DRAIN_SECONDS = 1.0
STALLED_SECONDS = 2.0


class Outlet(io.TextIOBase):
    """A thread of its own does the writing. What cannot be written is dropped, and `problem` says why."""

    encoding = "utf-8"

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._waiting = stream, queue.Queue[bytes | None](KEPT_WRITES)
        self._failure: str | None = None
        self._writing_since = math.inf
        self._thread = threading.Thread(target=self._run, name="edgesv log", daemon=True)
        self._thread.start()

    @property
    def problem(self) -> str | None:
        return "its reader has stalled" if time.monotonic() - self._writing_since > STALLED_SECONDS else self._failure

    def isatty(self) -> bool:
        return self._stream.isatty()

    def write(self, text: str) -> int:
        with suppress(queue.Full):
            self._waiting.put_nowait(text.encode(errors="backslashreplace"))
        return len(text)

    def drain(self) -> None:
        with suppress(queue.Full):
            self._waiting.put(None, timeout=DRAIN_SECONDS)
            self._thread.join(DRAIN_SECONDS)

    def _run(self) -> None:
        # Past the stream's buffer, whose lock a stalled write would hold when Python ends.
        for data in iter(self._waiting.get, None):
            self._writing_since = time.monotonic()
            try:
                while data:
                    data = data[os.write(self._stream.fileno(), data) :]
                    self._failure = None
            except OSError as error:
                self._failure = error.strerror or str(error)
            self._writing_since = math.inf


@contextmanager
def outlets() -> Iterator[tuple[Outlet, Outlet]]:
    stderr, out, err = sys.stderr, Outlet(sys.stdout), Outlet(sys.stderr)
    handlers = [h for h in logging.root.handlers if isinstance(h, logging.StreamHandler) and h.stream is stderr]
    for handler in handlers:
        handler.setStream(err)
    try:
        with redirect_stdout(out), redirect_stderr(err):  # type: ignore[type-var]
            yield out, err
    finally:
        out.drain()
        err.drain()
        for handler in handlers:
            handler.setStream(stderr)
