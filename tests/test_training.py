import dataclasses
import itertools
import json
import re
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file
from sklearn.mixture import GaussianMixture

import edgesv
import edgesv_models
from edgesv.audio.files import read_audio
from edgesv.corpus.readers import read_corpora
from edgesv.scoring.gmm import Gmm
from edgesv.training.calibration.fitting import amend
from edgesv.training.em import moments, reestimate
from edgesv.training.recipe import read_recipe
from support import RATE, TINY_RECIPE, owner, run, run_json


def assert_same_model(first, second):
    one, other = (load_file(folder / "parameters.safetensors") for folder in (first, second))
    assert one.keys() == other.keys()
    for name in one:
        np.testing.assert_allclose(one[name], other[name], atol=1e-4, err_msg=name)
    thresholds = [edgesv.load_model(folder).calibration.level(0.01) for folder in (first, second)]
    assert thresholds[0] == pytest.approx(thresholds[1], abs=0.05)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_em_step_equals_scikit_learns():
    frames = np.random.default_rng(0).standard_normal((500, 3), np.float32)
    start = Gmm(np.full(4, 0.25, np.float32), frames[:4], np.ones((4, 3), np.float32))
    ours = reestimate(moments(start, frames), start, 1e-9, np.zeros(3))
    theirs = GaussianMixture(
        4,
        covariance_type="diag",
        max_iter=1,
        weights_init=[0.25] * 4,
        means_init=frames[:4],
        precisions_init=np.ones((4, 3)),
    ).fit(frames)
    for mine, expected in (
        (ours.weights, theirs.weights_),
        (ours.means, theirs.means_),
        (ours.deviations**2, theirs.covariances_),
    ):
        np.testing.assert_allclose(mine, expected, atol=1e-4)


def test_ems_likelihood_equals_scikit_learns():
    frames = np.random.default_rng(0).normal(1, [1, 2, 3], (500, 3)).astype(np.float32)
    theirs = GaussianMixture(4, covariance_type="diag", random_state=0).fit(frames)
    gmm = Gmm(*(array.astype(np.float32) for array in (theirs.weights_, theirs.means_, theirs.covariances_**0.5)))
    assert moments(gmm, frames)["likelihood"][0] / len(frames) == pytest.approx(theirs.score(frames), abs=1e-4)


def test_training_resumes_after_an_interruption(corpus, trained, tmp_path):
    out = shutil.copytree(trained, tmp_path / "again")
    (next((out / "work").glob("psk-scorer-*")) / "done").unlink()
    log = run("train", TINY_RECIPE, corpus, "--out", out, "--jobs", 1).stderr
    assert "psk-basis: already done" in log and "psk-scorer ..." in log
    assert_same_model(out, trained)


