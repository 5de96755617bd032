import dataclasses
import re
import shutil

import numpy as np
import pytest
from scipy.optimize import brentq
from sklearn.metrics import roc_curve

import edgesv
from edgesv.corpus.readers import read_corpus
from edgesv.evaluation.conditions import Condition
from edgesv.evaluation.metrics import Curve, cllr, eer_interval, error_interval
from edgesv.evaluation.trials import enrollments_of, read_trials
from edgesv.training.calibration.fitting import amend
from support import RATE, enrollment, hiss, owner, run, run_json, stranger, stream, write_wav


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("decimals", [0, 1, 6])
def test_eer_and_min_dcf_agree_with_independent_computations(seed, decimals):
    rng = np.random.default_rng(seed)
    targets = rng.random(400) < 0.3
    scores = (rng.normal(size=400) + 1.5 * targets).round(decimals)
    false_accepts, hits, _ = roc_curve(targets, scores)
    eer = brentq(lambda x: 1 - x - np.interp(x, false_accepts, hits), 0, 1)
    cost = min(0.1 * (scores[targets] < t).mean() + 0.99 * (scores[~targets] >= t).mean() for t in [*scores, np.inf])
    curve = Curve.of(scores, targets)
    assert (curve.eer(), curve.raw_min_dcf(), curve.min_dcf()) == pytest.approx((100 * eer, cost, 10 * cost), abs=1e-6)


def test_scores_that_say_nothing():
    scores, targets = np.zeros(10), np.arange(10) < 3
    curve = Curve.of(scores, targets)
    assert (curve.eer(), curve.min_dcf(), cllr(scores, targets)) == pytest.approx((50, 1, 1))


def test_repeating_the_trials_does_not_narrow_the_interval():
    rng = np.random.default_rng(0)
    enrolled, tested = rng.integers(8, size=(2, 600))
    columns = rng.normal(size=600) + 2 * (enrolled == tested), enrolled == tested, enrolled, tested
    low, high = eer_interval(*columns)
    assert low < Curve.of(*columns[:2]).eer() < high
    assert eer_interval(*(np.tile(column, 5) for column in columns)) == pytest.approx((low, high))


def test_an_error_rate_is_less_sure_when_one_speaker_has_all_the_errors_and_never_sure_to_be_zero():
    speakers = np.repeat(np.arange(10), 20)
    spread, lumped, none = (
        error_interval(wrong, speakers, speakers) for wrong in (np.arange(200) % 10 == 0, speakers == 0, speakers < 0)
    )
    assert lumped[0] < spread[0] < 10 < spread[1] < lumped[1]
    assert none == pytest.approx((0, 100 * (1 - 0.025 ** (1 / 200))))


def test_noise_is_added_at_the_stated_snr_from_the_seed():
    first, again, other = (Condition((), [hiss(9, 1)], 5, seed=seed).apply("u", owner()) for seed in (1, 1, 2))
    assert 10 * np.log10(np.mean(owner() ** 2) / np.mean((first - owner()) ** 2)) == pytest.approx(5, abs=0.01)
    assert (first == again).all() and (first != other).any()
    assert (Condition((), [hiss(9, 1)], 5).apply("u", owner(), enrolling=True) == owner()).all()


