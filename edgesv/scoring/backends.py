"""The two steps of the scoring path, frames to statistics and statistics to scores, in NumPy and in onnxruntime."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from edgesv.arrays import Array, Arrays, prefixed
from edgesv.errors import ModelError, require
from edgesv.scoring.kernels import Memory
from edgesv.scoring.system import System

STATISTICS_GRAPH = "statistics.onnx"
SCORES_GRAPH = "scores.onnx"


class Scoring(Protocol):
    """A backend bound to some voices. `memories` has an item for each system."""

    def accumulate(self, frames: Array, memories: list[Memory]) -> Array:
        """(n, frame_size) -> every system's statistics, end to end."""

    def score(self, statistics: Array) -> Array:
        """(windows, statistics) -> (windows, voices, systems)."""


def statistics_edges(systems: list[System], voice_count: int) -> list[int]:
    """Where each system's statistics start, and where the last end."""
    return np.cumsum([0, *(s.scorer.statistics_size(voice_count + s.cohort_size) for s in systems)]).tolist()


def statistics_columns(systems: list[System], voice_count: int) -> dict[System, slice]:
    edges = statistics_edges(systems, voice_count)
    return dict(zip(systems, map(slice, edges, edges[1:]), strict=True))


class NumpyScoring:
    def __init__(self, systems: list[System], banks: list[Arrays], voice_count: int) -> None:
        self._parts = list(zip(systems, banks, statistics_columns(systems, voice_count).values(), strict=True))

    def accumulate(self, frames: Array, memories: list[Memory]) -> Array:
        pairs = zip(self._parts, memories, strict=True)
        return np.concatenate([system.scorer.accumulate(frames, memory, bank) for (system, bank, _), memory in pairs])

    def accumulate_blocks(self, blocks: Sequence[Array], memories: list[Memory]) -> Array:
        """(blocks, statistics). A graph gives one sum a call, so large steps are NumPy's on either backend."""
        return np.hstack(
            [
                np.stack([system.scorer.accumulate(frames, memory, bank) for frames in blocks])
                if system.scorer.sums_per_voice
                else system.kernel.accumulate_blocks(blocks, memory)
                for (system, bank, _), memory in zip(self._parts, memories, strict=True)
            ]
        )

    def score(self, statistics: Array) -> Array:
        return np.stack([system.score(statistics[:, span], bank) for system, bank, span in self._parts], axis=2)


def import_onnxruntime() -> Any:
    """The only way in. Since 1.29 a plain import stores a device id and usage events, for upload to Microsoft."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, by the import
    onnxruntime = require("onnxruntime", "onnx", "Running an ONNX graph")
    onnxruntime.disable_telemetry_events()  # for Windows, and for a program that imported it first
    return onnxruntime


def open_session(path: Path) -> Any:
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise ModelError(f"{path}: onnxruntime cannot load it: {error}") from error


class OnnxGraphs:
    def __init__(self, folder: Path) -> None:
        self.statistics, self.scores = open_session(folder / STATISTICS_GRAPH), open_session(folder / SCORES_GRAPH)


class OnnxScoring:
    def __init__(self, graphs: OnnxGraphs, systems: list[System], banks: list[Arrays], voice_count: int) -> None:
        given: Arrays = {"edges": np.array(statistics_edges(systems, voice_count), np.int64)}
        for system, bank in zip(systems, banks, strict=True):
            given |= prefixed(system.name, bank)
        self._graphs = graphs
        self._statistics_inputs, self._scores_inputs = (
            {item.name: given[item.name] for item in session.get_inputs() if item.name in given}
            for session in (graphs.statistics, graphs.scores)
        )
        self._outputs = [item.name for item in graphs.statistics.get_outputs()]

    def accumulate(self, frames: Array, memories: list[Memory]) -> Array:
        carried = {f"memory{i}": array for i, array in enumerate(array for memory in memories for array in memory)}
        inputs = {"frames": frames, **carried, **self._statistics_inputs}
        statistics, *renewed = self._graphs.statistics.run(self._outputs, inputs)
        for memory in memories:
            memory[:], renewed = renewed[: len(memory)], renewed[len(memory) :]
        return statistics

    def score(self, statistics: Array) -> Array:
        return self._graphs.scores.run(["scores"], {"statistics": statistics, **self._scores_inputs})[0]
