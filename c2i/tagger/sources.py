"""What a tagger remembers of its training photos, so that it can explain itself without them."""

import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from c2i.datasets.decoding import UnreadableImageError, photo_digest
from c2i.datasets.images import load_image
from c2i.datasets.wording import listed
from c2i.features.patches import Patches
from c2i.runtime.cache import entry_path, read_entry, write_entry
from c2i.runtime.cluster import PHOTOS_PER_TASK, paths_for_workers
from c2i.runtime.parallel import parallel_map
from c2i_core.arrays import digest

THUMBNAIL_SIDE = 256
_GREY = 224

Box = tuple[float, float, float, float]  # left, top, right, bottom


@dataclass(frozen=True, eq=False)
class Source:
    path: Path
    shape: tuple[int, int]  # The full photo's height and width.
    # These two are empty if no patch of the photo was kept.
    boxes: np.ndarray  # Of all its patches.
    thumbnail: bytes  # A JPEG.

    def pixels(self) -> np.ndarray:
        with Image.open(io.BytesIO(self.thumbnail), formats=["JPEG"]) as image:
            return np.asarray(image)


def crop(pixels: np.ndarray, shape: tuple[int, int], box: Box, context: float) -> np.ndarray:
    """From a smaller copy of a photo of this shape: the box, with `context` times its size around
    it. Grey lies beyond the photo's edge."""
    start, end = np.reshape(box, (2, 2)) * np.divide(pixels.shape[:2], shape)[::-1]
    start, size = start - context * (end - start), (1 + 2 * context) * (end - start)
    cut = Image.fromarray(pixels).transform(
        tuple(np.rint(size).clip(1).astype(int).tolist()),
        Image.Transform.EXTENT,
        (*start.tolist(), *(start + size).tolist()),
        Image.Resampling.BILINEAR,
        fillcolor=(_GREY,) * 3,
    )
    return np.asarray(cut)


def photo_digests(paths: Sequence[Path]) -> list[str]:
    """Return the digests that `remembered_photos` needs. Take them before extracting features."""
    return parallel_map(
        photo_digest, paths_for_workers(paths), "Reading", per_task=PHOTOS_PER_TASK, cluster=True
    )


def remembered_photos(
    paths: Sequence[Path], digests: Sequence[str], images: Sequence[Patches], used: Sequence[int]
) -> list[Source]:
    """Return a source for each photo, with boxes and a thumbnail for those at the indices `used`.

    A photo that has changed since it was described no longer shows what was learned from it, so
    its thumbnail is plain grey.
    """
    sources = [
        Source(path, image.shape, np.empty((0, 4)), b"")
        for path, image in zip(paths, images, strict=True)
    ]
    thumbnails = parallel_map(
        lambda i: _thumbnail(paths[i], digests[i], images[i]), used, "Thumbnails"
    )
    changed = []
    for i, small in zip(used, thumbnails, strict=True):
        if small is None:
            changed.append(paths[i].name)
            small = _as_jpeg(np.full((THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3), _GREY, np.uint8))
        sources[i] = replace(sources[i], boxes=images[i].boxes.copy(), thumbnail=small)
    if changed:
        warnings.warn(
            f"these photos were edited or removed during training, so their patches show as grey "
            f"until you train again: {listed(changed)}",
            stacklevel=1,
        )
    return sources


def _thumbnail(path: Path, content: str, patches: Patches) -> bytes | None:
    """Return a small JPEG of the photo that has this digest, from the cache or else its file."""
    entry = entry_path("thumbnails", digest(THUMBNAIL_SIDE, content, patches.region))
    if cached := read_entry(entry):
        return cached["jpeg"].tobytes()
    if jpeg := _new_thumbnail(path, content, patches):
        write_entry(entry, {"jpeg": np.frombuffer(jpeg, np.uint8)})
    return jpeg


def _new_thumbnail(path: Path, content: str, patches: Patches) -> bytes | None:
    """Return a small JPEG of the photo, or None if its file no longer has this digest."""
    try:
        pixels = load_image(path, max_side=THUMBNAIL_SIDE)
        if photo_digest(path) != content:
            return None
    except UnreadableImageError:
        return None
    # The margins stay blank, since a banner may say where the photo was taken.
    corners = np.reshape(patches.region, (2, 2)) * np.divide(pixels.shape[:2], patches.shape)[::-1]
    (left, top), (right, bottom) = np.rint(corners).astype(int)
    shown = np.full_like(pixels, _GREY)
    shown[top:bottom, left:right] = pixels[top:bottom, left:right]
    return _as_jpeg(shown)


def _as_jpeg(pixels: np.ndarray) -> bytes:
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "JPEG", quality=80)
    return buffer.getvalue()
