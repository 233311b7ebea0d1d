"""The base of the extractors that turn an image into a bag of patches."""

from dataclasses import dataclass

import numpy as np

from c2i_core.features.base import Extractor, Images
from c2i_core.store.cache import Arrays


@dataclass(frozen=True)
class Patches:
    """One image's patches, with positions in the pixels of the upright, full-size image."""

    descriptors: np.ndarray  # patches × d
    boxes: np.ndarray  # patches × (left, top, right, bottom)
    shape: tuple[int, int]  # the image's height and width
    region: tuple[int, int, int, int]  # the box that the margins leave


class PatchExtractor(Extractor):
    """An extractor whose `_describe` gives descriptors, and their "boxes" in working pixels."""

    def transform(self, images: Images) -> list[np.ndarray]:
        """One bag per image. Images are paths or arrays."""
        return [self._descriptors(entry) for entry in self._describe_all(images)]

    def patches(self, images: Images) -> list[Patches]:
        """Each image's bag, with the position of each patch."""
        return [self._located(entry) for entry in self._describe_all(images)]

    def _descriptors(self, entry: Arrays) -> np.ndarray:
        return entry["descriptors"].astype(np.float32)

    def _fingerprint(self) -> str | None:
        """What the output depends on beside the parameters: a network's weights."""
        return None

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
