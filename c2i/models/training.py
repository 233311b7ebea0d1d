"""What a model of bags learns from: the checked bags and labels, and each class's candidates."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from c2i.models.base import INNER_FOLDS
from c2i.models.kept_patches import ClassPatches
from c2i.runtime.parallel import parallel_map
from c2i_core.arrays import as_bags, as_groups, as_labels, check_count, digest, join_groups
from c2i_core.folds import Split, content_folds, inner_folds

# For one image: by a class's column or a probe's number, a mask of the patches that are struck out.
Masks = Mapping[int, np.ndarray]

_SAMPLE = 20_000  # Patches, for a covariance.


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
            indices[i] = np.sort(seeded_by(digest(bag), seed).permutation(len(bag))[:cap])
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
    """The checked arguments of a `fit` on bags, and the candidate patches drawn from them."""

    pool: Pool
    bags: list[np.ndarray]  # With all their patches.
    contents: list[str]  # The digest of each bag.
    known: np.ndarray
    groups: np.ndarray
    random_state: int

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
        contents = parallel_map(digest, bags)
        groups = join_groups(as_groups(groups, len(bags)), contents)
        pool = Pool.draw(bags, labels, patches_per_image, random_state)
        return cls(pool, bags, contents, known, groups, random_state)

    @property
    def labels(self) -> np.ndarray:
        return self.pool.labels

    @property
    def dimensions(self) -> int:
        return self.bags[0].shape[1]

    @cached_property
    def originals(self) -> np.ndarray:
        return originals(self.contents, self.labels, self.known)

    @cached_property
    def folds(self) -> list[Split]:
        """The inner folds, which are the same for every method."""
        return inner_folds(self.labels, self.groups, INNER_FOLDS, self.random_state)

    @cached_property
    def class_folds(self) -> np.ndarray:
        """Images × classes: the fold that leaves an image out when a class is calibrated, or −1.

        A class's folds follow the images' content and its own labels, and no other class's.
        """
        folds = np.full((self.groups.max() + 1, self.labels.shape[1]), -1)
        for label, rows in enumerate(map(np.flatnonzero, self.known.T)):
            contents, groups = [self.contents[i] for i in rows], self.groups[rows]
            folds[groups, label] = content_folds(
                contents, groups, self.labels[rows, label], INNER_FOLDS, self.random_state
            )
        return folds[self.groups]


def originals(contents: list[str], labels: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return for each image the first with the same content and labels. A copy adds no evidence."""
    first: dict[str, int] = {}
    rows = zip(contents, labels, known, strict=True)
    return np.array([first.setdefault(digest(*row), i) for i, row in enumerate(rows)])


def seeded_by(content: str, seed: int) -> np.random.Generator:
    """Return a generator seeded by a bag's digest, so that all methods and folds draw alike."""
    return np.random.default_rng([seed, int(content, 16)])


def evenly(length: int, most: int | None) -> slice | np.ndarray:
    """Return an index that takes no more than `most` of `length` items, evenly spaced."""
    return slice(None) if most is None or length <= most else np.arange(most) * length // most


class Candidates:
    """Samples patches round-robin across groups, each image's in one random order.

    Classes therefore share most of their candidates, and a burst of photos gives no more than a
    single one. A patch is numbered by its place in all the bags laid end to end. `images` lists
    the training images that are no copy of an earlier one; only those give patches. `shuffled`
    lists them in a seeded order that goes by their content.
    """

    def __init__(self, training: Training, struck: Sequence[Masks] | None = None) -> None:
        if struck is not None and len(struck) != len(training.bags):
            raise ValueError(f"struck must have one entry for each of {len(training.bags)} images")
        self.training, self._struck = training, struck
        self.images = np.unique(training.originals)
        self.starts = np.cumsum([0, *map(len, training.bags)])
        self._orders, priorities = {}, {}
        for i in self.images.tolist():
            rng = seeded_by(training.contents[i], training.random_state)
            priorities[i], count = rng.random(), len(training.bags[i])
            self._orders[i] = rng.permutation(count).astype(np.min_scalar_type(count))
        self.shuffled = np.array(sorted(priorities, key=priorities.__getitem__))

    def of_class(self, label: int, count: int) -> np.ndarray:
        """Draw at most `count` patches of the images with a class, and as many of those without."""
        has, known = self.training.labels[:, label], self.training.known[:, label]
        return np.concatenate([self.draw(label, side, count) for side in (has, known & ~has)])

    def sample(self) -> np.ndarray:
        """Draw enough patches of all the images to estimate their covariance."""
        return self.draw(None, np.ones(len(self.training.bags), bool), _SAMPLE)

    def draw(self, label: int | None, from_images: np.ndarray, count: int) -> np.ndarray:
        """Draw at most `count` patches of the images under a mask, none of them struck out."""
        images = self.shuffled[from_images[self.shuffled]]
        if len(images) == 0:
            return images
        groups = self.training.groups[images]
        sizes = np.bincount(groups)[groups]
        place = self.places_in_groups(images)

        orders = [self._allowed(label, i) for i in images.tolist()]
        lengths = np.array([len(order) for order in orders])
        # An image's k-th patch comes in round place + k · size. Find the last round needed.
        rounds, needed = -(-count // len(np.unique(groups))), min(count, lengths.sum())
        while (taken := np.minimum(lengths, -((place - rounds) // sizes))).sum() < needed:
            rounds *= 2
        patches = [
            self.starts[i] + order[:n] for i, order, n in zip(images, orders, taken, strict=True)
        ]
        turns = [
            first + size * np.arange(n) for first, size, n in zip(place, sizes, taken, strict=True)
        ]
        return np.concatenate(patches)[np.argsort(np.concatenate(turns), kind="stable")[:count]]

    def places_in_groups(self, images: np.ndarray) -> np.ndarray:
        """Return for each of these images how many of its group come before it."""
        groups = self.training.groups[images]
        by_group, places = np.argsort(groups, kind="stable"), np.empty(len(images), int)
        places[by_group] = np.arange(len(images)) - np.searchsorted(
            groups[by_group], groups[by_group]
        )
        return places

    def struck(self, image: int) -> Masks:
        """Return by a class's column a mask of the image's patches that it may not keep."""
        return {} if self._struck is None else self._struck[image]

    def locate(self, patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each patch's image, and its index in that image's bag."""
        images = np.searchsorted(self.starts, patches, "right") - 1
        return images, patches - self.starts[images]

    def patches(self, numbers: np.ndarray) -> ClassPatches:
        """Return these candidates, as yet without weights."""
        unset = np.zeros(len(numbers))
        return ClassPatches(self.descriptors(numbers), *self.locate(numbers), unset, unset)

    def descriptors(self, patches: np.ndarray) -> np.ndarray:
        bags = self.training.bags
        images, places = self.locate(patches)
        rows = np.empty((len(patches), bags[0].shape[1]), bags[0].dtype)
        order = np.argsort(images, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(images[order])) + 1):
            if len(own):
                rows[own] = bags[images[own[0]]][places[own]]
        return rows

    def _allowed(self, label: int | None, image: int) -> np.ndarray:
        struck = None if label is None else self.struck(image).get(label)
        order = self._orders[image]
        return order if struck is None else order[~struck[order]]
