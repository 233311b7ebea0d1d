"""A set of photos, what is known about them, and the parts of its own split."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from c2i.photos.decoding import PathLike
from c2i.photos.identity import photo_digest
from c2i.runtime.wording import shortened
from c2i_core.arrays import as_class_names, as_groups, as_labels, check_count, digest

Regions = dict[str, np.ndarray]

PARTS = ("train", "validation", "test")
_FORMS = {
    "train": "train|training|trainval",
    "validation": "val|valid|validation",
    "test": "test|testing",
}


class Collection:
    """Photos and their labels.

    Attributes:
        paths: the image files.
        root: the folder that they are named within, or None if they have none in common.
        classes: the class names.
        labels: boolean, images × classes.
        known: the same shape. An unknown label is False in `labels`, but is never a negative.
        groups: a number per image. Images that share one stay on one side of every split.
        split: "train", "validation" or "test" per image, or None without an official split.
        name: what to call the collection in a report.
        dataset: the name that `load_dataset` was given, which selects a paper's protocol.
        label_source: where a folder's labels were found and how they were read, or None.
        is_grouped: whether near-duplicates have been looked for, so that a tagger need not.
        is_reviewed: whether the labels are a review's answers, which are mostly about hard cases.
        skipped: the files that were not read, each with its reason.
        problems: what the reader noticed, in sentences.

    Indexing gives a Collection of some of the photos. No file is opened until it is needed.

    >>> photos = Collection(["a.jpg", "b.jpg", "c.jpg"], ["cat", "sky"], [[1, 0], [1, 1], [0, 1]])
    >>> cats = photos[photos.labels[:, 0]]
    >>> [path.name for path in cats.paths]
    ['a.jpg', 'b.jpg']
    """

    def __init__(
        self,
        paths: Iterable[PathLike],
        classes: Iterable[str],
        labels: ArrayLike,
        *,
        known: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        split: ArrayLike | None = None,
        regions: Callable[[Path], Regions] | None = None,
        name: str = "photos",
        skipped: Mapping[str, str] | None = None,
        problems: Iterable[str] = (),
    ) -> None:
        self.paths = [Path(path) for path in paths]
        self.labels, self.known = as_labels(labels, known, len(self.paths))
        self.classes = as_class_names(classes, labels)
        self.groups = as_groups(groups, len(self.paths))
        self.split = None if split is None else np.asarray(split, str)
        self.name = name
        self.dataset: str | None = None
        self.label_source: str | None = None
        self.is_grouped = self.is_reviewed = False
        self.skipped = dict(skipped or {})
        self.problems = list(problems)
        self._read_regions = regions
        self.root = _common_folder(self.paths)
        if self.split is not None and self.split.shape != (len(self),):
            raise ValueError(f"split must have one entry for each of {len(self)} images")

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, indices: ArrayLike | slice) -> "Collection":
        """The photos at these indices, in a slice or under a boolean mask."""
        if not isinstance(indices, slice):
            indices = np.atleast_1d(indices) if np.size(indices) else slice(0)
        chosen = np.arange(len(self))[indices]
        subset = copy(self)
        subset.paths = [self.paths[i] for i in chosen]
        subset.labels, subset.known = self.labels[chosen], self.known[chosen]
        subset.groups = self.groups[chosen]
        subset.split = None if self.split is None else self.split[chosen]
        return subset

    def __repr__(self) -> str:
        return f"<Collection {self.name}: {len(self)} images, {len(self.classes)} classes>"

    @property
    def has_regions(self) -> bool:
        """Whether the collection comes with masks or boxes."""
        return self._read_regions is not None

    def regions(self, index: int) -> Regions:
        """A boolean height × width mask for each class marked in an image; empty if none is."""
        return self._read_regions(self.paths[index]) if self._read_regions else {}


def labelled(photos: Collection) -> Collection:
    """Return the photos that have a known label. Raise a ValueError if no photo has a tag."""
    if not photos.labels.any():
        problems = " ".join(map(shortened, photos.problems[:5]))
        raise ValueError(f"no photo in {photos.name} has a label. {problems}")
    return photos[photos.known.any(axis=1)]


def photo_names(photos: Collection) -> list[str]:
    """Each photo's path within the collection's folder. A subset keeps the names."""
    root = photos.root
    return [(path.relative_to(root) if root else path).as_posix() for path in photos.paths]


def with_classes(photos: Collection, columns: np.ndarray) -> Collection:
    """The same photos, with only the classes at these indices."""
    subset = copy(photos)
    subset.classes = [photos.classes[i] for i in columns]
    subset.labels, subset.known = photos.labels[:, columns], photos.known[:, columns]
    return subset


def commonest_classes(photos: Collection, count: int) -> Collection:
    """Keep only the `count` classes with the most training images. A tie goes by name.

    >>> photos = Collection(["a.jpg", "b.jpg"], ["cat", "sky"], [[1, 1], [0, 1]])
    >>> commonest_classes(photos, 1).classes
    ['sky']
    """
    check_count(count, "the number of classes")
    training = labelled(photos)
    if part := held_out_part(parts := labelled_parts(photos)):
        training = training[parts != part]
    ranked = np.lexsort([photos.classes, -training.labels.sum(axis=0)])
    return with_classes(photos, np.sort(ranked[:count]))


def fingerprint(photos: Collection) -> str:
    """A digest of the images and labels, which stays the same when the folder moves."""
    contents = [photo_digest(path) for path in photos.paths]
    return digest(contents, photos.classes, photos.labels, photos.known, photos.groups.tolist())


def class_index(classes: list[str], name: str) -> int:
    """Return a class's column, or raise a ValueError that lists the classes."""
    if name not in classes:
        raise ValueError(f"there is no class {name!r}; the classes are {', '.join(classes)}")
    return classes.index(name)


