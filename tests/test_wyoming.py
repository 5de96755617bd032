"""The proxy as a process, between the wyoming package's own client and a stand-in recognizer, on loopback."""

import asyncio
import json
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

import numpy as np
import pytest
import soxr
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncClient
from wyoming.event import Event, read_event, write_event
from wyoming.info import Describe, Info

import edgesv
from support import (
    EDGESV,
    RATE,
    enrollment,
    free_port,
    hiss,
    need_program,
    owner,
    run,
    started,
    stranger,
    wait_until,
)

ARTIFACT = {
    "name": "stand-in",
    "attribution": {"name": "", "url": ""},
    "installed": True,
    "description": "",
    "version": "",
}
TEXT = "unlock the door"


class Recognizer(socketserver.StreamRequestHandler):
    def handle(self):
        context = None
        with suppress(OSError):
            while event := read_event(self.rfile):
                self.server.seen.append(event.type)
                if event.type == "describe":
                    write_event(
                        Event("info", {"asr": [{**ARTIFACT, "models": [], "supports_transcript_streaming": True}]}),
                        self.wfile,
                    )
                elif event.type == "transcribe":
                    context = event.data.get("context")
                elif event.type == "audio-start":
                    write_event(Event("transcript-chunk", {"text": TEXT}), self.wfile)
                elif event.type == "audio-stop":
                    write_event(Transcript(TEXT, context, "en").event(), self.wfile)


@pytest.fixture(scope="module")
def upstream():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Recognizer) as server:
        server.daemon_threads, server.seen, server.uri = True, [], f"tcp://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@contextmanager
def proxy(upstream_uri, *arguments):
    port = free_port()
    with started(*EDGESV, "wyoming", "--uri", f"tcp://:{port}", "--upstream", upstream_uri, *arguments) as process:
        assert "127.0.0.1" in process.err.until("Listening")[-1]
        yield port
        process.terminate()
        assert process.wait(30) == 0 and "Traceback" not in process.err.all()


@pytest.fixture(scope="module")
def port(upstream, ana, tmp_path_factory):
    store = edgesv.Store(tmp_path_factory.mktemp("voices"))
    store.save(ana)
    with proxy(upstream.uri, "--store", store.path) as port:
        yield port


async def ask(port, samples, rate=RATE, width=2, channels=1, context=None):
    """The first event that comes back."""
    samples = np.repeat(soxr.resample(samples, RATE, rate), channels).astype(float)
    data = (samples * 2**31).astype("<i4").view(np.uint8).reshape(-1, 4)[:, 4 - width :].tobytes()
    chunks = [AudioChunk(rate, width, channels, data[at : at + 4001]) for at in range(0, len(data), 4001)]
    async with AsyncClient.from_uri(f"tcp://127.0.0.1:{port}") as client:
        for item in (Transcribe(context=context), AudioStart(rate, width, channels), *chunks, AudioStop()):
            await client.write_event(item.event())
        return await asyncio.wait_for(client.read_event(), 60)


def transcript(*arguments, **options):
    event = asyncio.run(ask(*arguments, **options))
    assert event.type == "transcript", event
    return Transcript.from_event(event)


def test_describe_comes_from_the_upstream(port):
    async def describe():
        async with AsyncClient.from_uri(f"tcp://127.0.0.1:{port}") as client:
            await client.write_event(Describe().event())
            return await client.read_event()

    event = asyncio.run(describe())
    assert (
        Info.from_event(event).asr[0].name == "stand-in" and not event.data["asr"][0]["supports_transcript_streaming"]
    )


@pytest.mark.parametrize(("rate", "width", "channels"), [(16000, 2, 1), (48000, 4, 2), (44100, 3, 1)])
def test_the_owner_gets_the_transcript_unchanged(port, rate, width, channels):
    answer = transcript(port, owner(), rate, width, channels, context={"id": 7})
    assert answer == Transcript(TEXT, {"id": 7, "speaker": "ana"}, "en")


@pytest.mark.parametrize(
    "parts",
    [
        lambda: [stranger()],
        lambda: [hiss(2)],
        lambda: [owner(), stranger()],
        lambda: [owner(), hiss(1.2), stranger()[RATE : 2 * RATE]],
        lambda: [stranger(), hiss(1.2), owner()],
    ],
    ids=["stranger", "silence", "takeover", "a word after a pause", "stranger first"],
)
def test_anyone_else_gets_nothing(port, parts):
    assert transcript(port, np.concatenate(parts()), context={"speaker": "ana"}) == Transcript("")


def test_telephone_audio_accepts_no_one(port):
    assert transcript(port, owner(), rate=8000) == Transcript("")


