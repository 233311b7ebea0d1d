"""A float32 table in blocks of columns, which lie in memory or in scratch files."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from c2i.runtime.cluster import is_on_cluster
from c2i.runtime.scratch import (
    empty_table,
    memory_budget,
    require_disk,
    scratch_errors,
    scratch_folder,
)
from c2i_core.arrays import slices

Block = np.ndarray | Path

_ENTRIES_AT_ONCE = 2**26


@dataclass(frozen=True)
class Shelf:
    """Where blocks are put. Without a folder, they stay in memory."""

    folder: Path | None = None

    def put(self, block: np.ndarray) -> Block:
        if self.folder is None:
            return block
        # A worker that is killed leaves half a file, so its successor takes another name.
        path = self.folder / f"{uuid.uuid4().hex}.npy"
        with scratch_errors():
            np.save(path, block)
        return path


@contextmanager
def shelf_for(entries: int, work: str) -> Iterator[Shelf]:
    """On disk if the table is large, or if a cluster's workers must read it."""
    if 4 * entries <= memory_budget() and not is_on_cluster():
        yield Shelf()
        return
    require_disk(4 * entries, work)
    with scratch_folder() as folder:
        yield Shelf(folder)


@dataclass(frozen=True)
class BlockTable:
    blocks: list[Block]

    def take(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The rows at these indices, and the columns under this mask, as one array."""
        taken = empty_table(len(rows), int(columns.sum()))
        # Whole rows are finished together, so that a table on disk is written only once.
        for part in slices(len(rows), max(1, _ENTRIES_AT_ONCE // len(columns))):
            read = written = 0
            for block in self.blocks:
                values = np.load(block, mmap_mode="r") if isinstance(block, Path) else block
                found = values[rows[part]].compress(columns[read : read + values.shape[1]], axis=1)
                taken[part, written : written + found.shape[1]] = found
                read, written = read + values.shape[1], written + found.shape[1]
        return taken
