"""The proxy as a process, between the wyoming package's own client and a stand-in recognizer, on loopback."""

import asyncio
import json
import re
import socket
import struct
from datetime import datetime

import numpy as np
import pytest
from wyoming.asr import Transcript
from wyoming.client import AsyncClient
from wyoming.event import Event, read_event
from wyoming.info import Describe, Info

import edgesv
from edgesv_host.wyoming.link import Address
from edgesv_host.wyoming.upstream import SOUND_PREFERENCES, Transcription
from support import EDGESV, RATE, enrollment, free_port, hiss, owner, run, started, stranger, wait_until
from wyoming_support import PROGRAM, TEXT, ask, proxy, recognizer, transcript


@pytest.fixture(scope="module")
def upstream():
    with recognizer() as server:
        yield server


@pytest.fixture(scope="module")
def gate(upstream, ana, tmp_path_factory):
    store = edgesv.Store(tmp_path_factory.mktemp("voices"))
    store.save(ana)
    with proxy(upstream.uri, "--store", store.path) as process:
        yield process


@pytest.fixture
def port(gate):
    return gate.port


def test_describe_comes_from_the_upstream_under_a_name_of_its_own(port, upstream):
    async def describe():
        async with AsyncClient.from_uri(f"tcp://127.0.0.1:{port}") as client:
            await client.write_event(Describe().event())
            return await client.read_event()

    event = asyncio.run(describe())
    program = Info.from_event(event).asr[0]
    assert program.name == "edgesv + stand-in" and not program.supports_transcript_streaming
    transcript(port, owner(), first=[Event("select-program", {"name": program.name})])
    assert upstream.requests[-1][0].data == {"name": "stand-in"}


@pytest.mark.parametrize(("rate", "width", "channels"), [(16000, 2, 1), (48000, 4, 2), (44100, 3, 1)])
def test_the_owner_gets_the_transcript_unchanged(port, rate, width, channels):
    answer = transcript(port, owner(), rate, width, channels, context={"id": 7})
    assert answer == Transcript(TEXT, {"id": 7, "speaker": "ana"}, "en")


def test_words_on_a_channel_that_is_not_judged_never_reach_the_upstream(port, upstream):
    frames = np.column_stack([owner(), np.resize(stranger(), len(owner()))])
    assert transcript(port, frames, channels=2).context == {"speaker": "ana"}
    events = [event for event in upstream.requests[-1] if event.type in ("audio-start", "audio-chunk")]
    assert {(event.data["width"], event.data["channels"]) for event in events} == {(2, 1)}
    heard = np.frombuffer(b"".join(event.payload or b"" for event in events), "<i2")
    np.testing.assert_allclose(heard / 32768, owner(), atol=1e-4)


@pytest.mark.parametrize("audio", [stranger, lambda: hiss(2), lambda: hiss(0)], ids=["stranger", "silence", "nothing"])
def test_anyone_else_gets_nothing(port, audio):
    assert transcript(port, audio(), context={"speaker": "ana"}) == Transcript("")


@pytest.mark.parametrize("order", [1, -1], ids=["stranger last", "stranger first"])
def test_the_owners_stretch_is_transcribed_again_without_the_strangers(port, upstream, order):
    parts = [np.concatenate([owner(), hiss(0.3)]), np.concatenate([stranger(), hiss(0.3)])][::order]
    upstream.requests.clear()
    assert transcript(port, np.concatenate(parts)).context == {"speaker": "ana"}
    live, again = (b"".join(event.payload or b"" for event in events) for events in upstream.requests)
    halves = live[: 2 * len(parts[0])], live[2 * len(parts[0]) :]
    own, other = (
        np.mean([half[at : at + 3200] in again for at in range(0, len(half), 3200)]) for half in halves[::order]
    )
    # How exactly a change of talker is placed is the model's matter: a word beside it can go either way.
    assert own > 0.8 and other < 0.2


def test_the_log_says_why(gate):
    transcript(gate.port, owner(), rate=4000)
    assert "blocked (unknown)" in gate.out.until("poor_audio")[-1]
    transcript(gate.port, stranger())
    line = gate.out.until("unknown_voice")[-1]
    score, needed, seconds = re.search(r"nearest ana scored (\S+) and needed (\S+), (\S+) s of speech", line).groups()
    assert float(score) < float(needed) and 1 < float(seconds) < len(stranger()) / RATE
    assert datetime.fromisoformat(line.split()[0]).tzinfo


def test_the_proxy_learns_the_owner_when_asked(store, upstream):
    with proxy(upstream.uri, "--learn") as process:
        assert [transcript(process.port, audio).text for audio in (stranger(), owner())] == ["", TEXT]
        process.terminate()
        assert process.wait(30) == 0
    (lesson,) = store.load("ana").learned
    assert len(lesson.voice.clips[0]) == len(owner())


