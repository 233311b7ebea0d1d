"""The table of nearest-patch distances between bags, kept on disk.

The distances from one bag (the source) to another (the target) depend on nothing but their
content. Each source has a folder of segments, and each segment holds its distances to some
targets. Any subset, order or fold of the images therefore reuses what is there, and an
interrupted run resumes.
"""

from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np

from c2i.runtime.cache import private_cache_folder, read_entry
from c2i.runtime.context import current
from c2i.runtime.eviction import cache_limit
from c2i.runtime.memory import require_memory
from c2i.runtime.parallel import in_batches
from c2i.runtime.progress import progress
from c2i.runtime.scratch import require_disk
from c2i.runtime.tile import Tile, write_segment
from c2i_core.arrays import digest
from c2i_core.distance import nearest_distances
from c2i_core.distance.search import STRIP

TILE_BAGS = 128  # With STRIP, this bounds a tile's results to 32 MB.
_MOST_SEGMENTS = 3
_BYTES_PER_KEY = 128


def distance_table(
    sources: Sequence[np.ndarray], targets: Sequence[np.ndarray], *, keep_reverse: bool = False
) -> "DistanceTable | MemoryTable":
    """Return the distances from each patch of `sources` to its nearest in each of `targets`."""
    if not current().caches:
        return MemoryTable(sources, targets)
    return DistanceTable(sources, targets, keep_reverse=keep_reverse)


class MemoryTable:
    def __init__(self, sources: Sequence[np.ndarray], targets: Sequence[np.ndarray]) -> None:
        distances = nearest_distances(np.concatenate(sources), targets)
        self._parts = np.hsplit(distances, np.cumsum([len(bag) for bag in sources])[:-1])

    def from_source(self, source: int) -> np.ndarray:
        return self._parts[source]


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
            write_segment(self._folder / key, dict(zip(lost, distances, strict=True)))
            rows.update(zip(lost, distances, strict=True))
        return np.array([rows[target] for target in self._target_keys])

    def _fill(self, keep_reverse: bool) -> None:
        is_source, is_target = (
            np.isin(self._keys, keys) for keys in (self._source_keys, self._target_keys)
        )
        work = f"Matching {is_source.sum():,} images with {is_target.sum():,}"
        require_memory(3 * is_source.sum() * is_target.sum(), work, "Use the evidence model.")
        wanted = _Marks(is_source, is_target)
        reverse = _Marks(is_target & keep_reverse, is_source)
        reverse.marks[:-1, :-1] &= ~np.outer(is_source[reverse.sources], is_target[is_source])
        bags, size = list(self._bags.values()), 0
        for marks in wanted, reverse:
            targets = [self._keys[i] for i in marks.targets]
            for source, row in zip(marks.sources, marks.marks[:-1, :-1], strict=True):
                stored = self._stored_targets(self._keys[source]) if row.any() else set()
                row &= [target not in stored for target in targets]
                size += row.sum() * (4 * len(bags[source]) + _BYTES_PER_KEY)
        require_disk(min(size, cache_limit()), work)

        def tile(first: np.ndarray, second: np.ndarray) -> Tile:
            members = np.union1d(first, second)
            across = np.outer(np.isin(members, first), np.isin(members, second))
            missing = wanted.between(members, members) & (across | across.T)
            kept = missing | reverse.between(members, members)
            keys = [self._keys[i] for i in members]
            return Tile(self._folder, keys, [bags[i] for i in members], missing, kept)

        tiles = (
            tile(first, second)
            for first, second in combinations_with_replacement(self._runs(), 2)
            if wanted.between(first, second).any() or wanted.between(second, first).any()
        )
        with progress(None, "Distances", int(wanted.marks.sum())) as bar:
            for count in in_batches(Tile.fill, tiles):
                bar.update(count)

    def _runs(self) -> list[np.ndarray]:
        """Runs of bags small enough to match in memory."""
        sizes = [max(len(bag), STRIP // TILE_BAGS) for bag in self._bags.values()]
        run = (np.cumsum(sizes) - 1) // STRIP
        return [np.flatnonzero(run == number) for number in np.unique(run)]

    def _merge(self, key: str) -> None:
        """Join a source's segments, since opening a file costs more than reading it."""
        if len(segments := self._segments(key)) > _MOST_SEGMENTS:
            merged = write_segment(self._folder / key, _read_rows(segments))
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


class _Marks:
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


def _read_rows(segments: list[Path]) -> dict[str, np.ndarray]:
    rows: dict[str, np.ndarray] = {}
    for entry in filter(None, map(read_entry, segments)):
        rows.update(zip(entry["targets"].tolist(), entry["distances"], strict=True))
    return rows
