"""Just enough to write an ONNX graph as arithmetic."""

import builtins
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edgesv.arrays import Array
from edgesv.scoring.gmm import MIN_LOG_RATIO
from edgesv.scoring.parameters import SCALE_SUFFIX, Parameters

OPSET = 17
ML_OPSET = 1
IR_VERSION = 8
END = 2**31


class Value:
    def __init__(self, graph: "Graph", name: str) -> None:
        self.graph, self.name = graph, name

    def op(self, kind: str, *others: "Operand", **attributes: Any) -> "Value":
        return self.graph.node(kind, [self, *others], **attributes)[0]

    def __add__(self, other: "Operand") -> "Value":
        return self.op("Add", other)

    def __radd__(self, other: float) -> "Value":
        return self + other

    def __rsub__(self, other: float) -> "Value":
        return self.op("Neg") + other

    def __abs__(self) -> "Value":
        return self.op("Abs")

    def __sub__(self, other: "Operand") -> "Value":
        return self.op("Sub", other)

    def __mul__(self, other: "Operand") -> "Value":
        return self.op("Mul", other)

    def __truediv__(self, other: "Operand") -> "Value":
        return self.op("Div", other)

    def __matmul__(self, other: "Operand") -> "Value":
        return self.op("MatMul", other)

    def __getitem__(self, rows: builtins.slice) -> "Value":
        return self.slice(0, rows.start or 0, END if rows.stop is None else rows.stop)

    def __gt__(self, other: Any) -> "Value":
        """Flags are floats, so that a product is their "and". A comparison with NaN gives 0."""
        return self.op("Greater", other).op("Cast", to=TensorProto.FLOAT)

    def __lt__(self, other: Any) -> "Value":
        return self.graph.constant(other) > self

    def __ge__(self, other: "Operand") -> "Value":
        return self.op("GreaterOrEqual", other).op("Cast", to=TensorProto.FLOAT)

    def pick(self, if_set: "Operand", if_clear: "Operand") -> "Value":
        return self.op("Cast", to=TensorProto.BOOL).op("Where", if_set, if_clear)

    def whole(self) -> "Value":
        return self.op("Cast", to=TensorProto.INT64)

    def length(self) -> "Value":
        """(1,), of the first axis."""
        return self.op("Shape", end=1).op("Cast", to=TensorProto.FLOAT)

    def split(self, sizes: Sequence[int], axis: int = 0) -> list["Value"]:
        return self.graph.node("Split", [self, ints(*sizes)], len(sizes), axis=axis)

    def mean(self, axis: int, keep: bool = False) -> "Value":
        return self.op("ReduceMean", axes=[axis], keepdims=int(keep))

    def least(self, axis: int, keep: bool = False) -> "Value":
        return self.op("ReduceMin", axes=[axis], keepdims=int(keep))

    def most(self, axis: int, keep: bool = False) -> "Value":
        return self.op("ReduceMax", axes=[axis], keepdims=int(keep))

    @property
    def T(self) -> "Value":
        return self.op("Transpose")

    def times_transposed(self, other: "Value") -> "Value":
        """self @ other.T, without a transposed copy of `other`."""
        return self.op("Gemm", other, transB=1)

    def reshape(self, *shape: int) -> "Value":
        """0 keeps that axis as it is."""
        return self.op("Reshape", ints(*shape))

    def unsqueeze(self, axis: int) -> "Value":
        return self.op("Unsqueeze", ints(axis))

    def slice(self, axis: int, start: int, stop: int = END) -> "Value":
        return self.op("Slice", ints(start), ints(stop), ints(axis))

    def take(self, indices: "Operand", axis: int = 0) -> "Value":
        return self.op("Gather", indices, axis=axis)

    def sum(self, axis: int, keep: bool = False) -> "Value":
        return self.op("ReduceSum", ints(axis), keepdims=int(keep))

    def sum_of_squares(self, axis: int, keep: bool = False) -> "Value":
        return self.op("ReduceSumSquare", axes=[axis], keepdims=int(keep))

    def softmax(self) -> "Value":
        """Over the last axis, clamped as edgesv.scoring.gmm.softmax is."""
        return (self - self.op("ReduceMax", axes=[-1])).op("Clip", MIN_LOG_RATIO).op("Softmax")


Operand = Value | float | Array


def ints(*values: int) -> Array:
    return np.array(values, np.int64)


def concat(values: Sequence[Value], axis: int) -> Value:
    return values[0] if len(values) == 1 else values[0].op("Concat", *values[1:], axis=axis)


