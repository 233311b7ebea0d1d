"""The index of photos: all that was computed from each, kept so that none is decoded twice.

A `Product` is something that is made from a photo, such as its identity or its features. `look_up`
finds it in the cache's `Store` by the first of three keys that fits, each dearer than the last:

1. the file's place and dates, for which it is not opened;
2. its bytes, so that a photo that was moved is not decoded;
3. the pixels that the product is made from, so that new keywords do not run a network again.
"""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from PIL import Image

from c2i.photos.decoding import (
    NO_MARGINS,
    Margins,
    PathLike,
    UnreadableImageError,
    decoding,
    photo_stream,
    shrink,
)
from c2i.runtime.cache import Arrays
from c2i.runtime.cluster import PHOTOS_PER_TASK, is_on_cluster, paths_for_workers
from c2i.runtime.parallel import in_batches, parallel_map
from c2i.runtime.progress import progress
from c2i.runtime.store import Store
from c2i_core.arrays import digest, slices
from c2i_core.threads import Result, workers

ImageLike = PathLike | np.ndarray

# Raise it when a file comes to give other pixels. Each is then decoded again, but where its pixels
# have stayed the same, the third key still finds its products.
_DECODING = 1
_SETTLED_NS, _COARSE_NS = 2 * 10**9, 10**6


class SmallCopy(NamedTuple):
    """The pixels that a product is made from, and what the photo's file says."""

    pixels: np.ndarray
    shape: tuple[int, int]  # The full photo's height and width.
    taken: datetime | None  # None unless the product `is_dated`.


class Keeping(Enum):
    """Whether a product that had to be made is added to the index."""

    NEVER = auto()
    IF_POSSIBLE = auto()
    ALWAYS = auto()  # A cache that cannot be written is an error.


@dataclass(frozen=True)
class Product:
    """Something that is made from a small copy of a photo.

    Attributes:
        kind: a digest of all that it depends on beside the photo, or None if that is not known.
            It is then made anew each time.
        make: given at most `together` copies, it returns the named arrays of each.
        max_side, margins, decoded_for, as_stored: the copy, as `Decoder.pixels` takes them.
    """

    kind: str | None
    make: Callable[[Sequence[SmallCopy]], list[Arrays]]
    max_side: int | None
    margins: Margins = NO_MARGINS
    decoded_for: int | None = None
    as_stored: bool = False
    is_dated: bool = False
    together: int = 1
    keeping: Keeping = Keeping.IF_POSSIBLE

    @property
    def is_kept(self) -> bool:
        return self.kind is not None and self.keeping is not Keeping.NEVER


Found = list[Arrays] | UnreadableImageError  # A photo's products, or why it has none.


def look_up(
    images: Sequence[ImageLike],
    products: Sequence[Product],
    title: str | None = None,
    *,
    besides: Sequence[Product] = (),
) -> Iterator[Found]:
    """Yield each photo's products, and make those that are missing, on all cores or a cluster.

    Args:
        images: paths or arrays.
        products: what is wanted of each.
        title: that of the progress bar. Without one there is no bar.
        besides: what is only added to the index, and only if a photo is decoded anyway.
    """
    return _in_batches(partial(_batch, products, besides), images, products, title)


def fill(
    paths: Sequence[PathLike],
    products: Sequence[Product],
    title: str,
    *,
    besides: Sequence[Product] = (),
) -> None:
    """Add to the index what `look_up` would, and pass over the photos that cannot be read."""
    if kept := [product for product in products if product.is_kept]:

        def work(batch: Sequence[ImageLike]) -> list[None]:
            return [None for _ in _batch(kept, besides, batch)]  # A worker sends no entry back.

        list(_in_batches(work, paths, kept, title))


def _in_batches(
    work: Callable[[Sequence[ImageLike]], list[Result]],
    images: Sequence[ImageLike],
    products: Sequence[Product],
    title: str | None,
) -> Iterator[Result]:
    images, at_once = paths_for_workers(images), PHOTOS_PER_TASK
    if not is_on_cluster():
        at_once = max(at_once, 4 * workers() * max(product.together for product in products))
    batches = (images[part] for part in slices(len(images), at_once))
    results = chain.from_iterable(in_batches(work, batches))
    return iter(progress(results, title, len(images))) if title else results


def recall(paths: Sequence[PathLike], *products: Product) -> list[list[Arrays | None]]:
    """Return for each product what the index holds of these photos, without opening one."""
    keys = list(map(stamp, paths))
    with Store() as store:
        held = [store.get(product.kind, keys) if product.kind else {} for product in products]
    return [list(map(own.get, keys)) for own in held]


def stamp(path: PathLike) -> str:
    """Return a key that any edit of the file would change, or "" if only its content can tell.

    An editor can restore a file's size and date, but not its time of change. Windows does not give
    that time, and file systems with coarse times, such as FAT, do not keep it. A file that has just
    changed may change again within one tick of the clock.
    """
    try:
        facts = os.stat(path)  # noqa: PTH116  A Path for each of many photos takes too long.
    except OSError:
        return ""
    changed = facts.st_ctime_ns
    if os.name == "nt" or changed % _COARSE_NS == 0 or time.time_ns() - changed < _SETTLED_NS:
        return ""
    place = os.path.abspath(path)  # noqa: PTH100
    return digest((_DECODING, place, facts.st_ino, facts.st_size, facts.st_mtime_ns, changed))


