"""Which patches a strike takes out of a class's candidates.

Without the struck patch alone, its twin in the next photo would take its place. So a strike
reaches every look-alike in the training photos, and the patches that overlap one.
"""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from c2i.features.base import Patches, PatchExtractor
from c2i.photos.collection import Collection, class_index, photo_names
from c2i.runtime.progress import progress
from c2i_core.distance import nearest_distances
from c2i_core.distance.stack import Stack

# A look-alike lies within half of the distance that a photo without such a patch would have.
_UNLIKE_QUANTILE, _REACH = 0.9, 0.5


class Strike(NamedTuple):
    """A patch that a class must do without."""

    label: str | None  # None stands for every class.
    descriptor: np.ndarray

    @classmethod
    def at(cls, label: str, image: Patches, point: tuple[float, float]) -> Self:
        """Return the strike that a file gives by its place: an x and a y in a photo."""
        return cls(label, image.descriptors[image.at(point)])


@dataclass(frozen=True)
class StruckPatch:
    """A row of a parameter file: the place of a `Strike`."""

    label: str
    photo: str
    x: float
    y: float


def as_strikes(
    struck: Iterable[StruckPatch], photos: Collection, features: PatchExtractor
) -> list[Strike]:
    """Find the patches that a parameter file names, for a tagger's `strike`."""
    paths, strikes = dict(zip(photo_names(photos), photos.paths, strict=True)), []
    for patch in struck:
        class_index(photos.classes, patch.label)
        if patch.photo not in paths:
            raise ValueError(f"strike names {patch.photo!r}, which is not a photo of {photos.name}")
        (image,) = features.patches([paths[patch.photo]])
        strikes.append(Strike.at(patch.label, image, (patch.x, patch.y)))
    return strikes


class Reach(NamedTuple):
    """Struck patches, each with the squared distance within which its look-alikes lie."""

    descriptors: np.ndarray
    limits: np.ndarray

    @classmethod
    def of(cls, descriptors: np.ndarray, nearest: np.ndarray) -> Self:
        """Set the limits by `nearest`: the patches' distances to some photos, photos × patches."""
        return cls(descriptors, _REACH * np.quantile(nearest, _UNLIKE_QUANTILE, axis=0))

    def look_alikes(self, bag: np.ndarray, strikes: Iterable[int]) -> np.ndarray:
        """Return a row for each of these strikes: a mask of the bag's patches that it reaches."""
        stack = Stack([bag])
        return np.array(
            [stack.distances_to(self.descriptors[[k]]) <= self.limits[k] for k in strikes]
        )


def struck_patches(
    strikes: Sequence[Strike], images: Sequence[Patches], classes: Sequence[str]
) -> list[dict[int, np.ndarray]]:
    """Return for each image, by a class's column, a mask of the patches that the class loses."""
    masks: list[dict[int, np.ndarray]] = [{} for _ in images]
    if not strikes:
        return masks
    if any(strike.descriptor.shape != images[0].descriptors.shape[1:] for strike in strikes):
        raise ValueError("the struck patches come from other features; use fit to start anew")
    columns = [_columns(strike.label, classes) for strike in strikes]
    descriptors = np.array([strike.descriptor for strike in strikes])
    nearest = nearest_distances(descriptors, [image.descriptors for image in images])
    reach = Reach.of(descriptors, nearest)
    for i, k in progress(np.argwhere(nearest <= reach.limits).tolist(), "Striking"):
        (struck,) = reach.look_alikes(images[i].descriptors, [k])
        if images[i].cells is None:  # Only the boxes of regions overlap, and never their cells.
            boxes, alike = images[i].boxes[:, None], images[i].boxes[struck]
            overlaps = (boxes[..., :2] < alike[:, 2:]) & (alike[:, :2] < boxes[..., 2:])
            struck = overlaps.all(axis=2).any(axis=1)
        for label in columns[k]:
            masks[i][label] = masks[i].get(label, False) | struck
    return masks


def _columns(label: str | None, classes: Sequence[str]) -> list[int]:
    """A tag takes its spelling from its first row in a table, so its letter case may change."""
    if label is None or label in classes:
        return [i for i, name in enumerate(classes) if label in (name, None)]
    columns = [i for i, name in enumerate(classes) if name.casefold() == label.casefold()]
    if not columns:
        warnings.warn(f"there is no class {label!r} now, so its strikes do nothing", stacklevel=1)
    return columns
