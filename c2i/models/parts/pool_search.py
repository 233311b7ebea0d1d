"""Searching the training patches from an image's side, as the I2C family does.

The table gives each patch's distance to every training image. That leaves only a few images in
which to look for the matching patch itself, or for further neighbours.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

import numpy as np

from c2i.models.parts.training import Pool, evenly
from c2i.runtime.parallel import parallel_map
from c2i.runtime.tables import distance_table
from c2i_core.distance.stack import Stack

Result = TypeVar("Result")

_BATCH = 16384  # Patches, which bounds a batch's table and keeps its matrix products large.


@dataclass(frozen=True)
class Batch:
    """The patches of a few images, end to end, and their distances to the pool's images."""

    pool: Pool
    bags: list[np.ndarray]
    nearest: np.ndarray  # Pool images × patches. Infinite for an image that may not be searched.

    def by_image(self, values: np.ndarray) -> list[np.ndarray]:
        """Split an array that has a row per patch."""
        return np.split(values, np.cumsum([len(bag) for bag in self.bags])[:-1])

    def class_distances(self) -> np.ndarray:
        """Patches × classes. Infinite where a class has nothing to search."""
        return np.transpose(
            [self.nearest[members].min(axis=0, initial=np.inf) for members in self.pool.labels.T]
        )

    def class_matches(self) -> np.ndarray:
        """Patches × classes: which of the class's candidates lies at that distance."""
        labels, patches = self.pool.labels, np.arange(self.nearest.shape[1])
        images = np.zeros((labels.shape[1], len(patches)), int)
        for label in np.flatnonzero(labels.any(axis=0)):
            members = np.flatnonzero(labels[:, label])
            images[label] = members[self.nearest[members].argmin(axis=0)]
        wanted = np.zeros(self.nearest.shape, bool)
        wanted[images, patches] = True
        within, stack = np.zeros(wanted.shape, np.int32), Stack(self.bags)
        for image, rows in _marked(wanted):
            within[image, rows] = stack.take(rows).nearest_in(self.pool.bags[image])[0]
        return (self.pool.starts[images, np.c_[: len(images)]] + within[images, patches]).T

    def neighbour_distances(self, count: int) -> np.ndarray:
        """Patches × count, ascending: the distances to the nearest of all the pool's patches."""
        # `count` images hold `count` patches at least this near, so no farther image matters.
        bound = np.full(self.nearest.shape[1], np.inf)
        if count <= len(self.nearest):
            bound = np.partition(self.nearest, count - 1, axis=0)[count - 1]
        best, stack = np.full((len(bound), count), np.inf, np.float32), Stack(self.bags)
        for image, rows in _marked(self.nearest <= bound):
            rows = rows[self.nearest[image, rows] < best[rows, -1]]
            for part, block in stack.blocks(rows, self.pool.bags[image]):
                merged = np.hstack([best[part], block])
                merged.partition(count - 1, axis=1)
                best[part] = merged[:, :count]
        return np.maximum(np.sort(best, axis=1), 0)


class PoolSearch:
    """With `groups`, the bags are the pool's own images, and none may search its own group."""

    def __init__(
        self, pool: Pool, bags: list[np.ndarray], groups: np.ndarray | None = None
    ) -> None:
        self._pool, self._bags, self._groups = pool, bags, groups
        self._table = distance_table(bags, pool.bags, keep_reverse=True)

    def map(
        self,
        function: Callable[[Batch], list[Result]],
        *,
        queries: np.ndarray | None = None,
        among: np.ndarray | None = None,
        most_patches: int | None = None,
    ) -> list[Result]:
        """One result per query, from searching `among` with at most so many of its patches."""
        queries = np.arange(len(self._bags)) if queries is None else queries
        among = np.arange(len(self._pool.bags)) if among is None else among
        pool = self._pool.subset(among)
        used = {i: evenly(len(self._bags[i]), most_patches) for i in queries.tolist()}

        def nearest(query: int) -> np.ndarray:
            rows = self._table.from_source(query)[among][:, used[query]]
            if self._groups is not None:
                rows[self._groups[among] == self._groups[query]] = np.inf
            return rows

        def search(images: np.ndarray) -> list[Result]:
            bags = [self._bags[i][used[i]] for i in images]
            return function(Batch(pool, bags, np.hstack([nearest(i) for i in images])))

        number = np.cumsum([len(self._bags[i][used[i]]) for i in used]) // _BATCH
        batches = np.split(queries, np.flatnonzero(np.diff(number)) + 1)
        return list(chain.from_iterable(parallel_map(search, batches, "Searching")))


def mean_class_distances(batch: Batch) -> list[np.ndarray]:
    """Each image's I2C distance to each class."""
    return [rows.mean(axis=0, dtype=float) for rows in batch.by_image(batch.class_distances())]


def _marked(marks: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    for row in np.flatnonzero(marks.any(axis=1)).tolist():
        yield row, np.flatnonzero(marks[row])
