"""What a model of bags learns from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from c2i.models.kept_patches import ClassPatches
from c2i_core.arrays import as_bags, as_groups, as_labels, check_count, digest, join_groups
from c2i_core.folds import Split, inner_folds

INNER_FOLDS = 3


@dataclass(frozen=True)
class Pool:
    """The candidate patches: all of each training image's, or a seeded sample."""

    bags: list[np.ndarray]
    indices: list[np.ndarray]  # Where each candidate stands in its image's full bag.
    labels: np.ndarray

    @classmethod
    def draw(cls, bags: list[np.ndarray], labels: np.ndarray, cap: int | None, seed: int) -> Self:
        indices = [np.arange(len(bag)) for bag in bags]
        check_count(seed, "random_state", least=0)
        if cap is None:
            return cls(bags, indices, labels)
        check_count(cap, "patches_per_image")
        for i, bag in enumerate(bags):
            indices[i] = np.sort(seeded_by(bag, seed).permutation(len(bag))[:cap])
        return cls([bag[kept] for bag, kept in zip(bags, indices, strict=True)], indices, labels)

    @property
    def sizes(self) -> np.ndarray:
        """Candidates per class."""
        return np.array([len(bag) for bag in self.bags]) @ self.labels

    @property
    def starts(self) -> np.ndarray:
        """Images × classes: where an image's patches start among the class's candidates."""
        counts = np.c_[[len(bag) for bag in self.bags]] * self.labels
        return counts.cumsum(axis=0) - counts

    def subset(self, images: np.ndarray) -> "Pool":
        bags, indices = ([part[i] for i in images] for part in (self.bags, self.indices))
        return Pool(bags, indices, self.labels[images])

    def of_class(self, label: int) -> ClassPatches:
        members = np.flatnonzero(self.labels[:, label])
        # The empty first parts give the right shapes to a class with no image.
        descriptors = np.concatenate([self.bags[0][:0], *(self.bags[i] for i in members)])
        patches = np.concatenate([self.indices[0][:0], *(self.indices[i] for i in members)])
        images = np.repeat(members, [len(self.bags[i]) for i in members])
        return ClassPatches(
            descriptors, images, patches, np.ones(len(images)), np.zeros(len(images))
        )


@dataclass(frozen=True)
class Training:
    pool: Pool
    bags: list[np.ndarray]  # With all their patches.
    known: np.ndarray
    groups: np.ndarray
    random_state: int
    # For a (class, image): which of the image's patches the class may not keep.
    struck: Mapping[tuple[int | None, int], np.ndarray] = field(default_factory=dict)
    # Images × classes, for a model that can fill in held-out scores as it learns.
    out_of_fold: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        X: Iterable[ArrayLike],
        y: ArrayLike,
        groups: ArrayLike | None,
        known: ArrayLike | None,
        patches_per_image: int | None = None,
        random_state: int = 0,
    ) -> Self:
        """Check the arguments of a model's `fit`. Images with equal bags join one group."""
        bags = as_bags(X)
        labels, known = as_labels(y, known, len(bags))
        if not labels.any():
            raise ValueError("no training image has a label")
        groups = join_groups(as_groups(groups, len(bags)), [digest(bag) for bag in bags])
        pool = Pool.draw(bags, labels, patches_per_image, random_state)
        return cls(pool, bags, known, groups, random_state)

    @property
    def labels(self) -> np.ndarray:
        return self.pool.labels

    def subset(self, images: np.ndarray) -> "Training":
        """What a model would learn from if there were only these images."""
        places = {image: place for place, image in enumerate(images.tolist())}
        struck = {(k, places[i]): mask for (k, i), mask in self.struck.items() if i in places}
        bags, groups = [self.bags[i] for i in images], as_groups(self.groups[images], len(images))
        pool, known = self.pool.subset(images), self.known[images]
        return Training(pool, bags, known, groups, self.random_state, struck)

    @cached_property
    def originals(self) -> np.ndarray:
        """For each image, the first with the same patches and labels. A copy adds no evidence."""
        first: dict[str, int] = {}
        rows = zip(self.bags, self.labels, self.known, strict=True)
        return np.array([first.setdefault(digest(*row), i) for i, row in enumerate(rows)])

    @cached_property
    def folds(self) -> list[Split]:
        """The inner folds, which are the same for every method."""
        return inner_folds(self.labels, self.groups, INNER_FOLDS, self.random_state)


def seeded_by(bag: np.ndarray, seed: int) -> np.random.Generator:
    """An image draws alike under every method and fold, wherever it stands among the others."""
    return np.random.default_rng([seed, int(digest(bag), 16)])


def evenly(length: int, most: int | None) -> slice | np.ndarray:
    """An index that takes at most so many evenly spaced items."""
    return slice(None) if most is None or length <= most else np.arange(most) * length // most
