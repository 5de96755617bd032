"""Drives the real Home Assistant through the proxy, in a network namespace that has only loopback.

    python3.14 -m venv /tmp/hass && /tmp/hass/bin/pip install homeassistant==2026.12.2
    python benchmarks/home_assistant.py DATA/speech/same-mic /tmp/hass/bin/python --confirm campplus

It needs Linux, the `dev` extra, mosquitto, chromium, ffmpeg and iproute2, and installs the integrations' requirements
beside Home Assistant. It adds the integrations, enrolls a family on the page, and runs Assist for them and for guests:
first as a gate, and then with --identify while every core is kept busy. The recognizer is a stand-in, so the words
are not the recordings'. It exits with 1 if an automation ever reads another name than the proxy gave that request.
"""

import argparse
import asyncio
import itertools
import json
import os
import socket
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

import aiohttp
import numpy as np
from playwright.async_api import async_playwright, expect

import edgesv
from common import markdown_table
from edgesv.corpus.readers import read_corpus
from hass import BROKER_PORT, HomeAssistant, install_requirements

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from support import EDGESV, RATE, need_program, pcm, started, write_wav
from wyoming_support import recognizer

FAMILY = ("ana", "ben", "cara", "dan")
GUESTS = 8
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


def cast(folder):
    """Two women and two men, with their enrollments; and everyone's commands, as (name or None, samples), shuffled."""
    by_speaker = read_corpus(folder).by_speaker()
    sexes = dict(line.split() for line in (folder / "spk2gender").read_text().splitlines())
    women, men = ([speaker for speaker in sorted(by_speaker) if sexes[speaker] == sex] for sex in "fm")
    speakers = list(itertools.chain(*zip(women, men, strict=False)))[: len(FAMILY) + GUESTS]
    enrollments, commands = {}, []
    for name, speaker in itertools.zip_longest(FAMILY, speakers):
        tests = [u.read(RATE) for u in by_speaker[speaker] if "enroll" not in u.name]
        commands += [(name, samples[: 3 * RATE]) for samples in tests if len(samples) > 2 * RATE][: 8 if name else 2]
        if name:
            enrollments[name] = next(u for u in by_speaker[speaker] if "enroll" in u.name).read(RATE)
    return enrollments, [commands[i] for i in np.random.default_rng(0).permutation(len(commands))]


@contextmanager
def proxy(options, upstream, store, *more):
    arguments = "--upstream", upstream.uri, "--store", store, "--mqtt", f"mqtt://127.0.0.1:{BROKER_PORT}", "--json"
    with started(
        *EDGESV, "wyoming", *arguments, *(["--confirm", options.confirm] if options.confirm else []), *more
    ) as p:
        p.err.until("Listening")
        yield p
        p.terminate()
        p.wait(30)


async def enroll(page, hass, enrollments, folder):
    """The last from a file, and the others through Assist, a sentence at a time."""
    for name, samples in enrollments.items():
        await page.get_by_role("button", name="Add a person").click()
        await page.get_by_label("Name", exact=True).fill(name)
        if name == FAMILY[-1]:
            await page.get_by_label("Or files").set_input_files(write_wav(folder / "enrollment.flac", samples))
            await page.get_by_role("button", name="Upload").click()
        else:
            await page.get_by_role("button", name="Use a satellite").click()
            await expect(page.locator("blockquote")).to_be_visible()
            for number, sentence in enumerate(np.array_split(samples, round(len(samples) / RATE / 4)), start=1):
                assert await hass.assist(pcm(sentence)) is None, "a sentence of an enrollment was run as a command"
                await expect(page.locator("#session li")).to_have_count(number)
                if not await page.locator("blockquote").count():
                    break
            await page.get_by_role("button", name="Save", exact=True).click()
            await page.get_by_role("button", name="Yes, save").click()
        await expect(page.locator("#voices h3", has_text=name)).to_be_visible()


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


async def drive(options, folder, upstream, hass, page):
    enrollments, commands = cast(options.speakers)
    store, results = folder / "voices", []
    with proxy(options, upstream, store) as process:
        print("Home Assistant", hass.version, "calls the proxy:", await hass.add_integrations(PORT), flush=True)
        await hass.wait_for(SENSOR, "unknown")
        await page.goto(f"http://{PAGE}/#{(store / '.page-token').read_text().strip()}")
        await enroll(page, hass, enrollments, folder)
        rows = await speak(hass, process, commands)
        results.append(summary("Gate", rows, await hass.noted()))
        if options.picture:
            await page.get_by_role("button", name="Clear").click()
            await speak(
                hass, process, [next(c for c in commands if c[0] == who) for who in ("dan", "ben", None, "ana")]
            )
            await expect(page.locator("#requests article")).to_have_count(4)
            await page.screenshot(path=options.picture, full_page=True)
            await hass.noted()
    await page.close()

    with proxy(options, upstream, store, "--identify") as process, ExitStack() as load:
        await hass.wait_for(SENSOR, "unknown")
        for _ in range(options.load):
            load.enter_context(started(sys.executable, "-c", "while True: pass"))
        rows = await speak(hass, process, itertools.islice(itertools.cycle(commands), options.requests))
        results.append(summary("`--identify`, busy", rows, await hass.noted()))
        # The same audio gets the same ruling, so the first round says what each of a pair must read.
        again = list(zip(commands, rows, strict=False))[:40]
        rows = []
        for pair in zip(again[::2], again[1::2], strict=False):
            reads = await asyncio.gather(*(hass.assist(pcm(samples)) for (_, samples), _ in pair))
            rows += [(name, ruling, read) for (_, (name, ruling, _)), read in zip(pair, reads, strict=True)]
        results.append(summary("The same, two at once", rows, await hass.noted()))
    header = ["", "Family named rightly", "Guests named", "Automation read the proxy's name", "Triggers fired"]
    markdown_table(header, [cells for cells, _ in results])
    return all(sound for _, sound in results)


async def run(options, folder):
    words = itertools.cycle(COMMANDS)
    (folder / "broker.conf").write_text(f"user root\nlistener {BROKER_PORT} 127.0.0.1\nallow_anonymous true\n")
    with (
        recognizer(lambda audio: next(words)) as upstream,
        started(need_program("mosquitto"), "-c", folder / "broker.conf"),
    ):
        async with (
            aiohttp.ClientSession(raise_for_status=True) as session,
            HomeAssistant.started(options.python, folder / "hass", AUTOMATIONS, session) as hass,
            async_playwright() as playwright,
        ):
            expect.set_options(timeout=120_000)
            browser = await playwright.chromium.launch(executable_path=need_program("chromium"))
            page = await browser.new_page(viewport={"width": 1000, "height": 700})
            return await drive(options, folder, upstream, hass, page)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("speakers", type=Path, help="a Kaldi directory with an enrollment for each speaker")
    parser.add_argument("python", help="a Python that has Home Assistant")
    parser.add_argument("--confirm")
    parser.add_argument("--requests", type=int, default=200)
    parser.add_argument("--load", type=int, default=2 * os.cpu_count(), help="busy processes")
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
