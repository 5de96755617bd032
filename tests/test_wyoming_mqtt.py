"""Who spoke, through a real broker; and the sensor's order of events, against a stand-in for one."""

import asyncio
import json
import socket

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

import edgesv
from edgesv_host.wyoming import sensor as sensor_module
from edgesv_host.wyoming.rulings import Ruling
from support import free_port, need_program, owner, run, started, stranger, wait_until
from wyoming_support import TEXT, proxy, recognizer, transcript


def retained(port):
    """The topics that a new subscriber gets, before a message of its own."""
    topics, client = [], Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda _, __, message: topics.append(message.topic)
    client.connect("127.0.0.1", port)
    client.subscribe("#")
    client.publish("end")
    wait_until(lambda: client.loop() or "end" in topics)
    return topics[:-1]


def test_who_spoke_and_why_not_are_published(store, tmp_path):
    broker_port, messages = free_port(), []

    def on(topic):
        return [json.loads(payload) for where, payload in messages if where == topic]

    (tmp_path / "broker.conf").write_text(f"listener {broker_port} 127.0.0.1\nallow_anonymous true\n")
    with started(need_program("mosquitto"), "-c", tmp_path / "broker.conf") as broker, recognizer() as upstream:
        broker.err.until("running")
        client = Client(CallbackAPIVersion.VERSION2)
        client.on_message = lambda _, __, message: messages.append((message.topic, message.payload))
        client.connect("127.0.0.1", broker_port)
        client.subscribe("#")
        client.loop_start()
        topics_at = "--mqtt", f"mqtt://127.0.0.1:{broker_port}", "--mqtt-prefix", "my/house"
        with proxy(upstream.uri, *topics_at) as process:
            wait_until(lambda: ("edgesv/proxy/status", b"online") in messages)
            (sensor,) = on("my/house/sensor/edgesv_proxy/speaker/config")
            topics = [topic for topic, _ in messages]
            assert topics.index(sensor["state_topic"]) < topics.index(sensor["availability_topic"])
            transcript(process.port, stranger())
            transcript(process.port, owner())
            wait_until(lambda: len(on("edgesv/proxy/speaker")) == 2)
            assert on(sensor["state_topic"])[-1]["speaker"] == "ana"
            with socket.create_connection(("127.0.0.1", process.port)) as satellite:
                satellite.sendall(b'{"type": "transcribe"}\n')
                wait_until(lambda: on(sensor["state_topic"])[-1]["speaker"] is None, sensor_module.SHOW_SECONDS - 2)
        wait_until(lambda: (sensor["availability_topic"], b"offline") in messages)
        client.loop_stop()
        assert len(retained(broker_port)) == 4
        run("wyoming-clear", *topics_at)
        assert not retained(broker_port)
    assert "cannot clear" in run("wyoming-clear", *topics_at, code=2).stderr
    refused, passed = on("edgesv/proxy/speaker")
    assert (passed["speaker"], passed["passed"], passed["sure"], passed["reason"]) == ("ana", True, True, None)
    assert (refused["passed"], refused["reason"], refused["nearest"]) == (False, "unknown_voice", "ana")
    assert refused["score"] < refused["threshold"] and refused["speech_seconds"] > 1 and refused["time"]


def test_a_broker_that_is_down_blocks_nothing(store):
    with recognizer() as upstream, proxy(upstream.uri, "--mqtt", f"mqtt://127.0.0.1:{free_port()}") as process:
        assert transcript(process.port, owner()).text == TEXT


class Broker:
    """Holds a name as Home Assistant does: from a moment after it was sent, until another comes or it expires."""

    connected = answering = True

    def __init__(self):
        self.name, self.changes, self._expiry = None, [], None

    async def set_current(self, state):
        await asyncio.sleep(0.005)
        if self.answering:
            if self._expiry:
                self._expiry.cancel()
            self._expiry = asyncio.get_running_loop().call_later(sensor_module.EXPIRE_SECONDS, self._hold, None)
            self._hold(state["speaker"])
        return self.answering

    def _hold(self, name):
        if name != self.name:
            self.name = name
            self.changes.append(name)


@pytest.fixture
def quick(monkeypatch):
    for name, seconds in {"LEAD": 0.001, "HOLD": 0.03, "SHOW": 0.2, "EXPIRE": 0.3}.items():
        monkeypatch.setattr(sensor_module, f"{name}_SECONDS", seconds)
    broker = Broker()
    return broker, sensor_module.SpeakerSensor(broker)


async def read_after(broker, sensor, name):
    """What an automation reads, soon after the transcript of a request by `name`."""
    sensor.clear()
    await sensor.show(
        Ruling.of(edgesv.Result(edgesv.Decision.ACCEPT, name, {}, 2.0, None, name, 0.0, [(0, 2)]), True, "")
    )
    await asyncio.sleep(0.002)
    return broker.name


def test_requests_at_once_each_get_their_own_name_and_a_change_to_trigger_on(quick):
    names = ["ana", "ana", None, "ben", "ana"]

    async def together():
        clearing = asyncio.create_task(quick[1].run())
        read = await asyncio.gather(*(read_after(*quick, name) for name in names))
        await asyncio.sleep(sensor_module.SHOW_SECONDS + 0.05)
        clearing.cancel()
        return read

    assert asyncio.run(together()) == names
    assert quick[0].changes == ["ana", None, "ana", None, "ben", None, "ana", None]


@pytest.mark.parametrize("lost", ["answering", "connected"])
def test_a_guest_is_never_read_as_the_last_speaker_when_the_broker_is_lost(quick, lost):
    async def one_after_the_other():
        first = await read_after(*quick, "ana")
        setattr(quick[0], lost, False)
        return first, await read_after(*quick, None)

    assert asyncio.run(one_after_the_other()) == ("ana", None)
