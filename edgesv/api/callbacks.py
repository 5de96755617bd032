"""How a Verifier calls a program, and keeps its threads apart."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Concatenate

from edgesv.errors import EdgeSVError

NEVER_AWAITED = "a callback is never awaited, so it cannot be `async def`; use edgesv.aio.events"


def checked_callback[C](callback: C) -> C:
    if inspect.iscoroutinefunction(callback):
        raise EdgeSVError(NEVER_AWAITED)
    return callback


def call(callback: Callable[..., object] | None, *arguments: object) -> None:
    """A lambda can hide a coroutine until it is called."""
    if callback and inspect.iscoroutine(result := callback(*arguments)):
        result.close()
        raise EdgeSVError(NEVER_AWAITED)


def exclusive[**P](method: Callable[Concatenate[Any, P], None]) -> Callable[Concatenate[Any, P], None]:
    """Under its object's `_lock`."""

    @functools.wraps(method)
    def locked(self: Any, /, *arguments: P.args, **options: P.kwargs) -> None:
        with self._lock:
            method(self, *arguments, **options)

    return locked
