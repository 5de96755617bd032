"""What a service manager expects: a clean stop, word of readiness, and a heartbeat."""

import os
import signal
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

HEARTBEAT_SECONDS = 2.0


@contextmanager
def until_stopped() -> Iterator[None]:
    """Ctrl-C and SIGTERM both leave the block quietly."""
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        signal.signal(signal.SIGTERM, earlier)


class Heartbeat:
    """Tells systemd, if it started us, that the main loop is turning."""

    def __init__(self) -> None:
        self._address, self._due = os.environ.get("NOTIFY_SOCKET", ""), 0.0

    def beat(self) -> None:
        if self._address and time.monotonic() >= self._due:
            self._due = time.monotonic() + HEARTBEAT_SECONDS
            address = "\0" + self._address[1:] if self._address.startswith("@") else self._address
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, suppress(OSError):
                sender.sendto(b"READY=1\nWATCHDOG=1", socket.MSG_DONTWAIT, address)
