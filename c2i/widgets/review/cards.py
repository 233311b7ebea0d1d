"""Photos and patches as the review's page takes them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from c2i.features.regions import border
from c2i.photos.decoding import UnreadableImageError
from c2i.plots.drawing import Picture
from c2i.plots.figure import Encoded
from c2i.review.review import Part
from c2i.tagger import KeptPatch
from c2i.tagger.sources import Box

_MARKS_FOR, _MARKS_AGAINST = 3, 1
_WEAKEST_MARK = 0.25  # As a share of the photo's strongest.

Json = dict[str, Any]


def photo_card(path: Path, name: str, max_side: int) -> Json:
    """Return a photo's name, its full size and a copy, or else why it cannot be read."""
    try:
        photo = Picture.of_photo(path, max_side)
    except UnreadableImageError as error:
        return {"name": name, "problem": error.reason}
    height, width = photo.shape
    return {"name": name, "width": width, "height": height, "picture": _address(photo)}


def patch_card(patch: KeptPatch, name: str) -> Json:
    """Return a kept patch in its context."""
    picture = Picture.of_kept(patch)
    ((box, _, _, mask),) = picture.outlines
    shown = {"picture": _address(picture), "side": picture.shape[0], "outline": outline(box, mask)}
    return {"name": name, "weight": patch.weight} | shown


def marks(parts: Sequence[Part]) -> list[Json]:
    """Return the few regions that count most."""
    least = _WEAKEST_MARK * max((abs(part.value) for part in parts), default=0)
    strongest = [part for part in parts[-_MARKS_AGAINST:] if part.value < -least]
    strongest += [part for part in parts[:_MARKS_FOR] if part.value > least]
    return [{"outline": outline(box, mask), "isFor": value > 0} for box, mask, value in strongest]


def outline(box: Box, mask: np.ndarray) -> str:
    """Return the lines round a region, as the path of an SVG."""
    lines = border(box, mask).reshape(-1, 4)
    return "".join("M{:.1f} {:.1f}L{:.1f} {:.1f}".format(*line) for line in lines)


def _address(picture: Picture) -> str:
    """Encode the bare pixels. The page draws the outlines, so that they stay sharp at any size."""
    return Encoded.of(Image.fromarray(picture.pixels), "jpeg").address
