from collections.abc import Callable

import numpy as np

from edgesv.scoring.kernels.psk import GATHER_FLOATS, Psk
from edgesv_export import gmm
from edgesv_export.graph import Value, concat
from edgesv_export.kernels import cepstra


def accumulate(kernel: Psk, frames: Value, memory: list[Value]) -> Value:
    parameter, settings = frames.graph.parameters(kernel.parameters), kernel.settings
    x = cepstra(kernel, frames)
    chosen, root_joint = gmm.best(parameter, x, settings.shortlist)
    weights, constants = _for_plain_frames(parameter, settings.shared_variances)
    terms = x if settings.shared_variances else concat([x, x * x], axis=1)
    # The Gather is the pruning: only the bases under the chosen components reach the product.
    shape = kernel.for_plain_frames[0].shape
    if np.prod(shape) <= GATHER_FLOATS:
        # A block's frames choose much the same few components, and a copy for each frame would empty the cache.
        used, _, places = frames.graph.node("Unique", [chosen], outputs=3)
        products = weights.take(used).reshape(-1, shape[2]).times_transposed(terms).T.reshape(0, -1, shape[1])
        joint = products.op("GatherND", places.reshape(-1, settings.shortlist, 1), batch_dims=1)
    else:
        joint = (weights.take(chosen).reshape(0, -1, shape[2]) @ terms.unsqueeze(2)).reshape(0, -1, shape[1])
    joint = joint + constants.take(chosen) + root_joint.unsqueeze(2)
    posteriors = joint.reshape(0, -1).softmax().reshape(0, settings.shortlist, -1)
    empty = frames.graph.constant(0.0).op("Expand", np.array([settings.gaussians, settings.speakers]))
    return empty.op("ScatterND", chosen.unsqueeze(2), posteriors, reduction="add").reshape(-1)


def _for_plain_frames(parameter: Callable[[str], Value], shared_variances: bool) -> tuple[Value, Value]:
    """As Psk.for_plain_frames. onnxruntime works it out once, when it loads."""
    bases, deviations = parameter("bases").op("Transpose", perm=[0, 2, 1]), parameter("deviations").unsqueeze(1)
    means = parameter("means").unsqueeze(1)
    if shared_variances:
        linear = bases / deviations
        return linear, parameter("offsets") - (linear * means).sum(2)
    first, second = bases.graph.node("Split", [bases], outputs=2, axis=2)
    linear, square = first / deviations, second / (deviations * deviations)
    constants = parameter("offsets") - ((linear - square * means) * means).sum(2)
    return concat([linear - square * means * 2.0, square], axis=2), constants


def vectors(kernel: Psk, statistics: Value) -> Value:
    roots = (statistics / ((statistics.sum(1, keep=True) + 1e-6) / kernel.statistics_size)).op("Sqrt")
    if kernel.settings.normalization == "root":
        return roots
    parameter = statistics.graph.parameters(kernel.parameters)
    steps = ((roots.unsqueeze(1) - parameter("rank_starts")) / parameter("rank_widths")).op("Clip", 0.0, 1.0)
    return steps.op("ReduceMean", axes=[1], keepdims=0)
