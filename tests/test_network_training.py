import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

import edgesv
from edgesv.decide.recording import speech_of
from edgesv.frontend.spectra import FrontEndSettings
from edgesv.scoring.kernels.network import Layer, Network, Settings
from edgesv.training.network import crops, drawing, fitting, muon
from edgesv.training.network.layers import TrainableNetwork
from edgesv.voices.bank import VoiceBank
from support import RATE, TINY_RECIPE, conversation, run, stream

STEPS = 80
VIEW = """
[systems.{name}]
scorer = {{ kind = "cosine" }}
whitened_size = 12
background_rank = 8

[systems.{name}.kernel]
kind = "network"
layers = [{{ channels = 4, band_taps = 3, band_stride = 4 }}, {{ channels = 24 }}, {{ channels = 24, dilation = 2 }}]
mean_steps = {mean_steps}
size = 24
steps = {steps}
speeds = [1.0]
batch = 16
learning_rate = 0.03
margin = 0.02
scale = 7
place_weight = 0.1
augmentation = {{ group = 4, room_share = 0.1, noise_share = 0.1, channel_share = 0.1, talker_share = 0.1 }}
"""


@pytest.fixture(scope="module")
def train(corpus, trained, tmp_path_factory):
    """Trains two views into a folder that starts with the tiny model's decoded audio, detector and features."""
    recipe = tmp_path_factory.mktemp("recipe") / "two-views.toml"
    views = (VIEW.format(name=name, mean_steps=mean, steps=STEPS) for name, mean in (("plain", 0), ("steady", 25)))
    recipe.write_text(TINY_RECIPE.read_text().split("[systems")[0].replace("homes = 2", "homes = 1") + "".join(views))

    def into(out, *options, **expected):
        if not out.exists():
            shutil.copytree(trained / "work", out / "work")
        with pytest.MonkeyPatch.context() as patch:
            for pool in ("ROOM_POOL", "NOISE_POOL"):
                patch.setattr(crops, pool, 5)
            patch.setattr(fitting, "REPORTS", 4)
            return run("train", recipe, corpus, "--out", out, "--jobs", 1, *options, **expected).stderr

    return into


@pytest.fixture(scope="module")
def two_views(train, tmp_path_factory):
    out = tmp_path_factory.mktemp("network") / "trained"
    return out, train(out)


