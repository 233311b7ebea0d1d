"""How a photo is identified, wherever it lies and whatever its file's metadata say.

A photo is its pixels. `identify` decodes a small copy, without applying a colour profile, and
returns an `Identity`, which the index of photos keeps.

What users store holds two short forms of an identity, and so neither may change: a model file holds
`short_digest`, and a table of answers holds `picture`. `photo_digest` is of the file's bytes, and
needs no decoding.
"""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import PIL
from PIL import Image

from c2i.photos.decoding import PathLike, UnreadableImageError, decoding, photo_stream
from c2i.photos.index import Product, SmallCopy, look_up, recall
from c2i.photos.listing import Listing
from c2i.runtime.cache import Arrays
from c2i_core.arrays import digest

COPY_SIDE, MINIATURE_SIDE = 320, 32
_EDGES_SIDE = 16
_SHORT_DIGITS = 16
_DARK = 17
_PATCH_SIDE = 24  # Of the classic features.
_REVISION = 2  # Raise it when an identity changes, to retire the indexed ones.
_ODDITIES = (
    "",
    "Blank, so with nothing to learn from",
    f"Thinner than a patch when at most {COPY_SIDE} pixels long, so of little use",
    "Nearly black, as happens to 10 or 12 bits in a 16-bit file",
)


class Identity(NamedTuple):
    """What a small copy of a photo shows."""

    content: str  # A digest, which is equal for photos with equal pixels.
    signature: np.ndarray  # Its edges, which are alike for near-duplicates.
    oddity: str  # Why there is little to learn from it. Empty for most photos.
    miniature: np.ndarray  # In grey.
    colours: np.ndarray  # The roots of a histogram.
    taken: float  # The capture time in seconds, or NaN.
    shape: tuple[int, int]  # The full photo's height and width.

    @classmethod
    def of(cls, entry: Arrays) -> Self:
        """Return the identity that an entry of `IDENTITY` holds."""
        oddity, taken, height, width = entry["facts"].tolist()
        return cls(
            entry["content"].tobytes().hex(),
            entry["signature"],
            _ODDITIES[int(oddity)],
            entry["miniature"],
            entry["colours"],
            taken,
            (int(height), int(width)),
        )

    def is_like(self, other: "Identity") -> bool:
        """Tell whether the two photos have the same pixels, at the same size."""
        return (self.content, self.shape) == (other.content, other.shape)

    @property
    def short_digest(self) -> str:
        return self.content[:_SHORT_DIGITS]

    @property
    def picture(self) -> str:
        """The short digest and a sketch of the edges. The "p" keeps it text in a spreadsheet."""
        return f"p{self.short_digest}-{_sketch(self.signature)}"


def _entry(copy: SmallCopy) -> Arrays:
    pixels, seconds = copy.pixels, np.nan
    if copy.taken:
        seconds = (copy.taken - datetime.min).total_seconds()
    miniature, colours = _miniature_and_colours(pixels)
    return {
        "content": np.frombuffer(bytes.fromhex(digest(pixels)), np.uint8),
        "signature": _signature(pixels),
        "miniature": miniature,
        "colours": colours,
        "facts": np.array([_oddity(pixels), seconds, *copy.shape]),
    }


IDENTITY = Product(
    digest("identity", _REVISION, PIL.__version__),
    lambda copies: list(map(_entry, copies)),
    COPY_SIDE,
    as_stored=True,
    is_dated=True,
)


def identify(
    paths: Sequence[Path], title: str = "Reading"
) -> list[Identity | UnreadableImageError]:
    """Return each photo's identity, or why it cannot be read. Only new content is decoded."""
    return [
        found if isinstance(found, UnreadableImageError) else Identity.of(found[0])
        for found in look_up(paths, [IDENTITY], title)
    ]


def readable(paths: Sequence[Path], title: str = "Reading") -> dict[Path, Identity]:
    """Return the identities of those photos that can be read."""
    pairs = zip(paths, identify(paths, title), strict=True)
    return {path: found for path, found in pairs if isinstance(found, Identity)}


def photo_digest(path: PathLike) -> str:
    """Return a digest of the bytes of a photo's file."""
    with photo_stream(path) as stream:
        return digest(stream.read())


