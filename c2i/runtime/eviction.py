"""Keeping the cache within its size limit, by removing what has gone unused longest."""

import os
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from c2i.runtime.context import gigabytes_setting
from c2i.runtime.files import is_abandoned
from c2i.runtime.memory import size_in_words

DEFAULT_LIMIT = 20e9
# A collection points at the scenes' files, and older receipts of `c2i tag` cannot be made again.
_KEPT = ("scenes", "outputs")
_SLACK = 0.05  # The share of the limit that a process writes between two looks at the total.

_started = time.time()
_lock = threading.Lock()
_allowances: dict[tuple[Path, float], float] = {}


def cache_limit() -> float:
    return gigabytes_setting("C2I_CACHE_GB") or DEFAULT_LIMIT


def note_written(folder: Path, size: int) -> None:
    """Trim at a process's first entry, and then whenever it has written enough to matter."""
    limit = cache_limit()
    with _lock:
        left = _allowances.get((folder, limit), 0) - size
        if left < 0:
            left = _SLACK * limit
            _trim(folder, limit - left)
        _allowances[folder, limit] = left


def files_in(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Another process may remove any of them meanwhile."""
    for parent, _, names in os.walk(folder):
        for path in (f"{parent}{os.sep}{name}" for name in names):
            with suppress(OSError):
                yield path, os.stat(path)  # noqa: PTH116  A Path for each would triple the time.


def _trim(folder: Path, goal: float) -> None:
    files = sorted(files_in(folder), key=lambda file: file[1].st_mtime_ns)
    total = sum(facts.st_size for _, facts in files)
    kept = tuple(f"{folder / section}{os.sep}" for section in _KEPT)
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
    if lost_own:
        warnings.warn(
            f"the cache is full at {size_in_words(cache_limit())}, so some work will be done "
            "twice: set C2I_CACHE_GB higher",
            stacklevel=1,
        )
