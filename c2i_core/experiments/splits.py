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


def hold_out(photos: Collection, random_state: int = 0) -> tuple[Collection, Collection]:
    """Three quarters of the labelled photos for training, and a quarter held out."""
    photos = labelled(photos)
    train, test = quarter_split(photos, random_state)
    return photos[train], photos[test]


def chance_map(test: Collection) -> float:
    """The MAP of giving every image the same score."""
    return mean_average_precision(test.labels, np.zeros(test.labels.shape), known=test.known)
