"""Forgetting holds, whatever else is going on: other writers, kills, slow pipes and full disks."""

import dataclasses
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import edgesv
from edgesv.api import learner as learner_module
from edgesv.api.extending import save_addition
from edgesv.voices import folder
from edgesv_host.saving import Destination
from edgesv_host.watching import VoiceWatcher
from support import (
    EDGESV,
    PHRASE,
    RATE,
    enrollment,
    free_port,
    need,
    need_program,
    owner,
    run,
    started,
    takes,
    turns,
    write_wav,
)
from wyoming_support import TEXT, proxy, recognizer, transcript


def names(store):
    return [voice.name for voice in store.voices()]


def stored_bytes(store):
    return sum(path.stat().st_size for path in store.path.iterdir())


def test_a_command_belongs_to_its_voice_and_not_to_its_name(store, ana, ben):
    meanwhile = [lambda: store.rename("ana", "Anna"), lambda: store.save(dataclasses.replace(ben, name="Anna"))]
    with recognizer(lambda audio: meanwhile.pop(0)() or TEXT) as upstream, proxy(upstream.uri) as process:
        assert transcript(process.port, owner()).context == {"speaker": "Anna"}
        assert transcript(process.port, owner()).text == ""


@pytest.mark.parametrize(("change", "lessons"), [("rename", 1), ("unlearn", 0)])
def test_lessons_that_are_not_saved_yet_follow_their_voice(store, monkeypatch, change, lessons):
    with edgesv.Learner(store) as learner:
        learner._next_write = learner_module.time.monotonic() + 3600
        learner.hear(owner(), speaker="ana")
        learner.wait()
        assert not store.load("ana").learned
        store.rename("ana", "Anna") if change == "rename" else run("forget", "ana", "--learned")
    assert len(store.voices()[0].learned) == lessons


def test_learning_starts_anew_after_it_was_undone(store):
    with edgesv.Learner(store) as learner:
        run("forget", "ana", "--learned")
        learner.hear(owner(), speaker="ana")
    assert len(store.load("ana").learned) == 1


