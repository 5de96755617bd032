import dataclasses
import os
import pty
import subprocess

import numpy as np
import pytest
import soxr

import edgesv
from edgesv.api.enrollment import without_recording
from edgesv.audio.files import read_audio
from edgesv.audio.keeping import to_clip
from edgesv.corpus.acoustics import add_noise, change_speed, convolve, rms
from edgesv.corpus.readers import read_corpus
from edgesv.voices.building import build_voice
from edgesv.voices.hearing import SAMPLE_SECONDS, evenly_cut
from edgesv.voices.quality import assess
from support import EDGESV, RATE, enrollment, hiss, owner, pcm, run, run_json, stranger, turns, write_wav


def babble():
    voices = [np.concatenate(turns(talker)) for talker in ("ana", "a man", "another woman")]
    return sum(np.resize(change_speed(voice, speed), 15 * RATE) for voice in voices for speed in (0.85, 1, 1.2)) / 9


@pytest.mark.parametrize(
    ("clips", "cause"),
    [
        (list, "too little speech"),
        (lambda: [np.zeros(0)], "too little speech"),
        (lambda: [hiss(20, 0.1)], "too little speech"),
        (lambda: [np.concatenate([owner()[: 2 * RATE], hiss(20)])], "too little speech"),
        (lambda: [np.clip(enrollment() * 20, -1, 1)], "clipped"),
        (
            lambda: [soxr.resample(np.clip(soxr.resample(enrollment(), RATE, 48000) * 20, -1, 1), 48000, RATE)],
            "clipped",
        ),
        (lambda: [babble()], "a crowd"),
        (lambda: np.array_split(babble(), 12), "a crowd"),
        (lambda: [enrollment()[: 12 * RATE], *turns("a man")], "two different voices"),
        (lambda: [np.concatenate([enrollment()[: 12 * RATE], *turns("another woman")])], "two different voices"),
        (lambda: [np.zeros(1201 * RATE, np.int16)], "at most 20 minutes"),
    ],
)
def test_poor_recordings_are_refused_with_the_reason(model, clips, cause):
    with pytest.raises(edgesv.EnrollmentError, match=cause):
        edgesv.enroll("ana", clips(), model=model)


@pytest.mark.parametrize("noise", ["copier", "cafe", "music-orchestra", "music-guitar", "bar-crowd"])
def test_noise_does_not_enroll(model, data, noise):
    with pytest.raises(edgesv.EnrollmentError, match=r"not like one person's speech|too little speech"):
        edgesv.enroll("ana", data / "noise" / "train" / f"{noise}.opus", model=model)


@pytest.mark.parametrize("event", ["chainsaw-1-19898-B", "dog-bark-1-85362-A"])
def test_a_sound_with_a_pitch_but_no_vowels_does_not_enroll(model, data, event):
    sound = read_audio(next((data / "noise" / "events").glob(f"{event}.*")), RATE)
    with pytest.raises(edgesv.EnrollmentError, match="not like one person"):
        edgesv.enroll("ana", np.tile(sound, 4), model=model)


def test_a_recording_of_noise_is_dropped_from_among_good_ones(model, ana, caplog):
    voice = edgesv.enroll("ana", [babble(), enrollment()], model=model)
    np.testing.assert_equal((voice.clips, voice.arrays), (ana.clips, ana.arrays))
    assert "Dropped" in caplog.text


def test_clean_speech_is_kept_whole_and_is_good(model, ana):
    plain = build_voice("ana", [to_clip(enrollment())], model)
    np.testing.assert_equal((ana.clips, ana.arrays), (plain.clips, plain.arrays))
    assert ana.measures.items() >= plain.measures.items()
    assert vars(assess(ana, model)) == {"grade": "good", "advice": []}


def test_a_television_in_the_pauses_is_dropped(model, tmp_path):
    talk = np.concatenate([np.pad(part, (0, 4 * RATE)) for part in np.array_split(enrollment(), 5)])
    television = np.concatenate(turns("a man"))
    heard = talk + np.resize(television, len(talk)) * (rms(enrollment()) / rms(television) * 10**-0.5)
    report = run_json("enroll", "ana", write_wav(tmp_path / "a.wav", heard / 2))
    assert 8 < report["dropped_seconds"] < 24 and "Dropped" in report["advice"][-1]
    voice = edgesv.Store().load("ana")
    assert len(voice.clips[0]) < len(heard) - 12 * RATE
    passed = [edgesv.verify([voice], said, false_accept_rate=0.05).passed for said in (owner(), stranger())]
    assert passed == ["ana", None]


def test_another_voice_that_is_heard_only_in_the_pauses_is_dropped(model, ana):
    television = np.concatenate(turns("a man"))
    pauses = np.array_split(np.resize(television, 12 * RATE) * (rms(enrollment()) / rms(television) / 4), 3)
    heard = np.concatenate(
        [part for pair in zip(np.array_split(enrollment(), 3), pauses, strict=True) for part in pair]
    )
    voice = edgesv.enroll("ana", heard + hiss(len(heard) / RATE + 1)[: len(heard)], model=model)
    assert voice.speech_seconds < ana.speech_seconds + 1


