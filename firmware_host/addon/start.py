"""Starts the proxy as a Home Assistant app, with the broker and discovery that the Supervisor offers."""

import asyncio
import json
import os
import socket
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import quote

import aiohttp

from edgesv.cli.main import main

PORT, INGRESS_PORT, WATCHDOG_PORT = 10301, 8099, 8098
PING_SECONDS = 8
has_started = threading.Event()


class Watchdog(BaseHTTPRequestHandler):
    """The Supervisor restarts an app that misses two of its calls, two minutes apart. A download may take longer."""

    def do_GET(self) -> None:
        self.send_response_only(200 if not has_started.is_set() or proxy_answers() else 503)
        self.end_headers()


def proxy_answers() -> bool:
    with suppress(OSError), socket.create_connection(("127.0.0.1", PORT), PING_SECONDS) as proxy:
        proxy.sendall(b'{"type": "ping"}\n')
        return bool(proxy.recv(1))
    return False


async def ask_supervisor(method: str, path: str, body: object = None) -> Any:
    # Newer Supervisors give each app a socket, and older ones a token for the network.
    own_socket = os.environ.get("SUPERVISOR_SOCKET")
    async with (
        aiohttp.ClientSession(
            connector=aiohttp.UnixConnector(own_socket) if own_socket else None,
            headers={} if own_socket else {"Authorization": f"Bearer {os.environ['SUPERVISOR_TOKEN']}"},
            timeout=aiohttp.ClientTimeout(total=30),
            raise_for_status=True,
        ) as session,
        session.request(method, f"http://supervisor/{path}", json=body) as response,
    ):
        return (await response.json())["data"]


def broker_arguments(prefix: str) -> list[str]:
    try:
        broker = asyncio.run(ask_supervisor("GET", "services/mqtt"))
    except (aiohttp.ClientError, TimeoutError) as error:
        print(f"The Supervisor offers no MQTT broker, so there is no Speaker sensor ({error}).", file=sys.stderr)
        return []
    os.environ["EDGESV_MQTT_PASSWORD"] = broker.get("password") or ""
    scheme, user = "mqtts" if broker.get("ssl") else "mqtt", quote(broker.get("username") or "", safe="")
    return [f"--mqtt={scheme}://{user}@{broker['host']}:{broker['port']}", f"--mqtt-prefix={prefix}"]


def announce_when_listening() -> None:
    while not proxy_answers():
        time.sleep(0.5)
    has_started.set()
    message = {"service": "wyoming", "config": {"uri": f"tcp://{socket.gethostname()}:{PORT}"}}
    try:
        asyncio.run(ask_supervisor("POST", "discovery", message))
    except (aiohttp.ClientError, TimeoutError) as error:
        print(f"Discovery failed ({error}); add the Wyoming integration with {message['config']}.", file=sys.stderr)


def start(data: Path) -> None:
    """`data` is the one folder that survives an update."""
    options = json.loads((data / "options.json").read_text())
    os.environ["HF_HOME"] = str(data / "cache")
    threading.Thread(target=ThreadingHTTPServer(("", WATCHDOG_PORT), Watchdog).serve_forever, daemon=True).start()
    broker = broker_arguments(options["mqtt_prefix"])
    if broker and not options["mqtt"]:
        main(["wyoming-clear", *broker], prog_name="edgesv", standalone_mode=False)
    arguments = [
        *(f"--uri=tcp://0.0.0.0:{PORT}", f"--page=0.0.0.0:{INGRESS_PORT}", "--ingress", f"--store={data / 'voices'}"),
        *(f"--{name}={options[name]}" for name in ("upstream", "confirm")),
        *(f"--{name}" for name in ("identify", "tag") if options[name]),
        *(broker if options["mqtt"] else ()),
    ]
    threading.Thread(target=announce_when_listening, daemon=True).start()
    main(["wyoming", *arguments], prog_name="edgesv")


if __name__ == "__main__":
    start(Path(sys.argv[1]))
