"""The network kernel in torch, with what only training needs: normalizations, an embedding and class centres."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from edgesv.arrays import Arrays
from edgesv.scoring.kernels.network import (
    GATE_FLOOR,
    INPUT_CHANNELS,
    VARIANCE_FLOOR,
    LayerShape,
    Settings,
    layer_shapes,
)


def has_bfloat16() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class _Layer(nn.Module):
    def __init__(self, shape: LayerShape) -> None:
        super().__init__()
        self.shape = shape
        # Held as a matrix, which is what Muon orthogonalizes and what the runtime multiplies by.
        self.weight = nn.Parameter(torch.randn(shape.channels, shape.fan_in) / shape.fan_in**0.5)
        self.norm = nn.BatchNorm2d(shape.channels)
        if shape.residual:
            nn.init.constant_(self.norm.weight, 0.5)

    def forward(self, x: Tensor) -> Tensor:
        """(batch, channels, bands, time) in and out. With time last, the backward pass is three times faster."""
        shape = self.shape
        kernel = self.weight.view(shape.channels, shape.time_taps, shape.band_taps, -1).permute(0, 3, 2, 1)
        past = functional.pad(x, (shape.history, 0)) if shape.history else x
        y = functional.conv2d(past, kernel, None, (shape.band_stride, 1), (shape.band_padding, 0), (1, shape.dilation))
        y = self.norm(y)
        return functional.relu_(y + x if shape.residual else y)

    def folded(self) -> tuple[Tensor, Tensor]:
        gain, bias = _folded_norm(self.norm)
        return self.weight * gain[:, None], bias


class TrainableNetwork(nn.Module):
    def __init__(self, settings: Settings, bands: int, classes: int) -> None:
        super().__init__()
        shapes = layer_shapes(settings, bands)
        width = shapes[-1].channels
        self.bands = bands
        self.layers = nn.Sequential(*map(_Layer, shapes))
        self.gate = nn.Linear(width, 1)
        self.pooled_norm = nn.BatchNorm1d(2 * width)
        self.dropout = nn.Dropout(settings.dropout)
        self.projection = nn.Linear(2 * width, settings.size, bias=False)
        self.vector_norm = nn.BatchNorm1d(settings.size, affine=False)
        self.centres = nn.Parameter(torch.randn(classes, settings.size) * 0.05)
        self.register_buffer("input_gain", torch.tensor([0.4, 2.5, 0.4, 2.5]))

    def forward(self, frames: Tensor) -> Tensor:
        """(batch, frames, 2 * bands) -> unit embeddings."""
        paired = frames.view(len(frames), -1, INPUT_CHANNELS, self.bands) * self.get_buffer("input_gain")[:, None]
        x = paired.permute(0, 2, 3, 1).contiguous(memory_format=torch.channels_last)
        with torch.autocast("cpu", enabled=has_bfloat16()):
            hidden = self.layers(x).permute(0, 2, 3, 1).flatten(1, 2)  # indexing would slow the backward pass
            weights = torch.sigmoid(self.gate(hidden)).transpose(1, 2)
            sums = (weights @ hidden).float()[:, 0], (weights @ (hidden * hidden)).float()[:, 0]
        mean, square = (total / (weights.float().sum(2) + GATE_FLOOR) for total in sums)
        pooled = torch.cat([mean, (torch.relu(square - mean * mean) + VARIANCE_FLOOR).sqrt()], dim=1)
        vectors = self.vector_norm(self.projection(self.dropout(self.pooled_norm(pooled))))
        return functional.normalize(vectors)

    @torch.no_grad()
    def arrays(self) -> Arrays:
        """The runtime's parameters, with every normalization folded into the weights beside it."""
        tensors = {"gate": self.gate.weight[0], "gate_bias": self.gate.bias}
        for index, layer in enumerate(self.layers):
            assert isinstance(layer, _Layer)
            tensors[f"weight{index}"], tensors[f"bias{index}"] = layer.folded()
        first = tensors["weight0"]
        tensors["weight0"] = (first.view(len(first), -1, INPUT_CHANNELS) * self.get_buffer("input_gain")).flatten(1)
        tensors["pooled_gain"] = _folded_norm(self.pooled_norm)[0]
        return {name: tensor.detach().contiguous().numpy().copy() for name, tensor in tensors.items()}


def _folded_norm(norm: nn.BatchNorm1d | nn.BatchNorm2d) -> tuple[Tensor, Tensor]:
    assert norm.running_var is not None and norm.running_mean is not None
    gain = norm.weight / (norm.running_var + norm.eps).sqrt()
    return gain, norm.bias - norm.running_mean * gain