def test_an_owner_who_steps_back_is_not_taken_for_a_television(model, ana):
    near, far = np.array_split(enrollment(), 2)
    voice = edgesv.enroll("ana", [np.concatenate([near, far / 4])], model=model)
    assert voice.speech_seconds == pytest.approx(ana.speech_seconds, abs=1)


def test_a_brief_second_voice_is_dropped(model, ana):
    first, second = np.array_split(enrollment(), 2)
    voice = edgesv.enroll("ana", [np.concatenate([first, stranger()[: 5 * RATE], second])], model=model)
    assert ana.speech_seconds - 4 < voice.speech_seconds < ana.speech_seconds + 1


def test_a_noisy_enrollment_is_called_poor_even_without_its_audio(model, caplog):
    noisy = add_noise(enrollment(), hiss(len(enrollment()) / RATE + 1)[: len(enrollment())], 5)
    quality = assess(edgesv.enroll("ana", [noisy], model=model, keep_audio=False), model)
    assert quality.grade == "poor" and "noise" in quality.advice[0] and quality.advice[0] in caplog.text


def test_telephone_sound_enrolls_only_where_the_model_knows_it(model):
    narrow = soxr.resample(soxr.resample(enrollment(), RATE, 8000), 8000, RATE)
    if model.least_sample_rate == RATE:
        with pytest.raises(edgesv.EnrollmentError, match="above 4 kHz"):
            edgesv.enroll("ana", [narrow], model=model)
    else:
        assert "above 4 kHz" in " ".join(assess(edgesv.enroll("ana", [narrow], model=model), model).advice)


def test_long_audio_gives_a_bounded_sample_of_its_speech(model, ana):
    sparse = edgesv.enroll("ana", [np.concatenate([hiss(100), enrollment(), hiss(20)])], model=model)
    assert sparse.speech_seconds == pytest.approx(ana.speech_seconds, abs=1) and len(sparse.clips[0]) < 30 * RATE
    built = build_voice("ana", ana.clips * 6, model)
    assert 70 < built.speech_seconds <= SAMPLE_SECONDS and len(built.clips) == 6
    assert edgesv.verify([built], owner(), model=model)


def test_excerpts_come_evenly_from_all_the_audio():
    clips = [np.full(30 * RATE, number, np.int16) for number in range(1, 7)]
    sample = evenly_cut(clips, [np.ones(3000, bool)] * 6, 36)
    assert [(len(clip) / RATE, clip.max()) for clip in sample] == [(6, number) for number in range(1, 7)]


def test_three_seconds_are_enough_but_more_is_advised(model, caplog):
    voice = edgesv.enroll("ana", [enrollment()[: int(3.6 * RATE)]], model=model)
    assert 3 <= voice.speech_seconds < 3.7
    assert "add more" in caplog.text


def test_the_recording_level_does_not_matter(model, ana):
    quiet = edgesv.enroll("ana", [enrollment() / 1000], model=model)
    scores = [edgesv.verify([voice], owner(), model=model).scores for voice in (ana, quiet)]
    assert scores[0] == pytest.approx(scores[1], abs=0.05)


def test_progress_counts_speech_and_not_time(model):
    recorder, reported = edgesv.Recorder(model=model), []
    assert not recorder.feed(hiss(10)).enough
    progress = recorder.feed(pcm(np.concatenate([owner(), hiss(10)])).tobytes())
    assert progress.enough and progress.speech_seconds == pytest.approx(len(owner()) / RATE, abs=0.6)
    edgesv.enroll("ana", [recorder.audio, hiss(5), owner()], force=True, on_progress=reported.append)
    assert [p.speech_seconds / progress.speech_seconds for p in reported] == pytest.approx([1, 1, 2], abs=0.1)


def test_adding_extends_a_voice_but_not_with_someone_else(model, ana):
    longer = edgesv.enroll("ana", [owner()], model=model, add_to=ana)
    assert len(longer.clips) == 2 and longer.speech_seconds > ana.speech_seconds + 3
    with pytest.raises(edgesv.DoubtfulVoiceError, match="different voice"):
        edgesv.enroll("ana", [stranger()], model=model, add_to=ana)
    with pytest.raises(edgesv.EnrollmentError, match="kept no audio"):
        edgesv.enroll("ana", [owner()], model=model, add_to=ana.without_audio())


def test_the_owners_recordings_do_not_cover_for_a_strangers(model, ana):
    with pytest.raises(edgesv.DoubtfulVoiceError):
        edgesv.enroll("ana", [*turns("ana"), stranger()], model=model, add_to=ana)


def test_a_forced_addition_can_be_undone(model, ana):
    mixed = edgesv.enroll("ana", [stranger()], model=model, add_to=ana, force=True)
    assert without_recording(mixed, 1, model).digest == ana.digest != mixed.digest
    scrap = dataclasses.replace(ana, clips=(*ana.clips, ana.clips[0][:RATE]))
    for voice, index, cause in (
        (ana, 0, "no recording"),
        (mixed, 2, "no such recording"),
        (mixed, -1, "no such recording"),
        (scrap, 0, "under 3 s"),
        (ana.without_audio(), 0, "kept no audio"),
    ):
        with pytest.raises(edgesv.VoiceError, match=cause):
            without_recording(voice, index, model)


