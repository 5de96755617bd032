"""The probabilistic sequence kernel: a histogram over K speakers' Q Gaussians each (Lee et al., section 4)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgesv.arrays import Array
from edgesv.scoring.gmm import Gmm, softmax
from edgesv.scoring.kernels import Kernel, Memory
from edgesv.settings import bounded

# The gathered bases of this many floats stay in the processor's cache between the copy and the product.
GATHER_FLOATS = 120_000
# Ranks rise over at least this width, so bins tied at zero share the lowest rank and rounding cannot flip one.
MIN_RANK_WIDTH = 0.05


@dataclass(frozen=True)
class Settings:
    gaussians: int = bounded(64, 1, 2048)  # Q
    speakers: int = bounded(32, 1, 512)  # K
    shortlist: int = bounded(10, 1, 2048)  # S
    shared_variances: bool = False
    normalization: str = "rank"
    root_iterations: int = bounded(5, 1, 1000)
    speaker_iterations: int = bounded(5, 1, 1000)
    smoothing: float = bounded(8.0, 0.01, 1000)
    speaker_seconds: float = bounded(60.0, 0, 3600)

    def __post_init__(self) -> None:
        if self.shortlist > self.gaussians:
            raise ValueError("a PSK's shortlist must not be longer than its gaussians")
        if self.normalization not in ("rank", "root"):
            raise ValueError("a PSK's normalization must be 'rank' or 'root'")


class Psk(Kernel[Settings]):
    """Each basis is held relative to its root component, which keeps its terms small enough for int8.

    With z the frame standardized by root component q, speaker k's Gaussian has the log joint
    root(q) + [z, z^2] . bases[q, :, k] + offsets[q, k]. Shared variances leave out the z^2 half.
    """

    quantized = ("bases",)

    @cached_property
    def root(self) -> Gmm:
        return Gmm.of(self.parameters)

    @property
    def statistics_size(self) -> int:
        return self.settings.gaussians * self.settings.speakers

    @cached_property
    def for_plain_frames(self) -> tuple[Array, Array]:
        """Weights (Q, K, terms) and constants (Q, K) for [x, x^2], so that one product serves a frame's shortlist."""
        bases, size = self.parameters["bases"].transpose(0, 2, 1), self.root.means.shape[1]
        means, deviations = self.root.means[:, None], self.root.deviations[:, None]
        linear = bases[..., :size] / deviations
        if self.settings.shared_variances:
            return np.ascontiguousarray(linear), self.parameters["offsets"] - (linear * means).sum(axis=2)
        square = bases[..., size:] / deviations**2
        constants = self.parameters["offsets"] - ((linear - square * means) * means).sum(axis=2)
        return np.ascontiguousarray(np.concatenate([linear - 2 * square * means, square], axis=2)), constants

    def expand(self, frames: Array, memory: Memory) -> tuple[Array, ...]:
        (weights, constants), speakers, terms = self.for_plain_frames, self.settings.speakers, self.cepstra(frames)
        chosen, root_joint = self.root.best(terms, self.settings.shortlist)
        if not self.settings.shared_variances:
            terms = np.concatenate([terms, terms * terms], axis=1)
        joint = np.empty((len(frames), chosen.shape[1] * speakers, 1), np.float32)
        step = max(1, GATHER_FLOATS // (chosen.shape[1] * weights[0].size))
        for at in range(0, len(frames), step):
            rows = slice(at, at + step)
            shortlisted = weights.take(chosen[rows], axis=0).reshape(-1, joint.shape[1], terms.shape[1])
            np.matmul(shortlisted, terms[rows, :, None], out=joint[rows])
        joint = joint.reshape(*chosen.shape, speakers) + constants.take(chosen, axis=0) + root_joint[..., None]
        return chosen[..., None] * speakers + np.arange(speakers), softmax(joint.reshape(len(frames), -1))

    def summed(self, *rows: Array) -> Array:
        bins, posteriors = rows
        return np.bincount(bins.ravel(), posteriors.ravel(), self.statistics_size).astype(np.float32)

    def root_histograms(self, statistics: Array) -> Array:
        """The square root of each bin's share, scaled so that a flat histogram is all ones."""
        return np.sqrt(statistics * (self.statistics_size / (statistics.sum(axis=1, keepdims=True) + 1e-6)))

    def vectors(self, statistics: Array) -> Array:
        roots = self.root_histograms(statistics)
        if self.settings.normalization == "root":
            return roots
        # The background's distribution of each bin, as straight lines between its quantiles.
        starts, widths = self.parameters["rank_starts"], self.parameters["rank_widths"]
        return np.stack([np.clip((row - starts) / widths, 0, 1).mean(axis=0) for row in roots])


KERNEL = Psk
