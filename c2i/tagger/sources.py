"""What a tagger remembers of its training photos, so that it can explain itself without them.

A model's file holds each kept patch with some of its surroundings. Many crops of one photo would
add up to that photo, so together they may cover only a part of it.
"""

import io
import json
import os
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from c2i.features.base import Extractor, Patches
from c2i.features.regions import cell_boxes, covered, masks_of
from c2i.photos.decoding import Margins, UnreadableImageError, inside_margins
from c2i.photos.identity import COPY_SIDE, IDENTITY, Identity, readable
from c2i.photos.index import Keeping, Product, SmallCopy, fill, look_up
from c2i.runtime.cache import Arrays
from c2i.runtime.files import read_note, write_note
from c2i.runtime.store import Store
from c2i.runtime.wording import listed
from c2i_core.arrays import digest

GREY = 224
_MOST_CROP_SIDE = 128
_SURROUNDINGS = 40, 28, 18, 10, 4  # Pixels on each side of a patch, of which the most that fit.
# Shares of the photo. JPEG smears the edges, so the second stays a little below a half.
_MOST_WITH_SURROUNDINGS, _MOST_BARE = 1 / 3, 0.47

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
    cells: np.ndarray | None = None  # As in `Patches`, if it has boxes and they are regions'.

    @cached_property
    def masks(self) -> list[np.ndarray]:
        return masks_of(self.cells, len(self.boxes))

    def pixels(self) -> np.ndarray:
        """Return a small copy. Without a thumbnail or the photo, it is grey but for the crops."""
        jpeg = self.thumbnail or self._thumbnail_of_file
        return _from_jpeg(jpeg) if jpeg else _assembled(self.crops, self._small_shape)

    def cropped(self, patches: Sequence[int]) -> Sequence[Crop]:
        """Return the crops that show these patches, which come strongest first."""
        if not (self.thumbnail and patches):
            return self.crops
        pixels = np.asarray(Image.fromarray(self.pixels()).resize(self._small_shape[::-1]))
        scales = np.tile(np.divide(self._small_shape, self.shape)[::-1], 2)
        return _crops_of(
            pixels, [cell_boxes(self.boxes[k] * scales, self.masks[k]) for k in patches]
        )

    @property
    def _small_shape(self) -> tuple[int, int]:
        scale = min(1, _THUMBNAIL_SIDE / max(self.shape))
        return max(1, round(self.shape[0] * scale)), max(1, round(self.shape[1] * scale))

    @cached_property
    def _thumbnail_of_file(self) -> bytes | None:
        if not (self.content and self.path.is_file()):
            return None
        return _thumbnails([self.path], [self.content], self.margins, Keeping.NEVER)[0]


def index_for_training(paths: Sequence[Path], extractor: Extractor) -> None:
    """Decode each new photo once, for all that a tagger may need of it."""
    thumbnail = _thumbnail_product(extractor.margins)
    fill(paths, [IDENTITY, extractor.product()], "Describing photos", besides=[thumbnail])


def remembered_photos(
    paths: Sequence[Path],
    digests: Sequence[str],
    shapes: Sequence[tuple[int, int]],
    shown: Mapping[int, Patches],
    margins: Margins,
) -> list[Source]:
    """Return a source for each photo, with boxes and a thumbnail for those that are `shown`.

    `digests` are the photos' `short_digests` from before they were described. One that has changed
    since no longer shows what was learned from it, so its thumbnail is plain grey.
    """
    sources = [
        Source(path, shape, np.empty((0, 4)), b"", content=content)
        for path, shape, content in zip(paths, shapes, digests, strict=True)
    ]
    thumbnails = _kept_thumbnails([paths[i] for i in shown], [digests[i] for i in shown], margins)
    changed = []
    for (i, image), small in zip(shown.items(), thumbnails, strict=True):
        if small is None:
            changed.append(paths[i].name)
            small = as_jpeg(np.full((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE, 3), GREY, np.uint8))
        sources[i] = replace(
            sources[i], boxes=image.boxes.copy(), cells=image.cells, thumbnail=small
        )
    if changed:
        warnings.warn(
            f"these photos were edited or removed during training, so their patches show as grey "
            f"until you train again: {listed(changed)}",
            stacklevel=1,
        )
    return sources


