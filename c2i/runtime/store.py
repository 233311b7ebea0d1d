"""The part of the cache for entries that come by the hundred thousand, as those of photos do.

Entries are appended to a few large files, the segments, and are read back by memory map. An SQLite
catalogue says where each lies. Its row is committed only after its bytes are written, so a process
that is killed leaves no half entry. Writers take turns by the catalogue's lock. The cache's limit
removes whole segments, and each kind of entry has its own.
"""

import json
import mmap
import os
import sqlite3
import threading
import uuid
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from sqlite3 import Connection
from typing import Self
from weakref import WeakValueDictionary

import numpy as np

from c2i.runtime.cache import (
    CATALOGUE,
    Arrays,
    cache_limit,
    cannot_write,
    note_written,
    private_cache_folder,
)
from c2i_core.arrays import slices

_TABLES = """
CREATE TABLE IF NOT EXISTS segments (
    number INTEGER PRIMARY KEY, name TEXT, kind TEXT, size INTEGER, used INTEGER
);
CREATE TABLE IF NOT EXISTS entries (
    kind TEXT, key TEXT, segment INTEGER, start INTEGER, length INTEGER, checksum INTEGER,
    PRIMARY KEY (kind, key)
) WITHOUT ROWID;
"""
_PLACES = """
SELECT key, name, start, length, checksum FROM entries JOIN segments ON number = segment
WHERE entries.kind = ? AND key IN ({})
"""
_COPY_ROW = """
REPLACE INTO entries
SELECT kind, ?, segment, start, length, checksum FROM entries WHERE kind = ? AND key = ?
"""
_DAMAGED = "SQLITE_CORRUPT", "SQLITE_NOTADB"
_CLEARED = "SQLITE_READONLY_DBMOVED", "SQLITE_IOERR_FSTAT", "SQLITE_IOERR_DELETE_NOENT"
# Checksums notice what a power cut loses, so nothing waits for the disk. A write-ahead log would
# not work across machines.
_SETTINGS = "PRAGMA page_size = 1024; PRAGMA synchronous = OFF; PRAGMA journal_mode = TRUNCATE;"
_SECONDS_TO_WAIT, _TRIES = 60, 5
_KEYS_AT_ONCE = 500
_ALIGNMENT = 16
# A segment has its full size from the start, so that one map serves it for good. Each doubles the
# room of its kind, within these bounds.
_LEAST_SEGMENT, _MOST_SEGMENT, _MOST_SHARE_OF_CACHE = 2**18, 2**28, 0.02

_maps = WeakValueDictionary[str, mmap.mmap]()  # By a segment's name, while an array needs it.


