"""Annotated boxes, and the masks that they make."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from c2i.labels.tags import tidy_tag
from c2i.photos.collection import Regions
from c2i.photos.decoding import image_orientation, image_shape

# The EXIF orientations that swap x and y, and whether they then mirror each of the two.
_TURNED = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}


@dataclass(frozen=True)
class Box:
    """A box round one object of a class."""

    name: str
    corners: tuple[float, ...]  # Left, top, right, bottom.
    frame: tuple[float, ...] | None = None  # The width and height that they assume, if stated.


def box_round(
    name: str, points: Iterable[tuple[float, float]], frame: tuple[float, ...] | None
) -> Box:
    xs, ys = zip(*points, strict=True)
    return Box(name, (min(xs), min(ys), max(xs), max(ys)), frame)


def upright_boxes(boxes: list[Box], image: Path) -> list[Box] | None:
    """Return boxes on the upright photo, or None if they already lie on it.

    Some tools ignore the EXIF rotation, and then state a size that is tall where the photo is wide.
    If the photo has no such rotation, it was turned later, and its boxes are lost.
    """
    frame = boxes[0].frame
    if not frame or frame[0] == frame[1] or not min(frame) > 0:
        return None
    orientation, (width, height) = image_orientation(image)
    is_turned, fits_stored = orientation in _TURNED, (frame[0] > frame[1]) == (width > height)
    if width == height or fits_stored != is_turned:
        return None
    if not is_turned:
        return []
    mirrored, size = np.array(_TURNED[orientation]), frame[::-1]
    swapped = (np.reshape(box.corners, (2, 2))[:, ::-1] for box in boxes)
    corners = (np.where(mirrored, size - own, own).tolist() for own in swapped)
    return [box_round(box.name, own, size) for box, own in zip(boxes, corners, strict=True)]


def box_regions(boxes: Iterable[Box], classes: Iterable[str], image: Path) -> Regions:
    """Draw an image's boxes as one boolean mask per class."""
    spellings = {name.casefold(): name for name in classes}
    regions: Regions = {}
    for box in boxes:
        name = spellings.get(tidy_tag(box.name).casefold())
        if name is None or not np.isfinite(box.corners).all():
            continue
        shape = next(iter(regions.values())).shape if regions else image_shape(image)
        # Photos are often shrunk after they were annotated.
        scale = np.divide(shape[::-1], box.frame) if box.frame and min(box.frame) > 0 else 1
        corners = np.rint(np.reshape(box.corners, (2, 2)) * scale).clip(0, shape[::-1])
        (left, top), (right, bottom) = corners.astype(int)
        regions.setdefault(name, np.zeros(shape, bool))[top:bottom, left:right] = True
    return regions
