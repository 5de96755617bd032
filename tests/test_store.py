import dataclasses
import errno
import io
import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.numpy

import edgesv
from edgesv.voices.tensors import write_tensors
from edgesv_host.watching import VoiceWatcher
from support import ROOT, owner, raw_scores, run, run_json, stranger


def names(store):
    return [voice.name for voice in store.voices()]


def test_a_voice_comes_back_whole_and_private(store, ana):
    assert store.load("ana").digest == ana.digest
    np.testing.assert_array_equal(store.load("ana").clips[0], ana.clips[0])
    assert {path.stat().st_mode & 0o077 for path in (store.path, *store.path.iterdir())} == {0}


def test_written_tensors_are_what_safetensors_reads():
    arrays = {kind: np.arange(6).reshape(2, 3).astype(kind).T for kind in ("int16", "float32", "uint8", "float64")}
    arrays["none"] = np.zeros(0, np.int16)
    write_tensors(file := io.BytesIO(), arrays, {"name": "李"})
    read = safetensors.numpy.load(file.getvalue())
    np.testing.assert_equal(read, arrays)
    assert all(read[name].dtype == array.dtype for name, array in arrays.items())


def test_a_rebuild_does_not_undo_a_change_made_meanwhile(store, ana, ben, model, monkeypatch):
    store.save(dataclasses.replace(ana, model_id="another"))

    def slow_rebuild(voice, model):
        store.save(dataclasses.replace(ben, name="ana"))
        return ana

    monkeypatch.setattr("edgesv.voices.store.fit_to_model", slow_rebuild)
    store.load("ana", model)
    assert store.load("ana").identity == ben.identity


def test_names_stay_names(store, ana, tmp_path):
    odd = ["../x", "Zoë", "Anna", "a/b", "a_b", ".", "-rf", "=1+1", "[red]x", "李" * 200]
    for name in odd:
        store.save(dataclasses.replace(ana.without_audio(), name=name))
    assert names(store) == sorted([*odd, "ana"])
    assert store.load("Zoe\u0308").name == "Zoë"
    assert list(tmp_path.iterdir()) == [store.path]


@pytest.mark.parametrize("name", ["Ana", "ana ", " a na", "ana\u00a0", "ana\u200b", "\uff41na"])
def test_a_name_that_could_pass_for_another_is_refused(store, ben, name):
    with pytest.raises(edgesv.VoiceError, match="'ana' only in case or spacing"):
        store.save(dataclasses.replace(ben, name=name))
    assert "only in case" in run("enroll", name, "--replace", "unread.wav", code=2).stderr
    assert "there is 'ana'" in run("forget", name, code=2).stderr
    assert names(store) == ["ana"]


def test_near_names_from_an_older_store_stay_usable_and_forget_names_them(store, ana, tmp_path):
    older = edgesv.Store(tmp_path / "older")
    older.save(twin := dataclasses.replace(ana, name="Ana"))
    shutil.copy(next(older.path.glob("*.voice")), store.path)
    store.save(twin)
    assert "nearly that name: 'Ana'" in run("forget", "ana").stdout
    assert run_json("forget", "Ana") == {"forgotten": "Ana"}


def test_renaming_may_mend_a_name_but_not_take_another(store, ben):
    store.save(ben)
    for taken, cause in (("ben", "already enrolled"), ("Ben", "only in case")):
        with pytest.raises(edgesv.VoiceError, match=cause):
            store.rename("ana", taken)
    store.rename("ana", "Ana")
    assert names(store) == ["Ana", "ben"]


@pytest.mark.parametrize("name", ["", " ", "a\nb", "\x1b[2J", "x" * 201, None])
def test_impossible_names_are_refused(store, name):
    with pytest.raises(edgesv.VoiceError, match="name"):
        store.load(name)


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b[: len(b) // 2],
        lambda b: b"",
        lambda b: b[:-9] + bytes([b[-9] ^ 1]) + b[-8:],
        lambda b: b"\xff" * 8 + b[8:],
    ],
    ids=["cut", "empty", "one bit", "absurd header"],
)
def test_a_damaged_voice_is_reported_and_the_others_load(store, ben, damage, caplog):
    (file,) = store.path.glob("*.voice")
    store.save(ben)
    file.write_bytes(damage(file.read_bytes()))
    assert names(store) == ["ben"]
    assert file.name in caplog.text
    with pytest.raises(edgesv.VoiceError, match="damaged"):
        store.load("ana")
    store.forget("ana")
    assert not file.exists()


def test_a_newer_voiceprint_is_refused_as_such(store):
    (file,) = store.path.glob("*.voice")
    file.write_bytes(file.read_bytes().replace(b'format_version\\": 3', b'format_version\\": 9'))
    with pytest.raises(edgesv.VoiceError, match="newer format version 9"):
        store.load("ana")


def test_a_stray_copy_does_not_bring_a_forgotten_voice_back(store):
    shutil.copy(next(store.path.glob("*.voice")), store.path / "backup.voice")
    store.forget("ana")
    assert names(store) == []


def test_a_full_disk_loses_nothing(store, ana, ben, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(edgesv.VoiceError, match="No space"):
        store.save(dataclasses.replace(ben, name="ana"))
    assert store.load("ana").digest == ana.digest
    assert not list(store.path.glob("*.draft"))


@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_a_kill_while_saving_loses_nothing_and_forget_clears_up(store, step):
    script = (
        f"import os, edgesv; os.{step} = lambda *_: os.kill(os.getpid(), 9);"
        "edgesv.Store().save(edgesv.Store().load('ana').without_audio())"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert store.load("ana").clips and names(store) == ["ana"]
    store.forget("ana")
    assert sum(path.stat().st_size for path in store.path.iterdir()) < 100


def test_concurrent_changes_all_land(store, ana):
    def add_a_clip(_):
        edgesv.Store().update("ana", lambda v: dataclasses.replace(v, clips=(*v.clips, np.ones(4, np.int16))))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_a_clip, range(12)))
    assert len(store.load("ana").clips) == 13


def test_the_revision_notices_each_change(store, ana):
    seen = [store.revision()]
    for change in (lambda: store.save(ana), lambda: store.forget("ana")):
        change()
        assert store.revision() not in seen
        seen.append(store.revision())


@pytest.mark.parametrize("release", sorted((ROOT / "tests" / "fixtures").glob("format-*")), ids=lambda path: path.name)
@pytest.mark.parametrize("backend", ["numpy", "onnx"])
def test_what_each_format_version_stored_still_opens(release, backend, model):
    (voice,) = edgesv.Store(release / "voices").voices()
    old = edgesv.load_model(release / "bundle", backend=backend)
    expected = json.loads((release / "raw-scores.json").read_text())
    np.testing.assert_allclose(raw_scores(voice.without_audio(), old), expected, atol=0.005)
    own, other = (edgesv.verify([voice.without_audio()], audio, model=old) for audio in (owner(), stranger()))
    assert own.scores["ana"] > other.scores["ana"] and not other
    assert edgesv.verify([voice], owner(), model=model, false_accept_rate=0.05).speaker == "ana"


def test_watchers_with_different_models_leave_the_store_alone(store, model, tiny):
    watchers = [VoiceWatcher(store, model), VoiceWatcher(store, edgesv.load_model(tiny))]
    assert [watcher.refresh() for watcher in watchers * 2] == [True, True, False, False]
    assert watchers[0].voices[0].model_id == model.id != store.load("ana").model_id
