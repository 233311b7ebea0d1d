"""What every extractor shares: loading, caching, threads and scikit-learn's conventions."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from PIL import Image
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from c2i_core.arrays import check_count
from c2i_core.datasets.collection import Collection
from c2i_core.datasets.images import PathLike, image_shape, load_image, shrink
from c2i_core.store.cache import Arrays, cached, digest
from c2i_core.store.progress import parallel

ImageLike = PathLike | np.ndarray
Images = Collection | PathLike | Iterable[ImageLike]


def as_images(images: Images) -> list[ImageLike]:
    if isinstance(images, Collection):
        return list(images.paths)
    return [images] if isinstance(images, str | os.PathLike) else list(images)


class Extractor(TransformerMixin, BaseEstimator):
    """Describes each image on its own, so there is nothing to fit."""

    max_side: int | None
    _revision: ClassVar[int] = 1  # Raise it when the output changes, to retire cached entries.

    def fit(self, images: Images, y: object = None) -> Self:
        return self

    def _describe(self, pixels: np.ndarray) -> Arrays:
        """Describe 8-bit RGB pixels at the working size."""
        raise NotImplementedError

    def _describe_all(self, images: Images) -> list[Arrays]:
        return parallel(self._describe_one, as_images(images), type(self).__name__)

    def _describe_one(self, image: ImageLike) -> Arrays:
        """`_describe`, plus the image's "shape" before shrinking and its "working_shape"."""
        if self.max_side is not None:
            check_count(self.max_side, "max_side")

        def compute() -> Arrays:
            if isinstance(image, np.ndarray):
                shape, pixels = image.shape[:2], shrink(_as_pillow(image), self.max_side)
            else:
                shape, pixels = image_shape(image), load_image(image, max_side=self.max_side)
            shapes = {"shape": np.array(shape), "working_shape": np.array(pixels.shape[:2])}
            return self._describe(pixels) | shapes

        content = image if isinstance(image, np.ndarray) else Path(image).read_bytes()
        key = digest(type(self).__name__, self._revision, self.get_params(), content)
        return cached("features", key, compute)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


class VectorExtractor(Extractor):
    """An extractor whose `_describe` gives one "vector" per image."""

    def transform(self, images: Images) -> np.ndarray:
        return np.array([entry["vector"] for entry in self._describe_all(images)])


def _as_pillow(pixels: np.ndarray) -> Image.Image:
    if pixels.size == 0 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,), (4,)):
        raise ValueError(f"an image must be height × width, grey or RGB, not {pixels.shape}")
    if pixels.dtype.kind == "f" and pixels.min() >= 0 and pixels.max() <= 1:
        pixels = np.rint(pixels * 255).astype(np.uint8)
    if pixels.dtype != np.uint8:
        raise ValueError(f"an image must be uint8, or floats from 0 to 1; this is {pixels.dtype}")
    return Image.fromarray(pixels)
