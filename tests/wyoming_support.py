"""A stand-in recognizer, the proxy as a process, and the wyoming package's own client, all on loopback."""

import asyncio
import json
import re
import socketserver
import threading
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import numpy as np
import soxr
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncClient
from wyoming.event import Event, read_event, write_event

from support import EDGESV, RATE, free_port, started

ARTIFACT = {"attribution": {"name": "", "url": ""}, "installed": True, "description": "", "version": ""}
PROGRAM = {
    **ARTIFACT,
    "name": "stand-in",
    "models": [{**ARTIFACT, "name": "model", "languages": ["en"]}],
    "supports_transcript_streaming": True,
}
TEXT = "unlock the door"
MARKUP = "<img src=x onerror=alert(1)>"


class Recognizer(socketserver.StreamRequestHandler):
    """Answers with the server's `words(audio)`, and keeps each connection's events in its `requests`."""

    def handle(self):
        context, audio, server = None, b"", self.server
        server.requests.append(events := [])
        with suppress(OSError):
            while event := read_event(self.rfile):
                events.append(event)
                audio += event.payload or b""
                if event.type == "describe":
                    write_event(Event("info", {"asr": [server.program]}), self.wfile)
                elif event.type == "transcribe":
                    context = event.data.get("context")
                elif event.type == "audio-start":
                    write_event(Event("transcript-chunk", {"text": TEXT}), self.wfile)
                elif event.type == "audio-stop" or len(audio) > server.patience:
                    write_event(Transcript(server.words(audio), context, "en").event(), self.wfile)
                    return


@contextmanager
def recognizer(words=lambda audio: TEXT, patience=np.inf):
    """After `patience` bytes of audio it answers and closes."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Recognizer) as server:
        server.daemon_threads, server.requests, server.words, server.patience = True, [], words, patience
        server.program = PROGRAM
        server.uri = f"tcp://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@contextmanager
def proxy(upstream_uri, *arguments, page=False):
    """The process, with its `port`, and with `page` its `url`. With None the arguments say where the page is."""
    port = free_port()
    arguments += ("--page", f"127.0.0.1:{free_port()}") if page else () if page is None else ("--no-page",)
    with started(*EDGESV, "wyoming", "--uri", f"tcp://:{port}", "--upstream", upstream_uri, *arguments) as process:
        lines = process.err.until("Listening")
        assert "127.0.0.1" in lines[-1]
        process.port, process.url = port, next(iter(re.findall(r"http://\S+", "".join(lines))), None)
        yield process
        process.terminate()
        assert process.wait(30) == 0 and "Traceback" not in process.err.all(), process.err.all()


async def ask(port, samples, rate=RATE, width=2, channels=1, context=None, first=()):
    """The first event that comes back. `samples` is mono, which every channel gets, or (n, channels)."""
    samples = soxr.resample(samples, RATE, rate).astype(float)
    samples = np.repeat(samples, channels) if samples.ndim == 1 else samples.ravel()
    data = (samples * 2**31).astype("<i4").view(np.uint8).reshape(-1, 4)[:, 4 - width :].tobytes()
    chunks = [AudioChunk(rate, width, channels, data[at : at + 4001]) for at in range(0, len(data), 4001)]
    items = Transcribe(language="en", context=context), AudioStart(rate, width, channels), *chunks, AudioStop()
    async with AsyncClient.from_uri(f"tcp://127.0.0.1:{port}") as client:
        for event in (*first, *(item.event() for item in items)):
            await client.write_event(event)
        return await asyncio.wait_for(client.read_event(), 60)


def transcript(*arguments, **options):
    with ThreadPoolExecutor(1) as thread:  # Playwright keeps a loop running on this one
        event = thread.submit(asyncio.run, ask(*arguments, **options)).result()
    assert event.type == "transcript", event
    return Transcript.from_event(event)


def call(home, path, body=None, **headers):
    data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
    headers = {name.replace("_", "-"): v for name, v in {"X_Edgesv_Token": home.token, **headers}.items() if v}
    try:
        with urllib.request.urlopen(urllib.request.Request(f"{home.url}api/{path}", data, headers)) as response:
            return response.status, json.load(response)
    except urllib.error.HTTPError as error:
        return error.code, json.load(error)