def test_the_runtime_computes_what_torch_trained(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    torch.manual_seed(0)
    settings = Settings((Layer(6, 3, 5, 2), Layer(6, 3, 3), Layer(10, 1), Layer(10, dilation=2)), size=4)
    network, frames, pooled = TrainableNetwork(settings, 16, 3), torch.randn(5, 30, 32), []
    network(frames)
    network.pooled_norm.register_forward_hook(lambda _, inputs, __: pooled.append(inputs[0].detach().numpy()))
    network.eval()(frames)
    kernel = Network(settings, FrontEndSettings(mel_bands=16, cepstra=2, spectra=True), network.arrays())
    statistics = kernel.accumulate(np.pad(frames[0].numpy(), ((0, 0), (4, 0))), kernel.start())
    np.testing.assert_allclose(
        kernel.vectors(statistics[None])[0], pooled[0][0] * kernel.parameters["pooled_gain"], atol=1e-4
    )


def test_both_views_learn_and_log_it(two_views):
    reports = np.array(re.findall(r"step (\d+), loss ([\d.]+), held-out EER ([\d.]+)%", two_views[1]), float)
    steps, losses, eers = reports.reshape(2, 4, 3).transpose(2, 0, 1)
    assert steps.tolist() == [[20, 40, 60, STEPS]] * 2
    assert (losses[:, -1] < 0.6 * losses[:, 0]).all(), reports
    assert (eers[:, -1] < 35).all(), reports
    assert not any("projection" in name for name in load_file(two_views[0] / "parameters.safetensors"))


def test_the_momentum_of_a_dead_channel_reaches_zero_and_no_other_does():
    matrix = torch.ones(2, 3)
    optimizer, matrix.grad = muon.Muon([matrix], 0.01, 0, torch.float32), torch.full((2, 3), 1e-6)
    for _ in range(500):
        optimizer.step()
        matrix.grad[0] = 0
    np.testing.assert_allclose(optimizer.state[matrix]["momentum_buffer"], [[0] * 3, [1e-6] * 3], rtol=1e-4)


def test_each_step_gets_its_own_batch_in_order_from_several_processes():
    sampler, steps = SimpleNamespace(batch=lambda rng: rng.random()), range(5, 5 + 2 * drawing.STEPS_AT_ONCE + 3)
    expected = [np.random.default_rng([7, step]).random() for step in steps]
    assert list(drawing.batches(sampler, 7, steps, jobs=2)) == expected


def test_an_interrupted_network_resumes_to_the_same_weights(train, two_views, tmp_path, monkeypatch):
    out, loss, taken = shutil.copytree(two_views[0], tmp_path / "again"), fitting._loss, []
    shutil.rmtree(folder := next((out / "work").glob("network-basis-*")))

    def interrupted_once(*step):
        taken.append(step)
        if len(taken) == 23:
            raise KeyboardInterrupt
        return loss(*step)

    monkeypatch.setattr(fitting, "_loss", interrupted_once)
    train(out, code=130)
    assert "resuming after step 20" in train(out) and len(taken) == 23 + STEPS - 20
    resumed, unbroken = (load_file(root / "work" / folder.name / "result.safetensors") for root in (out, two_views[0]))
    assert resumed.keys() == unbroken.keys()
    for name in resumed:
        np.testing.assert_array_equal(resumed[name], unbroken[name], err_msg=name)


def test_two_views_stream_alike_on_both_backends_however_the_audio_is_cut(two_views, ana, tmp_path):
    run("export", two_views[0], "--out", tmp_path)
    models = [edgesv.load_model(tmp_path, backend=backend) for backend in ("numpy", "onnx")]
    assert [system.kernel.settings.mean_steps for system in models[0].systems] == [0, 25]
    # Each view has to count, whatever the fusion made of so few speakers.
    raw = (speech_of(VoiceBank(model, [ana]), conversation()[: 12 * RATE]).window.scores for model in models)
    np.testing.assert_allclose(*raw, atol=2e-3)
    plain, graphed = (
        [event.scores["ana"] for event in stream([ana], conversation()[: 12 * RATE], model, size) if event.scores]
        for model, size in zip(models, (777, 50_000), strict=True)
    )
    assert len(plain) > 30 and np.ptp(plain) > 0.5
    np.testing.assert_allclose(graphed, plain, atol=0.02)


def test_a_loss_that_is_not_a_number_stops_the_run(train, tmp_path, monkeypatch):
    monkeypatch.setattr(TrainableNetwork, "forward", lambda self, frames: frames[:, 0, :24] * torch.nan)
    assert "not a number at step 1" in train(tmp_path / "out", code=2)
    assert not list(tmp_path.glob("out/work/network-basis-*/*"))


@pytest.mark.parametrize("device", ["gpu", "cuda:99", "meta", ""])
def test_a_device_that_torch_cannot_use_is_refused_before_any_work(corpus, tmp_path, device):
    result = run("train", "default", corpus, "--out", tmp_path / "out", "--device", device, code=2)
    assert f"cannot use the device '{device}'" in result.stderr and not (tmp_path / "out").exists()


@pytest.mark.parametrize("shape", [(6, 20), (20, 6)])
def test_muon_applies_its_quintic_to_the_singular_values(shape):
    matrix = np.random.default_rng(0).standard_normal(shape)
    left, values, right = np.linalg.svd(matrix / np.linalg.norm(matrix), full_matrices=False)
    for _ in range(muon.ROUNDS):
        values = np.power.outer(values, [1, 3, 5]) @ muon.QUINTIC
    np.testing.assert_allclose(muon.evened(torch.from_numpy(matrix)), left * values @ right, atol=1e-9)


@pytest.mark.parametrize("shape", [(6, 20), (20, 6)])
def test_muon_in_bfloat16_takes_the_steps_of_torchs_own(shape):
    torch.manual_seed(0)
    ours = torch.randn(shape)
    theirs = ours.clone()
    reference = torch.optim.Muon([theirs], 0.01, 0.1, adjust_lr_fn="match_rms_adamw")
    optimizer = muon.Muon([ours], 0.01, 0.1, torch.bfloat16)
    for gradient in torch.randn(4, *shape):
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        optimizer.step()
        reference.step()
    assert torch.equal(ours, theirs)