class Catalogue:
    """The identities of a folder's photos by their names, as far as they are known yet.

    Attributes:
        names: all the photos, without the masks.
        identities: of those that have been opened.
        pictures: the `Identity.picture` of the same ones.
        copies: for each of those pictures, the photos that have it.
        unreadable: the reason for each that could not be opened.
    """

    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self.names = [n for i, n in enumerate(listing.photo_names) if i not in listing.masks]
        self.identities: dict[str, Identity] = {}
        self.pictures: dict[str, str] = {}
        self.copies: dict[str, list[str]] = {}
        self.unreadable: dict[str, str] = {}

    def recall(self, *others: Product) -> dict[str, list[Arrays]]:
        """Add the photos that the index knows without opening them.

        Return by name the `others` of those for which it holds them all.
        """
        paths = [f"{self.listing.root}/{name}" for name in self.names]
        found = zip(self.names, *recall(paths, IDENTITY, *others), strict=True)
        complete = {}
        for name, identity, *entries in found:
            if identity:
                self.add(name, Identity.of(identity))
                if all(entries):
                    complete[name] = entries
        return complete

    def open(self, names: Iterable[str]) -> None:
        """Add those of these photos that are not known yet."""
        new = [
            n for n in dict.fromkeys(names) if n not in self.pictures and n not in self.unreadable
        ]
        if not new:  # A review asks before each use of a photo.
            return
        for name, found in zip(new, identify([self.listing.root / n for n in new]), strict=True):
            if isinstance(found, Identity):
                self.add(name, found)
            else:
                self.unreadable[name] = found.reason

    def is_current(self, names: Iterable[str]) -> bool:
        """Tell whether the known ones among these photos still have the same pixels."""
        known = {self.listing.root / n: self.pictures[n] for n in names if n in self.pictures}
        return known == {path: own.picture for path, own in readable(list(known)).items()}

    def add(self, name: str, identity: Identity) -> None:
        """Note a photo's identity."""
        if name in self.pictures:
            self.copies[self.pictures[name]].remove(name)
        self.identities[name], self.pictures[name] = identity, (picture := identity.picture)
        self.copies.setdefault(picture, []).append(name)


# Recognising a photo that has been edited or turned.


class Turn(NamedTuple):
    """One of the eight ways to turn or mirror a photo: swapping x and y, and then mirroring."""

    swaps: bool
    mirrors_y: bool
    mirrors_x: bool

    def undone(self, pixels: np.ndarray) -> np.ndarray:
        pixels = pixels[:: -1 if self.mirrors_y else 1, :: -1 if self.mirrors_x else 1]
        return np.ascontiguousarray(pixels.swapaxes(0, 1) if self.swaps else pixels)

    def moved(self, point: tuple[int, int], shape: tuple[int, int]) -> tuple[int, int]:
        """Return where an x and a y lie in the turned photo, which has this height and width."""
        (x, y), (height, width) = point[::-1] if self.swaps else point, shape
        x = max(0, width - x) if self.mirrors_x else x
        y = max(0, height - y) if self.mirrors_y else y
        return x, y


_TURNS = [Turn(*steps) for steps in product((False, True), repeat=3)]


def closest_turn(earlier: str, photo: Path, picture: str) -> tuple[int, Turn] | None:
    """Compare a photo, whose picture is given, with an earlier `Identity.picture`.

    Return in how many of their 120 bits the sketches differ, under the turn that fits best.
    Unrelated photos differ in about half. None means that `earlier` has no sketch.
    """
    if not (sketch := re.fullmatch(r"p\w+-([0-9a-f]+)", earlier)):
        return None
    changes = ((int(sketch[1], 16) ^ own).bit_count() for own in _unturned_sketches(photo, picture))
    return min(zip(changes, _TURNS, strict=True))


@lru_cache(maxsize=10_000)
def _unturned_sketches(photo: Path, _picture: str) -> list[int]:
    """Return the sketch that a photo had before each of the turns. The picture keys the cache."""
    with decoding(photo) as decoder:
        pixels = decoder.pixels(COPY_SIDE, as_stored=True)
    return [int(_sketch(_signature(turn.undone(pixels))), 16) for turn in _TURNS]


# What a small copy shows.


def _signature(pixels: np.ndarray) -> np.ndarray:
    """Return the gradients of a tiny grey copy, which size, JPEG and exposure hardly change."""
    size = _EDGES_SIDE, _EDGES_SIDE
    grey = Image.fromarray(pixels).convert("F").resize(size, Image.Resampling.BOX)
    steps = np.concatenate([np.diff(np.asarray(grey), axis=axis).ravel() for axis in (0, 1)])
    # The root keeps one strong edge, such as a horizon, from deciding alone.
    steps = np.sign(steps) * np.sqrt(np.abs(steps))
    steps -= steps.mean()
    return steps / (np.linalg.norm(steps) or 1)


def _sketch(signature: np.ndarray) -> str:
    return np.packbits(signature[::4] > 0).tobytes().hex()


def _miniature_and_colours(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    image, size = Image.fromarray(pixels), (MINIATURE_SIDE, MINIATURE_SIDE)
    small = np.asarray(image.resize(size, Image.Resampling.BILINEAR), float).reshape(-1, 3)
    # Relative to the mean, so that the exposure does not matter, and shared between two bins.
    levels = (1.5 * small / (small.mean() or 1)).clip(0, 3)
    shares = (1 - np.abs(levels[..., None] - np.arange(4))).clip(0)
    histogram = np.einsum("ni,nj,nk->ijk", *shares.swapaxes(0, 1)).ravel() / len(small)
    miniature = np.asarray(image.convert("L").resize(size, Image.Resampling.BILINEAR))
    return miniature, np.rint(255 * np.sqrt(histogram)).astype(np.uint8)


def _oddity(pixels: np.ndarray) -> int:
    """Return a place among `_ODDITIES`."""
    if (pixels[1:] == pixels[0]).all() and (pixels[0] == pixels[0, 0]).all():
        return 1
    if min(pixels.shape[:2]) < _PATCH_SIDE:
        return 2
    return 3 if pixels.max() < _DARK else 0