def _common_folder(paths: list[Path]) -> Path | None:
    try:
        return Path(os.path.commonpath({path.parent for path in paths}))
    except ValueError:  # There are none, or they lie on several drives.
        return None


# The parts of a collection's own split.


def labelled_parts(photos: Collection) -> np.ndarray:
    """Each labelled photo's part of the collection's own split. Empty if it has none."""
    if photos.split is None:
        return np.empty(0, str)
    return part_of_each(photos.split[photos.known.any(axis=1)])


def in_parts(photos: Collection, parts: Sequence[str]) -> Collection:
    """The photos in these parts of the collection's own split."""
    if photos.split is None:
        raise ValueError(f"{photos.name} has no split, so it has no part {parts[0]}")
    if not np.isin(labelled_parts(photos), parts).any():
        raise ValueError(f"{photos.name} has no labelled photo in the part {' or '.join(parts)}")
    return photos[np.isin(part_of_each(photos.split), parts)]


def without_test_part(photos: Collection) -> Collection:
    """All the photos but for the test part of the collection's own split, if it has other parts."""
    if photos.split is None or held_out_part(labelled_parts(photos)) != "test":
        return photos
    return photos[part_of_each(photos.split) != "test"]


def held_out_part(split: ArrayLike | None) -> str | None:
    """The part to measure on: test, or else validation. None if nothing would be left to train."""
    parts = set() if split is None else set(part_of_each(split).tolist())
    if len(parts) < 2:
        return None
    return next((part for part in ("test", "validation") if part in parts), None)


def part_of_each(split: ArrayLike) -> np.ndarray:
    """The split in the words of `PARTS`. A photo that it does not place trains."""
    words, places = np.unique(np.asarray(split, str), return_inverse=True)
    return np.array([part_called(word) or "train" for word in words], str)[places]


def parts_named(words: Iterable[str]) -> list[str]:
    """The parts that a user means by words such as "val", "trainval" or "train,val"."""
    parts = []
    for text in words:
        for word in text.lower().replace("trainval", "train,val").split(","):
            if not (part := part_called(word)):
                raise ValueError(f"a split has the parts train, validation and test, not {word!r}")
            parts.append(part)
    return parts


@lru_cache(maxsize=1024)  # Thousands of photos lie in the same few folders.
def part_called(name: str) -> str:
    """Return the part that a word such as "val" or "seg_train2017" names. Blank if not one."""
    words = re.findall("[a-z]+", name.lower())
    parts = [part for part, forms in _FORMS.items() if any(re.fullmatch(forms, w) for w in words)]
    return parts[0] if len(parts) == 1 else ""


def part_of(path: str) -> str:
    """Return the part that the first such folder of a path names, or else a blank."""
    return next(filter(None, map(part_called, path.split("/")[:-1])), "")


def split_by_folder(names: list[str]) -> list[str] | None:
    """Return each photo's part by its folder, or None if the folders make no split.

    A lone folder called train is no split: it may as well hold trains.
    """
    parts = list(map(part_of, names))
    return parts if {"train"} < set(parts) - {""} else None
