"""The base of the extractors that turn an image into a bag of patches."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from c2i.datasets.images import NO_MARGINS, Margins
from c2i.features.base import Extractor, Images, as_images
from c2i.runtime.cache import Arrays, entry_path, is_cacheable, write_entry
from c2i.runtime.scratch import spill_to_disk
from c2i_core.arrays import as_matrix, digest

_WORK = "Holding the patches"


@dataclass(frozen=True)
class Patches:
    """One image's patches, with positions in the pixels of the upright, full-size image."""

    descriptors: np.ndarray  # patches × d
    boxes: np.ndarray  # patches × (left, top, right, bottom)
    shape: tuple[int, int]  # the image's height and width
    region: tuple[int, int, int, int]  # the box that the margins leave


def box_centres(boxes: np.ndarray) -> np.ndarray:
    """The x and y of one box, or of each row."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2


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
        return spill_to_disk(map(self._descriptors, self.entries(images)), len(images), _WORK)

    def patches(self, images: Images) -> list[Patches]:
        """Return each image's bag, with the position of each patch."""
        images, frames = as_images(images), []

        def arrays() -> Iterator[np.ndarray]:
            for image in map(self._located, self.entries(images)):
                frames.append((image.shape, image.region))
                yield from (image.descriptors, image.boxes)

        parts = spill_to_disk(arrays(), 2 * len(images), _WORK)
        return [Patches(parts[2 * i], parts[2 * i + 1], *frame) for i, frame in enumerate(frames)]

    def patches_by_content(self, path: Path, content: str) -> Patches:
        """Return one photo's patches, given a digest of its pixels.

        With that the cache finds them without reading the file, and after its metadata has changed.
        """
        settings = self._cache_settings()
        alias = entry_path(
            "aliases", digest(type(self).__name__, self._revision, settings, content)
        )
        if (known := self._recall(alias)) and (
            entry := self._recall(entry_path("features", str(known["key"])))
        ):
            return self._located(entry)
        (entry,) = self._describe_batch([path], store=True)
        if is_cacheable(self):
            write_entry(alias, {"key": np.array(self._entry_path(path, settings).stem)})
        return self._located(entry)

    def _describe(self, pixels: np.ndarray) -> Arrays:
        described = self.describe(pixels)
        if not is_cacheable(self):  # It is a user's class.
            _check_description(described, f"{type(self).__name__}.describe")
        return {"descriptors": np.asarray(described[0]), "boxes": np.asarray(described[1])}

    def _descriptors(self, entry: Arrays) -> np.ndarray:
        return entry["descriptors"].astype(np.float32)

    def _located(self, entry: Arrays) -> Patches:
        height, width = entry["shape"].tolist()
        start, end = entry["region"].reshape(2, 2)
        corners = start + entry["boxes"].reshape(-1, 2) * (
            (end - start) / entry["working_shape"][::-1]
        )
        boxes = corners.clip(start, end).reshape(-1, 4)
        return Patches(
            self._descriptors(entry), boxes, (height, width), tuple(entry["region"].tolist())
        )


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
