"""The bundle's two graphs. Voices are inputs, so enrolling needs no new export."""

from collections.abc import Callable, Mapping
from functools import partial
from types import ModuleType

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from safetensors.numpy import load_file

from edgesv.model.bundle import PARAMETERS
from edgesv.model.loading import Model
from edgesv.scoring import parts
from edgesv.scoring.system import MIN_COHORT_VARIANCE, System
from edgesv_export.graph import Graph, Value, concat, ints

Stored = Mapping[str, Callable[[], TensorProto]]


def self_contained(model: Model) -> Graph:
    """An empty graph, which will hold whichever of the model's parameters it uses."""
    arrays = load_file(model.bundle.path / PARAMETERS)
    return Graph({name: partial(numpy_helper.from_array, array, name) for name, array in arrays.items()})


def scorer_graphs(system: System) -> ModuleType:
    return parts.find("edgesv_export.scorers", system.settings.scorer["kind"])


def accumulate(system: System, frames: Value, memory: list[Value], voices: dict[str, Value]) -> Value:
    if system.scorer.sums_per_voice:
        return scorer_graphs(system).accumulate(system, frames, voices)
    return parts.find("edgesv_export.kernels", system.settings.kernel["kind"]).accumulate(system.kernel, frames, memory)


def t_norm(system: System, scores: Value) -> Value:
    if not system.cohort_size:
        return scores
    cohort = scores.slice(1, -system.cohort_size)
    best = scores.graph.node("TopK", [cohort, ints(system.cohort_top)], outputs=2, sorted=0)[0]
    mean = best.op("ReduceMean", axes=[1])
    if system.settings.cohort_share:
        return scores.slice(1, 0, -system.cohort_size) - mean * system.settings.cohort_share
    variance = (best - mean).sum_of_squares(1, keep=True) / system.cohort_top
    return (scores.slice(1, 0, -system.cohort_size) - mean) / (variance + MIN_COHORT_VARIANCE).op("Sqrt")


def statistics_graph(model: Model, stored: Stored) -> onnx.ModelProto:
    graph = Graph(stored)
    frames = graph.input("frames", ["frames", model.frontend.frame_size])
    statistics: list[Value] = []
    carried: list[tuple[Value, tuple[int, ...]]] = []
    for system in model.systems:
        shapes = [array.shape for array in system.kernel.start()]
        memory = [graph.input(f"memory{len(carried) + i}", shape) for i, shape in enumerate(shapes)]
        statistics.append(accumulate(system, frames, memory, _voice_inputs(graph, system)))
        carried += zip(memory, shapes, strict=True)
    graph.output("statistics", concat(statistics, axis=0), ["size"])
    for index, (value, shape) in enumerate(carried):
        graph.output(f"next_memory{index}", value, shape)
    return graph.model("frames to statistics")


def scores_graph(model: Model, stored: Stored) -> onnx.ModelProto:
    graph = Graph(stored)
    statistics = graph.input("statistics", ["windows", "size"])
    edges = graph.input("edges", [len(model.systems) + 1], TensorProto.INT64)
    columns = []
    for index, system in enumerate(model.systems):
        own = statistics.op("Slice", edges.take(ints(index)), edges.take(ints(index + 1)), ints(1))
        scores = scorer_graphs(system).score(system, own, _voice_inputs(graph, system))
        columns.append(t_norm(system, scores).unsqueeze(2))
    graph.output("scores", concat(columns, axis=2), ["windows", "voices", len(columns)])
    return graph.model("statistics to scores")


def _voice_inputs(graph: Graph, system: System) -> dict[str, Value]:
    """The scorer itself shows which arrays a voice has, by enrolling arbitrary statistics."""
    statistics = np.ones((1, system.kernel.statistics_size), np.float32)
    example = system.scorer.enroll(statistics, statistics[0])
    return {
        name: graph.input(f"{system.name}.{name}", [f"{system.name}_voices", *array.shape])
        for name, array in example.items()
    }
