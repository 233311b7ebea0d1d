"""The base of the extractors that turn an image into a bag of patches."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from c2i.features.base import Extractor, Images, as_images
from c2i.runtime.cache import Arrays
from c2i.runtime.scratch import spill_to_disk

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
    """An extractor whose `_describe` gives descriptors, and their "boxes" in working pixels."""

    def transform(self, images: Images) -> list[np.ndarray]:
        """One bag per image. Images are paths or arrays. Beyond 1 GB, bags are mapped from disk."""
        images = as_images(images)
        return spill_to_disk(map(self._descriptors, self._entries(images)), len(images), _WORK)

    def patches(self, images: Images) -> list[Patches]:
        """Each image's bag, with the position of each patch."""
        images, frames = as_images(images), []

        def arrays() -> Iterator[np.ndarray]:
            for image in map(self._located, self._entries(images)):
                frames.append((image.shape, image.region))
                yield from (image.descriptors, image.boxes)

        parts = spill_to_disk(arrays(), 2 * len(images), _WORK)
        return [Patches(parts[2 * i], parts[2 * i + 1], *frame) for i, frame in enumerate(frames)]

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
