"""The table of nearest-patch distances between bags, kept on disk.

The distances from one bag (the source) to another (the target) depend on nothing but their
content. Each source has a folder of segments, and each segment holds its distances to some
targets. Any subset, order or fold of the images therefore reuses what is there, and an
interrupted run resumes.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np

from c2i_core.distance import STRIP, nearest_distances
from c2i_core.distance.stack import Stack
from c2i_core.store.cache import cache_folder, digest, read_entry, write_entry
from c2i_core.store.cluster import spread_batches
from c2i_core.store.eviction import cache_limit
from c2i_core.store.memory import require_memory
from c2i_core.store.progress import progress
from c2i_core.store.scratch import require_disk
from c2i_core.threads import thread_map

TILE_BAGS = 128  # With STRIP, this bounds a tile's results to 32 MB.
_MOST_SEGMENTS = 3
_BYTES_PER_KEY = 128

_uncached = ContextVar("uncached", default=False)


def distance_table(
    sources: Sequence[np.ndarray], targets: Sequence[np.ndarray], *, keep_reverse: bool = False
) -> "DistanceTable | MemoryTable":
    if _uncached.get():
        return MemoryTable(sources, targets)
    return DistanceTable(sources, targets, keep_reverse=keep_reverse)


@contextmanager
def uncached() -> Iterator[None]:
    """On this thread, compute every table anew and keep it off the disk, as timing needs."""
    token = _uncached.set(True)
    try:
        yield
    finally:
        _uncached.reset(token)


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
        self._folder = cache_folder() / "distances"
        self._source_keys = [digest(bag) for bag in sources]
        self._target_keys = [digest(bag) for bag in targets]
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
            _write(self._folder / key, dict(zip(lost, distances, strict=True)))
            rows.update(zip(lost, distances, strict=True))
        return np.array([rows[target] for target in self._target_keys])

    def _fill(self, keep_reverse: bool) -> None:
        work = f"Matching {len(self._keys):,} images with each other"
        require_memory(6 * len(self._keys) ** 2, work, "Use fewer, or the evidence model.")
        wanted = np.outer(
            np.isin(self._keys, self._source_keys), np.isin(self._keys, self._target_keys)
        )
        kept = wanted | wanted.T if keep_reverse else wanted
        for key, row in zip(self._keys, kept, strict=True):
            stored = self._stored_targets(key) if row.any() else set()
            row &= [other not in stored for other in self._keys]
        missing = wanted & kept
        pairs = np.triu(missing | missing.T)
        bags = list(self._bags.values())
        size = kept.sum(axis=1) @ [4 * len(bag) + _BYTES_PER_KEY for bag in bags]
        require_disk(min(size, cache_limit()), work)

        def tile(rows: np.ndarray, columns: np.ndarray) -> _Tile:
            members = np.union1d(rows, columns)
            within = np.ix_(members, members)
            marked = pairs[within] & np.outer(np.isin(members, rows), np.isin(members, columns))
            keys = [self._keys[i] for i in members]
            return _Tile(self._folder, keys, [bags[i] for i in members], marked, kept[within])

        tiles = (
            tile(rows, columns)
            for rows, columns in combinations_with_replacement(self._runs(), 2)
            if pairs[np.ix_(rows, columns)].any()
        )
        with progress(None, "Distances", int(pairs.sum())) as bar:
            for count in spread_batches(_Tile.fill, tiles):
                bar.update(count)

    def _runs(self) -> list[np.ndarray]:
        """Runs of bags small enough to match in memory."""
        sizes = [max(len(bag), STRIP // TILE_BAGS) for bag in self._bags.values()]
        run = (np.cumsum(sizes) - 1) // STRIP
        return [np.flatnonzero(run == number) for number in np.unique(run)]

    def _merge(self, key: str) -> None:
        """Join a source's segments, since opening a file costs more than reading it."""
        if len(segments := self._segments(key)) > _MOST_SEGMENTS:
            merged = _write(self._folder / key, _read_rows(segments))
            for segment in set(segments) - {merged}:
                with suppress(OSError):  # Another process has removed it, or has it open.
                    segment.unlink()

    def _segments(self, key: str) -> list[Path]:
        return sorted((self._folder / key).glob("*.npz"))

    def _stored_targets(self, key: str) -> set[str]:
        entries = (read_entry(segment, "targets") for segment in self._segments(key))
        return {target for entry in entries if entry for target in entry["targets"].tolist()}


@dataclass(frozen=True)
class _Tile:
    """A part of the table that one machine computes and files."""

    folder: Path
    keys: list[str]
    bags: list[np.ndarray]
    pairs: np.ndarray  # Bags × bags: those to match.
    kept: np.ndarray  # Sources × targets: the directions to file.

    def fill(self) -> int:
        """Returns the number of pairs."""
        found: dict[int, dict[str, np.ndarray]] = {}
        for i, j, forward, backward in self._matches():
            for source, target, distances in (i, j, forward), (j, i, backward):
                if self.kept[source, target]:
                    found.setdefault(source, {})[self.keys[target]] = distances
        for source, distances_by_target in found.items():
            _write(self.folder / self.keys[source], distances_by_target)
        return int(self.pairs.sum())

    def _matches(self) -> Iterator[tuple[int, int, np.ndarray, np.ndarray]]:
        """Yield (i, j, i to j, j to i)."""
        # Columns that need the same rows share a stack, which is costly to prepare.
        columns_by_rows: dict[tuple[int, ...], list[int]] = {}
        for j, column in enumerate(self.pairs.T):
            if needed := tuple(np.flatnonzero(column).tolist()):
                columns_by_rows.setdefault(needed, []).append(j)

        def match(needed: tuple[int, ...]) -> list[tuple[int, int, np.ndarray, np.ndarray]]:
            stack, others = Stack([self.bags[i] for i in needed]), columns_by_rows[needed]
            results = thread_map(stack.both_ways, [self.bags[j] for j in others])
            return [
                (i, j, forward[stack.edges[k] : stack.edges[k + 1]], backward[k])
                for j, (forward, backward) in zip(others, results, strict=True)
                for k, i in enumerate(needed)
            ]

        for needed, others in columns_by_rows.items():
            if len(others) > 1:
                yield from match(needed)
        lone = [needed for needed, others in columns_by_rows.items() if len(others) == 1]
        for matches in thread_map(match, lone):
            yield from matches


def _write(folder: Path, distances_by_target: dict[str, np.ndarray]) -> Path:
    targets = list(distances_by_target)
    path = folder / f"{digest(targets)}.npz"
    write_entry(path, {"targets": targets, "distances": list(distances_by_target.values())})
    return path


def _read_rows(segments: list[Path]) -> dict[str, np.ndarray]:
    rows: dict[str, np.ndarray] = {}
    for entry in filter(None, map(read_entry, segments)):
        rows.update(zip(entry["targets"].tolist(), entry["distances"], strict=True))
    return rows