@dataclass
class _Photo:
    """A photo on its way through `look_up`. Its products go by their places in the list of all."""

    image: ImageLike
    keys: list[str]  # Those that have been tried, and under which its products are to be filed.
    entries: dict[int, Arrays] = field(default_factory=dict)
    copies: dict[int, SmallCopy] = field(default_factory=dict)  # For the products to make.
    failure: UnreadableImageError | None = None


def _batch(
    products: Sequence[Product], besides: Sequence[Product], images: Sequence[ImageLike]
) -> list[Found]:
    stamps = ["" if isinstance(image, np.ndarray) else stamp(image) for image in images]
    photos = [
        _Photo(image, [key] if key else []) for image, key in zip(images, stamps, strict=True)
    ]
    with Store() as store:
        for number, product in enumerate(products):
            held = store.get(product.kind, stamps) if product.kind else {}
            for photo, key in zip(photos, stamps, strict=True):
                if key in held:
                    photo.entries[number] = held[key]
        # Each core decodes and describes its own photos, so decoding never holds the others up.
        new = [photo for photo in photos if len(photo.entries) < len(products)]
        parts = slices(len(new), max(product.together for product in products))
        parallel_map(_Maker(store, products, besides).complete, [new[part] for part in parts])
    return [own.failure or [own.entries[i] for i in range(len(products))] for own in photos]


class _Maker:
    """Finds or makes the products that a photo's dates do not lead to."""

    def __init__(
        self, store: Store, products: Sequence[Product], besides: Sequence[Product]
    ) -> None:
        self._store, self._all, self._n_wanted = store, [*products, *besides], len(products)

    def complete(self, photos: Sequence[_Photo]) -> None:
        for photo in photos:
            try:
                self._read(photo)
            except UnreadableImageError as error:  # It is not kept, since its cause may pass.
                photo.failure = UnreadableImageError(error.path, error.reason)  # No traceback.
                photo.copies.clear()
        for number in range(len(self._all)):
            self._make(number, [photo for photo in photos if number in photo.copies])

    def _read(self, photo: _Photo) -> None:
        """Find the products by the file's bytes, and take the copies that the others need."""
        if isinstance(photo.image, np.ndarray):
            picture = _as_pillow(photo.image)
            for number, product in enumerate(self._all[: self._n_wanted]):
                pixels = shrink(picture, product.max_side, product.margins)
                photo.copies[number] = SmallCopy(pixels, picture.size[::-1], None)
            return
        with photo_stream(photo.image) as stream:
            content = stream.read()
        if photo.keys != [stamp(photo.image)]:  # It has changed meanwhile.
            photo.keys.clear()
        photo.keys.append(key := digest(_DECODING, content))
        numbers = [number for number in range(len(self._all)) if number not in photo.entries]
        missing = [number for number in numbers if not self._find(photo, number, key)]
        if any(number < self._n_wanted for number in missing):
            with decoding(photo.image, content) as decoder:
                for number in missing:
                    own = self._all[number]
                    pixels = decoder.pixels(
                        own.max_side,
                        own.margins,
                        decoded_for=own.decoded_for,
                        as_stored=own.as_stored,
                    )
                    taken = decoder.capture_time() if own.is_dated else None
                    photo.copies[number] = SmallCopy(pixels, decoder.shape, taken)

    def _make(self, number: int, photos: Sequence[_Photo]) -> None:
        """Find a product of these photos by their copies, or else make it."""
        product, copies, waiting = self._all[number], [], []
        for photo in photos:
            copy = photo.copies.pop(number)
            if not self._find(photo, number, key := digest(*copy)):
                copies.append(copy)
                waiting.append((photo, key))
        for (photo, key), entry in zip(
            waiting, product.make(copies) if copies else [], strict=True
        ):
            photo.entries[number] = entry
            if self._write(product, self._store.add, [key, *photo.keys], entry):
                # The mapped entry takes its place, so that a library need not fit in memory.
                photo.entries[number] = self._get(product, key) or entry

    def _find(self, photo: _Photo, number: int, key: str) -> bool:
        """Look for a product under a key. If it is there, file it under the photo's others too."""
        if not (entry := self._get(product := self._all[number], key)):
            return False
        photo.entries[number] = entry
        if others := [other for other in photo.keys if other != key]:
            with suppress(OSError):  # They only save time.
                self._write(product, self._store.add_keys, others, key)
        return True

    def _get(self, product: Product, key: str) -> Arrays | None:
        return self._store.get(product.kind, [key]).get(key) if product.kind else None

    def _write(self, product: Product, write: Callable[..., None], *arguments: object) -> bool:
        if not product.is_kept:
            return False
        with nullcontext() if product.keeping is Keeping.ALWAYS else suppress(OSError):
            write(product.kind, *arguments)
        return True


def _as_pillow(pixels: np.ndarray) -> Image.Image:
    if pixels.size == 0 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,), (4,)):
        raise ValueError(f"an image must be height × width, grey or RGB, not {pixels.shape}")
    if pixels.dtype.kind == "f" and pixels.min() >= 0 and pixels.max() <= 1:
        pixels = np.rint(pixels * 255).astype(np.uint8)
    if pixels.dtype != np.uint8:
        raise ValueError(f"an image must be uint8, or floats from 0 to 1; this is {pixels.dtype}")
    return Image.fromarray(pixels)
