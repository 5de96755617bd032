"""`edgesv export --device`: the graphs against the library, and the C program that runs them."""

import dataclasses
import json
import os
import shutil
import subprocess

import numpy as np
import onnx
import pytest

import edgesv
import support
from edgesv.corpus.acoustics import add_noise, convolve, room_response
from edgesv.scoring.backends import open_session
from edgesv.voices.building import trial_voice
from edgesv_export.device.listening import MOST_VOICES
from edgesv_export.device.rows import NEVER, stored_rows
from support import RATE, ROOT, conversation, enrollment, hiss, owner, pcm, run, stranger, stream

BLOCK = 3200


@pytest.fixture(scope="module")
def engine(tmp_path_factory, ana, ben):
    store, folder = edgesv.Store(tmp_path_factory.mktemp("store")), tmp_path_factory.mktemp("device") / "engine"
    for voice in (ana, ben):
        store.save(voice)
    run("export", "--device", folder, "--voices", "ana", "ben", "--store", store.path)
    return folder


@pytest.fixture(scope="module")
def listen(engine):
    """Audio and rows -> each output by name, with a row for each block."""
    session = open_session(engine / "listen.onnx")
    names = [item.name for item in session.get_outputs()]

    def outputs(audio, rows):
        state, found = np.zeros(session.get_inputs()[1].shape, np.float32), []
        for samples in np.pad(audio, (0, -len(audio) % BLOCK + 7 * BLOCK)).reshape(-1, BLOCK):
            state, *rest = session.run(names, {"samples": samples, "state": state, "voices": rows})
            found.append(rest)
        return dict(zip(names[1:], map(np.array, zip(*found, strict=True)), strict=True))

    return outputs


@pytest.fixture(scope="module")
def enroll(engine, listen, model, ana):
    session, nobody = open_session(engine / "enroll.onnx"), 0 * stored_rows(model, [ana])
    return lambda audio: session.run(None, {"sums": listen(audio, nobody)["sums"].sum(axis=0)})[0]


def accepted(found):
    return set((found["scores"] >= found["needed"]).nonzero()[1].tolist())


def in_a_room(audio):
    rng = np.random.default_rng(3)
    wet = convolve(audio, room_response(rng, RATE))
    return add_noise(wet, rng.standard_normal(len(wet), np.float32), 25)


def test_the_graphs_are_small_and_standard_and_the_voices_private(engine):
    graphs = [onnx.load(engine / name) for name in ("listen.onnx", "enroll.onnx")]
    assert sum(graph.ByteSize() for graph in graphs) < 6e6
    assert {opset.domain for graph in graphs for opset in graph.opset_import} == {""}
    assert (engine / "voices.txt").read_text() == "ana\nben\n"
    assert [(engine / name).stat().st_mode & 0o077 for name in ("voices.f32", "voices.txt")] == [0, 0]


def test_another_export_leaves_no_stale_voices_and_a_failed_one_changes_nothing(engine, tmp_path):
    copy = shutil.copytree(engine, tmp_path / "copy")
    before = {path.name: path.read_bytes() for path in copy.iterdir()}
    command = [
        support.need_program("prlimit"),
        "--fsize=2000000",
        *support.EDGESV,
        "export",
        "--device",
        copy,
        "--false-accept-rate",
        "0.1",
    ]
    assert "listen.onnx" in subprocess.run(command, capture_output=True, text=True).stderr
    assert {path.name: path.read_bytes() for path in copy.iterdir()} == before
    run("export", "--device", copy)
    assert sorted(path.name for path in copy.iterdir()) == ["enroll.onnx", "listen.onnx"]


