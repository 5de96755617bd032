"""edgesv.scoring.gmm, as graph nodes. onnxruntime works out the terms that need no frames once, when it loads."""

from collections.abc import Callable

from edgesv_export.graph import Value, concat, ints


def log_joint(parameter: Callable[[str], Value], frames: Value) -> Value:
    means, deviations = parameter("means"), parameter("deviations")
    precisions = (deviations * deviations).op("Reciprocal")
    linear = concat([means * precisions, precisions * -0.5], axis=1)
    constant = parameter("weights").op("Log") - (deviations.op("Log") + means * means * precisions * 0.5).sum(1)
    return concat([frames, frames * frames], axis=1).op("Gemm", linear.T, constant)


def best(parameter: Callable[[str], Value], frames: Value, count: int) -> tuple[Value, Value]:
    joint, chosen = frames.graph.node("TopK", [log_joint(parameter, frames), ints(count)], outputs=2, sorted=0)
    return chosen, joint


def shortlist(parameter: Callable[[str], Value], frames: Value, count: int) -> tuple[Value, Value, Value]:
    chosen, joint = best(parameter, frames, count)
    standardized = (frames.unsqueeze(1) - parameter("means").take(chosen)) / parameter("deviations").take(chosen)
    return chosen, joint, standardized
