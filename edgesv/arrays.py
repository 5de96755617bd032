"""Names for the array types that the interfaces pass around."""

from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]
Arrays = dict[str, Array]
Row = tuple[float, ...]


def unit_rows(vectors: Array) -> Array:
    """Scale the last axis to length one. A zero vector stays zero."""
    return vectors / np.sqrt(np.square(vectors).sum(axis=-1, keepdims=True) + 1e-12)


def runs(mask: Array) -> Array:
    """(runs, 2): where each run of true flags starts and stops."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> Arrays:
    """The inverse of `prefixed`, leaving out the arrays of other prefixes."""
    return {name[len(prefix) + 1 :]: array for name, array in arrays.items() if name.startswith(prefix + ".")}


def stack(items: list[Arrays]) -> Arrays:
    return {name: np.stack([item[name] for item in items]) for name in items[0]}
