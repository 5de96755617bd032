import numpy as np

from edgesv.scoring.kernels.network import GATE_FLOOR, INPUT_CHANNELS, VARIANCE_FLOOR, LayerShape, Network
from edgesv_export.graph import Value, concat, ints


def accumulate(kernel: Network, frames: Value, memory: list[Value]) -> Value:
    parameter, slot = frames.graph.parameters(kernel.parameters), 0
    spectra = frames.slice(1, kernel.frontend.cepstral_size)
    x = spectra.reshape(-1, INPUT_CHANNELS, kernel.frontend.mel_bands)
    if kernel.settings.mean_steps:
        x, memory[-1] = _less_recent_mean(x, memory[-1], kernel.settings.mean_steps)
    x = x.op("Transpose", perm=[1, 0, 2]).unsqueeze(0)
    for index, shape in enumerate(kernel.shapes):
        known = x
        if shape.history:
            # Only this graph reads its memory, so the order of the values in it is free.
            known = concat([memory[slot].reshape(1, shape.in_channels, shape.history, -1), x], axis=2)
            memory[slot] = known.slice(2, -shape.history).reshape(shape.history, shape.in_bands, -1)
            slot += 1
        y = _convolved(known, shape, parameter(f"weight{index}"), parameter(f"bias{index}"))
        x = (y + x if shape.residual else y).op("Relu")
    hidden = x.reshape(kernel.shapes[-1].channels, -1).T
    gates = hidden.op("Gemm", parameter("gate").unsqueeze(1), parameter("gate_bias")).op("Sigmoid").reshape(1, -1)
    return concat([gates.sum(1, keep=True), gates @ hidden, gates @ (hidden * hidden)], axis=1).reshape(-1)


def _less_recent_mean(x: Value, history: Value, steps: int) -> tuple[Value, Value]:
    new = x.take(np.array(0), axis=1).op("Pad", ints(0, 0, 0, 1), 1.0)
    rows = concat([history, new], axis=0)
    totals = (history.sum(0) + (new - rows.slice(0, 0, -steps)).op("CumSum", np.array(0))).unsqueeze(1)
    spectra_only = np.array([[1.0], [0], [1], [0]])
    return x - totals.slice(2, 0, -1) / totals.slice(2, -1) * spectra_only, rows.slice(0, -steps)


def _convolved(x: Value, shape: LayerShape, weight: Value, bias: Value) -> Value:
    """(1, channels, time, bands) in and out."""
    taps = weight.reshape(shape.channels, shape.time_taps, shape.band_taps, -1).op("Transpose", perm=[0, 3, 1, 2])
    pads = [0, shape.band_padding] * 2
    return x.op("Conv", taps, bias, strides=[1, shape.band_stride], dilations=[shape.dilation, 1], pads=pads)


def vectors(kernel: Network, statistics: Value) -> Value:
    parameter, width = statistics.graph.parameters(kernel.parameters), kernel.shapes[-1].channels
    moments = statistics / (statistics.slice(1, 0, 1) + GATE_FLOOR)
    mean, square = moments.slice(1, 1, 1 + width), moments.slice(1, 1 + width)
    deviation = ((square - mean * mean).op("Relu") + VARIANCE_FLOOR).op("Sqrt")
    return concat([mean, deviation], axis=1) * parameter("pooled_gain")
