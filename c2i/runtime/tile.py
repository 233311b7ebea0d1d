"""Computing and filing one part of the table of distances."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from c2i.runtime.cache import write_entry
from c2i.runtime.parallel import parallel_map
from c2i_core.arrays import digest
from c2i_core.distance.stack import Stack


@dataclass(frozen=True)
class Tile:
    """A part of the table that one machine computes and files."""

    folder: Path
    keys: list[str]
    bags: list[np.ndarray]
    missing: np.ndarray  # Bags × bags, from source to target: the distances that are needed.
    kept: np.ndarray  # Likewise: those to file, if they come with the others.

    def fill(self) -> int:
        """Returns how many were missing."""
        found: dict[int, dict[str, np.ndarray]] = {}
        for i, j, forward, backward in self._matches():
            for source, target, distances in (i, j, forward), (j, i, backward):
                if self.kept[source, target]:
                    found.setdefault(source, {})[self.keys[target]] = distances
        for source, distances_by_target in found.items():
            write_segment(self.folder / self.keys[source], distances_by_target)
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


def write_segment(folder: Path, distances_by_target: dict[str, np.ndarray]) -> Path:
    targets = list(distances_by_target)
    path = folder / f"{digest(targets)}.npz"
    write_entry(path, {"targets": targets, "distances": list(distances_by_target.values())})
    return path
