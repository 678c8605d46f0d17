"""Using the machine's cores: threads for chunks of one array, an executor for independent jobs."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from armful.core.errors import InputError, require, require_whole
from armful.core.progress import Progress

T = TypeVar("T")

_WORTH_PROCESSES = 3.0  # Seconds of work left.
_lock = threading.Lock()
_held: list[tuple[Any, int]] = []


# glibc hands freed arrays back to the system, and each new temporary then costs its page faults again: that can be
# half of a hot loop's time. Freeing one untouched block raises the size up to which it keeps them (see mallopt(3)).
np.empty(30_000_000, np.uint8)


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  # SciPy brings a BLAS of its own, which must be loaded to be found.

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded_blas() -> Iterator[int]:
    """Hold BLAS to one thread, and yield how many it had.

    NumPy and SciPy each spin a thread pool of their own, and the two slow each other several times over on small
    matrices. The count follows `OMP_NUM_THREADS` and `threadpoolctl`, so those limit this package too.
    """
    with _lock:
        if _held:
            _held.append(_held[0])
        else:
            threads = max((library.num_threads for library in _blas().lib_controllers), default=1)
            _held.append((_blas().limit(limits=1), threads))
        limiter, threads = _held[0]
    try:
        yield threads
    finally:
        with _lock:
            _held.pop()
            if not _held:
                limiter.restore_original_limits()


def each_chunk(work: Callable[[slice], None], length: int, size: int) -> None:
    """Run `work` on consecutive slices of `size` that cover `length`, on all cores if there are several slices."""
    size = max(size, 1)
    chunks = [slice(start, min(start + size, length)) for start in range(0, length, size)]

    def run(share: Sequence[slice]) -> None:
        for chunk in share:
            work(chunk)

    if len(chunks) < 4:
        return run(chunks)
    with single_threaded_blas() as threads, ThreadPoolExecutor(threads) as pool:
        list(pool.map(run, [chunks[start::threads] for start in range(threads)]))
    return None


@contextmanager
def as_executor(workers: Any) -> Iterator[Executor]:
    """A `concurrent.futures` executor from one, from a number of processes, a Dask client or a scheduler's address."""
    if isinstance(workers, int):
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context

        require_whole("the number of processes", workers)
        with ProcessPoolExecutor(workers, get_context("spawn"), initializer=_one_thread) as pool:
            yield pool
    elif isinstance(workers, str):
        with _dask_client(workers) as client, as_executor(client) as executor:
            yield executor
    elif hasattr(workers, "get_executor"):
        yield workers.get_executor(pure=False)
    else:
        require(hasattr(workers, "submit"), f"executor must be an Executor, a Dask client or an address: {workers!r}")
        yield workers


def _one_thread() -> None:
    _blas().limit(limits=1)


def _dask_client(address: str) -> Any:
    from importlib.util import find_spec

    require(find_spec("distributed"), "a Dask scheduler needs the extra dask: pip install '.[dask]'")
    from distributed import Client

    try:
        return Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error


def run_jobs(work: Callable[[Any], T], jobs: Sequence[Any], workers: Any, progress: Progress | None) -> list[T]:
    """`work(job)` for each job, in order: here, or on `workers` (see `as_executor`).

    With `workers=0` the jobs start here, and move to a process for each core once that is seen to pay.
    """
    done: list[T] = []

    def collect(results: Iterable[T]) -> None:
        for result in results:
            done.append(result)
            if progress:
                progress(len(done), len(jobs))

    if progress:
        progress(0, len(jobs))
    start = time.monotonic()
    while workers in (None, 0, 1) and len(done) < len(jobs):
        collect([work(jobs[len(done)])])
        left, spent = len(jobs) - len(done), time.monotonic() - start
        if workers == 0 and left > 1 and spent > 0.5 and spent / len(done) * left > _WORTH_PROCESSES:
            with single_threaded_blas() as cores:
                workers = min(cores, left)
    if len(done) < len(jobs):
        with as_executor(workers) as executor:
            collect(executor.map(work, jobs[len(done) :]))
    return done
