"""Photos and patches as the review's page shows them."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from c2i.datasets.decoding import UnreadableImageError
from c2i.datasets.images import image_shape, load_image
from c2i.tagger import KeptPatch
from c2i.tagger.sources import Box

SMALL, LARGE = 360, 1400  # The longer side of a photo on a page, and of an enlarged one.
_MARKS_FOR, _MARKS_AGAINST = 3, 1
_WEAKEST_MARK = 0.25  # As a share of the photo's strongest.
_CONTEXT = 2  # A patch is shown with so many times its size on each side.


def card(path: Path, name: str, side: int) -> dict[str, Any]:
    """Return a photo's name, its full size and a copy, or else why it cannot be read."""
    try:
        (height, width), pixels = image_shape(path), load_image(path, max_side=side)
    except UnreadableImageError as error:
        return {"name": name, "problem": error.reason}
    return {"name": name, "width": width, "height": height, "picture": _data_address(pixels)}


def marks(evidence: Sequence[tuple[Box, float]]) -> list[dict[str, Any]]:
    """Return the few regions that count most, from `Review.evidence`."""
    least = _WEAKEST_MARK * max((abs(value) for _, value in evidence), default=0)
    strongest = [pair for pair in evidence[:_MARKS_FOR] if pair[1] > least]
    strongest += [pair for pair in evidence[-_MARKS_AGAINST:] if pair[1] < -least]
    return [{"box": box, "isFor": value > 0} for box, value in strongest]


def patch_tile(patch: KeptPatch, name: str) -> dict[str, Any]:
    """Return a kept patch in its surroundings."""
    picture = _data_address(patch.pixels(context=_CONTEXT))
    return {"name": name, "weight": patch.weight, "picture": picture, "context": _CONTEXT}


def _data_address(pixels: np.ndarray) -> str:
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
