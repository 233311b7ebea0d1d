"""Writing files safely: whole or not at all, and in private folders where they name photos."""

import os
import shutil
import stat
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout
from platformdirs import user_data_path

from c2i_core.arrays import digest

_ABANDONED_AFTER = 24 * 3600  # Seconds.
_NOT_FILES = {stat.S_IFDIR: "a folder", stat.S_IFIFO: "a pipe", stat.S_IFSOCK: "a socket"}
# Folders that a program shows as one document, and that it alone may change.
_PACKAGES = (
    *(".photoslibrary", ".photolibrary", ".migratedphotolibrary"),  # Apple Photos and iPhoto.
    *(".aplibrary", ".migratedaplibrary", ".apvault"),  # Aperture.
    *(".lrlibrary", ".lrdata", ".lrcat-data"),  # Lightroom.
    *(".cocatalog", ".imovielibrary", ".fcpbundle"),  # Capture One, iMovie and Final Cut.
)


@contextmanager
def replacing(path: Path, *, last_check: Callable[[], object] = lambda: None) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `path` if the block succeeds.

    A link stays a link, and the file that it names is replaced. That file's permissions and
    extended attributes carry over. `last_check` may raise, to keep the old file after all.
    """
    with failures_in_words(path):
        target, earlier = _destination(path)
        partial = target.with_name(f".c2i-{uuid.uuid4().hex}.partial")
        try:
            if earlier and sys.platform == "darwin":  # Python cannot copy its attributes there.
                subprocess.run(["/bin/cp", "-p", target.absolute(), partial], check=False)
            if earlier:
                partial.touch(0o600)  # A private file's successor is private while it is written.
            yield partial
            if earlier:
                _copy_permissions(target, earlier, partial)
            last_check()
            partial.replace(target)
        finally:
            with suppress(OSError):
                partial.unlink()


@contextmanager
def replacing_durably(
    path: Path, *, last_check: Callable[[Path], object] = lambda _: None
) -> Iterator[BinaryIO]:
    """Yield an open file that reaches the disk before it takes the place of `path`.

    `last_check` is as for `replacing`, and is given the new file's temporary path.
    """
    with (
        replacing(path, last_check=lambda: last_check(partial)) as partial,
        partial.open("wb") as file,
    ):
        yield file
        file.flush()
        os.fsync(file.fileno())


def write_text(path: Path, text: str) -> None:
    """Write or replace a file in UTF-8."""
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def check_writable(path: Path) -> None:
    """Fail now, rather than after long work. Also removes what killed runs left there."""
    with failures_in_words(path):
        folder = _destination(path)[0].parent
        tempfile.TemporaryFile(dir=folder).close()
    remove_abandoned_partials(folder)


def is_package(name: str) -> bool:
    """Tell whether a folder of this name is another program's library."""
    return name.lower().endswith(_PACKAGES)


def library_package(path: Path) -> Path | None:
    """Return the package of another program's library that holds a file, if there is one."""
    folders = Path(os.path.realpath(path)).parents
    return next((folder for folder in folders if is_package(folder.name)), None)


def check_outside_packages(path: Path) -> None:
    """Refuse a file within another program's library."""
    if package := library_package(path):
        raise OSError(
            f"cannot write {path}: {package.name} is a library that another program keeps"
        )


def _destination(path: Path) -> tuple[Path, os.stat_result | None]:
    """Where a file written to `path` lies, in a folder that exists, and any file there now."""
    check_outside_packages(path)
    try:
        earlier = path.stat()
    except FileNotFoundError:
        earlier = None
    if earlier and not stat.S_ISREG(earlier.st_mode):
        kind = _NOT_FILES.get(stat.S_IFMT(earlier.st_mode), "a device")
        raise OSError(f"cannot write {path}: it is {kind}, not a regular file")
    target = path.resolve() if path.is_symlink() else path
    target.parent.mkdir(parents=True, exist_ok=True)
    return target, earlier


def extended_attributes(path: Path) -> dict[str, bytes]:
    """Return a file's extended attributes, on systems where Python can read them."""
    with suppress(OSError, AttributeError):
        return {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return {}


def _copy_permissions(source: Path, earlier: os.stat_result, path: Path) -> None:
    """Copy the owner, the mode and the attributes, as far as the user and the file system allow."""
    for name, value in extended_attributes(source).items():
        with suppress(OSError):
            os.setxattr(path, name, value)
    if hasattr(os, "chown"):
        for owner, group in (-1, earlier.st_gid), (earlier.st_uid, -1):
            with suppress(OSError):
                os.chown(path, owner, group)
    with suppress(OSError):
        path.chmod(stat.S_IMODE(earlier.st_mode))


@contextmanager
def failures_in_words(path: Path) -> Iterator[None]:
    """Report the system's errors within the block as a failure to write `path`."""
    try:
        yield
    except OSError as error:
        if error.errno is None:  # It has been put into words already.
            raise
        raise OSError(f"cannot write {path}: {error.strerror}") from error


def is_abandoned(partial: os.stat_result) -> bool:
    """Whether a temporary file has gone unwritten for a day, so its process must be dead."""
    return time.time() - partial.st_mtime > _ABANDONED_AFTER


def unused_name(path: Path) -> Path:
    """`path`, or if that is taken, the same with a number."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(free for free in chain([path], numbered) if not free.exists())


def remove_abandoned_partials(folder: Path) -> None:
    """Remove the unfinished files that killed runs left in a folder."""
    for partial in folder.glob(".c2i-*.partial"):
        with suppress(OSError):
            if is_abandoned(partial.stat()):
                partial.unlink()


# Several files that belong together, such as a report's.


@contextmanager
def staging_folder(folder: Path) -> Iterator[Path]:
    """An empty folder inside `folder`, for one process at a time. A killed one's is removed."""
    check_outside_packages(folder / "_")
    lock, staging = FileLock(folder / ".c2i-lock"), folder.absolute() / ".c2i-running"
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise OSError(f"another run is writing to {folder}: wait, or choose another") from None
    try:
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(exist_ok=True)
        # A killed run's kernel may still write to its own.
        yield Path(tempfile.mkdtemp(dir=staging))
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
        check_writable(folder / file.name)
        if (folder / file.name).exists():
            shutil.copy2(folder / file.name, earlier)
    moved = []
    try:
        for file in files:
            _move(file, folder / file.name)
            moved.append(folder / file.name)
    except BaseException:
        for path in moved:
            if (earlier / path.name).exists():
                _move(earlier / path.name, path)
            else:
                path.resolve().unlink()
        raise


def _move(file: Path, path: Path) -> None:
    """Put a finished file in the place of `path`, as `replacing` does."""
    with replacing(path) as partial:
        shutil.move(file, partial)


# The user's private folder, and the notes in it.


def make_private(folder: Path) -> Path:
    """Make a folder, or close an existing one to other users. Return it."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(OSError):  # Some file systems have no permissions.
        if folder.stat().st_mode & 0o077:
            folder.chmod(0o700)
    return folder


def data_folder() -> Path:
    """Return the user's private folder for what c2i keeps beyond its cache."""
    return make_private(user_data_path("c2i"))


def write_note(topic: str, key: str, text: str = "") -> None:
    """Remember a text under a key. Nothing needs a note, so a failure is no error."""
    with suppress(OSError):
        if read_note(topic, key) != text:
            write_text(data_folder() / topic / digest(key), text)


def read_note(topic: str, key: str) -> str | None:
    """Return the text that was remembered under a key, if any."""
    try:
        return (user_data_path("c2i") / topic / digest(key)).read_text("utf-8")
    except (OSError, ValueError):
        return None