def test_satellites_are_served_at_once(port):
    async def together():
        return await asyncio.gather(*(ask(port, samples) for samples in [owner(), stranger()] * 3))

    assert [event.data["text"] for event in asyncio.run(together())] == [TEXT, ""] * 3


def chunk_line(rate=RATE, width=2, length=2):
    header = {"type": "audio-chunk", "data": {"rate": rate, "width": width, "channels": 1}, "payload_length": length}
    return json.dumps(header).encode() + b"\n"


def test_audio_is_forwarded_as_it_arrives_and_a_client_may_vanish(port, upstream):
    upstream.seen.clear()
    with socket.create_connection(("127.0.0.1", port)) as client:
        client.sendall(chunk_line() + bytes(2) + chunk_line(length=100))
        wait_until(lambda: "audio-chunk" in upstream.seen)
    assert transcript(port, owner()).text == TEXT


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"not json\n", "malformed"),
        (b"[1]\n", "malformed"),
        (b'{"type": "audio-chunk", "data": 3}\n', "malformed"),
        (b"x" * 70_000, "oversized"),
        (chunk_line(length=10**12), "limit"),
        (chunk_line(width=9) + bytes(2), "bytes wide"),
        (chunk_line(rate="fast") + bytes(2), "sample rate"),
        (chunk_line(length=122 * 32000) + bytes(122 * 32000), "at most 120 s"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_a_clear_error(port, data, cause):
    with socket.create_connection(("127.0.0.1", port), 30) as client, client.makefile("rb") as reader:
        client.sendall(data)
        event = read_event(reader)
        assert event.type == "error" and cause in event.data["text"]


def test_an_upstream_that_is_down_is_an_error(store):
    with proxy(f"tcp://127.0.0.1:{free_port()}") as port, socket.create_connection(("127.0.0.1", port), 30) as client:
        client.sendall(b'{"type": "transcribe"}\n')
        assert "cannot reach" in read_event(client.makefile("rb")).data["text"]


def test_identify_passes_everyone_and_labels_only_whom_it_knows(store, upstream):
    with proxy(upstream.uri, "--identify") as port:
        assert transcript(port, owner()).context == {"speaker": "ana"}
        assert transcript(port, stranger(), context={"speaker": "ana"}) == Transcript(TEXT, {}, "en")
        store.forget("ana")
        assert transcript(port, owner()).context == {}


def test_who_spoke_is_published_over_mqtt(store, upstream, tmp_path):
    from paho.mqtt.client import CallbackAPIVersion, Client

    broker_port, messages = free_port(), {}
    (tmp_path / "broker.conf").write_text(f"listener {broker_port} 127.0.0.1\nallow_anonymous true\n")
    with started(need_program("mosquitto"), "-c", tmp_path / "broker.conf") as broker:
        broker.err.until("running")
        client = Client(CallbackAPIVersion.VERSION2)
        client.on_message = lambda _, __, message: messages.update({message.topic: message.payload})
        client.connect("127.0.0.1", broker_port)
        client.subscribe("#")
        client.loop_start()
        with proxy(upstream.uri, "--mqtt", f"mqtt://127.0.0.1:{broker_port}") as port:
            wait_until(lambda: messages.get("edgesv/proxy/status") == b"online")
            sensor = json.loads(messages["homeassistant/sensor/edgesv_proxy/speaker/config"])
            transcript(port, owner())
            wait_until(lambda: sensor["state_topic"] in messages)
            assert json.loads(messages[sensor["state_topic"]])["speaker"] == "ana"
        wait_until(lambda: messages[sensor["availability_topic"]] == b"offline")
        client.loop_stop()


@pytest.mark.parametrize("answer", ["y", "n"])
def test_enrolling_through_one_satellite_is_confirmed_on_the_host(upstream, answer):
    other = free_port()
    with (
        proxy(upstream.uri, "--identify", "--uri", f"tcp://127.0.0.1:{other}") as port,
        started(*EDGESV, "wyoming-enroll", "ana", "--satellite", f"tcp://127.0.0.1:{port}") as enroll,
    ):
        enroll.err.until("Wake the satellite")
        assert transcript(other, stranger()).text == TEXT
        assert [transcript(port, half).text for half in np.array_split(enrollment(), 2)] == ["", ""]
        assert not edgesv.Store().voices()
        enroll.stdin.write(f"{answer}\n".encode())
        assert enroll.wait(60) == (0 if answer == "y" else 2)
        assert transcript(port, owner()).context == ({"speaker": "ana"} if answer == "y" else {})


def test_an_enrollment_expires(upstream):
    assert "must be running" in run("wyoming-enroll", "ana", code=2).stderr
    with proxy(upstream.uri, "--identify") as port:
        assert "expired" in run("wyoming-enroll", "ana", "--timeout", 1, code=2).stderr
        assert transcript(port, owner()).text == TEXT