class Store:
    """Named arrays, filed by their kind and under any number of keys.

    Open it in a `with` block, whose threads may share it. What it returns is read-only, and
    outlasts the block. A store that cannot be opened is empty, and only writing to it fails.
    """

    def __enter__(self) -> Self:
        self._path = private_cache_folder() / CATALOGUE
        self._lock = threading.Lock()
        self._catalogue: Connection | None = None
        self._touched: set[str] = set()
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def get(self, kind: str, keys: Sequence[str]) -> dict[str, Arrays]:
        """Return the entries under these keys, but for those that are missing or damaged."""
        rows: list[tuple] = []

        def select(catalogue: Connection) -> None:
            for some in (keys[part] for part in slices(len(keys), _KEYS_AT_ONCE)):
                query = _PLACES.format(",".join("?" * len(some)))
                rows.extend(catalogue.execute(query, [kind, *some]))

        with suppress(OSError):
            self._run(select)
        return {key: entry for key, *place in rows if (entry := self._read(*place))}

    def add(self, kind: str, keys: Sequence[str], arrays: Arrays) -> None:
        """Append an entry, in place of any that had these keys."""
        record = _packed(arrays)

        def append(catalogue: Connection) -> None:
            catalogue.execute("BEGIN IMMEDIATE")
            number, name, start = self._room(catalogue, kind, len(record))
            with self._path.with_name(name).open("r+b") as file:
                file.seek(start)
                file.write(record)
            update = "UPDATE segments SET used = ? WHERE number = ?"
            catalogue.execute(update, (start + len(record), number))
            place = number, start, len(record), zlib.crc32(record)
            insert = "REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?)"
            catalogue.executemany(insert, [(kind, key, *place) for key in keys])

        self._run(append)

    def add_keys(self, kind: str, keys: Sequence[str], known: str) -> None:
        """File the entry that has the `known` key under these too."""
        rows = [(key, kind, known) for key in keys]
        self._run(lambda catalogue: catalogue.executemany(_COPY_ROW, rows))

    def _read(self, name: str, start: int, length: int, checksum: int) -> Arrays | None:
        try:
            if (content := _maps.get(name)) is None or len(content) < start + length:
                with self._path.with_name(name).open("rb") as file:
                    _maps[name] = content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            if name not in self._touched:
                os.utime(self._path.with_name(name))  # Eviction goes by this time.
                self._touched.add(name)
        except (OSError, ValueError):  # It was removed, or emptied.
            return None
        is_whole = zlib.crc32(memoryview(content)[start : start + length]) == checksum
        return _unpacked(content, start) if is_whole else None

    def _room(self, catalogue: Connection, kind: str, length: int) -> tuple[int, str, int]:
        """Return a segment's number and name, and where it has room for `length` bytes."""
        query = "SELECT number, name, size, used FROM segments WHERE kind = ? ORDER BY number"
        segments = catalogue.execute(query, [kind]).fetchall()
        for number, name, size, used in segments[-1:]:
            if used + length <= size and self._path.with_name(name).exists():
                return number, name, used
        self._forget_removed(catalogue)
        most = min(_MOST_SEGMENT, int(_MOST_SHARE_OF_CACHE * cache_limit()))
        doubled = max(_LEAST_SEGMENT, sum(size for _, _, size, _ in segments))
        name, size = f"{uuid.uuid4().hex}.segment", max(length, min(doubled, most))
        with self._path.with_name(name).open("xb") as file:
            file.truncate(size)
        note_written(size)
        insert = "INSERT INTO segments VALUES (NULL, ?, ?, ?, 0)"
        return catalogue.execute(insert, (name, kind, size)).lastrowid or 0, name, 0

    def _forget_removed(self, catalogue: Connection) -> None:
        present = {path.name for path in self._path.parent.iterdir()}
        segments = catalogue.execute("SELECT number, name FROM segments").fetchall()
        if removed := [(number,) for number, name in segments if name not in present]:
            catalogue.executemany("DELETE FROM segments WHERE number = ?", removed)
            catalogue.execute(
                "DELETE FROM entries WHERE segment NOT IN (SELECT number FROM segments)"
            )

    def _run(self, step: Callable[[Connection], object]) -> None:
        """Give one thread at a time the catalogue, and commit. Any failure is an OSError."""
        with self._lock:
            # A cache that is cleared meanwhile fails in many ways, but only a real fault lasts.
            for tries_left in reversed(range(_TRIES)):
                try:
                    with self._catalogue or self._connected() as catalogue:
                        step(catalogue)
                    return
                except (sqlite3.Error, OSError) as error:
                    self._close()
                    code = getattr(error, "sqlite_errorname", "")
                    if code.startswith(_DAMAGED):
                        self._path.unlink(missing_ok=True)  # The next try starts a new one.
                    elif isinstance(error, FileNotFoundError) or code in _CLEARED:
                        return
                    elif code == "SQLITE_BUSY" or not tries_left:
                        raise cannot_write(error) from error

    def _connected(self) -> Connection:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._catalogue = sqlite3.connect(
            self._path, timeout=_SECONDS_TO_WAIT, check_same_thread=False
        )
        self._catalogue.executescript(_SETTINGS + _TABLES)
        return self._catalogue

    def _close(self) -> None:
        if self._catalogue:
            self._catalogue.close()
        self._catalogue = None


# An entry's bytes: a line of JSON with each array's name, type and shape, and then the arrays.


def _packed(arrays: Arrays) -> bytes:
    layout = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
    parts = [f"{json.dumps(layout)}\n".encode(), *(array.tobytes() for array in arrays.values())]
    return b"".join(part.ljust(_aligned(len(part)), b"\0") for part in parts)


def _unpacked(content: mmap.mmap, start: int) -> Arrays:
    line = content[start : content.find(b"\n", start) + 1]
    return {
        name: np.ndarray(shape, dtype, content, start + offset)
        for name, dtype, shape, offset in _layout(line)
    }


@lru_cache(maxsize=1024)
def _layout(line: bytes) -> list[tuple[str, np.dtype, tuple[int, ...], int]]:
    """Return each array's name, type, shape and place."""
    arrays, offset = [], _aligned(len(line))
    for name, code, shape in json.loads(line):
        arrays.append((name, dtype := np.dtype(code), tuple(shape), offset))
        offset += _aligned(dtype.itemsize * int(np.prod(shape)))
    return arrays


def _aligned(length: int) -> int:
    return length + -length % _ALIGNMENT
