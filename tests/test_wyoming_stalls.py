"""Neither its own log nor a hanging recognizer stops the proxy."""

import json
import os
import socket
import subprocess
import threading
import urllib.request
from contextlib import ExitStack, suppress

import pytest

from edgesv_host.wyoming.clients import MAX_CLIENTS
from support import EDGESV, free_port, owner, wait_until
from wyoming_support import TEXT, proxy, recognizer, transcript


def problem(url, store):
    headers = {"X-Edgesv-Token": (store.path / ".page-token").read_text().strip()}
    with urllib.request.urlopen(urllib.request.Request(f"{url}api/state", headers=headers)) as response:
        return json.load(response)["problem"] or ""


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize(("fault", "cause"), [("full", "No space"), ("gone", "Broken pipe"), ("stalled", "stalled")])
def test_a_log_that_cannot_be_written_stops_nothing(store, fault, cause):
    reading, log = os.pipe()
    if fault == "full":
        os.dup2(os.open("/dev/full", os.O_WRONLY), log)
    elif fault == "gone":
        os.dup2(log, reading)
    else:
        os.set_blocking(log, False)
        with suppress(BlockingIOError):
            while True:
                os.write(log, b"x")
        os.set_blocking(log, True)
    port, page = free_port(), free_port()
    with recognizer() as upstream:
        command = *EDGESV, "wyoming", "--uri", f"tcp://:{port}", "--upstream", upstream.uri, "--page", f":{page}"
        with subprocess.Popen(command, stdout=log, stderr=log) as process, ExitStack() as stack:
            stack.callback(process.kill)
            wait_until(lambda: is_open(page), 60)
            assert [transcript(port, owner()).text for _ in range(2)] == [TEXT] * 2
            wait_until(lambda: cause in problem(f"http://127.0.0.1:{page}/", store))
            process.terminate()
            assert process.wait(30) == 0
    os.close(reading), os.close(log)


def test_clients_that_left_a_hanging_recognizer_make_room(store):
    released = threading.Event()
    with recognizer(lambda audio: (audio or released.wait(120)) and TEXT) as upstream:
        with proxy(upstream.uri, page=True) as process:
            for count in range(1, MAX_CLIENTS + 1):
                with socket.create_connection(("127.0.0.1", process.port)) as client:
                    client.sendall(b'{"type": "audio-stop"}\n')
                    wait_until(lambda count=count: len(upstream.requests) == count)
            wait_until(lambda: "not answering" in problem(process.url, store))
            assert transcript(process.port, owner()).text == TEXT
        released.set()
