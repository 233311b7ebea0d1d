"""Tables of nearest-patch distances: between bags, and from chosen patches to many images.

The distances from one bag (the source) to another (the target) depend on nothing but their
content. Each source has a folder of segments, and each segment holds its distances to some
targets. Any subset, order or fold of the images therefore reuses what is there, and an
interrupted run resumes.
"""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np

from c2i.runtime.cache import cache_limit, private_cache_folder, read_entry, write_entry
from c2i.runtime.cluster import PHOTOS_PER_TASK, is_on_cluster
from c2i.runtime.context import current
from c2i.runtime.memory import require_memory
from c2i.runtime.parallel import in_batches, parallel_map
from c2i.runtime.progress import progress
from c2i.runtime.scratch import (
    empty_table,
    memory_budget,
    require_disk,
    scratch_errors,
    scratch_folder,
)
from c2i_core.arrays import digest, slices
from c2i_core.distance import nearest_distances
from c2i_core.distance.search import STRIP
from c2i_core.distance.stack import Stack

_TILE_BAGS = 128  # With STRIP, this bounds a tile's results to 32 MB.
_MOST_SEGMENTS = 3
_BYTES_PER_KEY = 128

Block = np.ndarray | Path

_ENTRIES_AT_ONCE = 2**26
_BLOCKS, _MOST_BAGS_PER_BLOCK = 200, 512  # Few blocks are read faster, but each must fit in memory.


def distance_table(
    sources: Sequence[np.ndarray], targets: Sequence[np.ndarray], *, keep_reverse: bool = False
) -> "DistanceTable | MemoryTable":
    """Return the distances from each patch of `sources` to its nearest in each of `targets`."""
    if not current().caches:
        return MemoryTable(sources, targets)
    return DistanceTable(sources, targets, keep_reverse=keep_reverse)


