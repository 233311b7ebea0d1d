"""Holding out part of a collection."""

import numpy as np
import pandas as pd

from c2i.datasets.collection import Collection, labelled
from c2i.datasets.looks import Look, look_at
from c2i.datasets.split_parts import held_out_part, part_of_each
from c2i_core.arrays import check_count, digest
from c2i_core.folds import Split, stratified_folds
from c2i_core.scoring import mean_average_precision

_RANDOM_RANKINGS = 1000


def quarter_split(photos: Collection, random_state: int) -> Split:
    """Hold out a seeded quarter with each class in proportion. Any changed label reshuffles it."""
    _check_groups(photos)
    return stratified_folds(photos.labels, 4, groups=photos.groups, random_state=random_state)[0]


def stable_split(photos: Collection, random_state: int) -> Split:
    """Hold out the quarter whose pixels have the lowest hashes, whatever the labels and names."""
    _check_groups(photos)
    looks = zip(photos.paths, look_at(photos.paths, "Reading"), strict=True)
    contents = [look.content if isinstance(look, Look) else path.name for path, look in looks]
    groups = pd.Series(contents).groupby(photos.groups).agg(["min", "size"])
    groups = groups.iloc[np.argsort([digest(random_state, own) for own in groups["min"]])]
    chosen, room = [], len(photos) / 4
    for group, size in groups["size"].items():
        if size <= 2 * room:  # It brings the count nearer to a quarter.
            chosen.append(group)
            room -= size
    is_test = np.isin(photos.groups, chosen)
    return np.flatnonzero(~is_test), np.flatnonzero(is_test)


def measurable_classes(photos: Collection, split: Split) -> np.ndarray:
    """Return a mask of the classes that a split can both learn and test."""
    (train, test), present, absent = split, photos.labels, photos.known & ~photos.labels
    groups = np.array([len(set(photos.groups[train][column])) for column in present[train].T])
    is_tested = present[test].any(axis=0) & absent[test].any(axis=0)
    return (groups > 1) & absent[train].any(axis=0) & is_tested


def _check_groups(photos: Collection) -> None:
    if (count := len(set(photos.groups))) < 4:
        raise ValueError(
            f"holding out a quarter needs 4 labelled photos in separate groups, not {count}"
        )


def own_split(photos: Collection) -> Split | None:
    """The collection's `held_out_part` against the rest. A group that lies on both sides trains."""
    if photos.split is None or (part := held_out_part(photos.split)) is None:
        return None
    trains = np.isin(photos.groups, photos.groups[part_of_each(photos.split) != part])
    if trains.all():
        raise ValueError(f"every {part} photo shares its group with a training photo")
    return np.flatnonzero(trains), np.flatnonzero(~trains)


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
        split = stable_split(photos, int(random_state))
        if measurable_classes(photos, split).any():
            return split
    return quarter_split(photos, random_state)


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


def chance_map(test: Collection) -> float:
    """Return the mean MAP of random rankings of these photos."""
    return random_map(test.labels, test.known)


def random_map(labels: np.ndarray, known: np.ndarray) -> float:
    """The mean MAP of random rankings. With few images it is well above the classes' shares."""
    rng, draws = np.random.default_rng(0), max(4, _RANDOM_RANKINGS // labels.shape[1])
    known = known & (known & ~labels).any(axis=0)  # Without a negative there is nothing to rank.
    repeated, counted = np.tile(labels, draws), np.tile(known, draws)
    return mean_average_precision(repeated, rng.random(repeated.shape), known=counted)
