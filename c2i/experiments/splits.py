"""Holding out part of a collection: by its own split, at random, or as the first paper does."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from c2i.datasets.mirflickr import TAGGED_NAME
from c2i.photos.collection import Collection, held_out_part, labelled, part_of_each
from c2i.photos.identity import readable
from c2i.runtime.wording import counted, listed
from c2i_core.arrays import check_count, digest
from c2i_core.folds import Split, stratified_folds
from c2i_core.scoring import mean_average_precision

_RANDOM_RANKINGS = 1000

_PER_CLASS = 100
_LARGEST_SUBSET = 2000  # A VOC folder up to this size is taken to be a subset already.


def split_photos(photos: Collection, random_state: int = 0) -> tuple[Collection, Collection]:
    """Split the labelled photos into training and test photos, as the notebooks and the report do.

    The test photos are those of the collection's own split, or else a seeded quarter.

    >>> from c2i import load_dataset
    >>> train, test = split_photos(load_dataset("scenes", n_images=60))
    >>> len(train), len(test)
    (45, 15)
    """
    photos = labelled(photos)
    train, test = split_indices(photos, random_state)
    return photos[train], photos[test]


def split_indices(photos: Collection, random_state: int = 0) -> Split:
    """Return the (train, test) indices of the collection's own split, or else of a seeded 3:1 one.

    Groups stay on one side. Your own photos are split by their pixels, so that correcting a label,
    or renaming or reordering them, keeps the split. A named data set is split with each class in
    proportion, and so are photos too few to measure any class otherwise. `compare` takes the pair.
    """
    check_count(random_state, "random_state", least=0)
    if split := own_split(photos):
        return split
    if photos.dataset is None:
        split = _stable_split(photos, int(random_state))
        if measurable_classes(photos, split).any():
            return split
    return quarter_split(photos, random_state)


def own_split(photos: Collection) -> Split | None:
    """The collection's `held_out_part` against the rest. A group that lies on both sides trains."""
    if photos.split is None or (part := held_out_part(photos.split)) is None:
        return None
    trains = np.isin(photos.groups, photos.groups[part_of_each(photos.split) != part])
    if trains.all():
        raise ValueError(f"every {part} photo shares its group with a training photo")
    return np.flatnonzero(trains), np.flatnonzero(~trains)


def _stable_split(photos: Collection, random_state: int) -> Split:
    """Hold out the quarter whose pixels have the lowest hashes, whatever the labels and names."""
    _check_groups(photos)
    found = readable(photos.paths)
    contents = [found[path].content if path in found else path.name for path in photos.paths]
    groups = pd.Series(contents).groupby(photos.groups).agg(["min", "size"])
    groups = groups.iloc[np.argsort([digest(random_state, own) for own in groups["min"]])]
    chosen, room = [], len(photos) / 4
    for group, size in groups["size"].items():
        if size <= 2 * room:  # It brings the count nearer to a quarter.
            chosen.append(group)
            room -= size
    is_test = np.isin(photos.groups, chosen)
    return np.flatnonzero(~is_test), np.flatnonzero(is_test)


def quarter_split(photos: Collection, random_state: int) -> Split:
    """Hold out a seeded quarter with each class in proportion. Any changed label reshuffles it."""
    _check_groups(photos)
    return stratified_folds(photos.labels, 4, groups=photos.groups, random_state=random_state)[0]


def _check_groups(photos: Collection) -> None:
    if (count := len(set(photos.groups))) < 4:
        raise ValueError(
            f"holding out a quarter needs 4 labelled photos in separate groups, not {count}"
        )


