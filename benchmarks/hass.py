"""A new Home Assistant, set up and spoken to through the APIs that its own interface uses."""

import asyncio
import itertools
import json
import shutil
import subprocess
from collections import Counter, defaultdict
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import aiohttp

HERE = Path(__file__).parent
URL = "http://127.0.0.1:8123"
BROKER_PORT = 1883
WAIT_SECONDS = 300
LIST_REQUIREMENTS = """
import json, pathlib, homeassistant.const as const
todo = [*"analytics backup frontend hardware hassio isal mqtt wyoming zeroconf".split(), *const.Platform]
seen = set()
while todo:
    if (name := str(todo.pop())) not in seen:
        seen.add(name)
        manifest = json.loads((pathlib.Path(const.__file__).parent / "components" / name / "manifest.json").read_text())
        todo += manifest.get("dependencies", [])
        print(*manifest.get("requirements", []))
"""


def install_requirements(python):
    """Home Assistant would fetch these as it starts, but by then it has no network."""
    requirements = subprocess.check_output([python, "-c", LIST_REQUIREMENTS], text=True).split()
    subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)


class HomeAssistant:
    def __init__(self, session):
        self._session, self._ids, self._inboxes = session, itertools.count(1), defaultdict(asyncio.Queue)

    @classmethod
    @asynccontextmanager
    async def started(cls, python, folder, automations, session):
        folder.mkdir()
        # JSON is YAML.
        (folder / "configuration.yaml").write_text(
            json.dumps({"assist_pipeline": {}, "standin": {}, "automation": automations})
        )
        shutil.copytree(HERE / "standin", folder / "custom_components" / "standin")
        shutil.copytree(HERE.parent / "firmware_host" / "blueprints", folder / "blueprints" / "automation" / "edgesv")
        command = [python, "-I", "-m", "homeassistant", "--config", folder, "--skip-pip"]
        with (folder / "output").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
            try:
                hass = cls(session)
                await hass._sign_in()
                reading = asyncio.create_task(hass._read())
                hass._noted = await hass._send("subscribe_events", event_type="noted")
                await hass._noted.get()
                yield hass
                reading.cancel()
            except BaseException:
                print((folder / "output").read_text()[-5000:])
                raise
            finally:
                process.kill()

    async def add_integrations(self, wyoming_port):
        """Returns the title of the Wyoming entry, whose speech-to-text becomes that of a new assistant."""
        await self._add("mqtt", broker="127.0.0.1", port=BROKER_PORT)
        await self._add("standin")
        title = await self._add("wyoming", host="127.0.0.1", port=wyoming_port)
        (engine,) = (await self._call("stt/engine/list"))["providers"]
        pipeline = await self._call(
            "assist_pipeline/pipeline/create",
            name="edgesv",
            conversation_engine="conversation.home_assistant",
            stt_engine=engine["engine_id"],
            tts_engine="standin",
            **dict.fromkeys(("language", "conversation_language", "stt_language", "tts_language"), "en"),
            **dict.fromkeys(("tts_voice", "wake_word_entity", "wake_word_id")),
        )
        self._pipeline = pipeline["id"]
        await self._call("assist_pipeline/pipeline/set_preferred", pipeline_id=self._pipeline)
        return title

    async def say(self, path):
        """To the stand-in satellite."""
        await self._call("call_service", domain="standin", service="say", service_data={"path": str(path)})

    async def assist(self, samples):
        """The assistant's reply to int16 audio, or None if it was given no text. The audio is sent all at once."""
        stages = {"start_stage": "stt", "end_stage": "intent", "pipeline": self._pipeline}
        inbox, reply = await self._send("assist_pipeline/run", **stages, input={"sample_rate": 16000}), None
        async with asyncio.timeout(WAIT_SECONDS):
            assert (result := await inbox.get())["success"], result
            while (event := (await inbox.get())["event"])["type"] != "run-end":
                if event["type"] == "run-start":
                    handler = bytes([event["data"]["runner_data"]["stt_binary_handler_id"]])
                    for at in range(0, len(samples), 1600):
                        await self._socket.send_bytes(handler + samples[at : at + 1600].tobytes())
                    await self._socket.send_bytes(handler)
                elif event["type"] == "intent-end":
                    reply = event["data"]["intent_output"]["response"]["speech"]["plain"]["speech"]
                elif event["type"] == "error":
                    assert event["data"]["code"] == "stt-no-text-recognized", event
        return reply

    async def noted(self):
        """What automations have noted since the last call."""
        await asyncio.sleep(3)
        return Counter(self._noted.get_nowait()["event"]["data"]["what"] for _ in range(self._noted.qsize()))

    async def wait_for(self, entity, state):
        async with asyncio.timeout(WAIT_SECONDS):
            while not any((s["entity_id"], s["state"]) == (entity, state) for s in await self._call("get_states")):
                await asyncio.sleep(0.5)

    async def _sign_in(self):
        user = {"name": "owner", "username": "owner", "password": "owner", "client_id": URL, "language": "en"}
        code = None
        async with asyncio.timeout(WAIT_SECONDS):
            while not code:
                await asyncio.sleep(1)
                with suppress(aiohttp.ClientError):
                    code = (await self._post("/api/onboarding/users", json=user))["auth_code"]
        grant = {"grant_type": "authorization_code", "code": code, "client_id": URL}
        token = (await self._post("/auth/token", data=grant))["access_token"]
        self._session.headers["Authorization"] = f"Bearer {token}"
        self._socket = await self._session.ws_connect(f"{URL}/api/websocket")
        self.version = (await self._socket.receive_json())["ha_version"]
        await self._socket.send_json({"type": "auth", "access_token": token})
        assert (await self._socket.receive_json())["type"] == "auth_ok"

    async def _add(self, integration, **answers):
        form = await self._post("/api/config/config_entries/flow", json={"handler": integration})
        # Newer forms have sections, which must be sent even when they are left as they are.
        for field in form["data_schema"] or ():
            if field.get("type") == "expandable":
                answers[field["name"]] = {
                    inner["name"]: inner.get("default", "off" if "select" in inner["selector"] else False)
                    for inner in field["schema"]
                    if inner.get("required")
                }
        entry = await self._post(f"/api/config/config_entries/flow/{form['flow_id']}", json=answers)
        assert entry["type"] == "create_entry", entry
        return entry["title"]

    async def _post(self, path, **body):
        async with self._session.post(URL + path, **body) as response:
            return await response.json()

    async def _send(self, kind, **fields):
        await self._socket.send_json({"id": (number := next(self._ids)), "type": kind, **fields})
        return self._inboxes[number]

    async def _call(self, kind, **fields):
        answer = await (await self._send(kind, **fields)).get()
        assert answer["success"], answer
        return answer["result"]

    async def _read(self):
        async for message in self._socket:
            self._inboxes[message.json()["id"]].put_nowait(message.json())
