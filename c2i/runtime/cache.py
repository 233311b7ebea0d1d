"""The disk cache: arrays filed under a digest of everything that they depend on.

Above its limit, the entries that were used longest ago are removed.
"""

import hashlib
import os
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from c2i.runtime.context import gigabytes_setting, variable
from c2i.runtime.files import is_abandoned, make_private, replacing
from c2i.runtime.memory import size_in_words
from c2i_core.arrays import digest

# All entries lie in this subfolder, so clearing never touches other files in $C2I_CACHE.
LAYOUT = "c2i-v1"
CATALOGUE = Path("index", "catalogue.sqlite")  # That of the `Store`.

Arrays = dict[str, np.ndarray]

_DEFAULT_LIMIT = 20e9
# A collection points at the scenes' files, and older receipts of `c2i tag` cannot be made again.
# Without its catalogue, all of the store would be lost at once.
_KEPT = (f"scenes{os.sep}", f"outputs{os.sep}", str(CATALOGUE))
_SLACK = 0.05  # The share of the limit that a process writes between two looks at the total.

_started = time.time()
_reported: set[tuple[Path, float]] = set()  # The caches that were said to be full, with their size.
_lock = threading.Lock()
_allowances: dict[tuple[Path, float], float] = {}


def cached(
    section: str, key: str, compute: Callable[[], Arrays], *, required: bool = True
) -> Arrays:
    """Return the entry under `key`, computing and storing it if need be.

    Unless the cache is `required`, one that cannot be written is no error.
    """
    path = entry_path(section, key)
    arrays = read_entry(path)
    if arrays is None:
        arrays = compute()
        with nullcontext() if required else suppress(OSError):
            write_entry(path, arrays)
    return arrays


def entry_path(section: str, key: str) -> Path:
    return cache_folder() / section / f"{key}.npz"


def read_entry(path: Path, *names: str) -> Arrays | None:
    """The named arrays of an entry, or all of them. None if it is missing or damaged."""
    try:
        with path.open("rb") as file, np.load(file) as entry:
            arrays = {name: entry[name] for name in names or entry.files}
    except FileNotFoundError:
        return None
    except Exception:  # zipfile and NumPy raise nearly every kind on a damaged file.
        with suppress(OSError):
            path.unlink()
        return None
    with suppress(OSError):
        os.utime(path)  # Eviction goes by this time.
    return arrays


def write_entry(path: Path, arrays: dict[str, Any]) -> None:
    private_cache_folder()
    try:
        with replacing(path) as partial, partial.open("wb") as file:
            np.savez(file, **arrays)
            size = file.tell()
    except OSError as error:
        # Another process has cleared the cache, or on Windows has this same entry open.
        if isinstance(error.__cause__, FileNotFoundError | FileExistsError) or path.is_file():
            return
        raise cannot_write(error.__cause__ or error) from error
    note_written(size)


def cannot_write(cause: BaseException) -> OSError:
    """Return the error for a cache that cannot be written."""
    return OSError(
        f"cannot write to the cache in {cache_folder()}: "
        f"{getattr(cause, 'strerror', None) or cause}. "
        "Make room, or set C2I_CACHE to another folder."
    )


def cache_folder() -> Path:
    chosen = variable("C2I_CACHE")
    return (Path(chosen).expanduser() if chosen else user_cache_path("c2i")).absolute() / LAYOUT


def private_cache_folder() -> Path:
    """Return the cache's folder, made if need be, and closed to other users."""
    folder = cache_folder()
    with suppress(OSError):  # Writing to it will say what is wrong.
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        make_private(folder)
    return folder


def file_digest(path: Path) -> str:
    """A key for a file's content, which is never held in memory whole."""
    with path.open("rb") as file:
        return digest(hashlib.file_digest(file, "sha256").digest())


def is_cacheable(maker: object) -> bool:
    """Whether the results of this extractor or model may be cached: only if its class is c2i's.

    Keys hold names and parameters, not code. A user's subclass may compute something else than
    its parent does, or than it did itself before an edit.
    """
    return type(maker).__module__.startswith(("c2i.", "c2i_core."))


# Keeping the cache within its limit.


def cache_limit() -> float:
    return gigabytes_setting("C2I_CACHE_GB") or _DEFAULT_LIMIT


def section_sizes() -> dict[str, int]:
    """Bytes on disk for each kind of entry."""
    return {
        section.name: sum(facts.st_size for _, facts in _files_in(section))
        for section in sorted(cache_folder().glob("*"))
    }


def clear_cache() -> None:
    """Remove every entry. A running job goes on, and what it writes meanwhile may stay."""
    for parent, _, names in os.walk(cache_folder(), topdown=False):
        for name in names:
            Path(parent, name).unlink(missing_ok=True)
        with suppress(OSError):  # A running job has written to it again.
            Path(parent).rmdir()


def note_written(size: int) -> None:
    """Trim at a process's first entry, and then whenever it has written enough to matter."""
    folder, limit = cache_folder(), cache_limit()
    with _lock:
        left = _allowances.get((folder, limit), 0) - size
        if left < 0:
            left = _SLACK * limit
            _trim(folder, limit - left)
        _allowances[folder, limit] = left


def _trim(folder: Path, goal: float) -> None:
    """Remove the entries that were used longest ago, until `goal` bytes are left."""
    files = sorted(_files_in(folder), key=lambda file: file[1].st_mtime_ns)
    total = sum(facts.st_size for _, facts in files)
    kept = tuple(f"{folder}{os.sep}{start}" for start in _KEPT)
    lost_own = False
    for path, facts in files:
        if path.endswith(".partial"):
            unwanted = is_abandoned(facts)
        else:
            unwanted = total > goal and not path.startswith(kept)
        if unwanted:
            with suppress(OSError):
                Path(path).unlink(missing_ok=True)
                total -= facts.st_size
                lost_own |= facts.st_mtime > _started
    if lost_own and (folder, goal) not in _reported:
        _reported.add((folder, goal))
        warnings.warn(
            f"the cache is full at {size_in_words(cache_limit())}, so some work will be done "
            "twice: set C2I_CACHE_GB higher",
            stacklevel=1,
        )


def _files_in(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Yield each file under a folder, unless another process has removed it meanwhile."""
    for parent, _, names in os.walk(folder):
        for path in (f"{parent}{os.sep}{name}" for name in names):
            with suppress(OSError):
                yield path, os.stat(path)  # noqa: PTH116  A Path for each would triple the time.
