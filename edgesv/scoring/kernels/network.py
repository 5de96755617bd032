"""A learned basis: a small causal convolutional network whose gated outputs and their squares are summed."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from edgesv.arrays import Array
from edgesv.scoring.kernels import Kernel, Memory
from edgesv.settings import bounded

# The network steps once for two frames, each a spectrum and its delta.
INPUT_CHANNELS = 4
VARIANCE_FLOOR = 1e-3
GATE_FLOOR = 1e-3


@dataclass(frozen=True)
class Layer:
    channels: int = bounded(32, 1, 4096)
    time_taps: int = bounded(3, 1, 9)
    band_taps: int = bounded(0, 0, 9)  # 0 takes all the bands at once, as a TDNN does
    band_stride: int = bounded(1, 1, 4)
    dilation: int = bounded(1, 1, 16)


@dataclass(frozen=True)
class CropAugmentation:
    group: int = bounded(8, 1, 4096)  # this many speakers of a batch share a room, noise and channel
    room_share: float = bounded(0.35, 0, 1)
    noise_share: float = bounded(0.4, 0, 1)
    channel_share: float = bounded(0.0, 0, 1)
    talker_share: float = bounded(0.0, 0, 1)  # a quieter talker takes the place of any noise
    lowest_snr_db: float = bounded(2.0, -20, 100)
    highest_snr_db: float = bounded(25.0, -20, 100)
    equalizer_db: float = bounded(2.0, 0, 20)
    share_power: float = bounded(0.5, 0, 1)  # 0 draws each speaker equally often, and 1 each second of speech

    def __post_init__(self) -> None:
        if self.lowest_snr_db > self.highest_snr_db:
            raise ValueError("a network's lowest_snr_db must not pass its highest_snr_db")


@dataclass(frozen=True)
class Settings:
    layers: tuple[Layer, ...]
    # Each spectrum loses the mean of this many latest steps, and with it most of the channel. 0 is off.
    mean_steps: int = bounded(0, 0, 1000)
    # The rest is for training.
    size: int = bounded(192, 2, 2048)  # of the embedding that training classifies
    steps: int = bounded(6000, 1, 10**8)
    speeds: tuple[float, ...] = bounded((0.9, 1.0, 1.1), 0.7, 1.4)
    batch: int = bounded(96, 2, 4096)
    learning_rate: float = bounded(0.012, 1e-6, 1)
    weight_decay: float = bounded(0.1, 0, 10)
    margin: float = bounded(0.15, 0, 1)
    scale: float = bounded(18.0, 1, 100)
    dropout: float = bounded(0.0, 0, 0.9)  # of the pooled statistics
    place_weight: float = bounded(0.0, 0, 100)  # in the loss, of the mean cosine between voices that share a place
    augmentation: CropAugmentation = field(default_factory=CropAugmentation)

    def __post_init__(self) -> None:
        if not 2 <= len(self.layers) <= 64 or self.layers[-1].band_taps or not self.speeds:
            raise ValueError("a network needs a speed and 2 to 64 layers, the last with band_taps = 0")
        if self.batch % self.augmentation.group:
            raise ValueError("a network's batch must be a multiple of its augmentation.group")


@dataclass(frozen=True)
class LayerShape:
    channels: int
    time_taps: int
    band_taps: int
    band_stride: int
    dilation: int
    band_padding: int
    in_channels: int
    in_bands: int

    @cached_property
    def bands(self) -> int:
        return (self.in_bands + 2 * self.band_padding - self.band_taps) // self.band_stride + 1

    @cached_property
    def history(self) -> int:
        return (self.time_taps - 1) * self.dilation

    @cached_property
    def fan_in(self) -> int:
        return self.time_taps * self.band_taps * self.in_channels

    @cached_property
    def residual(self) -> bool:
        return (self.channels, self.bands) == (self.in_channels, self.in_bands)


def layer_shapes(settings: Settings, bands: int) -> list[LayerShape]:
    shapes, channels = [], INPUT_CHANNELS
    for layer in settings.layers:
        taps = layer.time_taps, layer.band_taps or bands
        shape = LayerShape(
            layer.channels, *taps, layer.band_stride, layer.dilation, layer.band_taps // 2, channels, bands
        )
        shapes.append(shape)
        channels, bands = shape.channels, shape.bands
    return shapes


class Network(Kernel[Settings]):
    """The memory holds each layer's latest inputs as (history, bands, channels), so nothing is computed twice."""

    quantized = ("weight",)

    @cached_property
    def shapes(self) -> list[LayerShape]:
        return layer_shapes(self.settings, self.frontend.mel_bands)

    @cached_property
    def _layers(self) -> list[tuple[LayerShape, Array, Array]]:
        return [
            (shape, np.ascontiguousarray(self.parameters[f"weight{i}"].T), self.parameters[f"bias{i}"])
            for i, shape in enumerate(self.shapes)
        ]

    @property
    def statistics_size(self) -> int:
        return 1 + 2 * self.shapes[-1].channels

    def start(self) -> Memory:
        sizes: list[tuple[int, ...]] = [(s.history, s.in_bands, s.in_channels) for s in self.shapes if s.history]
        if self.settings.mean_steps:
            sizes.append((self.settings.mean_steps, self.frontend.mel_bands + 1))
        return [np.zeros(size, np.float32) for size in sizes]

    def expand(self, frames: Array, memory: Memory) -> tuple[Array, ...]:
        """The last layer's (steps, channels), and each step's gate."""
        steps, slot = len(frames) // 2, 0
        x = frames[:, self.frontend.cepstral_size :].reshape(steps, INPUT_CHANNELS, -1)
        if self.settings.mean_steps:
            x, memory[-1] = less_recent_mean(x, memory[-1])
        x = x.transpose(0, 2, 1)
        for shape, weight, bias in self._layers:
            if shape.history:
                x = np.concatenate([memory[slot], x])
                memory[slot] = x[steps:]
                slot += 1
            y = _patches(x, shape, steps) @ weight
            y += bias
            y = y.reshape(steps, shape.bands, shape.channels)
            if shape.residual:
                y += x[shape.history :]
            x = np.maximum(y, 0, out=y)
        hidden = x[:, 0]
        return hidden, 0.5 + 0.5 * np.tanh(0.5 * (hidden @ self.parameters["gate"] + self.parameters["gate_bias"]))

    def summed(self, *rows: Array) -> Array:
        hidden, gates = rows
        return np.concatenate([gates.sum(keepdims=True), gates @ hidden, gates @ (hidden * hidden)])

    def vectors(self, statistics: Array) -> Array:
        pooled = statistics[:, 1:] / (statistics[:, :1] + GATE_FLOOR)
        mean, square = pooled[:, : pooled.shape[1] // 2], pooled[:, pooled.shape[1] // 2 :]
        square[:] = np.sqrt(np.maximum(square - mean * mean, 0) + VARIANCE_FLOOR)
        return pooled * self.parameters["pooled_gain"]


def less_recent_mean(x: Array, history: Array) -> tuple[Array, Array]:
    """x is (steps, INPUT_CHANNELS, bands). Returns it with each spectrum less the mean so far, and the new history.

    A row of the history is one step's first spectrum and then a 1, so a sum of rows also counts them.
    """
    rows = np.concatenate([history, np.column_stack([x[:, 0], np.ones(len(x), np.float32)])])
    totals = history.sum(axis=0) + np.cumsum(rows[len(history) :] - rows[: len(x)], axis=0)
    centred = x.copy()
    centred[:, ::2] -= (totals[:, :-1] / totals[:, -1:])[:, None]
    return centred, rows[len(x) :]


def _patches(x: Array, shape: LayerShape, steps: int) -> Array:
    """(history + steps, bands, channels) -> (steps * out bands, fan_in): what each output sees, as one row."""
    if pad := shape.band_padding:
        padded = np.zeros((len(x), shape.in_bands + 2 * pad, shape.in_channels), np.float32)
        padded[:, pad:-pad] = x
        x = padded
    x = np.ascontiguousarray(x)
    band = 4 * shape.in_channels
    time = band * x.shape[1]
    sizes = (steps, shape.bands, shape.time_taps, shape.band_taps * shape.in_channels)
    strides = (time, band * shape.band_stride, time * shape.dilation, 4)
    return np.ascontiguousarray(np.ndarray(sizes, np.float32, x, strides=strides)).reshape(-1, shape.fan_in)


KERNEL = Network
