"""One way to use every core, without oversubscribing them or letting their number change a result.

BLAS and OpenMP round differently as they cut a sum into more parts. So they are held to one
thread, and the cores work side by side on whole items, such as images or classes.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ContextDecorator, ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

import psutil
import scipy.linalg  # noqa: F401  Loads SciPy's own BLAS, so that the controller finds it too.
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_this_thread = threading.local()


class SharedSetting(ContextDecorator):
    """A setting of the whole process, which holds from the first thread in to the last one out.

    If each thread set and restored it, one would undo it under another, or restore it for good.
    """

    def __init__(self, setting: Callable[[], AbstractContextManager[Any]]) -> None:
        self._setting, self._users = setting, 0
        self._lock, self._active = threading.Lock(), ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._active.enter_context(self._setting())
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._active.close()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _limit_blas(limits: Any) -> None:
    """Set BLAS's threads, and leave any other thread free to set them next."""
    _blas().limit(limits=limits)
    # threadpoolctl reserves OpenBLAS for the thread that limited it, until a context of its ends.
    with _blas().limit(limits=None):
        pass


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    before = _blas().info()
    _limit_blas(1)
    try:
        yield
    finally:
        _limit_blas(before)


# A context or a decorator, for any code whose matrix products reach a result.
single_threaded_blas = SharedSetting(_one_blas_thread)


def _pool(size: int) -> ThreadPoolExecutor:
    """Threads for use within `single_threaded_blas`. MKL's limit must be set on each of them."""

    def start_worker() -> None:
        _this_thread.is_worker = True
        _limit_blas(1)

    return ThreadPoolExecutor(size, "c2i-worker", initializer=start_worker)


@cache
def workers() -> int:
    """The cores that this process may use. joblib and Dask set the variable for their workers."""
    # As the process was started: a local Dask cluster later sets it to 1 in its client too.
    chosen = psutil.Process().environ().get("OMP_NUM_THREADS", "")
    return min(cpu_count(), int(chosen)) if chosen.isdecimal() and int(chosen) else cpu_count()


def in_worker() -> bool:
    """Whether this thread is one of a pool's, so that all cores are in use already."""
    return getattr(_this_thread, "is_worker", False)


def single_threaded_openmp() -> AbstractContextManager[Any]:
    """Keep scikit-learn's compiled loops, such as k-means, on the calling thread."""
    return ThreadpoolController().select(user_api="openmp").limit(limits=1)


def on_one_core(function: Callable[[], Result]) -> Result:
    """Call `function` with every thread pool, ours and the libraries', held to one thread."""

    def limited() -> Result:
        with single_threaded_openmp():
            return function()

    with single_threaded_blas, _pool(1) as pool:
        return pool.submit(limited).result()


@single_threaded_blas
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
    pool = _pool(workers())
    try:
        return collect(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)
