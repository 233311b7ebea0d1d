"""One way to use every core without oversubscribing them."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  Loads SciPy's own BLAS, so that the controller finds it too.
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORKER_NAME = "c2i-worker"


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


@cache
def workers() -> int:
    """The cores that this process may use. joblib and Dask set the variable for their workers."""
    chosen = os.environ.get("OMP_NUM_THREADS", "")
    return min(cpu_count(), int(chosen)) if chosen.isdecimal() and int(chosen) else cpu_count()


def in_worker() -> bool:
    return threading.current_thread().name.startswith(_WORKER_NAME)


def single_threaded_blas() -> AbstractContextManager[Any]:
    """Keep BLAS on the calling thread, which is faster for small matrices."""
    return nullcontext() if in_worker() else _controller().limit(limits=1, user_api="blas")


def on_one_core(function: Callable[[], Result]) -> Result:
    """Call `function` with every thread pool, ours and the libraries', held to one thread."""

    def limited() -> Result:
        with ThreadpoolController().limit(limits=1):
            return function()

    with ThreadPoolExecutor(1, thread_name_prefix=_WORKER_NAME) as pool:
        return pool.submit(limited).result()


def thread_map(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    on_each: Callable[[], object] = lambda: None,
) -> list[Result]:
    """`function(item)` for every item, on a thread per core. A nested call stays on its thread.

    However the call ends, no thread outlives it.
    """

    def collect(results: Iterator[Result]) -> list[Result]:
        collected = []
        for result in results:
            collected.append(result)
            on_each()
        return collected

    if in_worker() or len(items) < 2:
        return collect(map(function, items))
    with single_threaded_blas():
        pool = ThreadPoolExecutor(workers(), thread_name_prefix=_WORKER_NAME)
        try:
            return collect(pool.map(function, items))
        finally:
            pool.shutdown(cancel_futures=True)
