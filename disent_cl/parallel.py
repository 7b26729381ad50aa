"""Threads for kernels that release the interpreter lock."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def core_ids() -> frozenset[int]:
    """The cores that this process may run on. macOS has no such limit."""
    if hasattr(os, "sched_getaffinity"):
        return frozenset(os.sched_getaffinity(0))
    return frozenset(range(os.cpu_count() or 1))


def allowed_cores() -> int:
    return len(core_ids())


def num_cores() -> int:
    """This process's share of the machine."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(allowed_cores(), int(limit))) if limit.isdigit() else allowed_cores()


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    pool = ThreadPoolExecutor(num_cores())
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)


def solving() -> AbstractContextManager[object]:
    """For iterative fits. NumPy's, SciPy's and OpenMP's own threads would slow each other down."""
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1)


def solver_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    with solving():
        return thread_map(function, items)


def prefetch(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, but prepares the next result while the caller uses this one."""
    with ThreadPoolExecutor(1) as pool:
        ready = None
        for item in items:
            following = pool.submit(function, item)
            if ready is not None:
                yield ready.result()
            ready = following
        if ready is not None:
            yield ready.result()
