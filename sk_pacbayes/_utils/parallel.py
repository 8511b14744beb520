"""Running tasks through joblib and showing their progress. No result depends on where they run."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from joblib import parallel_config
from joblib.parallel import get_active_backend
from numpy.typing import NDArray
from sklearn.utils.parallel import Parallel, delayed

from sk_pacbayes._utils.rows import chunks, take

Result = TypeVar("Result")
_SECONDS_BETWEEN_LINES = 1.0


class Progress:
    """One stage of a fit, on standard error: a bar if tqdm is installed, and else plain lines.

    It is a context manager. ``total`` is None where it is not known.
    """

    def __init__(self, name: str, total: int | None, unit: str, *, enabled: bool) -> None:
        self.name = name
        self.total = total
        self.unit = unit
        self.enabled = enabled
        self._done = 0
        self._bar: Any = None

    def __enter__(self) -> "Progress":
        if self.enabled:
            try:
                from tqdm import tqdm
            except ImportError:
                self._print()
            else:
                self._bar = tqdm(desc=self.name, total=self.total, unit=f" {self.unit}")
        return self

    def advance(self, count: int = 1) -> None:
        self._done += count
        if self._bar is not None:
            self._bar.update(count)
        elif self.enabled and time.monotonic() - self._printed_at > _SECONDS_BETWEEN_LINES:
            self._print()

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.close()
        elif self.enabled:
            self._print()

    def _print(self) -> None:
        total = "" if self.total is None else f"/{self.total}"
        print(f"{self.name}: {self._done}{total} {self.unit}", file=sys.stderr, flush=True)
        self._printed_at = time.monotonic()


@dataclass
class _Batch:
    """Work for one worker.

    dask scatters a large array that is a task's own argument, and loses it if its worker dies.
    Inside this wrapper it stays with the scheduler, which hands it to another worker.
    """

    function: Callable[..., Any]
    shared: Any
    inputs: Iterable[Any]
    combine: Callable[[Any, Any], Any] | None

    def results(self) -> list[Any]:
        results = (self.function(self.shared, each) for each in self.inputs)
        return list(results) if self.combine is None else [reduce(self.combine, results)]


def _work(batch: _Batch) -> list[Any]:
    with parallel_config(backend="sequential"):  # the outer loop uses every core already
        return batch.results()


@dataclass(frozen=True)
class Workers:
    """The workers that ``n_jobs`` and the active joblib backend give, and where progress goes."""

    n_jobs: int | None = None
    verbose: int = 0

    def count(self, prefer: str = "threads") -> int:
        backend = get_active_backend(prefer=prefer)[0]
        n_jobs = get_active_backend()[1] if self.n_jobs is None else self.n_jobs
        if n_jobs is None:
            n_jobs = backend.default_n_jobs
        if n_jobs == 1:
            return 1
        if not backend.nesting_level:
            return max(1, int(backend.effective_n_jobs(n_jobs)))
        # Inside another parallel loop. loky tells each worker its share of the cores here.
        share = os.environ.get("OMP_NUM_THREADS", "")
        return max(1, min(backend.effective_n_jobs(n_jobs), int(share) if share.isdigit() else 1))

    def in_threads(self, prefer: str = "threads") -> bool:
        return bool(getattr(get_active_backend(prefer=prefer)[0], "uses_threads", False))

    def stage(self, name: str, total: int | None, unit: str) -> Progress:
        return Progress(name, total, unit, enabled=self.verbose > 0)

    def map(
        self,
        function: Callable[[Any, Any], Result],
        shared: Any,
        items: Sequence[Any],
        *,
        load: Callable[[Any], Any] = lambda item: item,
        combine: Callable[[Result, Result], Result] | None = None,
        prefer: str = "threads",
        done: Callable[[Any], object] = lambda item: None,
    ) -> Iterator[Result]:
        """Yield ``function(shared, load(item))`` for the items, in order.

        Threads take one item at a time. A process takes a whole run of items, so that ``shared``
        travels to it once; it merges their results with ``combine``, if that is given.
        ``done`` is called with each item that is finished.
        """
        count = min(self.count(prefer), len(items)) if len(items) > 1 else 1
        if count == 1:
            for item in items:
                yield function(shared, load(item))
                done(item)
            return
        backend = get_active_backend(prefer=prefer)[0]
        pieces = len(items) if self.in_threads(prefer) else count
        edges = [len(items) * piece // pieces for piece in range(pieces + 1)]
        runs = [items[part] for part in map(slice, edges, edges[1:])]
        streams = getattr(backend, "supports_return_generator", False)
        parallel = Parallel(
            count, prefer=prefer, batch_size=1, return_as="generator" if streams else "list"
        )
        batches = (_Batch(function, shared, list(map(load, run)), combine) for run in runs)
        for results, run in zip(parallel(map(delayed(_work), batches)), runs, strict=True):
            yield from results
            for item in run:
                done(item)

    def in_chunks(
        self,
        function: Callable[[Any, Any], NDArray[Any]],
        model: Any,
        X: Any,
        width: int,
        beside: NDArray[Any] | None = None,
    ) -> NDArray[Any]:
        """Call ``function(model, chunk)`` on each chunk of ``X``, and join the results.

        ``width`` is the number of cells that the work makes from each row. ``beside`` has an entry
        for each row. If it is given, a chunk is a pair of some rows and their entries.
        """
        parts = chunks(X, X.shape[0], width)

        def load(part: slice) -> Any:
            rows = X if len(parts) == 1 else take(X, part)
            return rows if beside is None else (rows, beside[part])

        # Filling one array as the results arrive takes half the memory of concatenating them.
        results = self.map(function, model, parts, load=load)
        first = next(results)
        whole = np.empty((X.shape[0], *first.shape[1:]), first.dtype)
        whole[parts[0]] = first
        for part, result in zip(parts[1:], results, strict=True):
            whole[part] = result
        return whole
