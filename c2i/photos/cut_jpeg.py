"""A JPEG whose end is missing, as some phones and interrupted copies leave it."""

import io
import re

import numpy as np
from PIL import Image

_END = b"\xff\xd9"
_SCAN = re.compile(rb"\xff\xda\0[\x08\x0a\x0c\x0e]([\1-\4].{5,11})", re.DOTALL)
_MOST_LOST_SHARE, _MOST_LOST_BLOCKS = 0.02, 4  # Either will do. A block has 8 × 8 pixels.


def completed(content: bytes) -> bytes:
    """Return the file with an end. Raise a ValueError if it lacks more than a corner."""
    content += _END
    with Image.open(stream := io.BytesIO(content), formats=["JPEG"]) as image:
        if image.info.get("progressive"):
            is_whole = _has_every_scan(content[stream.tell() - 4 :], len(image.getbands()))
        else:
            is_whole = _lacks_only_a_corner(image)
    if not is_whole:
        raise ValueError("it is truncated")
    return content


def _lacks_only_a_corner(image: Image.Image) -> bool:
    """The decoder fills what is missing with middle grey, from the last block backwards."""
    image.draft("L", (max(1, image.width // 8), max(1, image.height // 8)))
    is_grey = (np.abs(np.atleast_3d(np.asarray(image)) - 127.5) < 1).all(axis=2)[::-1, ::-1]
    is_lost = np.logical_and.accumulate(np.logical_and.accumulate(is_grey, axis=1), axis=0)
    return is_lost.sum() <= max(_MOST_LOST_SHARE * is_lost.size, _MOST_LOST_BLOCKS)


def _has_every_scan(data: bytes, n_channels: int) -> bool:
    """Tell whether the scan with the last bit of each channel's finest detail has begun."""
    finished = set[int]()
    for header in (scan[1] for scan in _SCAN.finditer(data)):
        channels, band = header[1 : 1 + 2 * header[0] : 2], header[1 + 2 * header[0] :]
        if band[1:2] == bytes([63]) and band[2:3] and band[2] & 0x0F == 0:
            finished.update(channels)
    return len(finished) >= n_channels
