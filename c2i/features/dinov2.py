"""The patch tokens of DINOv2 (Oquab et al. 2024), a network trained without labels."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from PIL import Image

from c2i.features import on_onnx, on_torch
from c2i.features.network import (
    DINOV2_SMALL,
    NetworkExtractor,
    Weights,
    batched_by_shape,
    find_weights,
)
from c2i.features.on_onnx import PATCH
from c2i.features.regions import grid_boxes
from c2i.photos.decoding import NO_MARGINS, Margins, PathLike
from c2i.runtime.cache import Arrays
from c2i_core.arrays import check_count

WEIGHTS = DINOV2_SMALL
_MEAN, _SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


class DINOv2(NetworkExtractor):
    """Extracts a descriptor for each 14 × 14 pixels, in row order, or for each region.

    Args:
        weights: a model's name on the Hugging Face hub, such as "facebook/dinov2-base" or
            "facebook/dinov2-with-registers-small", or a folder that holds its config.json and
            model.safetensors.
        max_side: every image is scaled, up or down, to about this longer side.
        margins: the shares of each image to ignore: left, top, right, bottom.
        precision: "float32", or "int8", which is faster and about as accurate.
        device: "cpu" runs on ONNX Runtime. Any other, such as "cuda" or "mps", runs on torch,
            which needs that extra and always computes in float32.
        batch_size: on torch, the most images that go through the network at once.
        regions: pool each image's patches into this many regions of like ones, such as 32. Each is
            described by its mean patch. None keeps every patch.
    """

    max_side: int
    precision = "float32"  # For a subclass whose `__init__` does not set it.

    def __init__(
        self,
        *,
        weights: PathLike = WEIGHTS,
        max_side: int = 280,
        margins: Margins = NO_MARGINS,
        precision: str = "float32",
        device: str = "cpu",
        batch_size: int = 8,
        regions: int | None = None,
    ) -> None:
        self.weights = weights
        self.max_side = max_side
        self.margins = margins
        self.precision = precision
        self.device = device
        self.batch_size = batch_size
        self.regions = regions

    def fingerprint(self) -> str:
        """Return a digest of the network's weights. They are downloaded if need be."""
        return self._weights().digest

    def _run(self, images: Sequence[np.ndarray]) -> list[Arrays]:
        if any(side % PATCH for pixels in images for side in pixels.shape[:2]):
            raise ValueError(
                f"describe needs sides that are multiples of {PATCH}; transform takes any size"
            )
        weights = self._weights()
        inputs = [((p / np.float32(255) - _MEAN) / _SPREAD).transpose(2, 0, 1) for p in images]
        if self._is_on_onnx(weights):
            outputs = [on_onnx.tokens(weights, self.precision, values) for values in inputs]
        else:
            outputs = batched_by_shape(
                partial(on_torch.hidden_states, weights, self.device), inputs
            )
        entries = []
        for pixels, output in zip(images, outputs, strict=True):
            height, width, _ = pixels.shape
            boxes = grid_boxes(np.arange(0, width + 1, PATCH), np.arange(0, height + 1, PATCH))
            tokens = output.astype(np.float16)
            entries.append(
                {"descriptors": tokens[-len(boxes) :], "boxes": boxes, "class_token": tokens[0]}
            )
        return entries

    def _weights(self) -> Weights:
        if self.precision not in ("float32", "int8"):
            raise ValueError(f'precision must be "float32" or "int8", not {self.precision!r}')
        if self.device != "cpu":
            on_torch.require_torch(f"DINOv2 on the device {self.device!r}")
        elif not on_onnx.is_installed():
            on_torch.require_torch("without ONNX Runtime, DINOv2")
        weights = find_weights(self.weights)
        kind, patch = str(weights.config.get("model_type")), weights.config.get("patch_size")
        if not kind.startswith("dinov2") or patch != PATCH:
            raise ValueError(
                f"{self.weights} is not a DINOv2 model with {PATCH}-pixel patches. For another "
                f"network, use the features hf:{self.weights}"
            )
        if not self._is_on_onnx(weights):
            on_torch.require_torch(str(self.weights))
        return weights

    def _is_on_onnx(self, weights: Weights) -> bool:
        return self.device == "cpu" and on_onnx.is_installed() and on_onnx.fits(weights.config)

    def _cache_settings(self) -> object:
        weights = self._weights()
        precision = self.precision if self._is_on_onnx(weights) else "float32"
        return weights.digest, weights.config_text, self.max_side, self.margins, precision

    def _images_together(self) -> int:
        check_count(self.batch_size, "batch_size")
        # In int8 the images of a batch would share a scale, and so change each other's tokens.
        return 1 if self._is_on_onnx(self._weights()) else self.batch_size

    def _decoded_side(self) -> int:
        check_count(self.max_side, "max_side", least=PATCH)
        return self.max_side

    def _working_pixels(self, pixels: np.ndarray) -> np.ndarray:
        size = np.array(pixels.shape[1::-1])
        size = PATCH * np.rint(size * self.max_side / size.max() / PATCH).clip(1).astype(int)
        return np.asarray(Image.fromarray(pixels).resize(size.tolist(), Image.Resampling.BICUBIC))
