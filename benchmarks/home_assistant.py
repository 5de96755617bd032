"""Drives the real Home Assistant through the proxy, in a network namespace that has only loopback.

    python3.14 -m venv /tmp/hass && /tmp/hass/bin/pip install homeassistant==2026.12.4
    python benchmarks/home_assistant.py DATA /tmp/hass/bin/python --confirm campplus

It needs Linux, the `dev` extra, mosquitto, chromium, ffmpeg and iproute2, and installs the integrations' requirements
beside Home Assistant. Each of the scorecard's households of readers enrolls as the page leads it, and gives commands
beside guests. The last also tries the blueprints, and only naming. The recognizer is a stand-in, so the words are not
the recordings'. It exits with 1 if an automation reads another name than the proxy gave, or a blueprint misbehaves.
"""

import argparse
import asyncio
import itertools
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import aiohttp
import numpy as np
from playwright.async_api import Error as PlaywrightError
from playwright.async_api import async_playwright, expect

import edgesv
from common import markdown_table
from edgesv.audio.files import read_audio
from hass import BROKER_PORT, HomeAssistant, install_requirements
from rows_family import people

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from support import EDGESV, RATE, need_program, pcm, started
from wyoming_support import recognizer

FAMILY = ("ana", "ben", "cara", "dan")
LETTERS_A_SECOND = 15
COMMANDS = ("turn on the kitchen lights", "play my morning playlist", "unlock the front door", "what is on my calendar")
PORT, PAGE = 10301, "127.0.0.1:10380"
SENSOR, EVENT = "sensor.edgesv_proxy_speaker", "event.edgesv_proxy_request"
AUTOMATIONS = [
    {
        "triggers": [{"trigger": "conversation", "command": list(COMMANDS)}],
        "actions": [{"set_conversation_response": f"{{{{ states('{SENSOR}') }}}}"}],
        "mode": "parallel",
    },
    {
        "triggers": [{"trigger": "state", "entity_id": SENSOR, "to": list(FAMILY)}],
        "actions": [{"event": "noted", "event_data": {"what": "{{ trigger.to_state.state }}"}}],
        "mode": "parallel",
    },
    {
        "triggers": [{"trigger": "state", "entity_id": EVENT, "not_from": "unavailable"}],
        "conditions": ["{{ trigger.to_state.attributes.event_type == 'blocked' }}"],
        "actions": [{"event": "noted", "event_data": {"what": "{{ trigger.to_state.attributes.reason }}"}}],
        "mode": "parallel",
    },
]


SATELLITE = "assist_satellite.standin"
BLUEPRINTS = {
    "try_again": {"satellites": [SATELLITE], "message": "try again"},
    "answer_by_name": {"sentences": ["who am I"]},
    "sure_speaker": {
        "sentences": ["open up"],
        "satellites": [SATELLITE],
        "refusal": "no",
        "actions": [{"set_conversation_response": "yes {{ speaker }}"}],
    },
}


class Household:
    """The scorecard's, with commands as (name or None, samples)."""

    def __init__(self, data, number):
        self.house, family, guests, speech = people(data, 2 * number, "dev")
        self.talk = {
            name: read_audio(speech[who][0].path, RATE, stop=70) for name, who in zip(FAMILY, family, strict=True)
        }
        names = dict(zip(family, FAMILY, strict=True))
        commands = [
            (names.get(who), one) for who in (*family, *guests) for one in self.house.commands(speech[who][1][1::2])
        ]
        self.commands = [commands[at] for at in self.house.rng.permutation(len(commands))]


@contextmanager
def proxy(options, upstream, store):
    arguments = "--upstream", upstream.uri, "--store", store, "--mqtt", f"mqtt://127.0.0.1:{BROKER_PORT}", "--json"
    with started(*EDGESV, "wyoming", *arguments, *(["--confirm", options.confirm] if options.confirm else [])) as p:
        p.err.until("Listening")
        yield p
        p.terminate()
        p.wait(30)


