"""docs/walkthroughs.md as it stands, on synthetic speech."""

import re
import shlex
import shutil

import numpy as np
import pytest

from support import RATE, ROOT, enrollment, owner, run, stranger, write_wav

SECTIONS = dict(re.findall(r"^## (\w+)(.*?)(?=^## |\Z)", (ROOT / "docs" / "walkthroughs.md").read_text(), re.S | re.M))


def block(section, language):
    return re.search(f"```{language}\n(.*?)```", SECTIONS[section], re.S)[1]


def follow(section):
    return [run(*shlex.split(line)[1:]).output for line in block(section, "sh").splitlines()]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    write_wav(tmp_path / "ana.wav", enrollment())
    follow("Gate")


def test_gate_an_agent():
    said = []
    program = {"transcribe": lambda heard: round(sum(map(len, heard)) / RATE), "answer": int}
    exec(block("Gate", "python"), program := program | {"speak": lambda reply, then: said.append((reply, then))})

    def turn(audio):
        for chunk in np.array_split(audio, 20):
            program["on_microphone"](chunk)
        program["on_end_of_turn"]()

    for audio in (stranger(), owner(), owner()):  # the last falls into the agent's reply
        turn(audio)
    said[0][1]()
    turn(owner()[2 * RATE : 12 * RATE // 5])
    assert [seconds for seconds, _ in said] == [round(len(owner()) / RATE), 0]


def test_measure_and_calibrate(corpus):
    shutil.copytree(corpus, "recordings", ignore=shutil.ignore_patterns("v2*", "3.flac"))  # the least that will do
    evaluated, calibrated, verified = follow("Measure")
    assert "0.05" in evaluated and "Wrote calibrated" in calibrated and verified.startswith("accept")


def test_train_your_own_model(corpus, quick_small_recipe):
    shutil.copytree(corpus, "recordings")
    shutil.copytree(corpus, "other-recordings", ignore=shutil.ignore_patterns("*x0.*", "*x1.15"))
    assert "my-bundle" in follow("Train")[-1]
