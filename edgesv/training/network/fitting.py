"""Speaker classification on augmented crops, with a log and checkpoints."""

from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import det_curve
from torch import Tensor
from torch.nn import functional

from edgesv.arrays import Array, Arrays, unit_rows
from edgesv.corpus.workers import Workers
from edgesv.errors import EdgeSVError
from edgesv.scoring.kernels.network import Settings
from edgesv.training.network import checkpoints
from edgesv.training.network.crops import CropSampler
from edgesv.training.network.drawing import batches
from edgesv.training.network.layers import TrainableNetwork, has_bfloat16
from edgesv.training.network.muon import Muon

REPORTS = 20
WARM_UP_STEPS = 50


def train_network(
    settings: Settings, crops: CropSampler, exam: Array, seed: int, checkpoint: Path, device: str, workers: Workers
) -> Arrays:
    """Each step draws from a seed of its own, so a resumed run equals an unbroken one."""
    torch.manual_seed(seed)
    torch.set_num_threads(workers.jobs)
    network = TrainableNetwork(settings, crops.bands, crops.classes).to(checked_device(device))
    matrices = [p for p in (*network.layers.parameters(), network.projection.weight) if p.ndim == 2][1:]
    others = [p for p in network.parameters() if not any(p is matrix for matrix in matrices)]
    precision = torch.bfloat16 if has_bfloat16() else torch.float32
    optimizers = [
        Muon(matrices, settings.learning_rate, settings.weight_decay, precision),
        torch.optim.AdamW(others, settings.learning_rate, weight_decay=settings.weight_decay / 5, fused=True),
    ]
    if first := checkpoints.restore(checkpoint, network, optimizers):
        workers.say(f"network: resuming after step {first}")
    losses = []
    with workers.bar("network", settings.steps - first) as advance:
        steps = range(first, settings.steps)
        for step, batch in zip(steps, batches(crops, seed, steps, workers.jobs), strict=True):
            done = step / settings.steps
            torch.manual_seed(seed + step)
            frames, labels = (torch.from_numpy(a).to(device) for a in batch)
            loss = _loss(settings, network(frames), network.centres, labels, min(1, done / 0.3))
            if not loss.isfinite():
                raise EdgeSVError(f"the network's loss is not a number at step {step + 1}; lower its learning_rate")
            network.zero_grad()
            loss.backward()
            pace = min((step + 1) / WARM_UP_STEPS, 1, 1.5 * (1 - done))
            for optimizer in optimizers:
                optimizer.param_groups[0]["lr"] = settings.learning_rate * pace
                optimizer.step()
            losses.append(loss.item())
            advance()
            if (settings.steps - step - 1) % max(1, settings.steps // REPORTS) == 0:
                checkpoints.save(checkpoint, step + 1, network, optimizers)
                eer = _held_out_eer(network, torch.from_numpy(exam).to(device))
                workers.say(f"network: step {step + 1}, loss {np.mean(losses):.3f}, held-out EER {eer:.1f}%")
                losses.clear()
    return network.cpu().arrays()


def checked_device(name: str) -> torch.device:
    try:
        probe = torch.zeros(1, device=name)
        probe.item()  # some devices, such as "meta", hold no numbers
        return probe.device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise EdgeSVError(f"torch cannot use the device '{name}': {str(error).splitlines()[0]}") from error


def _loss(settings: Settings, embeddings: Tensor, centres: Tensor, labels: Tensor, margin_share: float) -> Tensor:
    """Additive-margin softmax, plus how alike the different voices of each place come out."""
    cosines = embeddings @ functional.normalize(centres).T
    margins = torch.zeros_like(cosines).scatter_(1, labels[:, None], settings.margin * margin_share)
    loss = functional.cross_entropy(settings.scale * (cosines - margins), labels)
    grouped, classes = (t.unflatten(0, (-1, settings.augmentation.group)) for t in (embeddings, labels))
    strangers = classes[:, :, None] != classes[:, None]
    likeness = (grouped @ grouped.mT * strangers).sum() / strangers.sum().clamp(min=1)
    return loss + settings.place_weight * likeness


@torch.no_grad()
def _held_out_eer(network: TrainableNetwork, exam: Tensor) -> float:
    """Half of each speaker's crops enroll, and each of the rest is tried against every speaker."""
    network.eval()
    embeddings = np.stack([network(crops).cpu().numpy() for crops in exam])
    network.train()
    enrolling, tests = np.split(embeddings, 2, axis=1)
    scores = tests @ unit_rows(enrolling.sum(axis=1)).T
    targets = np.broadcast_to(np.eye(len(exam), dtype=bool)[:, None], scores.shape)
    false_accepts, misses, _ = det_curve(targets.ravel(), scores.ravel())
    return 100 * float(np.maximum(false_accepts, misses).min())