@pytest.fixture
def kaldi(tmp_path):
    folder = tmp_path / "<b>data"
    write_wav(folder / "my audio" / "a.wav", np.concatenate([enrollment()[: 20 * RATE], owner()]), subtype="FLOAT")
    write_wav(folder / "b.wav", stranger(), subtype="FLOAT")
    files = {
        "wav.scp": "a my audio/a.wav\nb b.wav\n",
        "segments": "a0 a 0 20\na1 a 20 -1\nb1 b 0 99\n",
        "utt2spk": "a0 ana\na1 ana\nb1 ben\n",
        "spk2gender": "ana f\nben m\n",
        "trials": "a0 a1 target\na0 b1 nontarget\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


def test_evaluation_scores_and_decides_as_the_library_does(kaldi, model, tmp_path):
    figures = run_json(
        "evaluate", kaldi, "--trials", kaldi / "trials", "--scores", tmp_path / "s", "--report", tmp_path, "--jobs", 1
    )
    voice = edgesv.enroll("ana", [enrollment()[: 20 * RATE]], model=model)
    expected = [edgesv.verify([voice], audio, model=model).scores["ana"] for audio in (owner(), stranger())]
    lines = [line.split() for line in (tmp_path / "s").read_text().splitlines()]
    assert [line[:2] for line in lines] == [["a0", "a1"], ["a0", "b1"]]
    assert [float(line[2]) for line in lines] == pytest.approx(expected, abs=1e-3)
    assert figures["accept_seconds_median"] == next(
        e.time for e in stream([voice], owner(), model) if e.kind == "accept"
    )
    assert (figures["eer"], figures["false_accepts"], figures["takeovers"]) == (0, 0, 1)
    page = (tmp_path / "index.html").read_text()
    assert "<svg" in page and "<h1>The default model on &lt;b&gt;data</h1>" in page and f"Model {model.id}" in page
    assert not re.search(r'(src|href)="[^#]', page)


def test_models_and_rates_are_measured_side_by_side(kaldi, model, tmp_path):
    strict = shutil.copytree(model.bundle.path, tmp_path / "strict")
    amend(strict, alone=dataclasses.replace(model.calibration, safety_margin=20))
    lines = run(
        *("evaluate", kaldi, "--trials", kaldi / "trials", "--scores", tmp_path / "s", "--report", tmp_path),
        *("--model", "default", "--model", strict, "--false-accept-rate", 0.01, "--false-accept-rate", 0.05),
        *("--jobs", 1),
    ).stdout.splitlines()
    header, *rows = (re.split(r"  +", line) for line in lines[-5:])
    rows = [dict(zip(header, row, strict=True)) for row in rows]
    assert [(row["Model"], row["Rate"], row["Misses"][:6]) for row in rows] == [
        (name, rate, f"{missed} of 1")
        for missed, name in enumerate(("default", str(strict)))
        for rate in ("0.01", "0.05")
    ]
    assert rows[0]["Calibration"] == rows[1]["Calibration"] == model.calibration.id != rows[2]["Calibration"]
    assert f"<td>{rows[2]['Calibration']}</td>" in (tmp_path / "index.html").read_text()
    assert scores_in(tmp_path / "s-1") == scores_in(tmp_path / "s-2")
    assert "only once" in run("evaluate", kaldi, "--rooms", "a", "--rooms", "b", code=2).stderr


def test_speakers_who_would_be_dropped_are_named(tmp_path, caplog):
    for name in ("ana/0", "ana/1", "ben/0", "ben/1", "cy/0"):
        write_wav(tmp_path / f"{name}.wav", 0 * owner() if name.startswith("ben") else owner())
    (tmp_path / "speakers.tsv").write_text("speaker\tsex\nana\tf\nBen\tm\ncy\twoman\nzed\tm\n")
    run("evaluate", tmp_path, "--no-streaming", "--jobs", 1)
    assert [message.removeprefix(f"{tmp_path}: ") for message in caplog.messages] == [
        "listed with a sex or age, but no speaker is spelled so: 'Ben', 'zed'",
        "no sex (m or f) is listed for: 'ben', 'cy'",
        "never tested, for want of a second utterance: 'cy'",
        "too little speech to enroll, so never accepted: 'ben/0.wav'",
    ]


def append(path, text):
    path.write_text(path.read_text() + text)


def scores_in(path):
    return {(enrolled, test): float(score) for enrolled, test, score in map(str.split, path.read_text().splitlines())}


@pytest.mark.parametrize("lines", ["ana a1 target\nana b1 nontarget", "a1 ana target\nb1 ana nontarget"])
def test_a_speaker_enrolls_with_their_utterances_that_share_no_audio_with_a_test(kaldi, model, tmp_path, lines):
    (kaldi / "segments").write_text("a0 a 0 9\na2 a 9 20\na1 a 20 -1\na3 a 18 21\nb1 b 0 99\nc0 c 0 9\n")
    append(kaldi / "utt2spk", "a2 ana\na3 ana\nc0 ana\n")
    append(kaldi / "wav.scp", "c missing.wav\n")
    (kaldi / "trials").write_text(lines)
    figures = run_json("evaluate", kaldi, "--trials", kaldi / "trials", "--scores", tmp_path / "s", "--jobs", 1)
    voice = edgesv.enroll("ana", [enrollment()[: 9 * RATE], enrollment()[9 * RATE : 20 * RATE]], model=model)
    own, other = (edgesv.verify([voice], audio, model=model).scores["ana"] for audio in (owner(), stranger()))
    assert scores_in(tmp_path / "s") == pytest.approx({("ana", "a1"): own, ("ana", "b1"): other}, abs=1e-3)
    assert (figures["unreadable"], figures["trials_left_out"], list(figures["by_sex"])) == (1, 0, ["f"])


def test_enrollments_may_lie_in_a_corpus_of_their_own(kaldi, tiny, tmp_path):
    # As in NIST's evaluations, the tests' own speakers are not told. The enrolled speaker has a test's name.
    write_wav(tmp_path / "enroll" / "b1" / "0.wav", enrollment()[: 20 * RATE], subtype="FLOAT")
    (kaldi / "utt2spk").write_text("a0 a0\na1 a1\nb1 b1\n")
    (kaldi / "keyed").write_text("b1 a1 target\nb1 b1 nontarget\n")
    common = "evaluate", kaldi, "--model", tiny, "--jobs", 1, "--report", tmp_path, "--trials"
    run(*common, kaldi / "trials", "--scores", tmp_path / "together")
    run(*common, kaldi / "keyed", "--scores", tmp_path / "apart", "--enrollments", tmp_path / "enroll")
    together, apart = (list(scores_in(tmp_path / name).values()) for name in ("together", "apart"))
    assert apart == pytest.approx(together, abs=1e-3)
    assert f"<h1>{tiny.name} on " in (tmp_path / "index.html").read_text()


def test_a_folders_trials_may_name_speakers_paths_or_stems(tmp_path):
    for name in ("1/x.wav", "1/2.wav", "2/y.wav", "2/z.wav"):
        write_wav(tmp_path / name, hiss(0.1))
    corpus = read_corpus(tmp_path)
    # Here 2 could be a file's stem, but 1 shows that the list is keyed by speaker.
    (tmp_path / "trials").write_text("1 x target\n2 1\\x.wav nontarget\n2 2/y.wav target\n")
    trials = read_trials(tmp_path / "trials", corpus)
    assert trials == [("1", "1/x.wav", True), ("2", "1/x.wav", False), ("2", "2/y.wav", True)]
    enrolled = {name: [u.name for u in own] for name, own in enrollments_of(trials, corpus).items()}
    assert enrolled == {"1": ["1/2.wav"], "2": ["2/z.wav"]}


def test_a_speakers_traits_are_found_however_the_accents_are_composed(tmp_path):
    write_wav(tmp_path / "Jose\u0301" / "a.wav", hiss(0.1))
    (tmp_path / "speakers.tsv").write_text("speaker\tsex\tage\nJos\u00e9\tm\tchild\n", encoding="utf-8")
    corpus = read_corpus(tmp_path)
    assert list(map(corpus.group, corpus.by_speaker())) == ["m child"]


def test_lists_saved_on_windows_and_voxceleb_lists_read_the_same(kaldi):
    corpus = read_corpus(kaldi)
    trials = read_trials(kaldi / "trials", corpus)
    (kaldi / "trials").write_text("1 a0 a1\n0 a0 b1\n")
    for name in ("wav.scp", "segments", "utt2spk", "spk2gender", "trials"):
        text = re.sub(r"(?m)^(\S+) ", "\\1\t", (kaldi / name).read_text())
        (kaldi / name).write_bytes(b"\xef\xbb\xbf" + text.replace("\n", " \r\n\r\n").encode())
    assert read_corpus(kaldi) == corpus and read_trials(kaldi / "trials", corpus) == trials


@pytest.mark.parametrize(
    ("name", "line", "cause"),
    [
        ("wav.scp", "c touch ran |", "wav.scp:3: this is a command"),
        ("wav.scp", "b other.wav", "wav.scp:3: 'b' was already"),
        ("segments", "a0 a 0", "segments:4: expected"),
        ("segments", "c0 c 0 1", "segments:4: the recording 'c'"),
        ("trials", "a0 zz target", "trials:3: the corpus has no utterance 'zz'"),
        ("trials", "zz a1 target", "trials:3: the corpus has no utterance or speaker 'zz'"),
        ("trials", "ben a1 nontarget", "all the audio of the speaker 'ben' is tested"),
        ("trials", "a0 a1 maybe", "trials:3: expected 'target'"),
    ],
)
def test_a_bad_line_is_named_by_file_and_number(kaldi, name, line, cause):
    (kaldi / name).write_text((kaldi / name).read_text() + line)
    assert cause in run("evaluate", kaldi, "--trials", kaldi / "trials", code=2).stderr


def test_a_folder_needs_no_trials_and_survives_a_broken_file(corpus, tiny, tmp_path):
    copy = shutil.copytree(corpus, tmp_path / "corpus")
    for session in ("s0", "s1"):
        (copy / "v0x0.8" / session / "broken.wav").write_text("not audio")
    figures = run_json("evaluate", copy, "--model", tiny, "--no-streaming", "--jobs", 1)
    assert (figures["unreadable"], figures["targets"]) == (1, 24)


def test_every_system_trained_on_synthetic_speech_tells_real_strangers_apart(data, tiny):
    folder = data / "speech" / "same-mic"
    figures = run_json(
        "evaluate", folder, "--trials", folder / "trials-3s", "--model", tiny, "--no-streaming", "--jobs", 1
    )
    # Scores that say nothing give 50, with a standard deviation of 2 over these 174 target trials.
    eers = {name: part["eer"] for name, part in figures["by_kernel"].items()}
    assert len(eers) == 5 and max(eers.values()) < 38 and min(eers.values()) < 25, eers


def test_the_default_model_keeps_its_promise_on_one_microphone(data, monkeypatch):
    # The long streams take most of the time, and neither figure comes from them.
    monkeypatch.setattr("edgesv.evaluation.summary.measure_long_streams", lambda *_: {})
    folder = data / "speech" / "same-mic"
    figures = run_json("evaluate", folder, "--trials", folder / "trials-3s")
    assert figures["false_accepts"] <= 1.5 and figures["misses"] <= 15
