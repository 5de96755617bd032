"""What a graph carries from one call to the next, as named parts of one row that starts as zeros."""

import math
from collections.abc import Mapping

from edgesv_export.graph import Graph, Value, concat

Shapes = Mapping[str, tuple[int, ...]]


class State(dict[str, Value]):
    """A part is read as it came in, until it is assigned."""

    def __init__(self, graph: Graph, shapes: Shapes) -> None:
        self._graph, sizes = graph, [math.prod(shape) for shape in shapes.values()]
        self.size = sum(sizes)
        parts = graph.input("state", [self.size]).split(sizes)
        super().__init__({name: part.reshape(*shapes[name]) for name, part in zip(shapes, parts, strict=True)})

    def finish(self) -> None:
        self._graph.output("next_state", concat([part.reshape(-1) for part in self.values()], axis=0), [self.size])
