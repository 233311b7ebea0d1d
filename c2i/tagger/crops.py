"""The small parts of a training photo that a model's file holds by default.

Each kept patch is stored with some of its surroundings. Many crops of one photo would add up to
that photo, so together they may cover only a part of it.
"""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

GREY = 224
MOST_SIDE = 128
_SURROUNDINGS = 40, 28, 18, 10, 4  # Pixels on each side of a patch, of which the most that fit.
_MOST_WITH_SURROUNDINGS, _MOST_BARE = 1 / 3, 1 / 2  # Shares of the photo.


class Crop(NamedTuple):
    """A part of a photo's small copy. It may have been scaled down."""

    box: tuple[int, int, int, int]  # left, top, right, bottom
    jpeg: bytes


def crops_of(pixels: np.ndarray, boxes: np.ndarray) -> list[Crop]:
    """Return the parts of a picture that show these boxes, which come strongest first."""
    parts, _ = ndimage.label(_shown(pixels.shape[:2], np.rint(boxes).astype(int)))
    crops = []
    for number, (rows, columns) in enumerate(ndimage.find_objects(parts), 1):
        is_shown = parts[rows, columns, None] == number
        image = Image.fromarray(np.where(is_shown, pixels[rows, columns], np.uint8(GREY)))
        image.thumbnail((MOST_SIDE, MOST_SIDE), Image.Resampling.LANCZOS)
        box = columns.start, rows.start, columns.stop, rows.stop
        crops.append(Crop(box, as_jpeg(np.asarray(image))))
    return crops


def assembled(crops: Sequence[Crop], shape: tuple[int, int]) -> np.ndarray:
    """Return a grey picture of this height and width, with each crop in its place."""
    picture = np.full((*shape, 3), GREY, np.uint8)
    for (left, top, right, bottom), jpeg in crops:
        place = picture[top:bottom, left:right]
        part = np.asarray(Image.fromarray(from_jpeg(jpeg)).resize(place.shape[1::-1]))
        # The grey corner of one may reach over another.
        shows_more = _unlike_grey(part) > _unlike_grey(place)
        place[shows_more] = part[shows_more]
    return picture


def as_jpeg(pixels: np.ndarray) -> bytes:
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "JPEG", quality=80)
    return buffer.getvalue()


def from_jpeg(jpeg: bytes) -> np.ndarray:
    with Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as image:
        return np.asarray(image)


def _shown(shape: tuple[int, ...], boxes: np.ndarray) -> np.ndarray:
    """Return a mask of the boxes with their surroundings, or else of the strongest boxes alone."""

    def covering(chosen: np.ndarray, margin: int) -> np.ndarray:
        mask = np.zeros(shape, bool)
        for left, top, right, bottom in (chosen + margin * np.array([-1, -1, 1, 1])).clip(0):
            mask[top:bottom, left:right] = True
        return mask

    for margin in _SURROUNDINGS:
        if (mask := covering(boxes, margin)).mean() <= _MOST_WITH_SURROUNDINGS:
            return mask
    mask = np.zeros(shape, bool)
    for box in boxes:
        if (wider := mask | covering(box[None], 0)).mean() <= _MOST_BARE:
            mask = wider
    return mask


def _unlike_grey(pixels: np.ndarray) -> np.ndarray:
    return np.abs(pixels.astype(int) - GREY).sum(axis=2)
