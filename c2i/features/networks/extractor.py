"""The base of the extractors that run a pretrained network."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from c2i.datasets.decoding import PathLike
from c2i.features.patches import PatchExtractor
from c2i.runtime.cache import Arrays


class NetworkExtractor(PatchExtractor):
    """An extractor with `weights` and a `device`, which a saved tagger may be given anew.

    An entry also holds the "class_token", if the network has one.
    """

    weights: PathLike
    device: str

    def describe(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the descriptors of RGB pixels at the working size, and their boxes."""
        (entry,) = self._run([pixels])
        return entry["descriptors"], entry["boxes"]

    def _run(self, images: Sequence[np.ndarray]) -> list[Arrays]:
        """Return each image's "descriptors", "boxes" and any "class_token"."""
        raise NotImplementedError

    def _describe_together(self, images: Sequence[np.ndarray]) -> list[Arrays]:
        if type(self).describe is not NetworkExtractor.describe:  # A subclass's takes one image.
            return super()._describe_together(images)
        return self._run(images)


def batched_by_shape(
    network: Callable[[np.ndarray], np.ndarray], inputs: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Return the network's output for each input. Those of one shape go through it together."""
    batches = defaultdict(list)
    for i, values in enumerate(inputs):
        batches[values.shape].append(i)
    outputs: dict[int, np.ndarray] = {}
    for batch in batches.values():
        outputs |= zip(batch, network(np.stack([inputs[i] for i in batch])), strict=True)
    return [outputs[i] for i in range(len(inputs))]


def grid_boxes(x_edges: np.ndarray, y_edges: np.ndarray) -> np.ndarray:
    """Return the cells between these edges as boxes, in row order."""
    x, y = np.meshgrid(x_edges, y_edges)
    return np.stack([x[:-1, :-1], y[:-1, :-1], x[1:, 1:], y[1:, 1:]], axis=-1).reshape(-1, 4)