@pytest.mark.parametrize("heard", [np.asarray, in_a_room])
def test_every_blocks_scores_are_the_librarys(listen, model, ana, ben, heard):
    # The long pause is skipped as quiet, and the short bursts are too little for an utterance.
    bursts = [part for at in range(8000, 40000, 4000) for part in (owner()[at : at + at // 25], hiss(0.9))]
    audio = heard(np.concatenate([conversation(), hiss(4), *bursts, stranger(), hiss(2)]))
    found, events = listen(audio, stored_rows(model, [ana, ben])), stream([ana, ben], audio, model)
    # At an utterance's end the graph scores all of it instead.
    ends = [event.time for event in events if event.kind == "speech_end"]
    expected = [list(e.scores.values()) for e in events if e.kind == "score" and e.time not in ends]
    assert found["ended"].sum() == len(ends)
    np.testing.assert_allclose(
        found["scores"][(found["scores"][:, 0] > -1000) & (found["ended"][:, 0] == 0)], expected, atol=0.02
    )


@pytest.mark.parametrize("count", [1, 2, 3, 6])
@pytest.mark.parametrize("seconds", [1.2, 4])
def test_a_voice_needs_what_it_does_in_the_library(listen, model, count, seconds):
    talk = [enrollment(), *(np.concatenate(support.turns(who)) for who in ("a man", "another woman"))]
    own = [trial_voice("a", in_a_room(speech), model) for speech in talk]
    voices = [dataclasses.replace(own[0 if at == 0 else 1 + at % 2], name=str(at)) for at in range(count)]
    # Words of the enrollment, so that even a short stretch passes.
    audio = np.concatenate([in_a_room(enrollment())[: int(seconds * RATE)], hiss(1.5)])
    event = next(event for event in stream(voices, audio, model) if event.kind == "accept")
    found = listen(audio, stored_rows(model, voices))
    first = (found["scores"] >= found["needed"]).any(axis=1).argmax()
    assert accepted(found) == {0} and found["ended"][first] == (seconds < 2)
    np.testing.assert_allclose(
        [found[key][first, 0] for key in ("scores", "needed")], [event.scores["0"], event.threshold], atol=0.02
    )


def test_a_voice_from_sums_scores_as_the_librarys_and_needs_about_as_much(enroll, listen, model, ana):
    rows = np.array([enroll(ana.clips[0] / np.float32(32768)), stored_rows(model, [ana])[0]])
    for audio, passing in ((owner(), {0}), (stranger(), set())):
        device, library = (listen(audio, row[None]) for row in rows)
        np.testing.assert_allclose(device["scores"], library["scores"], atol=0.05)
        np.testing.assert_allclose(device["needed"], library["needed"], atol=0.5)
        assert accepted(device) == passing


def test_near_misses_raise_what_is_needed_and_silence_restores_it(listen, model, ana):
    rows, talk = stored_rows(model, [ana]), np.concatenate([owner()[: 3 * RATE], hiss(1)])
    found = listen(talk, rows)
    rows[0, -4] += (found["scores"] - found["needed"]).max() + 0.3
    found = listen(np.concatenate([*[talk] * 4, hiss(90), talk]), rows)
    first, *_, last, rested = found["needed"][found["ended"] > 0]
    assert last > first + 0.5 and rested == pytest.approx(first, abs=0.3)


def test_no_one_is_accepted_by_a_bad_row_or_in_bad_audio(enroll, listen, model, ana):
    (row,) = stored_rows(model, [ana])
    assert accepted(listen(owner(), row[None])) == {0}
    for place, value in ((0, np.nan), (-5, np.nan), (-5, -np.inf), (-4, np.nan), (-1, row[-1] + 1)):
        damaged = row.copy()
        damaged[place] = value
        assert not accepted(listen(owner(), damaged[None]))
    for rows in ([0 * row], [row] * (MOST_VOICES + 1)):
        assert not accepted(listen(owner(), np.array(rows)))
    for audio in (np.zeros(3 * RATE, np.float32), hiss(3, 0.1), owner() * np.nan, owner() * np.float32(1e30)):
        found = listen(audio, row[None])
        assert found["needed"].min() == NEVER and not found["sums"].any()
    assert not enroll(owner()[: 2 * RATE]).any() and not enroll(hiss(5)).any()


def test_the_stream_recovers_from_samples_that_are_not_numbers(listen, model, ana):
    audio = np.concatenate([np.full(RATE, np.nan, np.float32), hiss(3), owner()])
    assert accepted(listen(audio, stored_rows(model, [ana]))) == {0}


def test_a_model_that_a_device_cannot_enroll_with_is_refused(tiny, tmp_path):
    assert "least_squares" in run("export", tiny, "--device", tmp_path / "engine", code=2).output
    assert not (tmp_path / "engine").exists()


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    support.need(os.environ.get("ONNXRUNTIME"), "onnxruntime's C library, in the folder that ONNXRUNTIME names")
    path = tmp_path_factory.mktemp("c") / "edgesv-device"
    subprocess.run([support.need_program("make"), "-C", ROOT / "firmware_host" / "c", f"OUT={path}"], check=True)
    return lambda *arguments, data: subprocess.run([path, *arguments], input=data, capture_output=True, timeout=60)


def test_the_c_program_enrolls_and_follows_the_conversation_as_the_library_does(program, engine, model, ana, tmp_path):
    assert program("enroll", engine, tmp_path / "ana", data=ana.clips[0].tobytes()).returncode == 0
    assert (tmp_path / "ana").stat().st_mode & 0o077 == 0
    audio = pcm(np.concatenate([conversation(), hiss(2)]))
    events = list(
        map(json.loads, program("listen", engine, tmp_path / "ana", data=audio.tobytes()).stdout.splitlines())
    )
    expected = stream([ana], audio, model)
    ours, theirs = (
        [[e["kind"], e["time"], e["scores"][0]] for e in events],
        [[e.kind, e.time, e.scores.get("ana")] for e in expected],
    )

    def live_scores(rows):
        ends = [time for kind, time, _ in rows if kind == "speech_end"]
        return [score for kind, time, score in rows if kind == "score" and time not in ends]

    def turns(rows):
        return [kind for kind, *_ in rows if kind in ("accept", "lost", "speech_end")]

    np.testing.assert_allclose(live_scores(ours), live_scores(theirs), atol=0.05)
    assert turns(ours) == turns(theirs) and "lost" in turns(ours)


def test_the_c_program_reads_stored_voices_and_ends_an_utterance_with_its_input(program, engine):
    output = program("listen", engine, engine / "voices.f32", data=pcm(stranger()[: 2 * RATE]).tobytes()).stdout
    events = [(e["kind"], e.get("voice")) for e in map(json.loads, output.splitlines()) if e["kind"] != "score"]
    assert events == [("accept", 1), ("speech_end", None)]


def test_the_c_program_names_bad_input_and_accepts_no_one(program, engine, model, ana, tmp_path):
    (row,), speech = stored_rows(model, [ana]), pcm(owner()).tobytes()
    files = {"good": row, "short": row[:-1], "nan": row * np.nan, "other": row + (np.arange(len(row)) == len(row) - 1)}
    for name, values in files.items():
        (tmp_path / name).write_bytes(values.astype("<f4").tobytes())
    (tmp_path / "listen.onnx").write_bytes((engine / "enroll.onnx").read_bytes())
    for arguments, data, cause in [
        (("listen", engine, tmp_path / "short"), speech, "not a file of voices"),
        (("listen", engine, tmp_path / "nan"), speech, "not a number"),
        (("listen", engine, tmp_path / "other"), speech, "another model"),
        (("listen", engine, tmp_path / "missing"), speech, "No such file"),
        (("listen", tmp_path, tmp_path / "good"), speech, "not the graph"),
        (("listen", tmp_path / "missing", tmp_path / "good"), speech, "listen.onnx"),
        (("listen", engine, tmp_path / "good"), speech[:1001], "within a sample"),
        (("listen", engine, tmp_path / "good"), b"RIFF" + speech, "header"),
        (("listen", engine), speech, "usage"),
        (("enroll", engine, tmp_path / "new"), speech[:20000], "too little speech"),
        (("enroll", engine, tmp_path / "good"), b"", "exists"),
    ]:
        result = program(*arguments, data=data)
        assert (result.returncode, b"accept" in result.stdout) == (2, False) and cause in result.stderr.decode()
    assert not (tmp_path / "new").exists() and (tmp_path / "good").read_bytes() == row.tobytes()
