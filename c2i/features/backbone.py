"""The patch tokens or the feature map of any vision model that transformers knows."""

import inspect
import math
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from PIL import Image

from c2i.features import on_torch
from c2i.features.network import (
    PREPROCESSING,
    NetworkExtractor,
    Weights,
    batched_by_shape,
    find_weights,
)
from c2i.features.regions import grid_boxes
from c2i.photos.decoding import NO_MARGINS, Margins, PathLike
from c2i.runtime.cache import Arrays
from c2i_core.arrays import check_count, digest

_DECODED_SIDE = 1024  # Enough for a model's own preprocessing to shrink from.
_LEAST_RAMP = 32  # Pixels, for a line to be fitted to them.
_USUAL_STRIDE = 32  # Of a convolutional network's last layer.
_MOST_LEADING_TOKENS = 17  # A class token and registers.


class Backbone(NetworkExtractor):
    """Extracts a descriptor for each cell of a network's last layer. Needs the `torch` extra.

    Args:
        weights: a vision model's name on the Hugging Face hub, such as "microsoft/resnet-50", or
            a folder with its config.json, preprocessor_config.json and model.safetensors. A model
            that needs code of its own is refused.
        max_side: None leaves the size to the model's own preprocessing, which may crop the image
            to its centre. Otherwise the whole image is scaled to about this longer side, and only
            the model's normalisation is used.
        margins: the shares of each image to ignore: left, top, right, bottom.
        device: where torch runs the network, such as "cpu", "cuda" or "mps".
        batch_size: the most images that go through the network at once.
        regions: pool each image's patches into this many regions of like ones, such as 32. Each is
            described by its mean patch. None keeps every patch.
    """

    def __init__(
        self,
        weights: PathLike,
        *,
        max_side: int | None = None,
        margins: Margins = NO_MARGINS,
        device: str = "cpu",
        batch_size: int = 8,
        regions: int | None = None,
    ) -> None:
        self.weights = weights
        self.max_side = max_side
        self.margins = margins
        self.device = device
        self.batch_size = batch_size
        self.regions = regions

    def fingerprint(self) -> str:
        """Return a digest of the weights and the preprocessing. They are downloaded if need be."""
        weights = self._weights()
        return digest(weights.digest, weights.preprocessing)

    def _run(self, images: Sequence[np.ndarray]) -> list[Arrays]:
        weights = self._weights()
        network = on_torch.vision_network(weights, self.device)
        options: dict[str, Any] = {}
        if self.max_side and _takes(network, "interpolate_pos_encoding"):
            options["interpolate_pos_encoding"] = True
        prepared = [self._prepared(weights, pixels, _stride(network.config)) for pixels in images]
        run = partial(on_torch.hidden_states, weights, self.device, **options)
        outputs = batched_by_shape(run, [values for values, _ in prepared])
        return [
            self._entry(output, network.config, *inputs)
            for output, inputs in zip(outputs, prepared, strict=True)
        ]

    def _prepared(
        self, weights: Weights, pixels: np.ndarray, stride: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the network's input, and the left and right, top and bottom of what it shows."""
        image = Image.fromarray(pixels)
        if self.max_side is None:
            return _preprocessed(weights, image), _edges_shown(weights, image.size)
        step = stride or _USUAL_STRIDE
        cells = np.rint(np.divide(image.size, max(image.size)) * self.max_side / step).clip(1)
        resized = image.resize((step * cells).astype(int).tolist(), Image.Resampling.BICUBIC)
        values = _preprocessed(weights, resized, do_resize=False, do_center_crop=False)
        return values, np.array([[0, image.width], [0, image.height]])

    def _entry(
        self, output: np.ndarray, config: Any, values: np.ndarray, edges: np.ndarray
    ) -> Arrays:
        """Return the output's cells, each with the box of the image that lies under it."""
        size, n_leading = np.array(values.shape[:0:-1]), 0
        if output.ndim == 3:  # Channels × rows × columns.
            cells, covered = np.array(output.shape[:0:-1]), np.ones(2)
            output = output.reshape(len(output), -1).T
        else:
            stride = _stride(config) or 1
            cells = size // stride
            covered, n_leading = cells * stride / size, len(output) - cells.prod()
            if not 0 <= n_leading <= _MOST_LEADING_TOKENS:
                raise ValueError(
                    f"{self.weights} gives {len(output)} tokens for an image of {size[0]} × "
                    f"{size[1]} pixels, which cannot be placed in it as a grid of patches"
                )
        x_edges, y_edges = (
            start + (end - start) * np.linspace(0, share, count + 1)
            for (start, end), share, count in zip(edges, covered, cells, strict=True)
        )
        entry = {"descriptors": output[n_leading:], "boxes": grid_boxes(x_edges, y_edges)}
        return entry | {"class_token": output[0]} if n_leading else entry

    def _weights(self) -> Weights:
        on_torch.require_torch(f"the backbone {self.weights}")
        return find_weights(self.weights, PREPROCESSING)

    def _cache_settings(self) -> object:
        weights = self._weights()
        return self.fingerprint(), weights.config_text, self.max_side, self.margins

    def _images_together(self) -> int:
        check_count(self.batch_size, "batch_size")
        return self.batch_size

    def _decoded_side(self) -> int | None:
        return self.max_side or _DECODED_SIDE


def _preprocessed(weights: Weights, image: Image.Image, **steps: bool) -> np.ndarray:
    batch = on_torch.image_processor(weights)(images=[image], return_tensors="np", **steps)
    return batch["pixel_values"][0].astype(np.float32)


@lru_cache(maxsize=256)
def _edges_shown(weights: Weights, size: tuple[int, int]) -> np.ndarray:
    """Return the left and right, and the top and bottom, of what the preprocessing keeps.

    Each model resizes, crops and pads in its own way. So an image whose grey level gives its
    position is put through it, and a line is fitted to what comes out.
    """
    zoom = math.ceil(_LEAST_RAMP / min(size))
    width, height = zoom * size[0], zoom * size[1]
    y, x = np.mgrid[:height, :width] + 0.5
    edges = []
    for axis, (ramp, length) in enumerate([(x / width, width), (y / height, height)]):
        levels = np.rint(1 + 254 * ramp).astype(np.uint8)  # Padding will be 0.
        image = Image.fromarray(levels).convert("RGB")
        profile = _preprocessed(weights, image, do_rescale=False, do_normalize=False)[0].max(axis)
        inside = np.flatnonzero(profile)
        line = np.polyfit(inside + 0.5, (profile[inside] - 1) / 254 * length, 1)
        edges.append(np.polyval(line, [0, len(profile)]))
    return np.rint(edges) / zoom


def _stride(config: Any) -> int | None:
    """Return the pixels from one token of the last layer to the next, if the model says."""
    patch = getattr(config, "patch_size", None)
    n_stages = len(getattr(config, "depths", None) or [None])  # Each halves the grid, as in Swin.
    return patch * 2 ** (n_stages - 1) if isinstance(patch, int) else None


def _takes(network: Any, argument: str) -> bool:
    return argument in inspect.signature(network.forward).parameters
