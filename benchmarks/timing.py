"""Timing rivals against each other, and measuring a whole command."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import psutil

_SECONDS_BETWEEN_LOOKS = 0.2
_SECONDS_TO_SETTLE = 0.3  # A library's idle threads spin for a while, and would slow the next.


class Timed(NamedTuple):
    seconds: float
    answer: Any


def race(rivals: Mapping[str, Callable[[], Any]], rounds: int = 5) -> dict[str, Timed]:
    """Each one's best time. They take turns, so a slow spell of the machine hits all alike."""
    best: dict[str, Timed] = {}
    for _ in range(rounds):
        for name, work in rivals.items():
            time.sleep(_SECONDS_TO_SETTLE)
            started = time.perf_counter()
            answer = work()
            seconds = time.perf_counter() - started
            if name not in best or seconds < best[name].seconds:
                best[name] = Timed(seconds, answer)
    return best


def agreement(holds: bool | np.bool_, words: str) -> str:
    """The words for the table. A time is worth nothing if the answer is wrong."""
    if not holds:
        raise ValueError(f"the answers disagree: {words}")
    return words


@contextmanager
def empty_cache() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, C2I_CACHE=folder):
        yield folder


def command_cost(*arguments: object) -> dict[str, Any]:
    """Of `python -m ARGUMENTS` and all its processes together, on Linux: the time, the peak of
    memory with and without mapped files, the mean of threads that want a core, and its messages."""
    command, looks = [sys.executable, "-m", *map(str, arguments)], []
    with tempfile.TemporaryFile("w+", encoding="utf-8") as log:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=log, stderr=log)
        while process.poll() is None:
            with suppress(psutil.Error):  # A process or a thread has just ended.
                looks.append(_look(psutil.Process(process.pid)))
            with suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_BETWEEN_LOOKS)
        seconds = time.perf_counter() - started
        log.seek(0)
        messages = log.read()
    if process.returncode:
        raise OSError(f"{' '.join(command[2:])} failed: {messages[-1000:]}")
    resident, private, running = np.transpose(looks)
    memory = {"megabytes": resident.max() / 1e6, "private": private.max() / 1e6}
    return {"seconds": seconds, **memory, "threads": running.mean(), "messages": messages}


def _look(parent: psutil.Process) -> tuple[int, int, int]:
    family = [parent, *parent.children(recursive=True)]
    memory = [member.memory_info() for member in family]
    threads = [psutil.Process(thread.id) for member in family for thread in member.threads()]
    return (
        sum(own.rss for own in memory),
        sum(own.rss - own.shared for own in memory),
        sum(thread.status() == psutil.STATUS_RUNNING for thread in threads),
    )
