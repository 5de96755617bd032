import dataclasses
import itertools
import shutil

import numpy as np
import pytest
import soxr

import edgesv
from edgesv.api import phrase_enrollment
from edgesv.arrays import unit_rows
from edgesv.scoring.alignment import STEP_COSTS, locate, match
from edgesv.voices.phrases import build_phrase
from edgesv.voices.voiceprint import checked_phrase
from support import PHRASE, RATE, hiss, owner, run, run_json, takes, turns, write_wav


@pytest.fixture(scope="module")
def waking(ana):
    return edgesv.enroll("ana", takes("ana")[:5], phrase="Hey, Jarvis!", add_to=ana)


def said(voices, audio, **options):
    return edgesv.verify(voices, audio, phrase=PHRASE, **options)


def test_alignment_finds_the_best_of_all_paths():
    rng = np.random.default_rng(0)
    frames, *templates = (unit_rows(rng.normal(size=(n, 3))).astype(np.float32) for n in (4, 6, 1, 5))

    def best(template):
        paths = [p for p in itertools.product(range(len(template)), repeat=4) if set(np.diff(p)) <= {0, 1, 2}]
        return max((frames * template[list(p)]).sum() - STEP_COSTS[np.diff(p)].sum() for p in paths) / 4

    np.testing.assert_allclose(match(frames, templates), list(map(best, templates)), atol=1e-5)
    assert locate(frames, np.concatenate([templates[0], frames, templates[2]])) == slice(6, 10)


def test_the_owner_is_told_from_strangers_who_say_the_same_words(waking, ben):
    for take in takes("ana")[5:]:
        result = said([ben, waking], take)
        assert result.speaker == "ana" and list(result.scores) == ["ana"] and result.scores["ana"] >= result.threshold
    for take in takes("a man") + takes("another woman"):
        assert said([waking], take).reason == "unknown_voice"


def test_another_voice_raises_the_threshold_and_leaves_the_score(waking):
    other = edgesv.enroll("cora", takes("another woman")[:5], phrase=PHRASE)
    alone, both = said([waking], takes("ana")[5]), said([other, waking], takes("ana")[5])
    assert both.scores["ana"] == alone.scores["ana"] and both.threshold > alone.threshold
    assert said([other, waking], takes("another woman")[6]).speaker == "cora"


def test_the_phrase_is_found_among_other_words(waking):
    command, other = owner()[RATE : 2 * RATE], turns("another woman")[0][:RATE]
    result = said([waking], np.concatenate([other, takes("ana")[5], other]))
    assert result and 1.3 < result.spans[0][0] < result.spans[0][1] < 2.8
    assert not said([waking], np.concatenate([command, takes("another woman")[5], command]))


@pytest.mark.parametrize("audio", [np.zeros(0), np.zeros(RATE), hiss(2, 0.1)], ids=["empty", "silence", "noise"])
def test_no_speech_accepts_no_one(waking, audio):
    assert not said([waking], audio) and not said([], takes("ana")[5])


def test_a_phrase_leaves_the_voice_as_it_was_and_outlasts_changes_to_it(store, ana, waking, tiny):
    assert waking.without_phrase("HEY_JARVIS").digest == ana.digest != waking.digest
    expected = said([waking], takes("ana")[5]).scores
    store.save(edgesv.enroll("ana", [owner()], add_to=waking))
    assert store.load("ana", other := edgesv.load_model(tiny)).phrases[PHRASE].model_id == other.id
    assert said([store.load("ana")], takes("ana")[5]).scores == pytest.approx(expected)


def test_a_phrase_works_without_its_audio(store, waking, tiny):
    store.save(edgesv.enroll("ana", takes("ana")[:5], phrase=PHRASE, keep_audio=False))
    assert b"clip0" not in next(store.path.glob("*.voice")).read_bytes() and said(store.voices(), takes("ana")[5])
    foreign = build_phrase("ana", waking.phrases[PHRASE].clips, edgesv.load_model(tiny)).without_audio()
    with pytest.raises(edgesv.VoiceError, match="kept no audio"):
        said([dataclasses.replace(waking, phrases={PHRASE: foreign})], takes("ana")[5])


@pytest.mark.parametrize(
    ("clips", "cause"),
    [
        (lambda own: own[:2], "3 to 10"),
        (lambda own: own[0], "3 to 10"),
        (lambda own: itertools.cycle(own), "3 to 10"),
        (lambda own: [*own[:2], hiss(1)], "take 3 holds 0.00 s"),
        (lambda own: [*own[:2], np.tile(owner(), 3)], "take 3 holds"),
        (lambda own: [*own[:2], hiss(16)], "over 15 s"),
        (lambda own: [*own[:2], own[0]], "same recording"),
        (lambda own: [own[0], takes("a man")[0], own[1]], "take 2 is unlike"),
        (lambda own: [*own[:3], *takes("a man")[:2]], "take [45] is unlike"),
    ],
)
def test_bad_takes_are_refused_with_the_cause(clips, cause):
    with pytest.raises(edgesv.EdgeSVError, match=cause):
        edgesv.enroll("ana", clips(takes("ana")), phrase=PHRASE)


def test_a_take_without_speech_is_left_out_if_enough_remain(caplog):
    own = takes("ana")[:3]
    voice = edgesv.enroll("ana", [own[0], hiss(1), *own[1:]], phrase=PHRASE)
    assert len(voice.phrases[PHRASE].clips) == 3 and "take 2 holds 0.00 s" in caplog.text


