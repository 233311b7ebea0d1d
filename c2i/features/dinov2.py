"""The patch tokens of DINOv2 (Oquab et al. 2024), a network trained without labels."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from c2i.datasets.decoding import PathLike
from c2i.datasets.images import NO_MARGINS, Margins
from c2i.features import dinov2_network as network
from c2i.features.base import ImageLike
from c2i.features.dinov2_network import PATCH, WEIGHTS
from c2i.features.patches import PatchExtractor
from c2i.runtime.cache import Arrays
from c2i.runtime.parallel import parallel_map
from c2i_core.arrays import check_count


class DINOv2(PatchExtractor):
    """Extracts a descriptor for each 14 × 14 pixels, in row order. Needs the `dinov2` extra.

    Args:
        weights: a model's name on the Hugging Face hub, or a folder that holds its config.json
            and model.safetensors.
        max_side: every image is scaled, up or down, to about this longer side.
        margins: the shares of each image to ignore: left, top, right, bottom.
        device: where torch runs the network, such as "cpu", "cuda" or "mps".
        batch_size: the most images that go through the network at once.
    """

    max_side: int

    def __init__(
        self,
        *,
        weights: PathLike = WEIGHTS,
        max_side: int = 280,
        margins: Margins = NO_MARGINS,
        device: str = "cpu",
        batch_size: int = 8,
    ) -> None:
        self.weights = weights
        self.max_side = max_side
        self.margins = margins
        self.device = device
        self.batch_size = batch_size

    def describe(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the patch tokens of RGB pixels, and their boxes. Sides are multiples of 14."""
        boxes, folder = _boxes(*pixels.shape[:2]), network.weights_folder(self.weights)
        (tokens,) = network.tokens(folder, self.device, pixels[None]).astype(np.float16)
        return tokens[-len(boxes) :], boxes

    def fingerprint(self) -> str:
        """Return a digest of the network's weights."""
        return network.fingerprint(network.weights_folder(self.weights))

    def _images_at_once(self) -> int:
        check_count(self.batch_size, "batch_size")
        return 4 * self.batch_size  # Enough to fill batches of several shapes.

    def _describe_batch(self, images: Sequence[ImageLike], store: bool) -> list[Arrays]:
        """Each entry also holds the image's "class_token"."""
        check_count(self.max_side, "max_side", least=PATCH)
        if type(self).describe is not DINOv2.describe:  # A subclass's own takes no batches.
            return super()._describe_batch(images, store)
        folder = network.weights_folder(self.weights)
        content = network.fingerprint(folder), network.configuration(folder)
        settings = *content, self.max_side, self.margins
        paths = [self._entry_path(image, settings) for image in images]
        entries = {i: entry for i, path in enumerate(paths) if (entry := self._recall(path))}
        missing = {i: image for i, image in enumerate(images) if i not in entries}
        for i, entry in self._computed(missing, folder):
            entries[i] = entry
            if store:
                self._store(images[i], settings, paths[i], entry)
        return [entries[i] for i in range(len(images))]

    def _computed(self, images: dict[int, ImageLike], folder: Path) -> Iterator[tuple[int, Arrays]]:
        loaded = dict(zip(images, parallel_map(self._load, list(images.values())), strict=True))
        by_shape = defaultdict(list)
        for i, (pixels, _) in loaded.items():
            by_shape[pixels.shape[:2]].append(i)
        for (height, width), members in by_shape.items():
            boxes = _boxes(height, width)
            for start in range(0, len(members), self.batch_size):
                batch = members[start : start + self.batch_size]
                pixels = np.stack([loaded[i][0] for i in batch])
                tokens = network.tokens(folder, self.device, pixels).astype(np.float16)
                for i, own in zip(batch, tokens, strict=True):
                    entry = {"descriptors": own[-len(boxes) :], "class_token": own[0]}
                    yield i, entry | {"boxes": boxes} | loaded[i][1]

    def _load(self, image: ImageLike) -> tuple[np.ndarray, Arrays]:
        pixels, frame = super()._load(image)
        shape = frame["working_shape"]
        shape = PATCH * np.rint(shape * self.max_side / shape.max() / PATCH).clip(1).astype(int)
        resized = Image.fromarray(pixels).resize(shape[::-1].tolist(), Image.Resampling.BICUBIC)
        return np.asarray(resized), frame | {"working_shape": shape}


def _boxes(height: int, width: int) -> np.ndarray:
    corners = np.mgrid[0:height:PATCH, 0:width:PATCH][::-1].reshape(2, -1).T
    return np.hstack([corners, corners + PATCH])