async def enroll(page, hass, household, name):
    """Through Assist, wherever the page says to stand. Returns whether it asked a further question."""

    async def press(label):
        await page.get_by_role("button", name=label, exact=True).click()

    await press("Add a person")
    await page.get_by_label("Name", exact=True).fill(name)
    await press("Use a satellite")
    await expect(prompt := page.locator("blockquote")).to_be_visible()
    house, talk = household.house, household.talk[name]
    spots = house.rng.permutation(len(house.spots))
    while await prompt.count() and len(talk) > RATE:
        spot, words = int((await page.locator("#session .why").inner_text()).split()[1]), await prompt.inner_text()
        said, talk = np.split(talk, [len(words) * RATE // LETTERS_A_SECOND])
        assert await hass.assist(pcm(house.heard(said, house.spots[spots[spot - 1]]))) is None, "it ran as a command"
        for _ in range(2):  # the first may have been asked for before the sentence
            async with page.expect_response("**/state"):
                await page.evaluate("document.dispatchEvent(new Event('changed'))")
        await asyncio.sleep(0.1)
    await press("Save")
    await press("Yes, save")
    asked, answers = False, page.get_by_role("button", name=re.compile("^(Yes, add it|No, someone else|Close|Later)$"))
    while not await page.locator("#voices h3", has_text=name).count() or await page.locator("dialog").count():
        await asyncio.sleep(0.5)
        if await answers.count() and await answers.last.is_enabled():
            asked |= "," in await answers.last.inner_text()
            with suppress(PlaywrightError):  # another dialog came on top
                await answers.last.click(timeout=2000)
    return asked


async def speak(hass, process, commands):
    """For each command: who spoke, what the proxy ruled, and what the automation read, if it ran."""
    rows = []
    for name, samples in commands:
        read = await hass.assist(pcm(samples))
        rows.append((name, json.loads((await asyncio.to_thread(process.out.until, "{"))[-1]), read))
    return rows


def summary(label, rows, noted):
    """A row of the table, and whether Home Assistant saw just what the proxy ruled."""
    family, guests = ([row for row in rows if bool(row[0]) == known] for known in (True, False))
    ran = [(ruling["speaker"] or "unknown", read) for _, ruling, read in rows if ruling["passed"]]
    triggers = Counter(
        r["speaker"] if r["passed"] else r["reason"] for _, r, _ in rows if r["speaker"] or not r["passed"]
    )
    right, leaks = sum(a == b for a, b in ran), sum(read is not None for _, r, read in rows if not r["passed"])
    cells = [
        label,
        f"{sum(read == name for name, _, read in family)} of {len(family)}",
        f"{sum(read in FAMILY for _, _, read in guests)} of {len(guests)}",
        f"{right} of {len(ran)}",
        f"{noted.total()} of {triggers.total()}",
    ]
    return cells, right == len(ran) and not leaks and noted == triggers


async def try_blueprints(hass, process, upstream, commands, folder):
    """Whether the satellite said, for each command, just what the proxy's ruling calls for."""
    usual, sound = upstream.words, True
    for (_, samples), words in zip([*commands, (None, np.zeros(RATE))], itertools.cycle(("who am I", "open up"))):
        upstream.words = lambda _, words=words: words
        (folder / "command").write_bytes(pcm(samples).tobytes())
        await hass.say(folder / "command")
        ruling = json.loads((await asyncio.to_thread(process.out.until, "{"))[-1])
        name = ruling["speaker"]
        if not ruling["passed"]:
            wanted = [] if ruling["reason"] == "no_speech" else ["try again"]
        elif words == "who am I":
            wanted = [f"Hello, {name}." if name else "Hello."]
        else:
            wanted = [f"yes {name}" if ruling["sure"] else "no"]
        said = [what.removeprefix("satellite: ") for what in (await hass.noted()).elements() if "satellite: " in what]
        print(f"{words!r}, named {name}, sure {ruling['sure']}, reason {ruling['reason']}: {said}", flush=True)
        sound &= said == wanted
    upstream.words = usual
    return sound


async def drive(options, folder, upstream, hass, page):
    store, rows, noted, asked = folder / "voices", [], Counter(), []
    with proxy(options, upstream, store) as process:
        print("Home Assistant", hass.version, "calls the proxy:", await hass.add_integrations(PORT), flush=True)
        await hass.wait_for(SENSOR, "unknown")
        await page.goto(f"http://{PAGE}/#{(store / '.page-token').read_text().strip()}")
        for household in (Household(options.data, number) for number in range(options.households)):
            for voice in edgesv.Store(store).voices():
                edgesv.Store(store).forget(voice.name)
            await expect(page.locator("#voices h3")).to_have_count(0)
            asked += [await enroll(page, hass, household, name) for name in FAMILY]
            rows += await speak(hass, process, commands := household.commands)
            noted += await hass.noted()
        results = [summary("Blocking strangers", rows, noted)]
        print(f"{sum(asked)} of {len(asked)} enrollments were asked a further question")
        blueprints_work = await try_blueprints(hass, process, upstream, commands[:12], folder)
        if options.picture:
            await page.get_by_role("button", name="Clear").click()
            await speak(
                hass, process, [next(c for c in commands if c[0] == who) for who in ("dan", "ben", None, "ana")]
            )
            await expect(page.locator("#requests article")).to_have_count(4)
            await page.reload()
            await expect(page.locator("#voices h3")).to_have_count(4)
            await page.screenshot(path=options.picture, full_page=True)
            await hass.noted()
        await page.get_by_role("radio", name="Only name the speaker").check()
        await expect(page.locator("#mode")).to_contain_text("Everyone")
        rows = await speak(hass, process, commands)
        results.append(summary("Only naming, the last household", rows, await hass.noted()))
        unsure = [
            c for c, (_, ruling, _) in zip(commands, rows, strict=True) if ruling["speaker"] and not ruling["sure"]
        ]
        blueprints_work &= await try_blueprints(hass, process, upstream, [*unsure[:4], *commands[:12]], folder)
        # The same audio gets the same ruling, so that round says what each of a pair must read.
        again, rows = list(zip(commands, rows, strict=True))[:40], []
        for pair in zip(again[::2], again[1::2], strict=True):
            reads = await asyncio.gather(*(hass.assist(pcm(samples)) for (_, samples), _ in pair))
            rows += [(name, ruling, read) for (_, (name, ruling, _)), read in zip(pair, reads, strict=True)]
        results.append(summary("The same, two at once", rows, await hass.noted()))
    header = ["", "Family named rightly", "Guests named", "Automation read the proxy's name", "Triggers fired"]
    markdown_table(header, [cells for cells, _ in results])
    print("The blueprints", "did as they should." if blueprints_work else "misbehaved.")
    return blueprints_work and all(sound for _, sound in results)


async def run(options, folder):
    words = itertools.cycle(COMMANDS)
    blueprints = [
        {"use_blueprint": {"path": f"edgesv/{name}.yaml", "input": given}} for name, given in BLUEPRINTS.items()
    ]
    (folder / "broker.conf").write_text(f"user root\nlistener {BROKER_PORT} 127.0.0.1\nallow_anonymous true\n")
    with (
        recognizer(lambda audio: next(words)) as upstream,
        started(need_program("mosquitto"), "-c", folder / "broker.conf"),
    ):
        async with (
            aiohttp.ClientSession(raise_for_status=True) as session,
            HomeAssistant.started(options.python, folder / "hass", AUTOMATIONS + blueprints, session) as hass,
            async_playwright() as playwright,
        ):
            expect.set_options(timeout=120_000)
            browser = await playwright.chromium.launch(executable_path=need_program("chromium"))
            page = await browser.new_page(viewport={"width": 1000, "height": 700})
            return await drive(options, folder, upstream, hass, page)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("python", help="a Python that has Home Assistant")
    parser.add_argument("--confirm")
    parser.add_argument("--households", type=int, default=4)
    parser.add_argument("--picture", type=Path, help="where to save a picture of the page")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.inside:
        install_requirements(options.python)
        edgesv.load_model(confirm=options.confirm)  # any download, while there is a network
        os.execvp("unshare", ["unshare", "--net", "--map-root-user", sys.executable, *sys.argv, "--inside"])
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("this namespace has more than loopback")
    # Home Assistant joins the mDNS group as it starts, and needs a route for that.
    for command in ("link set lo up multicast on", "route add 224.0.0.0/4 dev lo"):
        subprocess.run([need_program("ip"), *command.split()], check=True)
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if asyncio.run(run(options, Path(folder))) else 1)


if __name__ == "__main__":
    main()