def test_a_dask_cluster_trains_the_same_model(corpus, trained, tmp_path):
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        run("train", TINY_RECIPE, corpus, "--out", tmp_path, "--scheduler", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks > 20
    assert_same_model(tmp_path, trained)


def test_several_corpora_train_as_one_and_an_unreadable_file_is_named(corpus, tmp_path):
    first, second, recipe = shutil.copytree(corpus, tmp_path / "first"), tmp_path / "second", tmp_path / "recipe.toml"
    for speaker in list(first.glob("v2*")):
        shutil.move(speaker, second / speaker.name)
    (second / "v2x0.8" / "s0" / "broken.wav").write_text("not audio")
    recipe.write_text(
        "detector_clips = 60\n[calibration]\nhomes = 1\nsafety_margin = 0.6\n"
        '[systems.a]\nkernel = { kind = "supervector", gaussians = 4, iterations = 3 }'
    )
    result = run("train", recipe, first, second, "--out", tmp_path / "out", "--jobs", 1, "--json")
    summary = json.loads(result.stdout)
    assert "broken.wav" in result.stderr and (summary["speakers"] + summary["held_out"], summary["unreadable"]) == (
        12,
        1,
    )
    likelihoods = list(map(float, re.findall(r"log-likelihood (\S+)", result.stderr)))
    assert len(likelihoods) == 3 and likelihoods[0] < likelihoods[1] < likelihoods[2]
    assert edgesv.load_model(tmp_path / "out").calibration.safety_margin == 0.6


def test_corpora_may_share_the_names_of_utterances_but_not_of_speakers(tmp_path):
    for folder, speaker in (("a", "ana"), ("b", "ben"), ("c", "ana")):
        (tmp_path / folder).mkdir()
        for name, text in (("wav.scp", "u 1.wav"), ("utt2spk", f"u {speaker}"), ("spk2gender", f"{speaker} f")):
            (tmp_path / folder / name).write_text(text)
    both = read_corpora([tmp_path / "a", tmp_path / "b"])
    assert {name: [u.path.parent.name for u in own] for name, own in both.by_speaker().items()} == {
        "ana": ["a"],
        "ben": ["b"],
    }
    assert both.sex == {"ana": "f", "ben": "f"} and both.group("ana") != both.group("ben")
    with pytest.raises(edgesv.EdgeSVError, match=r"c: the speaker 'ana' is in .*a too"):
        read_corpora([tmp_path / "a", tmp_path / "c"])


def test_fitted_thresholds_keep_out_impostors_who_sound_like_the_owner(corpus, tiny, tmp_path):
    # Each of two voices goes by four names, so nearly all of the likelier half of impostors are the owner.
    owners = [corpus / "v0x1.0", corpus / "v1x1.0"]
    for speaker, twin in itertools.product(owners, "abcd"):
        shutil.copytree(speaker, tmp_path / "twins" / f"{speaker.name}{twin}")
    options = "--anew", "--model", tiny, "--out", tmp_path / "fitted", "--homes", 1, "--jobs", 1
    run("calibrate", tmp_path / "twins", *options)

    def results(model):
        for speaker in owners:
            voice = edgesv.enroll("owner", sorted(speaker.glob("s0/*")), model=model)
            speech = np.concatenate([read_audio(path, RATE) for path in sorted(speaker.glob("s1/*"))])
            for piece in np.split(speech, 4):
                yield edgesv.verify([voice], piece, model=model, false_accept_rate=0.1)

    before, after = (list(results(edgesv.load_model(bundle))) for bundle in (tiny, tmp_path / "fitted"))
    assert np.mean([bool(result) for result in before]) > 0.5
    assert np.mean([result.scores["owner"] > 0 for result in after]) > 0.5
    assert np.mean([bool(result) for result in after]) <= 0.25


def test_the_small_recipe_learns_from_a_dozen_readers(data, tmp_path, quick_small_recipe):
    for reader in sorted((data / "speech" / "train").glob("ls*"))[:12]:
        shutil.copytree(reader, tmp_path / "dozen" / reader.name)
    run("train", "small", tmp_path / "dozen", "--out", tmp_path / "trained", "--jobs", 1)
    run("export", tmp_path / "trained", "--out", tmp_path / "bundle")
    tests = data / "speech" / "same-mic"
    options = "--trials", tests / "trials-3s", "--model", tmp_path / "bundle", "--no-streaming", "--jobs", 1
    assert run_json("evaluate", tests, *options)["eer"] < 12


@pytest.fixture(scope="module")
def fitted_anew(corpus, tmp_path_factory):
    """The default model, and what `calibrate` said of it."""
    out = tmp_path_factory.mktemp("anew") / "mine"
    result = run_json("calibrate", corpus, "--anew", "--out", out, "--homes", 1, "--jobs", 1)
    return edgesv.load_model(out), result


def test_calibrate_refits_and_keeps_voices_valid(fitted_anew, model, ana):
    refitted, result = fitted_anew
    assert refitted.calibration.fusion.weights != model.calibration.fusion.weights
    assert refitted.noise_guard == model.noise_guard
    assert refitted.calibration.level(0.01) == result["threshold"]
    assert edgesv.verify([ana.without_audio()], owner(), model=refitted).scores["ana"] > 0


def calibrated_on_a_dozen(data, bundle, folder):
    names = [line.split()[0] for line in (data / "speech" / "same-mic" / "spk2gender").read_text().splitlines()]
    (folder / "dozen").write_text("\n".join(names[::3][:12]))
    options = "--speakers", folder / "dozen", "--model", bundle, "--out", folder / "out", "--homes", 1, "--jobs", 1
    return run_json("calibrate", data / "speech" / "same-mic", *options), edgesv.load_model(folder / "out").calibration


def test_a_dozen_speakers_do_not_spoil_a_good_calibration(data, model, tmp_path):
    result, calibration = calibrated_on_a_dozen(data, model.bundle.path, tmp_path)
    assert calibration == model.calibration and result["calibration"] == model.calibration.id
    assert result["action"] == "kept it" and result["after"] == result["before"]


def test_a_dozen_speakers_mend_levels_that_let_strangers_in(data, model, tmp_path):
    households = tuple(
        dataclasses.replace(
            household,
            levels={
                look: dataclasses.replace(table, levels=tuple(level - 3 for level in table.levels))
                for look, table in household.levels.items()
            },
        )
        for household in model.calibration.households
    )
    loose = shutil.copytree(model.bundle.path, tmp_path / "loose")
    amend(loose, alone=dataclasses.replace(model.calibration, households=households))
    result, calibration = calibrated_on_a_dozen(data, loose, tmp_path)
    assert result["before"]["false_accepts"] > 15 and result["after"]["false_accepts"] < 5
    assert (calibration.fusion, calibration.risk) == (model.calibration.fusion, model.calibration.risk)
    assert calibration.level(0.01, voices=4) == pytest.approx(model.calibration.level(0.01, voices=4), abs=1)


def test_calibrate_refuses_too_few_speakers(corpus, tmp_path):
    (tmp_path / "few").write_text("v0x0.8\nv1x0.8\n")
    result = run("calibrate", corpus, "--speakers", tmp_path / "few", "--out", tmp_path / "out", "--jobs", 1, code=2)
    assert "fewer than 8" in result.stderr


@pytest.mark.parametrize("path", sorted(edgesv_models.RECIPES.glob("*.toml")), ids=lambda path: path.stem)
def test_a_recipe_saved_on_windows_reads_the_same(path, tmp_path):
    (tmp_path / "r.toml").write_bytes(
        b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n").replace(b" = ", b"\t=\t")
    )
    assert read_recipe(str(tmp_path / "r.toml")) == read_recipe(path.stem)


def test_the_default_bundle_came_from_the_default_recipe(model):
    recipe = read_recipe("default")
    assert model.bundle.architecture == recipe.architecture()
    assert model.calibration.safety_margin == recipe.calibration.safety_margin


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("cepstra", "cepstrum", "did you mean 'cepstra'"),
        ("speakers = 4, shortlist", "speakers = 4, shortlst", "did you mean 'shortlist'"),
        ('"glds", order', '"gdls", order', "did you mean 'glds'"),
        ("order = 2", "order = 9", "from 1 to 3"),
        ("seed = 3", 'seed = "3"', "of type int"),
        ("homes = 2", "home = 1", "did you mean 'homes'"),
        ("seed = 3", "seed 3", "line 2"),
    ],
)
def test_a_wrong_recipe_says_what_is_wrong(tmp_path, old, new, cause):
    (tmp_path / "r.toml").write_text(TINY_RECIPE.read_text().replace(old, new))
    with pytest.raises(edgesv.EdgeSVError, match=f"r.toml.*{cause}"):
        read_recipe(str(tmp_path / "r.toml"))


def test_calibrate_fits_levels_for_every_look_and_household(fitted_anew):
    fitted, _ = fitted_anew
    assert [(fit.voices, bool(fit.terms), set(fit.levels)) for fit in fitted.calibration.households] == [
        (voices, voices > 1, {"recording", "early", "final"}) for voices in (1, 2, 4)
    ]
    assert fitted.calibration.split.terms and fitted.calibration != edgesv.load_model().calibration
