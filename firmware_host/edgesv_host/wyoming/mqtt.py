"""The broker, its topics, and the entities that Home Assistant discovers there."""

import asyncio
import dataclasses
import json
import logging
import os
import socket
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from edgesv.errors import EdgeSVError
from edgesv_host.wyoming.rulings import Ruling

PORTS = {"mqtt": 1883, "mqtts": 8883}
ENTITIES = {"speaker": "sensor", "request": "event"}
ANSWER_SECONDS = 2.0
KEEPALIVE_SECONDS = 10
EXPIRE_SECONDS = 15  # after which Home Assistant itself drops a name, whatever has become of the proxy
NOBODY: dict[str, object] = {"speaker": None}
logger = logging.getLogger("edgesv")


class Topics(NamedTuple):
    node: str
    prefix: str  # of Home Assistant's discovery

    def own(self, name: str) -> str:
        return f"edgesv/{self.node}/{name}"

    def discovery(self, entity: str) -> str:
        return f"{self.prefix}/{ENTITIES[entity]}/edgesv_{self.node}/{entity}/config"


def _client_for(url: str) -> tuple[Client, str, int]:
    try:
        parts = urlsplit(url)
        usual_port = PORTS[parts.scheme]
        port = parts.port or usual_port
    except (ValueError, KeyError) as error:
        raise EdgeSVError("--mqtt takes an address like mqtt://user@host:1883 or mqtts://host") from error
    client = Client(CallbackAPIVersion.VERSION2)
    if parts.username:
        password = unquote(parts.password) if parts.password else os.environ.get("EDGESV_MQTT_PASSWORD")
        client.username_pw_set(unquote(parts.username), password)
    if parts.scheme == "mqtts":
        client.tls_set()
    return client, parts.hostname or "127.0.0.1", port


def clear_retained(url: str, topics: Topics) -> None:
    """Home Assistant then removes the entities."""
    client, host, port = _client_for(url)
    try:
        client.connect(host, port)
        client.loop_start()
        for topic in (*map(topics.discovery, ENTITIES), topics.own("current"), topics.own("status")):
            (receipt := client.publish(topic, qos=1, retain=True)).wait_for_publish(KEEPALIVE_SECONDS)
            if not receipt.is_published():
                raise RuntimeError("it did not answer, or refused the user")
    except (OSError, RuntimeError) as error:
        raise EdgeSVError(f"cannot clear the topics at the MQTT broker {host}:{port}: {error}") from error
    finally:
        client.disconnect()
        client.loop_stop()


class Publisher:
    """Connects and reconnects in the background. No name is retained, or queued for later."""

    def __init__(self, url: str, topics: Topics) -> None:
        client, host, port = _client_for(url)
        self._client, self._topics, self._status = client, topics, topics.own("status")
        client.will_set(self._status, "offline", retain=True)
        client.reconnect_delay_set(1, 10)
        client.on_socket_open = _send_at_once
        client.on_connect = self._announce
        client.on_connect_fail = lambda *_: logger.warning("cannot reach the MQTT broker; trying again")
        client.connect_async(host, port, KEEPALIVE_SECONDS)
        client.loop_start()

    @property
    def connected(self) -> bool:
        return self._client.is_connected()

    def publish(self, ruling: Ruling) -> None:
        self._client.publish(self._topics.own("speaker"), json.dumps(dataclasses.asdict(ruling)))

    async def set_current(self, state: dict[str, object]) -> bool:
        """Whether the broker has taken it, within ANSWER_SECONDS."""
        # An acknowledged message is sent again after a reconnection, when a name would be stale. So the name goes
        # unacknowledged, and an empty message behind it tells that the broker has come that far.
        self._client.publish(self._topics.own("current"), json.dumps(state))
        receipt = self._client.publish(self._topics.own("sync"), qos=1)
        try:
            await asyncio.to_thread(receipt.wait_for_publish, ANSWER_SECONDS)
            return receipt.is_published()
        except (RuntimeError, ValueError):
            return False

    def close(self) -> None:
        self._client.publish(self._status, "offline", retain=True)
        self._client.disconnect()
        self._client.loop_stop()

    def _announce(self, client: Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if reason.is_failure:
            logger.warning("the MQTT broker refused the connection: %s", reason)
            return
        device = f"edgesv_{self._topics.node}"
        sensor = {
            "state_topic": self._topics.own("current"),
            "value_template": "{{ value_json.speaker }}",
            "json_attributes_topic": self._topics.own("current"),
            "expire_after": EXPIRE_SECONDS,
        }
        event = {
            "state_topic": self._topics.own("speaker"),
            "event_types": ["passed", "blocked"],
            "value_template": (
                "{{ dict(value_json, event_type='passed' if value_json.passed else 'blocked') | to_json }}"
            ),
        }
        for name, own in (("speaker", sensor), ("request", event)):
            entity = {
                "name": name.title(),
                "unique_id": f"{device}_{name}",
                "icon": "mdi:account-voice",
                "availability_topic": self._status,
                "device": {"identifiers": [device], "name": f"edgesv {self._topics.node}"},
            }
            client.publish(self._topics.discovery(name), json.dumps(entity | own), retain=True)
        # First, or the sensor would come back with the name that it had when the proxy went away.
        client.publish(self._topics.own("current"), json.dumps(NOBODY), retain=True)
        client.publish(self._status, "online", retain=True)


def _send_at_once(_client: Client, _data: Any, connection: Any) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
