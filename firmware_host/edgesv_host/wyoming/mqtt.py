"""Who spoke, as a sensor that Home Assistant discovers over MQTT."""

import dataclasses
import json
import logging
import os
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from edgesv.errors import EdgeSVError
from edgesv_host.wyoming.proxy import Ruling

PORTS = {"mqtt": 1883, "mqtts": 8883}
logger = logging.getLogger("edgesv")


class Publisher:
    """Connects and reconnects in the background. A broker that is down never holds up a transcript."""

    def __init__(self, url: str, node: str) -> None:
        try:
            parts = urlsplit(url)
            usual_port = PORTS[parts.scheme]
            port = parts.port or usual_port
        except (ValueError, KeyError) as error:
            raise EdgeSVError("--mqtt takes an address like mqtt://user@host:1883 or mqtts://host") from error
        self._node, self._state, self._status = node, f"edgesv/{node}/speaker", f"edgesv/{node}/status"
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        if parts.username:
            password = unquote(parts.password) if parts.password else os.environ.get("EDGESV_MQTT_PASSWORD")
            client.username_pw_set(unquote(parts.username), password)
        if parts.scheme == "mqtts":
            client.tls_set()
        client.will_set(self._status, "offline", retain=True)
        client.on_connect = self._announce
        client.on_connect_fail = lambda *_: logger.warning("cannot reach the MQTT broker; trying again")
        client.connect_async(parts.hostname or "127.0.0.1", port)
        client.loop_start()

    def publish(self, ruling: Ruling) -> None:
        # Neither retained nor queued: who spoke a while ago must not look like who is speaking.
        self._client.publish(self._state, json.dumps(dataclasses.asdict(ruling)))

    def close(self) -> None:
        self._client.publish(self._status, "offline", retain=True)
        self._client.disconnect()
        self._client.loop_stop()

    def _announce(self, client: Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if reason.is_failure:
            logger.warning("the MQTT broker refused the connection: %s", reason)
            return
        sensor = {
            "name": "Speaker",
            "unique_id": f"edgesv_{self._node}_speaker",
            "icon": "mdi:account-voice",
            "state_topic": self._state,
            "value_template": "{{ value_json.speaker }}",
            "json_attributes_topic": self._state,
            "availability_topic": self._status,
            "force_update": True,
            "device": {"identifiers": [f"edgesv_{self._node}"], "name": f"edgesv {self._node}"},
        }
        client.publish(f"homeassistant/sensor/edgesv_{self._node}/speaker/config", json.dumps(sensor), retain=True)
        client.publish(self._status, "online", retain=True)