def test_one_unlike_take_is_left_out_of_the_phrase_and_the_voice_if_enough_remain(caplog):
    own = takes("ana")[:4]
    voice, clean = (
        edgesv.enroll("ana", clips, phrase=PHRASE) for clips in ([own[0], takes("a man")[0], *own[1:]], own)
    )
    assert "take 2 is unlike" in caplog.text
    assert (voice.measures, voice.phrases[PHRASE].measures) == (clean.measures, clean.phrases[PHRASE].measures)


def test_a_second_unlike_take_is_looked_for_once_the_first_is_left_out(monkeypatch):
    monkeypatch.setattr(phrase_enrollment, "_most_different", lambda heard, _: [len(heard) - 1])
    with pytest.raises(edgesv.EnrollmentError, match="take 6 is unlike"):
        edgesv.enroll("ana", [*takes("ana")[:4], takes("a man")[0], takes("another woman")[0]], phrase=PHRASE)


def test_someone_elses_takes_are_not_added(ana):
    with pytest.raises(edgesv.EnrollmentError, match="different voice"):
        edgesv.enroll("ana", takes("a man")[:5], phrase=PHRASE, add_to=ana)


def test_a_wrong_phrase_or_model_is_an_error(waking, tiny):
    with pytest.raises(edgesv.VoiceError, match="they have 'hey jarvis'"):
        edgesv.verify([waking], takes("ana")[5], phrase="alexa")
    for text in ("", " ?", 3, "a" * 201):
        with pytest.raises(edgesv.VoiceError, match="a phrase must be"):
            checked_phrase(text)
    with pytest.raises(edgesv.ModelError, match="no calibration for phrases"):
        said([waking], takes("ana")[5], model=edgesv.load_model(tiny))


def test_a_verifier_answers_about_its_last_seconds(waking):
    verifier = edgesv.Verifier([waking])
    for talker, speaker in (("ana", "ana"), ("another woman", None), ("ana", "ana")):
        for chunk in np.array_split(np.concatenate([hiss(2), takes(talker)[6]]), 25):
            verifier.feed(chunk)
        assert (result := verifier.verify_phrase(PHRASE)).speaker == speaker
    assert 10.3 < result.spans[0][0] < result.spans[0][1] < 12
    with pytest.raises(edgesv.EdgeSVError, match="at most 10"):
        verifier.verify_phrase(PHRASE, 11)
    verifier.set_voices([])
    assert not verifier.verify_phrase(PHRASE)
    verifier.set_voices([waking])
    verifier.interrupt()
    assert verifier.verify_phrase(PHRASE).reason == "no_speech"


@pytest.mark.parametrize("chunks", [1, 60])
def test_the_callback_asks_about_the_audio_before_its_event(waking, chunks):
    def ask(event):
        if event.kind == "speech_end":
            speakers.append(verifier.verify_phrase(PHRASE).speaker)

    verifier, speakers = edgesv.Verifier([waking], on_event=ask), []
    for chunk in np.array_split(np.concatenate([hiss(2), takes("ana")[6], hiss(4)]), chunks):
        verifier.feed(chunk)
    assert speakers == ["ana"]


def test_the_commands(store, ana, tmp_path):
    files = [write_wav(tmp_path / f"{i}.wav", take) for i, take in enumerate(takes("ana"))]
    assert "--add" in run("enroll", "ana", "--phrase", PHRASE, *files[:5], code=2).stderr
    run("enroll", "ana", "--add", "--phrase", PHRASE, *files[:5])
    assert run_json("list", "ana")["phrases"] == [{"text": PHRASE, "takes": 5}]
    run("verify", "ana", files[5], "--phrase", PHRASE)
    run("verify", "ana", write_wav(tmp_path / "x.wav", takes("another woman")[0]), "--phrase", PHRASE, code=1)
    run("forget", "ana", "--phrase", PHRASE)
    assert store.load("ana").digest == ana.digest


def test_calibrating_for_phrases_and_then_for_speech_keeps_both(tiny, corpus, tmp_path):
    rows = ["speaker\tword\tstart\tend"]
    for (number, talker), speed in itertools.product(enumerate(("ana", "a man", "another woman")), (0.8, 1, 1.2)):
        spoken = [take[: int(1.6 * RATE)] for take in takes(talker)[:4]]
        write_wav(tmp_path / "said" / f"{number}x{speed}" / "a.flac", soxr.resample(np.concatenate(spoken), speed, 1))
        rows += [f"{number}x{speed}\tjarvis\t{1.6 * i / speed:.2f}\t{1.6 * (i + 1) / speed:.2f}" for i in range(4)]
    options = "--model", (bundle := shutil.copytree(tiny, tmp_path / "bundle")), "--out", bundle, "--jobs", 1
    assert "words.tsv" in run("calibrate", tmp_path / "said", "--phrases", *options, code=2).stderr
    (tmp_path / "said" / "words.tsv").write_text("\n".join(rows))
    assert "do not apply" in run("calibrate", tmp_path / "said", "--phrases", "--sample", 8, *options, code=2).stderr
    run("calibrate", tmp_path / "said", "--phrases", "--homes", 1, *options)
    fitted = (model := edgesv.load_model(bundle)).bundle.calibrations
    assert fitted.alone == edgesv.load_model(tiny).calibration
    voice = edgesv.enroll("ana", takes("ana")[:5], phrase=PHRASE, model=model)
    own, other = (said([voice], takes(talker)[6], model=model) for talker in ("ana", "a man"))
    assert own.scores["ana"] > other.scores["ana"] and not other
    run("calibrate", corpus, "--homes", 1, *options)
    assert edgesv.load_model(bundle).bundle.calibrations.phrases == fitted.phrases