class Graph:
    """`stored` maps a parameter's full name to its tensor, which may hold its data or point into a file."""

    def __init__(self, stored: Mapping[str, Callable[[], TensorProto]]) -> None:
        self._stored = stored
        self._nodes: list[onnx.NodeProto] = []
        self._outermost, self._numbers, self._used = self._nodes, itertools.count(), set[str]()
        self._initializers: dict[str, TensorProto] = {}
        self._inputs: dict[str, onnx.ValueInfoProto] = {}
        self._outputs: list[onnx.ValueInfoProto] = []
        self._parameters: dict[str, Value] = {}

    def input(self, name: str, shape: Sequence[int | str], kind: int = TensorProto.FLOAT) -> Value:
        self._inputs[name] = helper.make_tensor_value_info(name, kind, shape)
        return Value(self, name)

    def output(self, name: str, value: Value, shape: Sequence[int | str]) -> None:
        self._add(helper.make_node("Identity", [value.name], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))

    def constant(self, value: Operand) -> Value:
        if isinstance(value, Value):
            return value
        array = np.asarray(value, np.int64 if isinstance(value, np.ndarray) and value.dtype.kind == "i" else np.float32)
        name = f"c{len(self._initializers)}"
        self._initializers[name] = numpy_helper.from_array(array, name)
        return Value(self, name)

    def parameters(self, source: Mapping[str, Array]) -> Callable[[str], Value]:
        assert isinstance(source, Parameters)
        return lambda name: self._parameter(source.prefix + name)

    def _parameter(self, name: str) -> Value:
        if name not in self._parameters:
            self._initializers[name], value = self._stored[name](), Value(self, name)
            if name + SCALE_SUFFIX in self._stored:
                # Not DequantizeLinear, which onnxruntime would fuse with a MatMul into lossy int8 arithmetic.
                with self._adding_to(self._outermost):
                    value = value.op("Cast", to=TensorProto.FLOAT) * self._parameter(name + SCALE_SUFFIX)
            self._parameters[name] = value
        return self._parameters[name]

    def node(self, kind: str, inputs: Sequence[Operand], outputs: int = 1, **attributes: Any) -> list[Value]:
        names = [f"v{next(self._numbers)}" for _ in range(outputs)]
        self._add(helper.make_node(kind, [self.constant(value).name for value in inputs], names, **attributes))
        return [Value(self, name) for name in names]

    def when(self, flag: Value, work: Callable[[], Sequence[Value]], otherwise: Sequence[Operand]) -> list[Value]:
        """The work's results, which are computed only if the flag is set."""
        branches = {}
        for name in ("then_branch", "else_branch"):
            with self._adding_to([]):
                names = [
                    self.constant(value).op("Identity").name
                    for value in (work() if name == "then_branch" else otherwise)
                ]
                outputs = [helper.make_tensor_value_info(one, TensorProto.FLOAT, None) for one in names]
                branches[name] = helper.make_graph(self._nodes, name, [], outputs)
        return self.node("If", [flag.op("Cast", to=TensorProto.BOOL)], len(otherwise), **branches)

    def _add(self, *nodes: onnx.NodeProto) -> None:
        self._nodes += nodes
        self._used.update(argument for node in nodes for argument in node.input)

    @contextmanager
    def _adding_to(self, nodes: list[onnx.NodeProto]) -> Iterator[None]:
        outer, self._nodes = self._nodes, nodes
        yield
        self._nodes = outer

    def inline(self, model: onnx.ModelProto, argument: Value) -> Value:
        """Apply another model of one input and one output."""
        inner = onnx.compose.add_prefix(model, f"m{next(self._numbers)}_").graph
        self._add(helper.make_node("Identity", [argument.name], [inner.input[0].name]), *inner.node)
        self._initializers |= {tensor.name: tensor for tensor in inner.initializer}
        return Value(self, inner.output[0].name)

    def model(self, name: str) -> onnx.ModelProto:
        inputs = [item for item in self._inputs.values() if item.name in self._used]
        tensors = [tensor for tensor in self._initializers.values() if tensor.name in self._used]
        graph = helper.make_graph(self._nodes, name, inputs, self._outputs, tensors)
        opsets = [helper.make_opsetid("", OPSET)]
        opsets += [helper.make_opsetid("ai.onnx.ml", ML_OPSET)] * any(
            node.domain == "ai.onnx.ml" for node in self._nodes
        )
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="edgesv")
