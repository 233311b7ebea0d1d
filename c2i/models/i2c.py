"""Image-to-class distance, also called naive Bayes nearest neighbour (Boiman et al. 2008)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from c2i.models.base import Bags, Groups, Known, Model, fit_method, scores_bags
from c2i.models.c2i import against_other_classes, relative_matching, require_two_classes
from c2i.models.kept_patches import ClassPatches, Matching
from c2i.models.training import Pool, Training, evenly
from c2i.runtime.parallel import parallel_map
from c2i.runtime.tables import distance_table
from c2i_core.distance import nearest_patches
from c2i_core.distance.stack import Stack


class I2C(Model):
    """Averages, over an image's patches, the squared distance to the nearest patch of the class.

    The paper sums, as `c2i_core.distance.i2c_distances` does. The mean ranks classes in the same
    way, and lets images of different sizes be ranked against each other.

    Args:
        relative: subtract the image's mean distance over all classes.
        patches_per_image: use a seeded sample of each training image's patches, not all.
        random_state: the seed of that sample.

    >>> bags = [[[0], [9]], [[5], [9]]]  # Two images, each of two patches in one dimension.
    >>> model = I2C().fit(bags, [[True, False], [False, True]])
    >>> model.decision_function([[[1], [8], [20]]]).round().tolist()
    [[-41.0, -46.0]]
    """

    searches_from_class = False

    def __init__(
        self, *, relative: bool = False, patches_per_image: int | None = None, random_state: int = 0
    ) -> None:
        self.relative = relative
        self.patches_per_image = patches_per_image
        self.random_state = random_state

    @fit_method
    def fit(self, X: Bags, y: ArrayLike, *, groups: Groups = None, known: Known = None) -> Self:
        """Keep the patches of the bags `X` for their classes in `y`, images × classes."""
        training = Training.of(X, y, groups, known, self.patches_per_image, self.random_state)
        if self.relative:
            require_two_classes(training.pool, "relative=True")
        self.pool_ = training.pool
        self.best_params_: dict[str, object] = {}
        self.n_kept_ = self.n_candidates_ = self.pool_.sizes
        self._finish_fit(y, training.dimensions, self.n_kept_ > 0)
        return self

    @scores_bags
    def decision_function(self, X: list[np.ndarray]) -> np.ndarray:
        """Return images × classes: minus the mean I2C distance."""
        distances = np.array(PoolSearch(self.pool_, X).map(mean_class_distances))
        if self.relative:
            return against_other_classes(distances, self.n_kept_ > 0)
        return np.where(self.n_kept_ > 0, -distances, 0)

    def class_patches(self, label: int) -> ClassPatches:
        """Return all the training patches of the class in this column."""
        return self.pool_.of_class(label)

    def match(self, bag: np.ndarray, label: int) -> Matching:
        """Match each of the bag's patches with its nearest in a class."""
        if self.n_kept_[label] == 0:
            return Matching.empty()
        nearest, distances = nearest_patches(bag, self.class_patches(label).descriptors)
        contributions = -distances.astype(float) / len(bag)
        matching = Matching(0.0, nearest, np.arange(len(bag)), distances, contributions)
        if self.relative:
            return relative_matching(matching, self.decision_function([bag])[0, label])
        return matching


# Searching the training patches from an image's side, as the I2C family does. The table gives each
# patch's distance to every training image. That leaves only a few images in which to look for the
# matching patch itself, or for further neighbours.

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
        """Return a result per query, from searching `among` with up to `most_patches` patches."""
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
