"""Each fast kernel and scorer against its plain formula."""

import itertools
from functools import partial

import numpy as np
import pytest
from onnx import numpy_helper
from scipy.special import logsumexp, softmax
from scipy.stats import norm
from sklearn.svm import SVC

import edgesv
from edgesv.arrays import stack, unit_rows
from edgesv.frontend.segments import hear_speech
from edgesv.frontend.spectra import FrontEndSettings
from edgesv.scoring.backends import import_onnxruntime
from edgesv.scoring.gmm import Gmm
from edgesv.scoring.kernels import glds, network, psk, supervector
from edgesv.scoring.parameters import Parameters
from edgesv.scoring.scorers import gmm_ubm, linear_svm, rbf_svm
from edgesv.training.background import compress
from edgesv.training.kernels.psk import divergences, most_scattered, rank_table, relative_bases
from edgesv.voices.bank import VoiceBank
from edgesv_export.graph import Graph
from edgesv_export.kernels import psk as psk_graph
from support import enrollment

FRONTEND = FrontEndSettings(cepstra=3)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def frames(rng):
    return rng.standard_normal((40, 6), np.float32)


def random_gmm(rng, near=None):
    means = rng.normal(size=(8, 6)) if near is None else near.means + rng.normal(0, 0.3, (8, 6))
    return Gmm(*(a.astype(np.float32) for a in (rng.dirichlet(np.full(8, 5)), means, rng.uniform(0.7, 1.4, (8, 6)))))


def log_joint(gmm, frames):
    return np.log(gmm.weights) + norm.logpdf(frames[:, None], gmm.means, gmm.deviations).sum(axis=2)


def adapted_means(ubm, frames, relevance):
    posteriors = softmax(log_joint(ubm, frames), axis=1)
    counts = posteriors.sum(axis=0)[:, None]
    share = counts / (counts + relevance)
    return share * (posteriors.T @ frames) / counts + (1 - share) * ubm.means


def test_supervector_is_map_adaptation_with_kl_normalization(rng, frames):
    ubm = random_gmm(rng)
    kernel = supervector.Supervector(supervector.Settings(8, 4.0), FRONTEND, ubm.arrays())
    expected = (adapted_means(ubm, frames, 4) - ubm.means) * np.sqrt(ubm.weights)[:, None] / ubm.deviations
    np.testing.assert_allclose(kernel.vectors(kernel.accumulate(frames, [])[None])[0], expected.ravel(), atol=1e-5)


@pytest.mark.parametrize("shortlist", [2, 8])
@pytest.mark.parametrize("shared", [False, True])
def test_psk_is_the_posterior_over_the_shortlisted_bases(rng, frames, shortlist, shared):
    root = random_gmm(rng)
    speakers = [random_gmm(rng, root) for _ in range(3)]
    speakers = [Gmm(s.weights, s.means, root.deviations) if shared else s for s in speakers]
    parameters = root.arrays() | relative_bases(root, speakers, shared)
    kernel = psk.Psk(psk.Settings(8, 3, shortlist, shared), FRONTEND, parameters)
    joint = np.stack([log_joint(speaker, frames) for speaker in speakers], axis=2)
    joint[log_joint(root, frames).argsort(axis=1).argsort(axis=1) < 8 - shortlist] = -np.inf
    np.testing.assert_allclose(
        kernel.accumulate(frames, []), softmax(joint, axis=(1, 2)).sum(axis=0).ravel(), atol=1e-4
    )


@pytest.mark.parametrize("gather_floats", [1, 10**9])
@pytest.mark.parametrize("shared", [False, True])
def test_each_way_of_gathering_gives_the_same_psk_in_onnxruntime(rng, frames, shared, gather_floats, monkeypatch):
    root = random_gmm(rng)
    speakers = [
        Gmm(s.weights, s.means, root.deviations) if shared else s for s in (random_gmm(rng, root) for _ in "abc")
    ]
    arrays = root.arrays() | relative_bases(root, speakers, shared)
    shapes = {name: array.shape for name, array in arrays.items()}
    kernel = psk.Psk(psk.Settings(8, 3, 2, shared), FRONTEND, Parameters(shapes, arrays.get))
    graph = Graph({name: partial(numpy_helper.from_array, array, name) for name, array in arrays.items()})
    monkeypatch.setattr(psk_graph, "GATHER_FLOATS", gather_floats)
    graph.output("counts", psk_graph.accumulate(kernel, graph.input("frames", frames.shape), []), [24])
    session = import_onnxruntime().InferenceSession(graph.model("psk").SerializeToString())
    np.testing.assert_allclose(session.run(None, {"frames": frames})[0], kernel.accumulate(frames, []), atol=1e-4)


