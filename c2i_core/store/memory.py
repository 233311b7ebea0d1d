"""Refusing work that the memory cannot hold, before the system kills the process for it."""

from contextlib import suppress
from pathlib import Path

import psutil

from c2i_core.store.variables import gigabytes_setting

_CGROUP = Path("/sys/fs/cgroup")
# For cgroup v2 and v1: a container's limit, its counters, and the one that it cannot give back.
_CONTAINER_FILES = [
    ("memory.max", "memory.stat", "anon"),
    ("memory/memory.limit_in_bytes", "memory/memory.stat", "total_rss"),
]
_NEGLIGIBLE = 1_000_000  # Not worth asking the system.


def require_memory(needed: float, work: str, remedy: str) -> None:
    """`needed` is in bytes, beyond what the process already holds."""
    if needed > _NEGLIGIBLE and needed > (free := free_memory()):
        raise MemoryError(
            f"{work} needs about {size_in_words(needed)} of memory, and {size_in_words(free)} is "
            f"free. {remedy} To try all the same, set C2I_MEMORY_GB higher."
        )


def free_memory() -> float:
    chosen = gigabytes_setting("C2I_MEMORY_GB")
    if chosen is not None:
        return chosen
    free = psutil.virtual_memory().available
    for limit, counters, held in _CONTAINER_FILES:
        with suppress(OSError, ValueError, KeyError):  # No container, or one without a limit.
            words = (_CGROUP / counters).read_text(encoding="ascii").split()
            used = int(words[words.index(held) + 1])
            free = min(free, int((_CGROUP / limit).read_text(encoding="ascii")) - used)
    return free


def size_in_words(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"