class DistanceTable:
    """Distances from every patch of `sources` to its nearest patch in each of `targets`.

    Building the table computes what the cache lacks. A product of two bags yields both
    directions; `keep_reverse` stores the other one too, for a method that will ask for it.
    """

    def __init__(
        self,
        sources: Sequence[np.ndarray],
        targets: Sequence[np.ndarray],
        *,
        keep_reverse: bool = False,
    ) -> None:
        self._folder = private_cache_folder() / "distances"
        self._source_keys = list(map(digest, sources))
        self._target_keys = self._source_keys if targets is sources else list(map(digest, targets))
        self._bags = dict(
            zip(self._source_keys + self._target_keys, [*sources, *targets], strict=True)
        )
        self._keys = list(self._bags)
        self._fill(keep_reverse)
        for key in dict.fromkeys(self._source_keys):
            self._merge(key)

    def from_source(self, source: int) -> np.ndarray:
        """Targets × the patches of one source."""
        key = self._source_keys[source]
        rows = _read_rows(self._segments(key))
        # Only a damaged entry, or another process at work on the cache, leaves any to compute.
        if lost := sorted(set(self._target_keys) - rows.keys()):
            distances = nearest_distances(self._bags[key], [self._bags[other] for other in lost])
            _write_segment(self._folder / key, dict(zip(lost, distances, strict=True)))
            rows.update(zip(lost, distances, strict=True))
        return np.array([rows[target] for target in self._target_keys])

    def _fill(self, keep_reverse: bool) -> None:
        is_source, is_target = (
            np.isin(self._keys, keys) for keys in (self._source_keys, self._target_keys)
        )
        work = f"Matching {is_source.sum():,} images with {is_target.sum():,}"
        require_memory(3 * is_source.sum() * is_target.sum(), work, "Use the evidence model.")
        wanted = _Pairs(is_source, is_target)
        reverse = _Pairs(is_target & keep_reverse, is_source)
        reverse.marks[:-1, :-1] &= ~np.outer(is_source[reverse.sources], is_target[is_source])
        bags, size = list(self._bags.values()), 0
        for pairs in wanted, reverse:
            targets = [self._keys[i] for i in pairs.targets]
            for source, row in zip(pairs.sources, pairs.marks[:-1, :-1], strict=True):
                stored = self._stored_targets(self._keys[source]) if row.any() else set()
                row &= [target not in stored for target in targets]
                size += row.sum() * (4 * len(bags[source]) + _BYTES_PER_KEY)
        require_disk(min(size, cache_limit()), work)

        def tile(first: np.ndarray, second: np.ndarray) -> _Tile:
            members = np.union1d(first, second)
            across = np.outer(np.isin(members, first), np.isin(members, second))
            missing = wanted.between(members, members) & (across | across.T)
            kept = missing | reverse.between(members, members)
            keys = [self._keys[i] for i in members]
            return _Tile(self._folder, keys, [bags[i] for i in members], missing, kept)

        tiles = (
            tile(first, second)
            for first, second in combinations_with_replacement(self._runs(), 2)
            if wanted.between(first, second).any() or wanted.between(second, first).any()
        )
        with progress(None, "Distances", int(wanted.marks.sum())) as bar:
            for count in in_batches(_Tile.fill, tiles):
                bar.update(count)

    def _runs(self) -> list[np.ndarray]:
        """Runs of bags small enough to match in memory."""
        sizes = [max(len(bag), STRIP // _TILE_BAGS) for bag in self._bags.values()]
        run = (np.cumsum(sizes) - 1) // STRIP
        return [np.flatnonzero(run == number) for number in np.unique(run)]

    def _merge(self, key: str) -> None:
        """Join a source's segments, since opening a file costs more than reading it."""
        if len(segments := self._segments(key)) > _MOST_SEGMENTS:
            merged = _write_segment(self._folder / key, _read_rows(segments))
            for segment in set(segments) - {merged}:
                with suppress(OSError):  # Another process has removed it, or has it open.
                    segment.unlink()

    def _segments(self, key: str) -> list[Path]:
        with suppress(FileNotFoundError):  # The cache may be cleared at any moment.
            return sorted((self._folder / key).glob("*.npz"))
        return []

    def _stored_targets(self, key: str) -> set[str]:
        entries = (read_entry(segment, "targets") for segment in self._segments(key))
        return {target for entry in entries if entry for target in entry["targets"].tolist()}


class MemoryTable:
    """The same as a `DistanceTable`, for work that must leave nothing in the cache."""

    def __init__(self, sources: Sequence[np.ndarray], targets: Sequence[np.ndarray]) -> None:
        distances = nearest_distances(np.concatenate(sources), targets)
        self._parts = np.hsplit(distances, np.cumsum([len(bag) for bag in sources])[:-1])

    def from_source(self, source: int) -> np.ndarray:
        return self._parts[source]


class _Pairs:
    """A mark for each source and target among some bags, and no room for any other pair."""

    def __init__(self, is_source: np.ndarray, is_target: np.ndarray) -> None:
        self.sources, self.targets = np.flatnonzero(is_source), np.flatnonzero(is_target)
        # All other bags share the last row and column, which stay blank.
        self.marks = np.pad(np.ones((len(self.sources), len(self.targets)), bool), (0, 1))
        self._rows, self._columns = (
            np.where(m, m.cumsum() - 1, -1) for m in (is_source, is_target)
        )

    def between(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self.marks[np.ix_(self._rows[sources], self._columns[targets])]


@dataclass(frozen=True)
class _Tile:
    """A part of the table that one machine computes and files."""

    folder: Path
    keys: list[str]
    bags: list[np.ndarray]
    missing: np.ndarray  # Bags × bags, from source to target: the distances that are needed.
    kept: np.ndarray  # Likewise: those to file, if they come with the others.

    def fill(self) -> int:
        """Compute and file the missing distances, and return how many pairs of bags that were."""
        found: dict[int, dict[str, np.ndarray]] = {}
        for i, j, forward, backward in self._matches():
            for source, target, distances in (i, j, forward), (j, i, backward):
                if self.kept[source, target]:
                    found.setdefault(source, {})[self.keys[target]] = distances
        for source, distances_by_target in found.items():
            _write_segment(self.folder / self.keys[source], distances_by_target)
        return int(self.missing.sum())

    def _matches(self) -> Iterator[tuple[int, int, np.ndarray, np.ndarray]]:
        """Yield (i, j, i to j, j to i)."""
        # Columns that need the same rows share a stack, which is costly to prepare.
        columns_by_rows: dict[tuple[int, ...], list[int]] = {}
        for j, column in enumerate(np.triu(self.missing | self.missing.T).T):
            if needed := tuple(np.flatnonzero(column).tolist()):
                columns_by_rows.setdefault(needed, []).append(j)

        def match(needed: tuple[int, ...]) -> list[tuple[int, int, np.ndarray, np.ndarray]]:
            stack, others = Stack([self.bags[i] for i in needed]), columns_by_rows[needed]
            results = parallel_map(stack.both_ways, [self.bags[j] for j in others])
            return [
                (i, j, forward[stack.edges[k] : stack.edges[k + 1]], backward[k])
                for j, (forward, backward) in zip(others, results, strict=True)
                for k, i in enumerate(needed)
            ]

        for needed, others in columns_by_rows.items():
            if len(others) > 1:
                yield from match(needed)
        lone = [needed for needed, others in columns_by_rows.items() if len(others) == 1]
        for matches in parallel_map(match, lone):
            yield from matches


def _read_rows(segments: list[Path]) -> dict[str, np.ndarray]:
    rows: dict[str, np.ndarray] = {}
    for entry in filter(None, map(read_entry, segments)):
        rows.update(zip(entry["targets"].tolist(), entry["distances"], strict=True))
    return rows


def _write_segment(folder: Path, distances_by_target: dict[str, np.ndarray]) -> Path:
    targets = list(distances_by_target)
    path = folder / f"{digest(targets)}.npz"
    write_entry(path, {"targets": targets, "distances": list(distances_by_target.values())})
    return path


# From chosen patches to many images. This table is not cached, and lasts for one fit.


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
