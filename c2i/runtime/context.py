"""Where and how the calling thread works: the runtime's only state, and its variables."""

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any


@dataclass(frozen=True)
class Context:
    client: Any = None  # Dask's, within `on_cluster`.
    caches: bool = True  # False within `uncached`.
    # While a cluster's worker runs a task: that worker in words, and its client's C2I_ variables.
    worker: str = ""
    variables: Mapping[str, str] = field(default_factory=dict)


_context: ContextVar[Context] = ContextVar("c2i")


def current() -> Context:
    return _context.get(Context())


@contextmanager
def changed(**fields: Any) -> Iterator[None]:
    """Change the context for a block. Other threads keep theirs, as a worker's must."""
    token = _context.set(replace(current(), **fields))
    try:
        yield
    finally:
        _context.reset(token)


def uncached() -> AbstractContextManager[None]:
    """Within the block, no features are added to the cache, and distances bypass it altogether."""
    return changed(caches=False)


def variable(name: str) -> str:
    """Return an environment variable. On a cluster's worker, the client's takes its place."""
    return current().variables.get(name, os.environ.get(name, ""))


def gigabytes_setting(name: str) -> float | None:
    """The bytes that a variable gives, if it is set."""
    if not (text := variable(name).strip()):
        return None
    with suppress(ValueError):
        if float(text) > 0:
            return float(text) * 1e9
    raise ValueError(f"{name} must be a number of gigabytes above 0, such as 8, not {text!r}")
