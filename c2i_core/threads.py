"""One way to use every core without oversubscribing them."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, TypeVar

import psutil
import scipy.linalg  # noqa: F401  Loads SciPy's own BLAS, so that the controller finds it too.
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORKER_NAME = "c2i-worker"

_limit_lock = threading.Lock()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def workers() -> int:
    """The cores that this process may use. joblib and Dask set the variable for their workers."""
    # As the process was started: a local Dask cluster later sets it to 1 in its client too.
    chosen = psutil.Process().environ().get("OMP_NUM_THREADS", "")
    return min(cpu_count(), int(chosen)) if chosen.isdecimal() and int(chosen) else cpu_count()


def in_worker() -> bool:
    return threading.current_thread().name.startswith(_WORKER_NAME)


def single_threaded_blas() -> AbstractContextManager[Any]:
    """Keep BLAS on the calling thread, which is faster for small matrices."""
    if in_worker():
        return nullcontext()
    # The limit is the whole process's. One that began under another's would restore that for good.
    with _limit_lock:
        limited = all(pool["num_threads"] == 1 for pool in _blas().info())
        return nullcontext() if limited else _blas().limit(limits=1)


def on_one_core(function: Callable[[], Result]) -> Result:
    """Call `function` with every thread pool, ours and the libraries', held to one thread."""

    def limited() -> Result:
        with ThreadpoolController().select(user_api="openmp").limit(limits=1):
            return function()

    with single_threaded_blas(), ThreadPoolExecutor(1, thread_name_prefix=_WORKER_NAME) as pool:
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
