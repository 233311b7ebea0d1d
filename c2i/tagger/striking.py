"""Which patches a strike takes out of a class's candidates.

Without the struck patch alone, its twin in the next photo would take its place. So a strike
reaches every look-alike in the training photos, and the patches that overlap one.
"""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from c2i.features.patches import Patches
from c2i.runtime.progress import progress
from c2i_core.distance import nearest_distances
from c2i_core.distance.stack import Stack

# A look-alike lies within half of the distance that a photo without such a patch would have.
_UNLIKE_QUANTILE, _REACH = 0.9, 0.5


class Strike(NamedTuple):
    label: str | None  # None stands for every class.
    descriptor: np.ndarray


def struck_patches(
    strikes: Sequence[Strike], images: Sequence[Patches], classes: Sequence[str]
) -> dict[tuple[int | None, int], np.ndarray]:
    """For each (class, image) that loses patches: a mask of them."""
    masks: dict[tuple[int | None, int], np.ndarray] = {}
    if not strikes:
        return masks
    columns = [_columns(strike.label, classes) for strike in strikes]
    descriptors = np.array([strike.descriptor for strike in strikes])
    nearest = nearest_distances(descriptors, [image.descriptors for image in images])
    reaches = _REACH * np.quantile(nearest, _UNLIKE_QUANTILE, axis=0)
    for i, k in progress(np.argwhere(nearest <= reaches).tolist(), "Striking"):
        boxes = images[i].boxes
        alike = Stack([images[i].descriptors]).distances_to(descriptors[k : k + 1]) <= reaches[k]
        starts, ends = boxes[:, None, :2], boxes[:, None, 2:]
        overlaps = ((starts < boxes[alike, 2:]) & (boxes[alike, :2] < ends)).all(axis=2).any(axis=1)
        for label in columns[k]:
            masks[label, i] = masks.get((label, i), False) | overlaps
    return masks


def _columns(label: str | None, classes: Sequence[str]) -> list[int]:
    """A tag takes its spelling from its first row in a table, so its letter case may change."""
    if label is None or label in classes:
        return [i for i, name in enumerate(classes) if label in (name, None)]
    columns = [i for i, name in enumerate(classes) if name.casefold() == label.casefold()]
    if not columns:
        warnings.warn(f"there is no class {label!r} now, so its strikes do nothing", stacklevel=1)
    return columns
