"""Refusing work that the memory cannot hold, before the system kills the process for it."""

from collections.abc import Iterator
from contextlib import suppress
from math import inf
from pathlib import Path

import psutil

from c2i.runtime.context import gigabytes_setting

_CGROUP = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
# For cgroup v2 and v1, by controller: the limit's file, and the counter that cannot be given back.
_LIMIT_FILES = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}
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
    return min(psutil.virtual_memory().available, *_room_in_cgroups(), _room_in_address_space())


def _room_in_cgroups() -> Iterator[int]:
    """What each limit leaves. A container sets one on the root, and Slurm or systemd on the
    process's own group or one above it."""
    own: dict[str, str] = {}
    with suppress(OSError):
        for line in _OWN_CGROUPS.read_text(encoding="utf-8").splitlines():
            _, controllers, group = line.split(":", 2)
            own |= dict.fromkeys(controllers.split(","), group)
    for controller, (limit, counter) in _LIMIT_FILES.items():
        inner = Path(own.get(controller, "").lstrip("/"))
        for folder in (_CGROUP / controller / level for level in (inner, *inner.parents)):
            with suppress(OSError, ValueError):  # There is no such group, or it has no limit.
                words = (folder / "memory.stat").read_text(encoding="ascii").split()
                used = int(words[words.index(counter) + 1])
                yield int((folder / limit).read_text(encoding="ascii")) - used


def _room_in_address_space() -> float:
    """What `ulimit -v` leaves."""
    if not hasattr(psutil, "RLIMIT_AS"):
        return inf
    process = psutil.Process()
    limit = process.rlimit(psutil.RLIMIT_AS)[0]
    return inf if limit == psutil.RLIM_INFINITY else limit - process.memory_info().vms


def size_in_words(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"
