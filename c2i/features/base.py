"""The bases of the extractors, which load, cache and describe photos on all cores.

A `PatchExtractor` gives a bag of patches for each photo, and a `VectorExtractor` one vector.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from c2i.features.regions import box_centres, inner_point, masks_of, region_at
from c2i.photos.collection import Collection
from c2i.photos.decoding import NO_MARGINS, Margins, PathLike, UnreadableImageError, inside_margins
from c2i.photos.identity import IDENTITY
from c2i.photos.index import ImageLike, Keeping, Product, SmallCopy, look_up
from c2i.runtime.cache import Arrays, is_cacheable
from c2i.runtime.context import current
from c2i.runtime.memory import require_memory
from c2i.runtime.scratch import spill_to_disk
from c2i_core.arrays import as_matrix, check_count, digest
from c2i_core.threads import workers

_WORKING_BYTES = 150  # For each pixel, while an image is described.

Images = Collection | PathLike | Iterable[ImageLike]

_WORK = "Holding the patches"


@dataclass(frozen=True)
class Patches:
    """One image's patches or regions, with positions in the pixels of the upright, full-size image.

    Attributes:
        descriptors: patches × d.
        boxes: patches × (left, top, right, bottom). A region's box is the smallest that holds it.
        shape: the image's height and width.
        region: the box that the margins leave.
        cells: for regions, rows × columns of the network's grid, with each cell's region.
    """

    descriptors: np.ndarray
    boxes: np.ndarray
    shape: tuple[int, int]
    region: tuple[int, int, int, int]
    cells: np.ndarray | None = None

    @cached_property
    def masks(self) -> list[np.ndarray]:
        """For each descriptor, a boolean grid that spans its box and marks the cells it covers."""
        return masks_of(self.cells, len(self.boxes))

    @cached_property
    def centres(self) -> np.ndarray:
        """For each descriptor, an x and a y for which `at` returns it."""
        if self.cells is None:
            return box_centres(self.boxes)
        return np.array(list(map(inner_point, self.boxes, self.masks)))

    def at(self, point: tuple[float, float]) -> int:
        """Return the place of the region at an x and a y, or of the patch centred nearest to it."""
        if self.cells is None:
            return int(np.linalg.norm(self.centres - point, axis=1).argmin())
        return region_at(self.cells, self.boxes, point)


class Extractor(TransformerMixin, BaseEstimator):
    """Describes each image on its own, so there is nothing to fit."""

    max_side: int | None = 320
    margins: Margins = NO_MARGINS
    # False in a stored model that has learned from photos without their colour profiles.
    applies_profiles = True
    _revision: ClassVar[int] = 1  # Raise it when the output changes, to retire cached entries.

    def fit(self, images: Images, y: object = None) -> Self:
        """Do nothing. A `Pipeline` calls this."""
        return self

    def _describe(self, pixels: np.ndarray) -> Arrays:
        """Describe 8-bit RGB pixels at the working size."""
        raise NotImplementedError

    def fingerprint(self) -> str | None:
        """Return a digest of what the output depends on beside the parameters, such as weights."""
        return None

    def entries(self, images: Images) -> Iterator[Arrays]:
        """Yield all that is extracted from each image, by name, as the index holds it."""
        images, product = as_images(images), self.product()
        besides = [IDENTITY] if product.is_kept else []
        for found in look_up(images, [product], type(self).__name__, besides=besides):
            if isinstance(found, UnreadableImageError):
                raise found
            yield found[0]

    def product(self) -> Product:
        """Return this extractor as the index of photos takes it.

        Internal: the review asks the index itself, to pass over the photos that it cannot read.
        """
        if self.max_side is not None:
            check_count(self.max_side, "max_side")
        inside_margins((1, 1), self.margins)  # Faulty margins must not pass for a faulty photo.
        settings = type(self).__name__, self._revision, self._cache_settings()
        as_stored = () if self.applies_profiles else ("as stored",)
        return Product(
            digest(*settings, *as_stored) if is_cacheable(self) else None,
            partial(self._entries_of, self.fingerprint()),
            self._decoded_side(),
            self.margins,
            as_stored=not self.applies_profiles,
            together=self._images_together(),
            keeping=Keeping.ALWAYS if current().caches else Keeping.NEVER,
        )

    def _cache_settings(self) -> object:
        """Return all that an entry depends on beside the image and the class."""
        return self.get_params()

    def _images_together(self) -> int:
        """Return how many images `_describe_together` is given at most."""
        return 1

    def _describe_together(self, images: Sequence[np.ndarray]) -> list[Arrays]:
        return [self._describe(pixels) for pixels in images]

    def _decoded_side(self) -> int | None:
        return self.max_side

    def _working_pixels(self, pixels: np.ndarray) -> np.ndarray:
        """Return a small copy at the size at which it is described."""
        return pixels

    def _entries_of(self, fingerprint: str | None, copies: Sequence[SmallCopy]) -> list[Arrays]:
        """Describe these copies. An entry's "frame" holds the full image's height and width, the
        box of it that was described, and the height and width at which it was."""
        if self.fingerprint() != fingerprint:
            raise ValueError("a worker has other weights of the network than this machine")
        images = [self._working_pixels(copy.pixels) for copy in copies]
        height, width = max((pixels.shape[:2] for pixels in images), key=np.prod)
        require_memory(
            _WORKING_BYTES * height * width * workers(),
            f"Describing photos of {width} × {height} pixels",
            "Set max_side lower.",
        )
        entries = self._describe_together(images)
        for entry, copy, pixels in zip(entries, copies, images, strict=True):
            region = inside_margins(copy.shape[::-1], self.margins)
            entry["frame"] = np.array([*copy.shape, *region, *pixels.shape[:2]])
        return entries

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


class PatchExtractor(Extractor):
    """The base of extractors that turn an image into a bag of patches. Define `describe`.

    It loads each photo upright, cuts off its margins and shrinks it. It works on all cores or on
    a cluster, and maps the boxes back to the full photo.

    Args:
        max_side: larger images are first shrunk to this. None keeps every image's size.
        margins: the shares of each image to ignore: left, top, right, bottom.

    >>> class Halves(PatchExtractor):
    ...     def describe(self, pixels):
    ...         height, width, _ = pixels.shape
    ...         colours = [half.mean(axis=(0, 1)) for half in np.array_split(pixels, 2)]
    ...         return colours, [(0, 0, width, height / 2), (0, height / 2, width, height)]
    >>> (image,) = Halves().patches([np.zeros((480, 640, 3), np.uint8)])
    >>> image.descriptors.shape, image.boxes[1].tolist()
    ((2, 3), [0.0, 240.0, 640.0, 480.0])
    """

    def __init__(self, *, max_side: int | None = 320, margins: Margins = NO_MARGINS) -> None:
        self.max_side = max_side
        self.margins = margins

    def describe(self, pixels: np.ndarray) -> tuple[ArrayLike, ArrayLike]:
        """Return an image's descriptors, patches × d, and their boxes in its pixels, patches × 4.

        `pixels` is height × width × RGB in uint8. A box is left, top, right, bottom. The same
        pixels must always give the same result. Several threads call this at once.
        """
        raise NotImplementedError(f"{type(self).__name__} must define describe(pixels)")

    def transform(self, images: Images) -> list[np.ndarray]:
        """Return a bag for each path or array. Beyond 1 GB, bags are mapped from disk."""
        images = as_images(images)
        return spill_to_disk(map(descriptors_of, self.entries(images)), len(images), _WORK)

    def patches(self, images: Images) -> list[Patches]:
        """Return each image's bag, with the position of each patch."""
        images, frames = as_images(images), []

        def arrays() -> Iterator[np.ndarray]:
            for image in map(patches_of, self.entries(images)):
                frames.append((image.shape, image.region, image.cells))
                yield from (image.descriptors, image.boxes)

        parts = spill_to_disk(arrays(), 2 * len(images), _WORK)
        return [Patches(parts[2 * i], parts[2 * i + 1], *frame) for i, frame in enumerate(frames)]

    def _describe(self, pixels: np.ndarray) -> Arrays:
        described = self.describe(pixels)
        if not is_cacheable(self):  # It is a user's class.
            _check_description(described, f"{type(self).__name__}.describe")
        return {"descriptors": np.asarray(described[0]), "boxes": np.asarray(described[1])}