def test_an_upstream_may_answer_early_and_close(store):
    with recognizer(patience=8000) as hasty, proxy(hasty.uri) as process:
        assert [transcript(process.port, owner()).text for _ in range(5)] == [TEXT] * 5
        assert transcript(process.port, stranger()).text == ""


def test_an_early_answer_survives_a_write_that_fails_before_it_is_read():
    async def request(server):
        async with Transcription.open(Address(*server.getsockname())) as transcription:
            with server.accept()[0] as hasty:
                hasty.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                hasty.sendall(b'{"type": "transcript", "data": {"text": "early"}}\n')
            await transcription.send(Event("audio-stop"))
            return await transcription.transcript()

    with socket.create_server(("127.0.0.1", 0)) as server:
        assert asyncio.run(request(server)).data["text"] == "early"


def test_sigterm_does_not_wait_for_a_request(store, upstream):
    with proxy(upstream.uri) as process, socket.create_connection(("127.0.0.1", process.port), 30) as client:
        upstream.requests.clear()
        client.sendall((chunk_line() + bytes(2)) * 20_000)
        wait_until(lambda: any(upstream.requests))
        process.terminate()
        process.wait(30)
    assert "silent" not in process.err.all()


def test_satellites_are_served_at_once(port):
    async def together():
        return await asyncio.gather(*(ask(port, samples) for samples in [owner(), stranger()] * 3))

    assert [event.data["text"] for event in asyncio.run(together())] == [TEXT, ""] * 3


def chunk_line(rate=RATE, width=2, length=2):
    header = {"type": "audio-chunk", "data": {"rate": rate, "width": width, "channels": 1}, "payload_length": length}
    return json.dumps(header).encode() + b"\n"


def test_audio_is_forwarded_as_it_arrives_and_a_client_may_vanish(port, upstream):
    upstream.requests.clear()
    with socket.create_connection(("127.0.0.1", port)) as client:
        client.sendall(chunk_line() + bytes(2) + chunk_line(length=100))
        wait_until(lambda: any(events and events[0].type == "audio-chunk" for events in upstream.requests))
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
    with proxy(f"tcp://127.0.0.1:{free_port()}") as down, socket.create_connection(("127.0.0.1", down.port)) as client:
        client.sendall(b'{"type": "transcribe"}\n')
        assert "cannot reach" in read_event(client.makefile("rb")).data["text"]


def test_identify_passes_everyone_and_labels_only_whom_it_knows(store, upstream):
    with proxy(upstream.uri, "--identify", "--tag") as process:
        assert transcript(process.port, owner()) == Transcript(f"[ana] {TEXT}", {"speaker": "ana"}, "en")
        guest = transcript(process.port, stranger(), context={"speaker": "ana"})
        assert guest == Transcript(f"[unknown] {TEXT}", {}, "en")
        store.forget("ana")
        assert transcript(process.port, owner()).context == {}


@pytest.mark.parametrize("answer", ["y", "n"])
def test_enrolling_through_one_satellite_is_confirmed_on_the_host(upstream, answer):
    other = free_port()
    with (
        proxy(upstream.uri, "--identify", "--uri", f"tcp://127.0.0.1:{other}") as process,
        started(*EDGESV, "wyoming-enroll", "ana", "--satellite", f"tcp://127.0.0.1:{process.port}") as enroll,
    ):
        port = process.port
        enroll.err.until("Wake the satellite")
        assert transcript(other, stranger()).text == TEXT
        assert [transcript(port, half).text for half in np.array_split(enrollment(), 2)] == ["", ""]
        assert not edgesv.Store().voices()
        enroll.stdin.write(f"{answer}\n".encode())
        assert enroll.wait(60) == (0 if answer == "y" else 2)
        assert transcript(port, owner()).context == ({"speaker": "ana"} if answer == "y" else {})


def test_an_enrollment_expires(upstream):
    assert "must be running" in run("wyoming-enroll", "ana", code=2).stderr
    with proxy(upstream.uri, "--identify") as process:
        assert "expired" in run("wyoming-enroll", "ana", "--timeout", 1, code=2).stderr
        assert transcript(process.port, owner()).text == TEXT


def test_satellites_keep_the_sound_that_the_voices_were_enrolled_with(ana):
    def preferences(wanted):
        upstream.program = PROGRAM | dict.fromkeys(SOUND_PREFERENCES, wanted)
        with socket.create_connection(("127.0.0.1", process.port), 30) as client:
            client.sendall(b'{"type": "describe"}\n')
            (program,) = read_event(client.makefile("rb")).data["asr"]
            return {program[key] for key in SOUND_PREFERENCES}

    with recognizer() as upstream:
        with proxy(upstream.uri) as process:
            assert (preferences(True), preferences(False)) == ({True}, {False})
        edgesv.Store().save(ana)
        with proxy(upstream.uri) as process:
            assert preferences(True) == {False}
