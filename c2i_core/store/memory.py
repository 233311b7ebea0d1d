"""Refusing work that the memory cannot hold, before the system kills the process for it."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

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


def gigabytes_setting(name: str) -> float | None:
    """The bytes that an environment variable gives, if it is set."""
    if not (text := os.environ.get(name, "").strip()):
        return None
    with suppress(ValueError):
        if float(text) > 0:
            return float(text) * 1e9
    raise ValueError(f"{name} must be a number of gigabytes above 0, such as 8, not {text!r}")


def size_in_words(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"
