"""What a tagger remembers of its training photos, so that it can explain itself without them.

A model's file holds each kept patch with some of its surroundings. Many crops of one photo would
add up to that photo, so together they may cover only a part of it.
"""

import io
import json
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from c2i.features.base import Patches
from c2i.photos.decoding import Margins, UnreadableImageError, inside_margins, load_image
from c2i.photos.identity import photo_digest, readable
from c2i.runtime.cache import entry_path, read_entry, write_entry
from c2i.runtime.cluster import PHOTOS_PER_TASK, paths_for_workers
from c2i.runtime.files import read_note, write_note
from c2i.runtime.parallel import parallel_map
from c2i.runtime.wording import listed
from c2i_core.arrays import digest

GREY = 224
_MOST_CROP_SIDE = 128
_SURROUNDINGS = 40, 28, 18, 10, 4  # Pixels on each side of a patch, of which the most that fit.
_MOST_WITH_SURROUNDINGS, _MOST_BARE = 1 / 3, 1 / 2  # Shares of the photo.

_THUMBNAIL_SIDE = 256

Box = tuple[float, float, float, float]  # left, top, right, bottom


class Crop(NamedTuple):
    """A part of a photo's small copy. It may have been scaled down."""

    box: tuple[int, int, int, int]  # left, top, right, bottom
    jpeg: bytes


@dataclass(frozen=True, eq=False)
class Source:
    """A training photo. After fitting it has a `thumbnail`, and from a default file `crops`."""

    path: Path
    shape: tuple[int, int]  # The full photo's height and width.
    # These two are empty if no patch of the photo was kept.
    boxes: np.ndarray  # Of all its patches.
    thumbnail: bytes  # A JPEG.
    name: str = ""  # Its path within the collection. Formats 1 and 2 may lack this and `content`.
    content: str = ""  # A digest of its pixels.
    crops: Sequence[Crop] = ()
    margins: Margins = (0, 0, 0, 0)  # What stays blank of it, if it is read again.

    def pixels(self) -> np.ndarray:
        """Return a small copy. Without a thumbnail or the photo, it is grey but for the crops."""
        jpeg = self.thumbnail or self._thumbnail_of_file
        return _from_jpeg(jpeg) if jpeg else _assembled(self.crops, self._small_shape)

    def cropped(self, patches: Sequence[int]) -> Sequence[Crop]:
        """Return the crops that show these patches, which come strongest first."""
        if not (self.thumbnail and patches):
            return self.crops
        pixels = np.asarray(Image.fromarray(self.pixels()).resize(self._small_shape[::-1]))
        scales = np.divide(self._small_shape, self.shape)[::-1]
        return _crops_of(pixels, self.boxes[list(patches)] * np.tile(scales, 2))

    @property
    def _small_shape(self) -> tuple[int, int]:
        scale = min(1, _THUMBNAIL_SIDE / max(self.shape))
        return max(1, round(self.shape[0] * scale)), max(1, round(self.shape[1] * scale))

    @cached_property
    def _thumbnail_of_file(self) -> bytes | None:
        if not (
            self.content and self.path.is_file() and short_digests([self.path]) == [self.content]
        ):
            return None
        region = inside_margins(self.shape[::-1], self.margins)
        return _new_thumbnail(self.path, photo_digest(self.path), self.shape, region)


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
            small = as_jpeg(np.full((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE, 3), GREY, np.uint8))
        sources[i] = replace(sources[i], boxes=images[i].boxes.copy(), thumbnail=small)
    if changed:
        warnings.warn(
            f"these photos were edited or removed during training, so their patches show as grey "
            f"until you train again: {listed(changed)}",
            stacklevel=1,
        )
    return sources


def photo_digests(paths: Sequence[Path]) -> list[str]:
    """Return the digests that `remembered_photos` needs. Take them before extracting features."""
    return parallel_map(
        photo_digest, paths_for_workers(paths), "Reading", per_task=PHOTOS_PER_TASK, cluster=True
    )


def _thumbnail(path: Path, content: str, patches: Patches) -> bytes | None:
    """Return a small JPEG of the photo that has this digest, from the cache or else its file."""
    entry = entry_path("thumbnails", digest(_THUMBNAIL_SIDE, content, patches.region))
    if cached := read_entry(entry):
        return cached["jpeg"].tobytes()
    if jpeg := _new_thumbnail(path, content, patches.shape, patches.region):
        write_entry(entry, {"jpeg": np.frombuffer(jpeg, np.uint8)})
    return jpeg