def test_pruned_psk_stays_close_to_dense_on_30_seconds(model):
    kernel = next(system.kernel for system in model.systems if system.name == "psk")
    frames = np.resize(
        hear_speech(model.frontend, model.frontend_parameters, enrollment()).frames, (3000, model.frontend.frame_size)
    )
    settings = psk.Settings(**{**vars(kernel.settings), "shortlist": kernel.settings.gaussians})
    dense = psk.Psk(settings, model.frontend, kernel.parameters).accumulate(frames, [])
    assert kernel.settings.shortlist < settings.shortlist
    assert unit_rows(kernel.accumulate(frames, [])) @ unit_rows(dense) >= 0.995


def test_rank_normalization_is_the_background_share_below_and_ties_rank_lowest(rng):
    background = np.column_stack([rng.uniform(0, 2, 4000), rng.uniform(0, 2, 4000) * (rng.random(4000) < 0.25)])
    kernel = psk.Psk(psk.Settings(2, 1, 1), FRONTEND, rank_table(background))
    counts = np.array([[1, 0], [1, 1e-12], [1, 1]])
    expected = (background[None] < kernel.root_histograms(counts)[:, None] - 1e-4).mean(axis=1)
    np.testing.assert_allclose(kernel.vectors(counts), expected, atol=0.03)


def test_scattering_prefers_the_far_apart(rng):
    root = random_gmm(rng)
    models = [Gmm(root.weights, root.means + shift, root.deviations) for shift in (0, 0.1, 2, -0.1, -2)]
    distances = divergences(models)
    assert distances[0, 2] == pytest.approx(root.weights @ (4 / root.deviations**2).sum(axis=1), rel=1e-4)
    assert set(most_scattered(distances, 2)) == {2, 4}


@pytest.mark.parametrize("order", [1, 2, 3])
def test_glds_sums_every_monomial_once(frames, order):
    parameters = {"centre": np.zeros(6, np.float32), "spread": np.ones(6, np.float32)}
    entries = np.hstack([np.ones((40, 1)), frames])
    expected = [
        entries[:, term].prod(axis=1).sum() for term in itertools.combinations_with_replacement(range(7), order)
    ]
    np.testing.assert_allclose(
        glds.Glds(glds.Settings(order), FRONTEND, parameters).accumulate(frames, []), expected, atol=1e-3
    )


def test_glds_has_lees_size():
    assert glds.Glds(glds.Settings(3), FrontEndSettings(cepstra=12, deltas=2), {}).statistics_size == 9139


@pytest.mark.parametrize("mean_steps", [1, 7, 100])
def test_the_recent_mean_is_that_of_the_latest_steps_however_they_are_cut(rng, mean_steps):
    x = rng.normal(3, 1, (40, 4, 5)).astype(np.float32)
    expected = x.copy()
    for step in range(40):
        expected[step, [0, 2]] -= x[max(0, step + 1 - mean_steps) : step + 1, 0].mean(axis=0)
    history, parts = np.zeros((mean_steps, 6), np.float32), []
    for part in np.split(x, [1, 4, 30]):
        centred, history = network.less_recent_mean(part, history)
        parts.append(centred)
    np.testing.assert_allclose(np.concatenate(parts), expected, atol=1e-4)


def test_network_is_a_causal_convolution(model):
    kernels = [system.kernel for system in model.systems if isinstance(system.kernel, network.Network)]
    kernel = next(kernel for kernel in kernels if not kernel.settings.mean_steps)
    frames = hear_speech(model.frontend, model.frontend_parameters, enrollment()).frames[:30]
    x = frames[:, model.frontend.cepstral_size :].reshape(15, 4, -1).transpose(0, 2, 1).astype(float)
    for i, shape in enumerate(kernel.shapes):
        weight = kernel.parameters[f"weight{i}"].reshape(shape.channels, shape.time_taps, shape.band_taps, -1)
        padded = np.pad(x, ((shape.history, 0), (shape.band_padding,) * 2, (0, 0)))
        y = np.zeros((15, shape.bands, shape.channels))
        for t, b in np.ndindex(y.shape[:2]):
            patch = padded[t : t + shape.history + 1 : shape.dilation, b * shape.band_stride :][:, : shape.band_taps]
            y[t, b] = (weight * patch).sum(axis=(1, 2, 3)) + kernel.parameters[f"bias{i}"]
        x = np.maximum(y + x if y.shape == x.shape else y, 0)
    gates = 1 / (1 + np.exp(-x[:, 0] @ kernel.parameters["gate"] - kernel.parameters["gate_bias"]))
    expected = np.concatenate([[gates.sum()], gates @ x[:, 0], gates @ x[:, 0] ** 2])
    np.testing.assert_allclose(kernel.accumulate(frames, kernel.start()), expected, rtol=1e-3, atol=1e-3)


