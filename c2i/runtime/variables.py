"""The C2I_ environment variables. On a cluster's worker, the client's take their place."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar

_overrides: ContextVar[Mapping[str, str] | None] = ContextVar("overrides", default=None)


def variable(name: str) -> str:
    return (_overrides.get() or {}).get(name, os.environ.get(name, ""))


def gigabytes_setting(name: str) -> float | None:
    """The bytes that a variable gives, if it is set."""
    if not (text := variable(name).strip()):
        return None
    with suppress(ValueError):
        if float(text) > 0:
            return float(text) * 1e9
    raise ValueError(f"{name} must be a number of gigabytes above 0, such as 8, not {text!r}")


@contextmanager
def overridden(values: Mapping[str, str]) -> Iterator[None]:
    """On this thread alone, since a worker may serve several clients."""
    token = _overrides.set(values)
    try:
        yield
    finally:
        _overrides.reset(token)
