"""Holding out part of a collection."""

import numpy as np

from c2i_core.datasets.collection import Collection, labelled
from c2i_core.folds import Split, stratified_folds
from c2i_core.scoring import mean_average_precision


def quarter_split(photos: Collection, random_state: int) -> Split:
    if (count := len(set(photos.groups))) < 4:
        raise ValueError(
            f"holding out a quarter needs 4 labelled photos in separate groups, not {count}"
        )
    return stratified_folds(photos.labels, 4, groups=photos.groups, random_state=random_state)[0]


def own_split(photos: Collection) -> Split | None:
    """The collection's test photos against the rest. A group that lies on both sides trains."""
    if photos.split is None or not 0 < (photos.split == "test").sum() < len(photos):
        return None
    trains = np.isin(photos.groups, photos.groups[photos.split != "test"])
    if trains.all():
        raise ValueError("every test photo shares its group with a training photo")
    return np.flatnonzero(trains), np.flatnonzero(~trains)


def held_out_split(photos: Collection, random_state: int) -> Split:
    """The split of a user's own table, or else a seeded quarter."""
    return (photos.dataset is None and own_split(photos)) or quarter_split(photos, random_state)


def hold_out(photos: Collection, random_state: int = 0) -> tuple[Collection, Collection]:
    """The labelled photos for training, and those that `held_out_split` holds out."""
    photos = labelled(photos)
    train, test = held_out_split(photos, random_state)
    return photos[train], photos[test]


def chance_map(test: Collection) -> float:
    """The MAP of giving every image the same score."""
    return mean_average_precision(test.labels, np.zeros(test.labels.shape), known=test.known)
