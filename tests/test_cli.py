import json
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest
import soxr

from edgesv.cli.main import main
from support import EDGESV, RATE, enrollment, hiss, owner, pcm, run, run_json, started, stranger, stream, write_wav


def test_enroll_verify_list_and_forget(tmp_path):
    files = {
        name: write_wav(tmp_path / f"{name}.wav", samples)
        for name, samples in (("long", enrollment()), ("own", owner()), ("other", stranger()), ("quiet", hiss(2)))
    }
    run("enroll", "Zoë", files["long"])
    assert run_json("verify", "Zoë", files["own"])["speaker"] == "Zoë"
    run("verify", "Zoë", files["other"], code=1)
    run("verify", "Zoë", files["quiet"], code=3)
    assert "no voice named 'zed'" in run("verify", "zed", files["own"], code=2).stderr
    assert "--replace" in run("enroll", "Zoë", files["other"], code=2).stderr
    assert "too little speech" in run("enroll", "Zoë", files["quiet"], "--replace", code=2).stderr
    before = run_json("list")[0]["speech_seconds"]
    assert run_json("enroll", "Zoë", files["own"], "--add")["speech_seconds"] > before + 3
    run("enroll", "Zoë", files["other"], "--replace", "--no-keep-audio")
    assert [(voice["name"], voice["keeps_audio"]) for voice in run_json("list")] == [("Zoë", False)]
    run("forget", "Zoë")
    run("forget", "Zoë", code=2)
    assert run_json("list") == []


def test_the_demo_shows_real_decisions():
    result = run("demo")
    assert "synthetic" in result.stderr
    assert [result.stdout.count(word) for word in ("accept ana", "lost ana")] == [3, 1]


@pytest.mark.parametrize("command", main.list_commands(None))
def test_every_help_has_an_example(command):
    assert f"edgesv {command}" in run(command, "--help").stdout.split("Example")[1]


def without(modules, *arguments):
    script = f"import sys; sys.modules.update(dict.fromkeys({modules!r})); from edgesv.cli.main import main; main()"
    return subprocess.run([sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("module", "extra", "arguments"),
    [
        ("skl2onnx", "train", ["export", "x", "--out", "y"]),
        ("matplotlib", "train", ["evaluate", "x"]),
        ("torch", "network", ["train", "default", "x", "--out", "y"]),
        ("wyoming", "wyoming", ["wyoming", "--upstream", "tcp://127.0.0.1:1"]),
        ("kaldi_native_fbank", "confirm", ["demo", "--confirm", __file__]),
    ],
)
def test_a_missing_extra_is_named(module, extra, arguments):
    result = without([module], *arguments)
    assert result.returncode == 2 and f"'{extra}' extra" in result.stderr and "Traceback" not in result.stderr


def test_a_missing_pyaudio_is_named(tmp_path, monkeypatch):
    (tmp_path / "pyaudio.py").write_text("raise ImportError('gone')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert "'mic' extra" in run("devices", code=2).stderr


def test_listening_needs_no_scikit_learn_scipy_or_onnxruntime(store, tmp_path):
    result = without(
        ["sklearn", "scipy", "onnxruntime", "rich"], "listen", "--input", write_wav(tmp_path / "a.wav", owner())
    )
    assert result.returncode == 0 and "accept ana" in result.stdout


def listened(*arguments, data=None):
    result = subprocess.run(
        [*EDGESV, "listen", "--json", *map(str, arguments)], input=data, capture_output=True, check=True
    )
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_listen_reads_files_raw_pcm_and_piped_wav_alike(store, ana, model, tmp_path):
    path = write_wav(tmp_path / "a.wav", pcm(owner()))
    expected = json.loads(json.dumps([vars(event) for event in stream([ana], pcm(owner()), model)]))
    assert listened("--input", path) == listened("--input", "-", data=pcm(owner()).tobytes()) == expected
    assert listened("--input", "-", data=path.read_bytes()) == expected


def test_listen_takes_one_channel_of_a_pipe(store):
    both = pcm(soxr.resample(np.column_stack([stranger()[: len(owner())], owner()]), RATE, 48000)).tobytes()
    for channel, kind in ((1, "reject"), (2, "accept")):
        events = listened("--input", "-", "--rate", 48000, "--channels", 2, "--channel", channel, data=both)
        assert [event["kind"] for event in events if event["kind"] in ("accept", "reject")] == [kind]


def test_a_running_listen_follows_enroll_and_forget(store, ben):
    with started(*EDGESV, "listen", "--json", "--input", "-") as listen:

        def says(samples):
            listen.stdin.write(pcm(np.concatenate([samples, hiss(1.5)])).tobytes())
            return [
                event["speaker"]
                for event in map(json.loads, listen.out.until("speech_end"))
                if event["kind"] == "accept"
            ]

        assert says(owner()) == ["ana"]
        store.forget("ana")
        assert says(owner()) == []
        store.save(ben)
        assert says(stranger()) == ["ben"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_listen_tells_systemd_and_stops_cleanly(store, stop, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("NOTIFY_SOCKET", address := str(tmp_path_factory.mktemp("n") / "s"))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address)
        systemd.settimeout(30)
        with started(
            *EDGESV, "listen", "--input", "-", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        ) as listen:
            listen.stdin.write(pcm(owner()).tobytes())
            listen.out.until("accept ana")
            assert systemd.recv(100).split() == [b"READY=1", b"WATCHDOG=1"]
            listen.send_signal(stop)
            assert listen.wait(30) == 0
            assert "lost ana" in listen.out.all() and listen.err.all() == ""


def test_listen_says_when_the_input_is_dead_or_clipping(store):
    data = pcm(np.concatenate([np.zeros(5 * RATE), owner() * 30])).tobytes()
    warnings = subprocess.run([*EDGESV, "listen", "--input", "-"], input=data, capture_output=True).stderr.decode()
    assert warnings.count("is dead") == warnings.count("is clipping") == 1


def test_bench_reports_this_device():
    figures = run_json("bench", "--seconds", 1, "--voices", 2)
    assert all(figures[key] > 0 for key in ("real_time_factor", "slowest_chunk_ms", "memory_mb"))