def _new_thumbnail(path: Path, content: str, shape: tuple[int, int], region: Box) -> bytes | None:
    """Return a small JPEG of the photo, or None if its file no longer has this digest."""
    try:
        pixels = load_image(path, max_side=_THUMBNAIL_SIDE)
        if photo_digest(path) != content:
            return None
    except UnreadableImageError:
        return None
    # The margins stay blank, since a banner may say where the photo was taken.
    corners = np.reshape(region, (2, 2)) * np.divide(pixels.shape[:2], shape)[::-1]
    (left, top), (right, bottom) = np.rint(corners).astype(int)
    shown = np.full_like(pixels, GREY)
    shown[top:bottom, left:right] = pixels[top:bottom, left:right]
    return as_jpeg(shown)


# Recognising the photos, and finding them again without naming their owner.


def short_digests(paths: Sequence[Path]) -> list[str]:
    """Return each photo's `Identity.short_digest`, or "" for one that cannot be read."""
    found = readable(paths)
    return [found[path].short_digest if path in found else "" for path in paths]


def learned_from(sources: Sequence[Source], paths: Sequence[Path]) -> np.ndarray:
    """Return a mask of the photos that have the pixels of a source, or an old model's path."""
    digests = {source.content for source in sources} - {""}
    places = {source.path.resolve() for source in sources if not source.content}
    pairs = zip(paths, short_digests(paths), strict=True)
    return np.array([content in digests or path.resolve() in places for path, content in pairs])


def identified(
    sources: Sequence[Source], digests: Sequence[str], root: Path | None
) -> list[Source]:
    """Return the sources with their names, and with these results of `short_digests`."""
    names = names_within([source.path for source in sources], root)
    triples = zip(sources, names, digests, strict=True)
    return [replace(source, name=name, content=content) for source, name, content in triples]


def names_within(paths: Sequence[Path], root: Path | None = None) -> list[str]:
    """Return the paths relative to their common folder, so that they do not name their user."""
    places = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100
    try:
        top = Path(os.path.commonpath([place.parent for place in places]))
    except ValueError:  # They lie on several drives.
        return [place.name for place in places]
    if root and top.is_relative_to(root.absolute()):
        top = root.absolute()
    if top in Path.home().parents:
        return [place.name for place in places]
    return [place.relative_to(top).as_posix() for place in places]


def remember_places(sources: Sequence[Source], names: Sequence[str]) -> None:
    """Note where the photos of a saved model lie, in a place that only this user can read."""
    paths = [source.path for source in sources]
    if any(path.is_absolute() or path.exists() for path in paths):
        key = digest(list(names), [source.content for source in sources])
        write_note("photos", key, json.dumps([str(path.absolute()) for path in paths]))


def recalled_places(names: Sequence[str], digests: Sequence[str], model: Path) -> list[Path]:
    """Return where a model's photos lie: as noted, or in its folder, or else only their names."""
    note = read_note("photos", digest(list(names), list(digests)))
    noted = [Path(path) for path in json.loads(note)] if note else []
    beside = [model.absolute().parent / name for name in names]
    found = (paths for paths in (noted, beside) if any(map(Path.exists, paths)))
    return next(found, noted or list(map(Path, names)))


# The crops that a model's file holds by default.


def _crops_of(pixels: np.ndarray, boxes: np.ndarray) -> list[Crop]:
    """Return the parts of a picture that show these boxes, which come strongest first."""
    parts, _ = ndimage.label(_shown(pixels.shape[:2], np.rint(boxes).astype(int)))
    crops = []
    for number, (rows, columns) in enumerate(ndimage.find_objects(parts), 1):
        is_shown = parts[rows, columns, None] == number
        image = Image.fromarray(np.where(is_shown, pixels[rows, columns], np.uint8(GREY)))
        image.thumbnail((_MOST_CROP_SIDE, _MOST_CROP_SIDE), Image.Resampling.LANCZOS)
        box = columns.start, rows.start, columns.stop, rows.stop
        crops.append(Crop(box, as_jpeg(np.asarray(image))))
    return crops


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


def _assembled(crops: Sequence[Crop], shape: tuple[int, int]) -> np.ndarray:
    """Return a grey picture of this height and width, with each crop in its place."""
    picture = np.full((*shape, 3), GREY, np.uint8)
    for (left, top, right, bottom), jpeg in crops:
        place = picture[top:bottom, left:right]
        part = np.asarray(Image.fromarray(_from_jpeg(jpeg)).resize(place.shape[1::-1]))
        # The grey corner of one may reach over another.
        shows_more = _unlike_grey(part) > _unlike_grey(place)
        place[shows_more] = part[shows_more]
    return picture


def _unlike_grey(pixels: np.ndarray) -> np.ndarray:
    return np.abs(pixels.astype(int) - GREY).sum(axis=2)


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
        fillcolor=(GREY,) * 3,
    )
    return np.asarray(cut)


def as_jpeg(pixels: np.ndarray) -> bytes:
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "JPEG", quality=80)
    return buffer.getvalue()


def _from_jpeg(jpeg: bytes) -> np.ndarray:
    with Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as image:
        return np.asarray(image)
