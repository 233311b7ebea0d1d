"""Distances from chosen patches to many images, in memory or in scratch files."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from c2i.runtime.cluster import PHOTOS_PER_TASK, is_on_cluster
from c2i.runtime.parallel import in_batches, parallel_map, progress
from c2i.runtime.scratch import (
    empty_table,
    memory_budget,
    require_disk,
    scratch_errors,
    scratch_folder,
)
from c2i_core.arrays import slices
from c2i_core.distance.stack import Stack

Block = np.ndarray | Path

_ENTRIES_AT_ONCE = 2**26
_BLOCKS, _MOST_BAGS_PER_BLOCK = 200, 512  # Few blocks are read faster, but each must fit in memory.


@dataclass(frozen=True)
class PatchTable:
    """Patches × images, in blocks of columns."""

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


@contextmanager
def patch_table(
    patches: np.ndarray, bags: Sequence[np.ndarray], project: Callable[[np.ndarray], np.ndarray]
) -> Iterator[PatchTable]:
    """Yield the distance from each patch to its nearest in each bag, after `project` on both.

    The table lies on disk if it is large, or if a cluster's workers must read it.
    """
    if len(patches) == 0:
        yield PatchTable([np.empty((0, len(bags)), np.float32)])
        return
    with ExitStack() as cleanup:
        folder, size = None, 4 * len(patches) * len(bags)
        if size > memory_budget() or is_on_cluster():
            require_disk(size, f"Learning from {len(bags):,} images")
            folder = cleanup.enter_context(scratch_folder())
        blocks = _blocks(Stack([project(patches)]), bags, project, folder)
        del patches  # The caller's work on the table needs the memory.
        yield PatchTable(blocks)


def _blocks(
    stack: Stack,
    bags: Sequence[np.ndarray],
    project: Callable[[np.ndarray], np.ndarray],
    folder: Path | None,
) -> list[Block]:
    def match(batch: Sequence[np.ndarray]) -> Block:
        rows = parallel_map(lambda bag: stack.distances_to(project(bag)), batch)
        block = np.array(rows).T.copy()
        if folder is None:
            return block
        # A worker that is killed leaves half a file, so its successor takes another name.
        path = folder / f"{uuid.uuid4().hex}.npy"
        with scratch_errors():
            np.save(path, block)
        return path

    per_block = min(max(PHOTOS_PER_TASK, len(bags) // _BLOCKS), _MOST_BAGS_PER_BLOCK)
    batches = [bags[part] for part in slices(len(bags), per_block)]
    return list(progress(in_batches(match, batches), "Matching", len(batches)))