@pytest.mark.parametrize("count", range(1, 6))
def test_a_rename_that_is_killed_leaves_one_name_and_forget_leaves_nothing(store, count):
    script = (
        f"import os, edgesv; left = iter(range({count} - 1))\n"
        "os.fsync = lambda _: next(left, None) is None and os.kill(os.getpid(), 9)\n"
        "edgesv.Store().rename('ana', 'Anna')"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    assert names(store) == ["ana" if count <= 2 else "Anna"]
    store.forget(*names(store))
    assert not names(store) and stored_bytes(store) < 100


@pytest.mark.parametrize(
    "command", [("verify", "ana", "-"), ("enroll", "ana", "--add", "-"), ("listen", "--input", "-")], ids=lambda c: c[0]
)
def test_a_slow_pipe_neither_delays_forgetting_nor_outlives_it(store, ben, tmp_path, command):
    # More than a pipe holds, so that the write returns only once the command is reading.
    lead, speech = np.zeros(10 * RATE), owner()[: RATE + RATE // 4]
    audio = write_wav(tmp_path / "a.wav", np.concatenate([lead, speech])).read_bytes()
    store.lock_seconds = 1
    with started(*EDGESV, *command) as process:
        process.stdin.write(audio[:-2000])
        store.forget("ana")
        store.save(dataclasses.replace(ben, name="ana"))
        process.stdin.write(audio[-2000:])
        process.stdin.close()
        assert process.wait(60) == (0 if command[0] == "listen" else 2)
        assert "accept" not in process.out.all() and ("forgotten" in process.err.all()) == (command[0] != "listen")
    assert store.load("ana").digest == dataclasses.replace(ben, name="ana").digest


def replacement_of_ana(store, model):
    """Begins `enroll ana --replace`. The function that it returns finishes that."""
    destination = Destination(store, "ana", add=False, replace=True, keep_audio=True, force=False)
    return lambda: destination.enroll([enrollment()], model)


def damage(store):
    (file,) = store.path.glob("*.voice")
    file.write_bytes(b"damaged")


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_replacement_undoes_neither_a_forgetting_nor_a_later_enrollment(store, ben, model, is_damaged):
    if is_damaged:
        damage(store)
    finish = replacement_of_ana(store, model)
    store.forget("ana")
    with pytest.raises(edgesv.VoiceError, match="forgotten meanwhile"):
        finish()
    assert "ana" not in store
    store.save(dataclasses.replace(ben, name="ana"))
    with pytest.raises(edgesv.VoiceError, match="replaced or forgotten"):
        finish()
    assert store.load("ana").identity == ben.identity


def test_a_replacement_follows_its_voice_and_spares_whoever_took_the_name(store, ana, ben, model, capsys):
    finish = replacement_of_ana(store, model)
    store.rename("ana", "Anna")
    store.save(dataclasses.replace(ben, name="ana"))
    new = finish()
    assert store.load("Anna").identity == new.identity != ana.identity
    assert "sounds like" not in capsys.readouterr().err
    assert store.load("ana").identity == ben.identity


def test_a_replacement_of_no_one_spares_whoever_took_the_name(ben, model):
    finish = replacement_of_ana(store := edgesv.Store(), model)
    store.save(dataclasses.replace(ben, name="ana"))
    with pytest.raises(edgesv.VoiceError, match="already enrolled"):
        finish()
    assert store.load("ana").identity == ben.identity


def test_a_damaged_voice_can_be_replaced(store, model):
    damage(store)
    assert replacement_of_ana(store, model)().identity == store.load("ana").identity


def test_a_replacement_keeps_no_audio_where_the_voice_kept_none(store, ana, tmp_path):
    store.save(ana.without_audio())
    command = "enroll", "ana", write_wav(tmp_path / "a.wav", enrollment()), "--replace"
    run(*command)
    assert not store.load("ana").clips
    run(*command, "--keep-audio")
    run(*command)
    assert store.load("ana").clips


def test_a_phrase_replaces_a_whole_voice_only_after_a_question(store, ana, tmp_path, monkeypatch):
    monkeypatch.setattr("edgesv_host.saving._can_ask", lambda: True)
    files = [write_wav(tmp_path / f"{number}.wav", take) for number, take in enumerate(takes("ana")[:3])]
    assert "use --add" in run("enroll", "ana", *files, "--phrase", PHRASE, "--replace", input="n\n", code=2).stderr
    assert store.load("ana").digest == ana.digest
    run("enroll", "ana", *files, "--phrase", PHRASE, "--replace", input="y\n")
    assert store.load("ana").identity != ana.identity


def test_additions_made_at_once_both_land_under_the_new_name(store, ana, model):
    first, second = (edgesv.enroll("ana", [clip], add_to=ana) for clip in turns("ana")[:2])
    save_addition(store, ana, first, model)
    store.rename("ana", "Anna")
    save_addition(store, ana, second, model)
    assert names(store) == ["Anna"] and len(store.load("Anna").clips) == 3


def test_a_backup_copied_over_a_damaged_voice_is_noticed(store, model, tmp_path):
    (file,) = store.path.glob("*.voice")
    backup = shutil.copy(file, tmp_path / "backup")
    file.write_bytes(b"damaged")
    watcher = VoiceWatcher(store, model)
    shutil.copy(backup, file)
    assert not watcher.voices and watcher.refresh() and watcher.voices[0].name == "ana"


def test_a_learner_does_not_outwait_a_stop(store, monkeypatch, caplog):
    monkeypatch.setattr(learner_module, "LOCK_SECONDS", 0.05)
    with folder.locked(store.path, 1), edgesv.Learner(store) as learner:
        learner.hear(owner(), speaker="ana")
    assert "locked for 0.05 s" in caplog.text


@pytest.fixture
def small_disk(tmp_path):
    """A file system of 8 MB, and a function that fills it."""
    unshare = need_program("unshare"), "--mount", "--map-root-user"
    need(subprocess.run([*unshare, "true"], capture_output=True).returncode == 0, "mount namespaces")
    with started(
        *unshare, "sh", "-ec", 'mount -t tmpfs -o size=8m none "$0"; echo ready; exec cat', tmp_path
    ) as holder:
        holder.out.until("ready")
        path = Path(f"/proc/{holder.pid}/root{tmp_path}")
        yield path, lambda: (path / "filler").write_bytes(bytes(shutil.disk_usage(path).free))


def test_on_a_full_disk_lessons_can_still_be_forgotten(small_disk, ana):
    store = edgesv.Store(small_disk[0] / "voices")
    store.save(ana)
    with edgesv.Learner(store) as learner:
        learner.hear(owner(), speaker="ana")
    before = stored_bytes(store)
    small_disk[1]()
    run("forget", "ana", "--learned", "--store", store.path)
    assert store.load("ana").digest == ana.digest and stored_bytes(store) < before - 2 * len(owner())


def test_on_a_full_disk_a_replacement_fails_and_keeps_the_voice(small_disk, ana, model):
    store = edgesv.Store(small_disk[0] / "voices")
    store.save(ana.without_learning())
    small_disk[1]()
    with pytest.raises(edgesv.VoiceError, match="No space"):
        Destination(store, "ana", add=False, replace=True, keep_audio=False, force=True).enroll(turns("a man"), model)
    assert store.load("ana").digest == ana.digest


def test_a_first_start_on_a_full_disk_names_it_and_leaves_nothing(small_disk):
    small_disk[1]()
    ports = "--uri", f"tcp://:{free_port()}", "--upstream", f"tcp://:{free_port()}", "--page", f":{free_port()}"
    with started(*EDGESV, "wyoming", *ports, "--store", small_disk[0] / "voices") as process:
        assert (
            process.wait(60) == 2
            and f"{small_disk[0] / 'voices'}: cannot use the voice store: No space" in process.err.all()
        )
    assert not os.listdir(small_disk[0] / "voices")


def test_a_rename_in_the_middle_of_a_reading_loses_no_voice(store, ben):
    store.save(ben)
    first = next(reading := store.each_voice())
    store.rename("ben", "zoe")
    assert [first.name, *(voice.name for voice in reading)] == ["ana", "zoe"]
