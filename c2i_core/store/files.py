"""Writing files so that a reader sees the old one or the new one, never a part."""

import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path

from filelock import FileLock, Timeout

_ABANDONED_AFTER = 24 * 3600  # Seconds.


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `path` if the block succeeds."""
    partial = path.with_name(f".c2i-{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.errno is None:  # It has been put into words already.
            raise
        raise OSError(f"cannot write {path}: {error.strerror}") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def is_abandoned(partial: os.stat_result) -> bool:
    """Whether a temporary file has gone unwritten for so long that its process must be dead."""
    return time.time() - partial.st_mtime > _ABANDONED_AFTER


@contextmanager
def staging_folder(folder: Path) -> Iterator[Path]:
    """An empty folder inside `folder`, for one process at a time. A killed one's is removed."""
    lock, staging = FileLock(folder / ".c2i-lock"), folder.absolute() / ".c2i-running"
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise OSError(f"another run is writing to {folder}: wait, or choose another") from None
    try:
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(exist_ok=True)
        yield Path(
            tempfile.mkdtemp(dir=staging)
        )  # A killed run's kernel may still write to its own.
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        lock.release()
        with suppress(OSError):
            Path(lock.lock_file).unlink()


def replace_together(staging: Path, folder: Path) -> None:
    """Move all of `staging`'s files into `folder`. If one cannot be moved, all stay as they were.

    On Windows that happens when a program has the old file open.
    """
    files, earlier = sorted(staging.iterdir()), staging / "earlier"
    earlier.mkdir()
    for file in files:
        if (folder / file.name).exists():
            shutil.copy2(folder / file.name, earlier)
    moved = []
    try:
        for file in files:
            moved.append(file.replace(folder / file.name))
    except BaseException:
        for path in moved:
            if (earlier / path.name).exists():
                (earlier / path.name).replace(path)
            else:
                path.unlink()
        raise


def unused_name(path: Path) -> Path:
    """`path`, or if that is taken, the same with a number."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(free for free in chain([path], numbered) if not free.exists())


def check_writable(path: Path) -> None:
    """Fail now, rather than after long work. Also removes what killed runs left there."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror}") from error
    for partial in path.parent.glob(".c2i-*.partial"):
        with suppress(OSError):
            if is_abandoned(partial.stat()):
                partial.unlink()
