"""The base of the extractors that turn an image into a bag of patches."""

from dataclasses import dataclass

import numpy as np

from c2i_core.features.base import Extractor, Images, as_images
from c2i_core.store.cache import Arrays
from c2i_core.store.memory import require_memory

_SAMPLE = 8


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
        """One bag per image. Images are paths or arrays."""
        return [self._descriptors(entry) for entry in self._entries_that_fit(images)]

    def patches(self, images: Images) -> list[Patches]:
        """Each image's bag, with the position of each patch."""
        return [self._located(entry) for entry in self._entries_that_fit(images)]

    def _entries_that_fit(self, images: Images) -> list[Arrays]:
        """A few are described first, to tell whether the memory will hold them all."""
        images = as_images(images)
        if len(images) > 2 * _SAMPLE:
            sample = self._describe_all(images[:: len(images) // _SAMPLE])
            # The entries and their float32 copies are both held for a moment.
            sizes = [
                sum(
                    part.nbytes
                    for part in [*entry.values(), entry["boxes"], self._descriptors(entry)]
                )
                for entry in sample
            ]
            require_memory(
                np.mean(sizes) * len(images),
                f"Holding the patches of {len(images):,} photos",
                "Set max_side lower, or use fewer photos.",
            )
        return self._describe_all(images)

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
