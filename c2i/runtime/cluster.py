"""Running the same functions on this machine's cores, or on the workers of a Dask cluster.

A function and its items travel as files in the shared scratch folder, and Dask holds only their
names. Inputs are on disk, so a failed task can be retried. Results come back through Dask.
"""

import logging
import os
import pickle
import socket
import sys
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from c2i.runtime.cache import cache_folder
from c2i.runtime.context import changed, current, variable
from c2i.runtime.scratch import scratch_errors, scratch_folder
from c2i_core import __version__
from c2i_core.threads import Item, Result, on_one_core

PHOTOS_PER_TASK = 64

_WAITING_PER_THREAD = 4  # Tasks, which bounds the files and the results that wait.
_SECONDS_TO_CONNECT = 10
_SECONDS_WITHOUT_WORKERS = 30  # Enough for Dask to restart one that died.
_LOST = "the Dask scheduler was lost, or its client closed, or the work was cancelled"

_unpacking = threading.Lock()  # A function may be large, so a worker's threads share one copy.


@contextmanager
def on_cluster(client: Any) -> Iterator[None]:
    """Within the block, features, distance blocks and per-class fits run on Dask.

    The workers need this version of c2i, and the photos and the cache under the same paths.

    Args:
        client: a `distributed.Client`, which stays open, or a scheduler's address. None means
            this machine.
    """
    with ExitStack() as stack:
        if isinstance(client, str):
            client = stack.enter_context(_connected(client))
        if client is not None and not hasattr(client, "nthreads"):
            raise TypeError(f"on_cluster takes a Dask Client or an address, not {client!r}")
        stack.enter_context(changed(client=client))
        yield


def is_on_cluster() -> bool:
    return current().client is not None


def paths_for_workers(images: Sequence[Any]) -> Sequence[Any]:
    """Paths as the workers will find them, since each has its own working folder."""
    if not is_on_cluster():
        return images
    return [Path(i).absolute() if isinstance(i, str | os.PathLike) else i for i in images]


def require_shared(photo: str | os.PathLike[str]) -> None:
    """A photo that one worker cannot see must stop the work, and not pass for a damaged one."""
    if current().worker and not os.path.lexists(photo):
        raise OSError(
            f"{current().worker} cannot find {photo}: all machines need the photos under one path"
        )


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
        from distributed.utils import silence_logging_cmgr
    except ImportError:
        raise ImportError(
            'a cluster needs Dask: run pip install ".[cluster]" in a checkout of c2i'
        ) from None
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OSError(f"cannot reach a Dask scheduler at {address!r}: {error}") from error
    # Dask would log pages of tracebacks for a lost scheduler, beside the error that names it.
    with silence_logging_cmgr(logging.CRITICAL), client:
        yield client


def run_on_workers(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield `function(item)` for each item in order, computed by the cluster's workers."""
    return _submitted(current().client, function, items)


def _submitted(
    client: Any, function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    variables = {"C2I_CACHE": str(cache_folder().parent), "C2I_CACHE_GB": variable("C2I_CACHE_GB")}
    waiting: deque[tuple[Any, Path]] = deque()

    def first_result() -> Result:
        future, item = waiting[0]
        _wait(client, future, had_workers=threads > 0)
        result = future.result()
        waiting.popleft()
        item.unlink()
        return result

    with scratch_folder() as folder, _failures_in_words(), ExitStack() as stack:
        stack.callback(lambda: [future.release() for future, _ in waiting])
        if not (threads := _threads(client)):
            print("The cluster has no worker yet. Waiting for one.", file=sys.stderr)
        task = partial(_run, __version__, variables, _packed(function, folder))
        for item in (_packed(item, folder) for item in items):
            waiting.append((_open(client).submit(task, item, key=f"c2i-{item.stem}"), item))
            if len(waiting) > _WAITING_PER_THREAD * max(threads, 1):
                yield first_result()
                threads = _threads(client) or threads
        while waiting:
            yield first_result()


def _wait(client: Any, future: Any, *, had_workers: bool) -> None:
    """Wait until a task has ended. Dask itself would wait for ever once the last worker is lost."""
    last_seen = time.monotonic()
    while True:
        with suppress(TimeoutError):
            future.exception(timeout=1)
            return
        if _threads(client):
            had_workers, last_seen = True, time.monotonic()
        elif had_workers and time.monotonic() - last_seen > _SECONDS_WITHOUT_WORKERS:
            raise OSError(
                f"the cluster lost its last worker, and none came in {_SECONDS_WITHOUT_WORKERS} s: "
                "start one, and run this again"
            )


def _threads(client: Any) -> int:
    try:
        return sum(_open(client).nthreads().values())
    except (OSError, AttributeError) as error:  # A client that is reconnecting has no scheduler.
        raise OSError(_LOST) from error


def _open(client: Any) -> Any:
    if client.status != "running":
        raise OSError(_LOST)
    return client


@contextmanager
def _failures_in_words() -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker as error:
        raise OSError(
            "several workers in turn died on one task, probably for lack of memory: give each "
            "more, or fewer threads"
        ) from error
    except (CancelledError, CommClosedError) as error:
        raise OSError(_LOST) from error


def _packed(value: object, folder: Path) -> Path:
    import cloudpickle  # It comes with Dask, and takes local functions too.

    path = folder / f"{uuid.uuid4().hex}.pickle"
    with scratch_errors(), path.open("wb") as file:
        cloudpickle.dump(value, file, protocol=5)
    return path


def _run(version: str, variables: dict[str, str], function: Path, item: Path) -> Any:
    """A task, as a worker runs it."""
    worker = f"the worker on {socket.gethostname()}"
    if version != __version__:
        raise ValueError(f"{worker} has c2i {__version__}, but this machine has {version}")
    if not os.access(item, os.R_OK):
        raise OSError(
            f"{worker} cannot read {item.parents[1]}: set C2I_CACHE to a folder that all machines "
            "share under one path, and run the workers as the same user"
        )

    def call() -> Any:
        with changed(worker=worker, variables=variables):
            with _unpacking:
                unpacked = _function(function)
            return unpacked(_unpacked(item))

    return on_one_core(call)


def _unpacked(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)


_function = lru_cache(maxsize=1)(_unpacked)