def _kept_thumbnails(
    paths: Sequence[Path], digests: Sequence[str], margins: Margins
) -> list[bytes | None]:
    """Return `_thumbnails`. Those that a model has shown before do not need their files again."""
    kind = digest("shown", _thumbnail_product(margins).kind)
    with Store() as store:
        jpegs = {key: own["jpeg"].tobytes() for key, own in store.get(kind, digests).items()}
        new = {key: path for key, path in zip(digests, paths, strict=True) if key not in jpegs}
        for key, jpeg in zip(new, _thumbnails([*new.values()], [*new], margins), strict=True):
            if jpeg:
                jpegs[key] = jpeg
                with suppress(OSError):
                    store.add(kind, [key], {"jpeg": np.frombuffer(jpeg, np.uint8)})
    return list(map(jpegs.get, digests))


def _thumbnails(
    paths: Sequence[Path],
    digests: Sequence[str],
    margins: Margins,
    keeping: Keeping = Keeping.IF_POSSIBLE,
) -> list[bytes | None]:
    """Return a small JPEG of each photo, or None if it no longer has its short digest."""
    product = replace(_thumbnail_product(margins), keeping=keeping)
    return [
        None
        if isinstance(found, UnreadableImageError) or Identity.of(found[0]).short_digest != content
        else found[1]["jpeg"].tobytes()
        for found, content in zip(
            look_up(paths, [IDENTITY, product], "Thumbnails"), digests, strict=True
        )
    ]


def _thumbnail_product(margins: Margins) -> Product:
    def thumbnail(copy: SmallCopy) -> Arrays:
        # The margins stay blank, since a banner may say where the photo was taken.
        corners = np.reshape(inside_margins(copy.shape[::-1], margins), (2, 2))
        scales = np.divide(copy.pixels.shape[:2], copy.shape)[::-1]
        (left, top), (right, bottom) = np.rint(corners * scales).astype(int)
        shown = np.full_like(copy.pixels, GREY)
        shown[top:bottom, left:right] = copy.pixels[top:bottom, left:right]
        return {"jpeg": np.frombuffer(as_jpeg(shown), np.uint8)}

    return Product(
        digest("thumbnail", _THUMBNAIL_SIDE, np.array(margins, float)),
        lambda copies: list(map(thumbnail, copies)),
        _THUMBNAIL_SIDE,
        decoded_for=COPY_SIDE,
    )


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


def with_names(sources: Sequence[Source], root: Path | None) -> list[Source]:
    """Return the sources with their names within the collection."""
    names = names_within([source.path for source in sources], root)
    return [replace(source, name=name) for source, name in zip(sources, names, strict=True)]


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


def _crops_of(pixels: np.ndarray, patches: Sequence[np.ndarray]) -> list[Crop]:
    """Return the parts of a picture that show patches, given by their cells, strongest first."""
    parts, _ = ndimage.label(_shown(pixels.shape[:2], patches))
    crops = []
    for number, (rows, columns) in enumerate(ndimage.find_objects(parts), 1):
        is_shown = parts[rows, columns, None] == number
        image = Image.fromarray(np.where(is_shown, pixels[rows, columns], np.uint8(GREY)))
        image.thumbnail((_MOST_CROP_SIDE, _MOST_CROP_SIDE), Image.Resampling.LANCZOS)
        box = columns.start, rows.start, columns.stop, rows.stop
        crops.append(Crop(box, as_jpeg(np.asarray(image))))
    return crops


def _shown(shape: tuple[int, ...], patches: Sequence[np.ndarray]) -> np.ndarray:
    """Return a mask of the patches with their surroundings, or else of the strongest alone."""
    cells = np.concatenate(patches)
    for margin in _SURROUNDINGS:
        if (
            mask := covered(cells + margin * np.array([-1, -1, 1, 1]), shape)
        ).mean() <= _MOST_WITH_SURROUNDINGS:
            return mask
    mask = np.zeros(shape, bool)
    for own in patches:
        if (wider := mask | covered(own, shape)).mean() <= _MOST_BARE:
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