def test_statistics_add_however_the_frames_are_cut(model, tiny, rng):
    for loaded in (model, edgesv.load_model(tiny)):
        frames = hear_speech(loaded.frontend, loaded.frontend_parameters, enrollment()).frames[:200]
        for kernel in (system.kernel for system in loaded.systems):
            memory, cuts = kernel.start(), 2 * np.sort(rng.choice(np.arange(1, 100), 12, replace=False))
            parts = sum(kernel.accumulate(part, memory) for part in np.split(frames, cuts))
            np.testing.assert_allclose(parts, kernel.accumulate(frames, kernel.start()), rtol=1e-3, atol=2e-3)


def test_gmm_ubm_is_the_mean_log_likelihood_ratio_over_the_top_components(rng, frames):
    ubm, speech = random_gmm(rng), rng.normal(0.4, 1, (80, 6)).astype(np.float32)
    kernel = supervector.Supervector(supervector.Settings(8), FRONTEND, ubm.arrays())
    scorer, statistics = gmm_ubm.GmmUbm(gmm_ubm.Settings(3), kernel, {}), kernel.accumulate(speech, [])
    voices = stack([scorer.enroll(statistics[None], statistics)])
    top = log_joint(ubm, frames).argsort(axis=1)[:, -3:]
    own, others = (
        logsumexp(np.take_along_axis(log_joint(gmm, frames), top, 1), axis=1)
        for gmm in (Gmm(ubm.weights, adapted_means(ubm, speech, 16), ubm.deviations), ubm)
    )
    score = scorer.score(scorer.accumulate(frames, [], voices)[None], voices)
    assert score[0, 0] == pytest.approx((own - others).mean(), abs=1e-4)


class IdentityKernel:
    def vectors(self, statistics):
        return statistics


@pytest.mark.parametrize(("module", "kind"), [(linear_svm, "linear"), (rbf_svm, "rbf")])
def test_svms_with_nap_folded_in_equal_scikit_learn_on_projected_vectors(rng, module, kind):
    background, own, tests = (
        rng.normal(mean, 1, (count, 12)).astype(np.float32) for mean, count in ((0, 50), (1, 5), (0.5, 7))
    )
    nuisance = np.linalg.qr(rng.normal(size=(12, 2)))[0].T.astype(np.float32)

    def project(vectors):
        return unit_rows(vectors) @ (np.eye(12) - nuisance.T @ nuisance)

    parameters = {"centre": np.zeros(12), "nuisance": nuisance, **compress(project(background), 12, 0)}
    scorer = module.SCORER(module.Settings(cost=3.0), IdentityKernel(), parameters)
    machine = SVC(C=3, kernel=kind, gamma=0.5, class_weight="balanced", tol=1e-5)
    machine.fit(project(np.vstack([own, background])), np.arange(55) < 5)
    scores = scorer.score(tests, stack([scorer.enroll(own, own.sum(axis=0))]))[:, 0]
    np.testing.assert_allclose(scores, machine.decision_function(project(tests)), atol=2e-3)


@pytest.mark.parametrize("backend", ["numpy", "onnx"])
def test_large_steps_give_each_blocks_own_sums(backend, ana):
    model = edgesv.load_model(backend=backend)
    bank, frames = VoiceBank(model, [ana]), hear_speech(model.frontend, model.frontend_parameters, enrollment()).frames
    blocks, singly, together = np.split(frames[:106], range(20, 106, 20)), model.start(), model.start()
    steps = [bank.accumulate_blocks(step, together) for step in (blocks[:2], blocks[2:])]
    np.testing.assert_allclose(np.vstack(steps), [bank.accumulate(b, singly) for b in blocks], rtol=2e-3, atol=2e-3)
