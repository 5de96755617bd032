"""Muon (Jordan et al., 2024): momentum whose singular values are all brought near 1.

torch's own always works in bfloat16. A processor without it emulates that, which triples the time of a training step.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
# A dead channel's momentum would decay into subnormal numbers, on which Intel's processors are many times slower.
LEAST_MOMENTUM = 1e-15
QUINTIC = (3.4445, -4.7750, 2.0315)  # of s, s^3 and s^5
ROUNDS = 5
ADAMW_RMS = 0.2  # so that one learning rate serves both optimizers


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Sequence[Tensor], learning_rate: float, weight_decay: float, dtype: torch.dtype):
        super().__init__(matrices, {"lr": learning_rate, "weight_decay": weight_decay})
        self._dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for matrix in group["params"]:
            average = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
            average.copy_(average.lerp_(matrix.grad, 1 - MOMENTUM).hardshrink(LEAST_MOMENTUM))
            ahead = matrix.grad.lerp(average, MOMENTUM)
            rate = group["lr"] * (ADAMW_RMS * max(matrix.shape) ** 0.5)
            matrix.mul_(1 - group["lr"] * group["weight_decay"]).add_(evened(ahead.to(self._dtype)), alpha=-rate)


def evened(matrix: Tensor) -> Tensor:
    """Scaled to a norm of 1, and then with the quintic applied to each singular value, ROUNDS times."""
    if len(matrix) > matrix.shape[1]:
        return evened(matrix.T).T
    linear, cubic, fifth = QUINTIC
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(ROUNDS):
        square = matrix @ matrix.T
        matrix = matrix.addmm(square.addmm(square, square, beta=cubic, alpha=fifth), matrix, beta=linear)
    return matrix
