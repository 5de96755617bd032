"""Where stages keep their results, and how their work is spread over cores or a cluster."""

import hashlib
import shutil
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import joblib
import numpy as np
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn
from safetensors.numpy import load_file, save_file
from threadpoolctl import threadpool_limits

from edgesv.arrays import Arrays
from edgesv.errors import EdgeSVError, require

T = TypeVar("T")


class Workers:
    """An ordered map. Results come back in the order of the tasks, so sums do not depend on who did the work."""

    def __init__(self, parallel: joblib.Parallel, progress: Progress, jobs: int) -> None:
        self._parallel, self._progress, self.jobs = parallel, progress, jobs

    def map(self, label: str, function: Callable[..., T], tasks: Sequence[tuple[Any, ...]]) -> Iterator[T]:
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


def _on_one_thread(function: Callable[..., T], *arguments: Any) -> T:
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


def fingerprint(*inputs: object) -> str:
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]


class Workspace:
    """A stage's folder is named after a hash of its inputs, so a rerun repeats only what changed or never finished."""

    def __init__(self, root: Path, workers: Workers) -> None:
        # It holds a decoded copy of people's voices.
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.root, self.workers = root.absolute(), workers

    def folder(self, name: str, inputs: Iterable[object], build: Callable[[Path], None]) -> Path:
        folder = self.root / f"{name}-{fingerprint(*inputs)}"
        if (folder / "done").exists():
            self.workers.say(f"{name}: already done")
            return folder
        self.workers.say(f"{name} ...")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        build(folder)
        (folder / "done").touch()
        return folder

    def arrays(self, name: str, inputs: Iterable[object], build: Callable[[Path], Arrays]) -> tuple[Arrays, str]:
        """A stage whose result is named arrays. Also returns a key for the inputs of later stages."""

        def save(folder: Path) -> None:
            arrays = {key: np.ascontiguousarray(array, np.float32) for key, array in build(folder).items()}
            save_file(arrays, folder / "result.safetensors")

        folder = self.folder(name, inputs, save)
        return load_file(folder / "result.safetensors"), folder.name
