import dataclasses
import logging

import numpy as np
import pytest

import edgesv
from edgesv.api import learner as learning
from edgesv.arrays import unit_rows
from edgesv.audio.keeping import to_clip
from edgesv.audio.recent import RecentAudio
from edgesv.cli import demo
from edgesv.decide.teaching import Teacher
from edgesv.voices.building import build_voice
from edgesv.voices.lessons import MOST_LESSONS, least_needed, with_lessons
from edgesv.voices.voiceprint import Lesson
from support import RATE, hiss, owner, run, run_json, stranger, stream, turns, wait_until, write_wav


def teach(store, *utterances, speaker="ana", **options):
    with edgesv.Learner(store, **options) as learner:
        for audio in utterances:
            learner.hear(audio, speaker=speaker)
    return store.load("ana")


def score(voice, audio, **options):
    return edgesv.verify([voice], audio, **options).scores[voice.name]


@pytest.fixture
def writes(monkeypatch):
    written, write = [], edgesv.Store.update
    monkeypatch.setattr(edgesv.Store, "update", lambda *given: written.append(write(*given)) or written[-1])
    return written


def test_a_lesson_lies_beside_the_enrollment_and_can_be_dropped(store, ana):
    taught = teach(store, owner())
    assert len(taught.learned) == 1 and score(taught, owner()) != score(ana, owner())
    assert taught.without_learning().digest == ana.digest != taught.digest
    np.testing.assert_array_equal(np.concatenate(taught.clips), np.concatenate(ana.clips))


@pytest.mark.parametrize(
    "audio",
    [stranger, lambda: hiss(3, 0.1), lambda: np.zeros(0), lambda: np.concatenate([owner(), stranger()[: 3 * RATE]])],
    ids=["stranger", "noise", "nothing", "two voices"],
)
def test_the_callers_word_is_not_enough(store, writes, caplog, audio):
    assert not teach(store, audio()).learned and not writes and not caplog.records


def test_what_was_refused_or_replayed_is_not_learned(store):
    assert not teach(store, owner(), speaker=None).learned
    assert len(teach(store, owner(), owner() * 0.5, owner()).learned) == 1


def test_a_lucky_utterance_is_withdrawn_when_the_talkers_others_do_not_fit(model, ana):
    teacher, clips = Teacher(model), [to_clip(turn) for turn in turns("a man")]
    margin = teacher._margin
    teacher._margin = lambda name, heard: 2.0 if heard.clip is clips[0] else margin(name, heard)
    teacher._deserves_review = lambda *_: True
    teacher.set_voices([ana])
    teacher.hear(clips[0], "ana")
    assert len(teacher.voices["ana"].learned) == 1
    for part in np.array_split(clips[1], 2):
        teacher.hear(part, None)
    assert not teacher.voices["ana"].learned
    teacher.hear(clips[0], "ana")
    assert not teacher.voices["ana"].learned


def test_lessons_stay_few_and_grow_more_varied():
    rng, kept, closest = np.random.default_rng(0), np.zeros((0, 24)), []
    for vector in unit_rows(rng.normal(0.5, 1, (200, 24))):
        kept = np.vstack([kept, vector])
        kept = kept if (dropped := least_needed(kept)) is None else np.delete(kept, dropped, axis=0)
        closest += [np.triu(kept @ kept.T, 1).max()] * (len(kept) == MOST_LESSONS)
    assert len(kept) == MOST_LESSONS and np.diff(closest).max() < 1e-9 and closest[-1] < closest[0]


def test_lessons_never_outweigh_the_enrollment(model, ana, ben):
    mixed = with_lessons(dataclasses.replace(ana, learned=(Lesson(ben, 0.0),) * MOST_LESSONS), model)
    for key in (key for key in ana.arrays if key.endswith(".weights")):
        plain = (ana.arrays[key] + ben.arrays[key]) / 2
        np.testing.assert_allclose(unit_rows(mixed.arrays[key]), unit_rows(plain), atol=1e-5)


