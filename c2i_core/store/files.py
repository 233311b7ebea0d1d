"""Writing files so that a reader sees the old one or the new one, never a part."""

import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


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
    """Fail now, rather than after long work."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror}") from error
