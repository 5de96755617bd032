"""How work is spread over cores or a cluster."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import joblib
import numpy as np
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn
from threadpoolctl import threadpool_limits

from edgesv.arrays import Arrays
from edgesv.errors import EdgeSVError, require


class Workers:
    """An ordered map. Results come back in the order of the tasks, so sums do not depend on who did the work."""

    def __init__(self, parallel: joblib.Parallel, progress: Progress, jobs: int) -> None:
        self._parallel, self._progress, self.jobs = parallel, progress, jobs

    def map[T](self, label: str, function: Callable[..., T], tasks: Sequence[tuple[Any, ...]]) -> Iterator[T]:
        # A few tasks at a time, so that finished results cannot pile up in memory.
        batch = 8 * self.jobs
        with self.bar(label, len(tasks)) as advance:
            for at in range(0, len(tasks), batch):
                calls = (joblib.delayed(_on_one_thread)(function, *task) for task in tasks[at : at + batch])
                for result in self._parallel(calls):
                    advance()
                    yield result

    def sum(self, label: str, function: Callable[..., Arrays], tasks: Sequence[tuple[Any, ...]]) -> Arrays:
        totals: Arrays = {}
        for part in self.map(label, function, tasks):
            for name, array in part.items():
                totals[name] = totals[name] + array if name in totals else array.astype(np.float64)
        return totals

    @contextmanager
    def bar(self, label: str, total: int) -> Iterator[Callable[[], None]]:
        task = self._progress.add_task(label, total=total)
        try:
            yield lambda: self._progress.advance(task)
        finally:
            self._progress.remove_task(task)

    def say(self, message: str) -> None:
        self._progress.console.print(message, markup=False, highlight=False, soft_wrap=True)


def _on_one_thread[T](function: Callable[..., T], *arguments: Any) -> T:
    with threadpool_limits(1):
        return function(*arguments)


@contextmanager
def start_workers(jobs: int | None = None, scheduler: str | None = None) -> Iterator[Workers]:
    with ExitStack() as stack:
        jobs = jobs or joblib.cpu_count()
        if scheduler:
            distributed = require("distributed", "cluster", "--scheduler")
            try:
                client = stack.enter_context(distributed.Client(scheduler, timeout=10))
            except (OSError, ValueError) as error:
                raise EdgeSVError(f"no Dask scheduler answers at {scheduler}: {error}") from error
            stack.enter_context(joblib.parallel_config(backend="dask"))
            jobs = max(2, sum(client.nthreads().values()))
        # joblib renews a worker whose memory has grown, which loses nothing, but warns.
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "A worker stopped")
        columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
        console = Console(stderr=True)
        progress = stack.enter_context(Progress(*columns, console=console, disable=not console.is_terminal))
        yield Workers(stack.enter_context(joblib.Parallel(jobs, max_nbytes=None)), progress, jobs)