def test_lessons_from_another_place_do_not_make_a_voice_odd(model, ana):
    elsewhere = build_voice("ana", [to_clip(np.convolve(owner(), [1, -0.95])[: len(owner())])], model)
    taught = dataclasses.replace(ana, learned=(Lesson(elsewhere, 0.0),) * MOST_LESSONS)
    before, after = (edgesv.verify([voice], turns("ana")[1], model=model) for voice in (ana, taught))
    assert after and after.threshold == before.threshold and after.scores != before.scores


def test_the_store_is_written_once_a_minute_and_at_the_end(store, writes):
    saved = []
    with edgesv.Learner(store, on_saved=lambda: saved.append(len(writes))) as learner:
        for audio in turns("ana"):
            learner.hear(audio, speaker="ana")
        learner.wait()
        assert len(writes) == 1
    assert saved == [1, 2] and len(store.load("ana").learned) > 1


def test_what_waits_is_written_without_further_speech(store, writes, monkeypatch):
    monkeypatch.setattr(learning, "WRITE_SECONDS", 2.0)
    with edgesv.Learner(store) as learner:
        for audio in turns("ana")[:2]:
            learner.hear(audio, speaker="ana")
        wait_until(lambda: len(writes) == 2)


@pytest.mark.parametrize("change", ["forget", "replace", "unlearn"])
def test_a_change_by_the_user_stands(store, ben, change):
    with edgesv.Learner(store) as learner:
        for audio in turns("ana"):
            learner.hear(audio, speaker="ana")
        learner.wait()
        if change == "forget":
            store.forget("ana")
        else:
            store.update(
                "ana", lambda v: v.without_learning() if change == "unlearn" else dataclasses.replace(ben, name="ana")
            )
    assert [voice.learned for voice in store.voices()] == [()] * (change != "forget")


def test_a_store_that_cannot_be_written_does_not_end_the_stream(store, model, ana, monkeypatch, caplog):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(edgesv.Store, "_change", full)
    with caplog.at_level(logging.WARNING), edgesv.Learner(store) as learner:
        assert stream([ana], owner(), model, learner=learner) == stream([ana], owner(), model)
    assert "No space left" in caplog.text and store.load("ana").digest == ana.digest


def test_a_voice_without_audio_learns_without_storing_speech(store, ana):
    store.save(ana.without_audio())
    assert [lesson.voice.clips for lesson in teach(store, owner()).learned] == [()]


def test_lessons_survive_a_change_of_model(store, model, tiny):
    taught, other = teach(store, owner()), edgesv.load_model(tiny)
    assert [lesson.voice.model_id for lesson in store.load("ana", other).learned] == [other.id]
    back = store.load("ana", model)
    assert back.learned[0].time == taught.learned[0].time
    assert score(back, turns("ana")[1]) == pytest.approx(score(taught, turns("ana")[1]), abs=1e-3)
    with pytest.raises(edgesv.ModelError, match="cannot learn"):
        edgesv.Learner(store, model=other)


def test_listen_learns_only_when_asked_and_only_the_owner(store, model, ana, tmp_path):
    run("listen", "--input", write_wav(tmp_path / "a.wav", owner()))
    assert not store.load("ana").learned
    run("listen", "--learn", "--input", demo.CONVERSATION)
    (lesson,) = store.load("ana").learned  # her other turns run into other people's
    assert score(build_voice("lesson", lesson.voice.clips, model), owner()) > score(ana, owner()) - 3
    assert run_json("list", "ana")["learned"][0]["speech_seconds"] == pytest.approx(
        lesson.voice.speech_seconds, abs=0.1
    )
    assert "learned\t" in run("list", "ana").stdout
    assert run_json("forget", "ana", "--learned")["forgotten_learned"]
    assert store.load("ana").digest == ana.digest


def test_recent_audio_is_the_same_however_it_was_cut():
    rng, samples = np.random.default_rng(0), np.arange(1000, dtype=np.float32)
    for _ in range(20):
        recent = RecentAudio(100, 2, origin=5)
        for chunk in np.split(samples.copy(), np.sort(rng.integers(1000, size=rng.integers(30)))):
            recent.add(chunk)
            chunk[:] = -1
        np.testing.assert_array_equal(recent.last(2), samples[-200:])
        np.testing.assert_array_equal(recent.between(13.5, 14), samples[850:900])
