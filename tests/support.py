"""Audio and helpers that the tests share. All speech here is the demo's, and synthetic."""

import json
import os
import queue
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from click.testing import CliRunner

import edgesv
from edgesv.audio.files import read_audio
from edgesv.cli import demo
from edgesv.cli.main import main
from edgesv.decide.following import Follower
from edgesv.voices.bank import VoiceBank

RATE = 16000
PHRASE = "hey jarvis"
ROOT = Path(__file__).parent.parent
TINY_RECIPE = ROOT / "tests" / "tiny.toml"
EDGESV = [sys.executable, "-m", "edgesv"]


def need(present, what):
    """Skips where `what` is missing, but not in CI, which has to provide it."""
    if not present:
        (pytest.fail if os.environ.get("EDGESV_NO_SKIPS") else pytest.skip)(f"needs {what}")


def need_program(name):
    path = shutil.which(name, path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
    need(path, f"the program {name}")
    return path


@cache
def enrollment():
    return read_audio(demo.ENROLLMENT, RATE)


@cache
def conversation():
    return read_audio(demo.CONVERSATION, RATE)


def turns(talker):
    return [conversation()[int(a * RATE) : int(b * RATE)] for a, b, who, _ in demo.script() if who == talker]


def owner():
    return turns("ana")[0]


def stranger():
    return turns("a man")[0]


@cache
def takes(talker):
    """Seven of PHRASE, of two seconds each."""
    every = np.split(read_audio(ROOT / "tests" / "fixtures" / "hey-jarvis.opus", RATE), 21)
    return every[7 * ("ana", "a man", "another woman").index(talker) :][:7]


def hiss(seconds, level=3e-4):
    return np.random.default_rng(0).standard_normal(int(seconds * RATE), np.float32) * np.float32(level)


def pcm(samples):
    return np.round(np.clip(samples, -1, 1) * 32767).astype("<i2")


def write_wav(path, samples, rate=RATE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, **options)
    return path


def write_corpus(folder):
    """Three voices at four speeds each make twelve speakers."""
    for number, talker in enumerate(("ana", "a man", "another woman")):
        speech = np.resize(np.concatenate(turns(talker)), 16 * RATE)
        for speed in (0.8, 0.9, 1.0, 1.15):
            for index, part in enumerate(np.array_split(soxr.resample(speech, speed, 1.0), 4)):
                write_wav(folder / f"v{number}x{speed}" / f"s{index // 2}" / f"{index}.flac", part)
    return folder


def stream(voices, audio, model, size=1600, rate=RATE, **options):
    events = []
    verifier = edgesv.Verifier(voices, sample_rate=rate, model=model, on_event=events.append, **options)
    for at in range(0, len(audio), size):
        verifier.feed(audio[at : at + size])
    verifier.flush()
    return events


def raw_scores(voice, model):
    """Each system's by the model's own backend, for the owner and for the stranger."""
    bank = VoiceBank(model, [voice])
    ends = (list(Follower(bank).read_all(audio))[-1].talk.speech() for audio in (owner(), stranger()))
    return np.array([speech.window.scores[0, 0] for speech in ends])


def decisions(events):
    return [(event.kind, event.speaker) for event in events if event.kind in ("accept", "reject", "lost")]


def run(*arguments, code=0, **options):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == code, result.output
    return result


def run_json(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


class Lines:
    """A process's output, which a test can wait on."""

    def __init__(self, pipe):
        self.seen, self._queue = [], queue.Queue()
        self._thread = threading.Thread(target=self._read, args=(pipe,), daemon=True)
        self._thread.start()

    def _read(self, pipe):
        for line in pipe:
            self.seen.append(line.decode())
            self._queue.put(line.decode())
        self._queue.put(None)

    def until(self, text):
        """The new lines up to the first that holds `text`."""
        lines = []
        while not lines or text not in lines[-1]:
            lines.append(self._queue.get(timeout=60))
            assert lines[-1] is not None, f"no {text!r} in {self.seen}"
        return lines

    def all(self):
        self._thread.join(30)
        return "".join(self.seen)


@contextmanager
def started(*command, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(list(map(str, command)), bufsize=0, **pipes, **options) as process:
        process.out, process.err = Lines(process.stdout), Lines(process.stderr)
        try:
            yield process
        finally:
            process.kill()
            process.out.all(), process.err.all()
