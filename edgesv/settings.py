"""Strict conversion of TOML and JSON tables to dataclasses, shared by recipes and manifests."""

import dataclasses
import difflib
import typing
from typing import Any


def bounded(default: Any, low: float, high: float) -> Any:
    """A dataclass field whose numbers must lie in [low, high], so absurd sizes never reach an allocation."""
    return dataclasses.field(default=default, metadata={"range": (low, high)})


def from_table[T](kind: type[T], table: Any, where: str) -> T:
    """Build the dataclass `kind`. Raises ValueError, naming the key, for anything unknown, mistyped or absurd."""
    if not isinstance(table, dict):
        raise ValueError(f"{where} must be a table")
    fields = {field.name: field for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
    hints = typing.get_type_hints(kind)
    values = {}
    for key, value in table.items():
        if key not in fields:
            raise ValueError(f"unknown key '{key}' in {where}; {suggestion(key, list(fields))}")
        values[key] = _convert(hints[key], value, f"{where}.{key}", fields[key].metadata.get("range"))
    for name, field in fields.items():
        if name not in values and field.default is field.default_factory is dataclasses.MISSING:
            raise ValueError(f"{where} lacks '{name}'")
    return kind(**values)


def suggestion(word: str, known: list[str]) -> str:
    close = difflib.get_close_matches(word, known, n=1)
    return f"did you mean '{close[0]}'?" if close else f"choose from: {', '.join(known)}"


def _convert(hint: Any, value: Any, where: str, limits: tuple[float, float] | None) -> Any:
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return from_table(hint, value, where)
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is tuple:
        if not isinstance(value, list | tuple):
            raise ValueError(f"{where} must be a list")
        return tuple(_convert(arguments[0], item, f"{where}[{i}]", limits) for i, item in enumerate(value))
    if origin is dict:
        if not isinstance(value, dict):
            raise ValueError(f"{where} must be a table")
        return {key: _convert(arguments[1], item, f"{where}.{key}", limits) for key, item in value.items()}
    if hint is Any:
        return value
    if hint is float and type(value) is int:
        value = float(value)
    if type(value) is not hint:
        raise ValueError(f"{where} must be of type {hint.__name__}, not {value!r}")
    if limits and not limits[0] <= value <= limits[1]:
        raise ValueError(f"{where} is {value}; it must be from {limits[0]} to {limits[1]}")
    return value
