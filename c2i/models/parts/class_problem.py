"""Each class's input to the weight solver, read from the table of distances."""

from dataclasses import dataclass, replace

import numpy as np

from c2i.models.parts.kept_patches import ClassPatches
from c2i.models.parts.training import Training, evenly
from c2i.runtime.tables import distance_table, require_memory
from c2i_core.distance import mask_own_group
from c2i_core.threads import workers

_COPIES_IN_SOLVING = 3  # Of one class's table.


@dataclass(frozen=True)
class ClassProblem:
    """A row per image whose label is known, and a column per candidate patch.

    Making one masks each patch's own group in `distances`, in place.
    """

    distances: np.ndarray
    relevant: np.ndarray
    images: np.ndarray  # The training image of each row.
    sources: np.ndarray  # The training image of each column, in ascending order.
    groups: np.ndarray  # The group of every training image.

    def __post_init__(self) -> None:
        mask_own_group(
            self.distances, self.groups[self.images], self.groups[self.sources], copy=False
        )

    @property
    def has_triplets(self) -> bool:
        return bool(self.relevant.any() and not self.relevant.all())

    def thinned(self, most: int | None) -> "ClassProblem":
        """The problem with at most so many columns, evenly spaced."""
        columns = evenly(len(self.sources), most)
        if isinstance(columns, slice):
            return self
        return replace(self, distances=self.distances[:, columns], sources=self.sources[columns])

    def without(self, held_out: np.ndarray) -> tuple["ClassProblem", np.ndarray, np.ndarray]:
        """The problem as if these whole groups were absent, and their distances and labels."""
        rows, columns = np.isin(self.images, held_out), ~np.isin(self.sources, held_out)
        table = self.distances.compress(columns, axis=1)
        rest = ClassProblem(
            table[~rows],
            self.relevant[~rows],
            self.images[~rows],
            self.sources[columns],
            self.groups,
        )
        return rest, table[rows], self.relevant[rows]


class TrainingProblems:
    """The table of distances among the training images, from which each class's problem is cut."""

    def __init__(self, training: Training) -> None:
        self.training = training
        self._pool, self._known, self._groups = training.pool, training.known, training.groups
        self.classes = range(training.labels.shape[1])
        self._sources = np.flatnonzero(training.labels.any(axis=1))
        self._targets = np.flatnonzero(training.known.any(axis=1))
        largest = np.sort(self._pool.sizes)[-workers() :].sum()
        require_memory(
            4 * _COPIES_IN_SOLVING * largest * len(self._targets),
            f"Weighing {self._pool.sizes.max():,} patches against {len(self._targets):,} images",
            "Set patches_per_image lower.",
        )
        self._table = distance_table(
            [self._pool.bags[i] for i in self._sources], [training.bags[i] for i in self._targets]
        )

    def of_class(self, label: int) -> tuple[ClassPatches, ClassProblem]:
        candidates = self._pool.of_class(label)
        rows = self._known[self._targets, label]
        images = self._targets[rows]
        distances = np.empty((len(images), len(candidates.images)), np.float32)
        start = 0
        for source in np.flatnonzero(self._pool.labels[self._sources, label]).tolist():
            block = self._table.from_source(source)[rows]
            distances[:, start : start + block.shape[1]] = block
            start += block.shape[1]
        relevant = self._pool.labels[images, label]
        return candidates, ClassProblem(
            distances, relevant, images, candidates.images, self._groups
        )
