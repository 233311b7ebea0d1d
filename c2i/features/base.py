"""The bases of the extractors, which load, cache and describe photos on all cores.

A `PatchExtractor` gives a bag of patches for each photo, and a `VectorExtractor` one vector.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from c2i.photos.collection import Collection
from c2i.photos.decoding import (
    NO_MARGINS,
    Margins,
    PathLike,
    image_shape,
    inside_margins,
    load_image,
    photo_stream,
    shrink,
)
from c2i.runtime.cache import Arrays, entry_path, is_cacheable, read_entry, write_entry
from c2i.runtime.cluster import PHOTOS_PER_TASK, is_on_cluster, paths_for_workers
from c2i.runtime.context import current
from c2i.runtime.memory import require_memory
from c2i.runtime.parallel import in_batches, parallel_map
from c2i.runtime.progress import progress
from c2i.runtime.scratch import spill_to_disk
from c2i_core.arrays import as_matrix, check_count, digest, slices
from c2i_core.threads import workers

_WORKING_BYTES = 150  # For each pixel, while an image is described.

ImageLike = PathLike | np.ndarray
Images = Collection | PathLike | Iterable[ImageLike]

_WORK = "Holding the patches"


@dataclass(frozen=True)
class Patches:
    """One image's patches, with positions in the pixels of the upright, full-size image."""

    descriptors: np.ndarray  # patches × d
    boxes: np.ndarray  # patches × (left, top, right, bottom)
    shape: tuple[int, int]  # the image's height and width
    region: tuple[int, int, int, int]  # the box that the margins leave


class Extractor(TransformerMixin, BaseEstimator):
    """Describes each image on its own, so there is nothing to fit."""

    max_side: int | None = 320
    margins: Margins = NO_MARGINS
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
        """Yield all that is extracted from each image, by name, as the cache holds it."""
        store = current().caches
        images, fingerprint = paths_for_workers(as_images(images)), self.fingerprint()

        def describe(batch: Sequence[ImageLike]) -> list[Arrays]:
            if self.fingerprint() != fingerprint:
                raise ValueError("a worker has other weights of the network than this machine")
            return self._describe_batch(batch, store)

        at_once = PHOTOS_PER_TASK
        if not is_on_cluster():
            at_once = max(at_once, 4 * workers() * self._images_together())
        batches = (images[part] for part in slices(len(images), at_once))
        entries = chain.from_iterable(in_batches(describe, batches))
        return iter(progress(entries, type(self).__name__, len(images)))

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

    def _describe_batch(self, images: Sequence[ImageLike], store: bool) -> list[Arrays]:
        """Each core decodes and describes its own images, so decoding never holds the others up."""
        settings = self._cache_settings()

        def describe(own: Sequence[ImageLike]) -> list[Arrays]:
            paths = [self._entry_path(image, settings) for image in own]
            entries = {i: entry for i, path in enumerate(paths) if (entry := self._recall(path))}
            loaded = {i: self._load(image) for i, image in enumerate(own) if i not in entries}
            if loaded:
                described = self._describe_together([pixels for pixels, _ in loaded.values()])
                for (i, (_, frame)), entry in zip(loaded.items(), described, strict=True):
                    entries[i] = entry | frame
                    if store:
                        self._store(own[i], settings, paths[i], entries[i])
            return [entries[i] for i in range(len(own))]

        parts = [images[part] for part in slices(len(images), self._images_together())]
        return list(chain.from_iterable(parallel_map(describe, parts)))

    def _entry_path(self, image: ImageLike, settings: object) -> Path:
        if isinstance(image, np.ndarray):
            content: object = image
        else:
            with photo_stream(image) as stream:
                content = stream.read()
        key = digest(type(self).__name__, self._revision, settings, content)
        return entry_path("features", key)

    def _recall(self, path: Path) -> Arrays | None:
        return read_entry(path) if is_cacheable(self) else None

    def _store(self, image: ImageLike, settings: object, path: Path, entry: Arrays) -> None:
        # The path differs if the image was edited while it was described.
        if is_cacheable(self) and self._entry_path(image, settings) == path:
            write_entry(path, entry)

    def _load(self, image: ImageLike) -> tuple[np.ndarray, Arrays]:
        """Return the working pixels, and their frame: the full image's "shape", the "region" of
        it that they show, and their own "working_shape"."""
        if self.max_side is not None:
            check_count(self.max_side, "max_side")
        if isinstance(image, np.ndarray):
            picture, shape = _as_pillow(image), image.shape[:2]
            region = inside_margins(picture.size, self.margins)
            pixels = shrink(picture, self._decoded_side(), self.margins)
        else:
            shape = image_shape(image)
            region = inside_margins(shape[::-1], self.margins)
            pixels = load_image(image, max_side=self._decoded_side(), margins=self.margins)
        require_memory(
            _WORKING_BYTES * pixels.shape[0] * pixels.shape[1] * workers(),
            f"Describing photos of {pixels.shape[1]} × {pixels.shape[0]} pixels",
            "Set max_side lower.",
        )
        frame = {"shape": shape, "region": region, "working_shape": pixels.shape[:2]}
        return pixels, {name: np.array(values) for name, values in frame.items()}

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
        scale = (end - start) / entry["working_shape"][::-1]
        corners = start + entry["boxes"].reshape(-1, 2) * scale
        boxes = corners.clip(start, end).reshape(-1, 4)
        return Patches(
            self._descriptors(entry), boxes, (height, width), tuple(entry["region"].tolist())
        )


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


def _as_pillow(pixels: np.ndarray) -> Image.Image:
    if pixels.size == 0 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,), (4,)):
        raise ValueError(f"an image must be height × width, grey or RGB, not {pixels.shape}")
    if pixels.dtype.kind == "f" and pixels.min() >= 0 and pixels.max() <= 1:
        pixels = np.rint(pixels * 255).astype(np.uint8)
    if pixels.dtype != np.uint8:
        raise ValueError(f"an image must be uint8, or floats from 0 to 1; this is {pixels.dtype}")
    return Image.fromarray(pixels)


def box_centres(boxes: np.ndarray) -> np.ndarray:
    """The x and y of one box, or of each row."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2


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