def descriptors_of(entry: Arrays) -> np.ndarray:
    """Return the bag that an entry holds. Any "steps" are the units of its descriptors."""
    descriptors = entry["descriptors"].astype(np.float32)
    if "steps" in entry:
        descriptors *= entry["steps"][:, None]
    return descriptors


def patches_of(entry: Arrays) -> Patches:
    """Return the bag that an entry holds, with its places in the full-size image."""
    _, start, end, working = entry["frame"].reshape(4, 2)
    corners = start + entry["boxes"].reshape(-1, 2) * ((end - start) / working[::-1])
    boxes, frame = corners.clip(start, end).reshape(-1, 4), entry["frame"].tolist()
    cells = entry["cells"].copy() if "cells" in entry else None
    return Patches(descriptors_of(entry), boxes, tuple(frame[:2]), tuple(frame[2:6]), cells)


class VectorExtractor(Extractor):
    """An extractor whose `_describe` gives one "vector" per image."""

    def __init__(self, *, margins: Margins = NO_MARGINS) -> None:
        self.margins = margins

    def transform(self, images: Images) -> np.ndarray:
        return np.array([entry["vector"] for entry in self.entries(images)])


def as_images(images: Images) -> list[ImageLike]:
    """Return a list of paths or arrays, from a collection, one image or several."""
    if isinstance(images, Collection):
        return list(images.paths)
    if isinstance(images, np.ndarray) and (images.ndim == 2 or images.shape[2:] in ((3,), (4,))):
        return [images]  # One image, and not a stack of them.
    return [images] if isinstance(images, str | os.PathLike) else list(images)


def _check_description(described: object, name: str) -> None:
    if not isinstance(described, tuple | list) or len(described) != 2:
        raise ValueError(f"{name} must return two things: the descriptors and their boxes")
    descriptors = as_matrix(described[0], f"the descriptors of {name}", "patches × d")
    boxes = as_matrix(described[1], f"the boxes of {name}", "patches × 4")
    if boxes.shape != (len(descriptors), 4):
        raise ValueError(
            f"{name} gave {len(descriptors)} descriptors, but boxes of the shape {boxes.shape}"
        )
    if (boxes[:, 2:] <= boxes[:, :2]).any():
        raise ValueError(f"{name} gave a box that is not left, top, right, bottom, or is empty")