def test_the_commands_refuse_force_list_and_remove_an_addition(store, ana, tmp_path):
    other = write_wav(tmp_path / "other.wav", stranger())
    assert "--force" in run("enroll", "ana", "--add", other, code=2, input="y\n").stderr
    assert "Quality" in run("enroll", "ana", "--add", "--force", other).stdout
    seconds = [row["seconds"] for row in run_json("list", "ana")["recordings"]]
    assert seconds == [len(enrollment()) / RATE, len(stranger()) / RATE]
    assert "recording 2" in run("list", "ana").stdout
    run("forget", "ana", "--recording", 3, code=2)
    run("forget", "ana", "--recording", 2)
    np.testing.assert_equal(store.load("ana").arrays, ana.arrays)


@pytest.mark.parametrize(("answer", "recordings"), [("y", 2), ("", 1)])
def test_a_terminal_is_asked_about_a_doubtful_addition(store, tmp_path, answer, recordings):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    command = [*EDGESV, "enroll", "ana", "--add", write_wav(tmp_path / "other.wav", stranger())]
    result = subprocess.run(command, stdin=terminal, capture_output=True, text=True, timeout=120)
    os.close(keyboard), os.close(terminal)
    assert "all the same?" in result.stderr and result.returncode == (0 if answer else 2)
    assert len(store.load("ana").clips) == recordings


def test_another_model_rebuilds_a_voice_or_refuses_it(ana, tiny, store):
    other = edgesv.load_model(tiny)
    rebuilt = store.load("ana", other)
    assert store.load("ana").model_id == other.id != ana.model_id
    assert edgesv.verify([ana], owner(), model=other).scores == edgesv.verify([rebuilt], owner(), model=other).scores
    with pytest.raises(edgesv.VoiceError, match="enroll again"):
        edgesv.verify([ana.without_audio()], owner(), model=other)


def test_two_real_voices_on_one_microphone_are_refused(model, real):
    with pytest.raises(edgesv.EnrollmentError, match="two different voices"):
        edgesv.enroll("both", [real("fcaw")[1], real("mdms2")[1]], model=model)


def test_two_mens_files_are_doubted_and_can_be_forced(model, real):
    clips = [real(name)[0][: 10 * RATE] for name in ("mdms2", "mjgm")]
    with pytest.raises(edgesv.DoubtfulVoiceError, match="two different voices"):
        edgesv.enroll("both", clips, model=model)
    assert len(edgesv.enroll("both", clips, model=model, force=True).clips) == 2


def test_a_sound_that_is_played_before_each_take_is_dropped(model, ana):
    prompt = np.concatenate([stranger()[: 3 * RATE // 2], hiss(0.5)])
    voice = edgesv.enroll("ana", [np.concatenate([prompt, take]) for take in np.array_split(enrollment(), 5)])
    assert voice.speech_seconds == pytest.approx(ana.speech_seconds, abs=1.5)


def test_a_recording_that_is_given_twice_is_kept_once(model, ana, caplog):
    voice = edgesv.enroll("ana", [enrollment(), enrollment()], model=model)
    np.testing.assert_equal(voice.arrays, ana.arrays)
    assert "clip 2 is the same" in caplog.text


def test_a_recording_that_the_voice_already_has_is_not_added_again(model, caplog):
    first, second = np.array_split(enrollment(), 2)
    voice = edgesv.enroll("ana", first, model=model)
    again = edgesv.enroll("ana", first, model=model, add_to=voice)
    assert len(again.clips) == 1 and "already has 1 of these" in caplog.text
    assert edgesv.verify([again], owner(), model=model) == edgesv.verify([voice], owner(), model=model)
    assert len(edgesv.enroll("ana", [first, second], model=model, add_to=voice).clips) == 2


def test_length_alone_does_not_turn_a_change_of_seat_into_a_second_voice(data, model):
    spots = [read_audio(path, RATE) for path in sorted((data / "rooms" / "test").glob("arroyo*-a.flac"))]
    reading = read_audio(read_corpus(data / "speech" / "dev").by_speaker()["ls1919"][0].path, RATE, stop=45)
    parts = zip(np.array_split(reading, 3), spots, strict=True)
    clips = [convolve(np.pad(part, RATE // 2), spot) for part, spot in parts]
    assert edgesv.enroll("ana", clips, model=model).speech_seconds > 30


def test_no_scrap_of_a_guests_sentence_is_kept(real, caplog):
    own, guest = np.concatenate(real("fcaw")), real("fejs")[0][: 5 * RATE]
    sentences = np.split(own[: 35 * RATE], 7)
    voice = edgesv.enroll("cy", [*sentences[:4], guest, *sentences[4:]])
    assert "clip 5 was left out" in caplog.text and len(voice.clips) == 7
