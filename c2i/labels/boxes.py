"""Annotated boxes, and the masks that they make."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from c2i.datasets.collection import Regions
from c2i.datasets.images import image_shape
from c2i.labels.tags import tidy_tag


@dataclass(frozen=True)
class Box:
    """A box round one object of a class."""

    name: str
    corners: tuple[float, ...]  # Left, top, right, bottom.
    frame: tuple[float, ...] | None = None  # The width and height that they assume, if stated.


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