def thinned(labels: np.ndarray, most: int, seed: int) -> np.ndarray:
    """Return all the rows, or else up to `most` of them, with each class in proportion."""
    if len(labels) <= most:
        return np.arange(len(labels))
    # Ten small folds come near to `most`, where one large fold may have only half as many.
    n_taken = min(10, most) if len(labels) < 10 * most else 1
    n_folds = -(-n_taken * len(labels) // most)
    folds = stratified_folds(labels, n_folds, random_state=seed)[:n_taken]
    return np.sort(np.concatenate([rows for _, rows in folds])[:most])


# What a split can measure.


def measurable_classes(photos: Collection, split: Split) -> np.ndarray:
    """Return a mask of the classes that a split can both learn and test."""
    (train, test), present, absent = split, photos.labels, photos.known & ~photos.labels
    groups = np.array([len(set(photos.groups[train][column])) for column in present[train].T])
    is_tested = present[test].any(axis=0) & absent[test].any(axis=0)
    return (groups > 1) & absent[train].any(axis=0) & is_tested


def missing_classes(train: Collection, test: Collection) -> list[str]:
    """Return sentences that name the classes that either side of a split lacks, if any."""
    consequences = [
        (train, "No training photo has {}. Such a class cannot be learned: all photos tie for it."),
        (test, "No held-out photo has {}. Such a class cannot be scored, and the means omit it."),
    ]
    sentences = []
    for part, sentence in consequences:
        if names := [f"“{part.classes[i]}”" for i in np.flatnonzero(~part.labels.any(axis=0))]:
            sentences.append(sentence.format(listed(names, 12)))
    return sentences


def chance_map(test: Collection) -> float:
    """Return the mean MAP of random rankings of these photos."""
    return random_map(test.labels, test.known)


def random_map(labels: np.ndarray, known: np.ndarray) -> float:
    """The mean MAP of random rankings. With few images it is well above the classes' shares."""
    rng, draws = np.random.default_rng(0), max(4, _RANDOM_RANKINGS // labels.shape[1])
    known = known & (known & ~labels).any(axis=0)  # Without a negative there is nothing to rank.
    repeated, are_known = np.tile(labels, draws), np.tile(known, draws)
    return mean_average_precision(repeated, rng.random(repeated.shape), known=are_known)


# The first paper's protocols.


@dataclass(frozen=True)
class Protocol:
    """The photos of an experiment, their (train, test) indices, and those in words."""

    photos: Collection  # Those in some split.
    splits: list[Split]
    description: str

    @classmethod
    def of(cls, photos: Collection, splits: list[Split], description: str) -> Self:
        """Return the protocol of just those photos that lie in some split."""
        used = np.unique(np.concatenate([part for split in splits for part in split]))
        places = [(used.searchsorted(train), used.searchsorted(test)) for train, test in splits]
        return cls(photos[used], places, description)


def paper_protocol(photos: Collection, n_splits: int | None = None, seed: int = 0) -> Protocol:
    """Split a collection as the paper does.

    MSRC is cut into ten folds, and any other set gets five random 50/50 splits. VOC and MIRFlickr
    are subsampled first. `n_splits` replaces the ten or the five.
    """
    check_count(seed, "random_state", least=0)
    if n_splits is not None:
        check_count(n_splits, "n_splits")
    photos = labelled(photos)
    if photos.dataset == "msrc":
        folds = stratified_folds(photos.labels, 10, groups=photos.groups, random_state=seed)
        folds = folds[:n_splits]
        return Protocol(
            photos, folds, "10 folds" if len(folds) == 10 else f"{len(folds)} of 10 folds"
        )

    # Drawn one after another, so that fewer splits are the first of more.
    seeds = np.random.default_rng(seed).integers(2**31, size=n_splits or 5).tolist()
    rule = f"with {_PER_CLASS} images of each class"
    if photos.dataset in ("voc2007", "voc2011") and len(photos) > _LARGEST_SUBSET:
        subsets = [draw_subset(photos, _PER_CLASS, s, multi_label_first=True) for s in seeds]
        description = f"of a random subset each, {rule}"
    elif photos.dataset == "mirflickr":
        # User tags are so sparse that a plain draw has 1.6 labels an image, and the paper's 2.47.
        is_sparse = photos.name == TAGGED_NAME
        subsets = [draw_subset(photos, _PER_CLASS, seed, multi_label_first=is_sparse)] * len(seeds)
        description = f"of one subset, {rule}"
    else:
        subsets, description = [np.arange(len(photos))] * len(seeds), "of all the images"
    splits = []
    for subset, split_seed in zip(subsets, seeds, strict=True):
        train, test = halves(photos[subset], split_seed)
        splits.append((subset[train], subset[test]))
    count = counted(len(splits), "random 50/50 split")
    return Protocol.of(photos, splits, f"{count} {description}")


def halves(photos: Collection, seed: int) -> Split:
    """Split the photos in two at random, with each class in proportion."""
    return stratified_folds(photos.labels, 2, groups=photos.groups, random_state=seed)[0]


def draw_subset(
    photos: Collection, per_class: int, seed: int, *, multi_label_first: bool = False
) -> np.ndarray:
    """Return the indices of a random subset with `per_class` images of each class, if it has them.

    The rarest class draws first, since its images count towards the commoner classes too.
    """
    labels, chosen = photos.labels, np.zeros(len(photos), bool)
    order = np.random.default_rng(seed).permutation(len(photos))
    if multi_label_first:
        order = order[np.argsort(labels[order].sum(axis=1) < 2, kind="stable")]
    for label in np.argsort(labels.sum(axis=0), kind="stable"):
        lacking = max(0, per_class - labels[chosen, label].sum())
        chosen[order[labels[order, label] & ~chosen[order]][:lacking]] = True
    return np.flatnonzero(chosen)
