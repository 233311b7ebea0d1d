"""Room on disk for arrays that are too large to hold. It lies beside the cache, but is no cache:
nothing here is evicted, and nothing outlasts its use."""

import mmap
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np
from filelock import FileLock

from c2i.runtime.cache import cache_folder
from c2i.runtime.files import make_private
from c2i.runtime.memory import free_memory, size_in_words
from c2i_core.threads import workers

_MOST_HELD = 1e9  # Bytes of any one thing, however large the memory.
_ALIGNMENT = 64
_REMEDY = "Make room, or set C2I_CACHE to another folder."


def memory_budget() -> float:
    """The bytes above which something goes to disk."""
    return min(_MOST_HELD, free_memory() / 4)


def require_disk(needed: float, work: str) -> None:
    folder = next(folder for folder in cache_folder().parents if folder.exists())
    if needed > (free := shutil.disk_usage(folder).free):
        raise OSError(
            f"{work} needs about {size_in_words(needed)} of disk, and {size_in_words(free)} is "
            f"free in {folder}. {_REMEDY}"
        )


def spill_to_disk(arrays: Iterable[np.ndarray], count: int, work: str) -> list[np.ndarray]:
    """All `count` arrays: in memory up to the budget, and then mapped from a file."""
    arrays, kept, size, budget = iter(arrays), [], 0, memory_budget()
    for array in arrays:
        kept.append(array)
        size += array.nbytes
        if size > budget and len(kept) < count:
            require_disk(size / len(kept) * (count - len(kept)), work)
            return kept + _mapped(arrays)
    return kept


def empty_table(rows: int, columns: int) -> np.ndarray:
    """Float32, and mapped from a file if the budget would not hold one for each thread."""
    size = 4 * rows * columns
    if size * workers() <= memory_budget():
        return np.empty((rows, columns), np.float32)
    require_disk(size, f"A table of {rows:,} patches and {columns:,} images")
    with _nameless_file() as file:
        # A mapped page that finds the disk full kills the process, so the room is taken first.
        zeros = np.zeros(columns, np.float32)
        for _ in range(rows):
            _append(file, zeros)
        return np.ndarray((rows, columns), np.float32, mmap.mmap(file.fileno(), 0))


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """An empty folder that other machines can reach if they share the cache."""
    remove_abandoned()
    folder = _root() / uuid.uuid4().hex
    lock = _lock(folder)
    with ExitStack() as stack:
        with scratch_errors():
            make_private(_root())
            lock.acquire()
            stack.callback(_remove, folder, lock)
            folder.mkdir(mode=0o700)
        yield folder


def remove_abandoned() -> None:
    """A run holds its folder's lock, so a lock that can be had marks a run that was killed."""
    for folder in _root().glob("*/"):
        with suppress(OSError):  # A Timeout is one too.
            (lock := _lock(folder)).acquire(blocking=False)
            _remove(folder, lock)


@contextmanager
def scratch_errors() -> Iterator[None]:
    """For a block that writes scratch files."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        raise OSError(f"cannot write to {_root()}: {cause}. {_REMEDY}") from error


def _root() -> Path:
    return cache_folder().with_name("c2i-scratch")


def _lock(folder: Path) -> FileLock:
    return FileLock(folder.with_suffix(".lock"), thread_local=False)


def _remove(folder: Path, lock: FileLock) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    lock.release()
    with suppress(OSError):
        Path(lock.lock_file).unlink()


def _mapped(arrays: Iterable[np.ndarray]) -> list[np.ndarray]:
    with _nameless_file() as file:
        places = []
        for array in arrays:
            places.append((array.shape, array.dtype, file.tell()))
            _append(file, array)
            _append(file, np.zeros(-array.nbytes % _ALIGNMENT, np.uint8))
        content = mmap.mmap(file.fileno(), 0)
    return [np.ndarray(shape, dtype, content, offset) for shape, dtype, offset in places]


def _nameless_file() -> IO[bytes]:
    """The system frees it with the last array that maps it, even after a kill."""
    with scratch_errors():
        make_private(_root())
        return tempfile.TemporaryFile(dir=_root(), buffering=0)


def _append(file: IO[bytes], array: np.ndarray) -> None:
    rest = array.ravel().view(np.uint8)
    with scratch_errors():
        while len(rest):
            rest = rest[file.write(rest.data) :]
