"""How a photo is identified, wherever it lies and whatever its file's metadata say.

A photo is its pixels. `identify` decodes a small copy, and returns an `Identity`. The cache
remembers that under the file's digest and dates, so an unchanged photo is decoded only once.

What users store holds two short forms of an identity, and so neither may change: a model file holds
`short_digest`, and a table of answers holds `picture`. `photo_digest` is of the file's bytes. It
needs no decoding, and tells whether a file has changed.
"""

import json
import os
import re
import time
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import PIL
from PIL import Image

from c2i.photos.decoding import (
    PathLike,
    UnreadableImageError,
    capture_time,
    load_image,
    photo_stream,
)
from c2i.photos.listing import Listing
from c2i.runtime.cache import entry_path, private_cache_folder, read_entry, write_entry
from c2i.runtime.cluster import PHOTOS_PER_TASK, paths_for_workers
from c2i.runtime.parallel import parallel_map
from c2i_core.arrays import digest

MINIATURE_SIDE = 32
_COPY_SIDE, _EDGES_SIDE = 320, 16
_SHORT_DIGITS = 16
_DARK = 17
_PATCH_SIDE = 24  # Of the classic features.
_REVISION = 2  # Raise it when an identity changes, to retire the remembered ones.
_ARRAYS = "signature", "miniature", "colours", "taken"
_SETTLED_NS, _COARSE_NS = 2 * 10**9, 10**6


class Identity(NamedTuple):
    """What a small copy of a photo shows."""

    content: str  # A digest, which is equal for photos with equal pixels.
    signature: np.ndarray  # Its edges, which are alike for near-duplicates.
    oddity: str  # Why there is little to learn from it. Empty for most photos.
    miniature: np.ndarray  # In grey.
    colours: np.ndarray  # The roots of a histogram.
    taken: float  # The capture time in seconds, or NaN.

    @property
    def short_digest(self) -> str:
        return self.content[:_SHORT_DIGITS]

    @property
    def picture(self) -> str:
        """The short digest and a sketch of the edges. The "p" keeps it text in a spreadsheet."""
        return f"p{self.short_digest}-{_sketch(self.signature)}"


def identify(
    paths: Sequence[Path], title: str = "Reading"
) -> list[Identity | UnreadableImageError]:
    """Return each photo's identity, or why it cannot be read. Only new content is decoded."""
    places = [os.path.split(path) for path in paths]
    folders = _recall_folders(paths)
    known = {r.file_digest: r.identity for records in folders.values() for r in records.values()}
    found: dict[int, Identity | UnreadableImageError] = {**_unchanged(paths, folders)}
    doubtful = [i for i in range(len(paths)) if i not in found]
    results = parallel_map(
        partial(_examine, set(known)),
        paths_for_workers([paths[i] for i in doubtful]),
        title,
        per_task=PHOTOS_PER_TASK,
        cluster=True,
    )
    changed = set()
    for i, result in zip(doubtful, results, strict=True):
        if isinstance(result, UnreadableImageError):
            found[i] = result  # Not remembered, since the cause may pass.
            continue
        stamp, file_digest, decoded = result
        found[i] = identity = decoded or known[file_digest]
        folder, name = places[i]
        old = folders[folder].get(name)
        is_recorded = old and old.stamp == stamp and old.file_digest == file_digest
        if file_digest and not is_recorded:
            folders[folder][name] = _Record(stamp, file_digest, identity)
            changed.add(folder)
    for folder in changed:
        _remember(folder, folders[folder])
    return [found[i] for i in range(len(paths))]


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
        unreadable: the reason for each that could not be opened.
    """

    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self.names = [n for i, n in enumerate(listing.photo_names) if i not in listing.masks]
        self.identities: dict[str, Identity] = {}
        self.pictures: dict[str, str] = {}
        self.unreadable: dict[str, str] = {}

    def recall(self) -> None:
        """Add the photos that the cache knows without opening them."""
        paths = [self.listing.root / name for name in self.names]
        for i, identity in _unchanged(paths, _recall_folders(paths)).items():
            self._add(self.names[i], identity)

    def open(self, names: Iterable[str]) -> None:
        """Add those of these photos that are not known yet."""
        new = [
            n for n in dict.fromkeys(names) if n not in self.pictures and n not in self.unreadable
        ]
        if not new:  # A review asks before each use of a photo.
            return
        for name, found in zip(new, identify([self.listing.root / n for n in new]), strict=True):
            if isinstance(found, Identity):
                self._add(name, found)
            else:
                self.unreadable[name] = found.reason

    def is_current(self, names: Iterable[str]) -> bool:
        """Tell whether the known ones among these photos still have the same pixels."""
        known = {self.listing.root / n: self.pictures[n] for n in names if n in self.pictures}
        return known == {path: own.picture for path, own in readable(list(known)).items()}

    def _add(self, name: str, identity: Identity) -> None:
        self.identities[name], self.pictures[name] = identity, identity.picture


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
    pixels = load_image(photo, max_side=_COPY_SIDE)
    return [int(_sketch(_signature(turn.undone(pixels))), 16) for turn in _TURNS]


# Decoding a photo.


def _examine(
    known: Container[str], path: Path
) -> tuple[str, str, Identity | None] | UnreadableImageError:
    """Return a record's fields. If the file's digest is known, it is not decoded."""
    try:
        stamp, file_digest = _stamp(path), photo_digest(path)
        if file_digest in known:
            return stamp, file_digest, None
        pixels = load_image(path, max_side=_COPY_SIDE)
        taken = capture_time(path)
        is_unchanged = stamp == _stamp(path) if stamp else file_digest == photo_digest(path)
    except UnreadableImageError as error:
        return UnreadableImageError(error.path, error.reason)  # Without what its traceback holds.
    seconds = (taken - datetime.min).total_seconds() if taken else np.nan
    small_copies = _miniature_and_colours(pixels)
    identity = Identity(digest(pixels), _signature(pixels), _oddity(pixels), *small_copies, seconds)
    return stamp, file_digest if is_unchanged else "", identity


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


def _oddity(pixels: np.ndarray) -> str:
    if (pixels[1:] == pixels[0]).all() and (pixels[0] == pixels[0, 0]).all():
        return "Blank, so with nothing to learn from"
    if min(pixels.shape[:2]) < _PATCH_SIDE:
        return f"Thinner than a patch when at most {_COPY_SIDE} pixels long, so of little use"
    if pixels.max() < _DARK:
        return "Nearly black, as happens to 10 or 12 bits in a 16-bit file"
    return ""


# Remembering identities in the cache, with an entry for each folder.


class _Record(NamedTuple):
    stamp: str  # Empty if the file's dates could not vouch for it.
    file_digest: str  # Empty if the file changed while it was decoded.
    identity: Identity


_Folders = dict[str, dict[str, _Record]]  # By the folder, and then by the file's name.


def _unchanged(paths: Sequence[Path], folders: _Folders) -> dict[int, Identity]:
    """Return by their places the identities of the photos whose dates vouch for them."""
    records = (folders[folder].get(name) for folder, name in map(os.path.split, paths))
    return {
        i: record.identity
        for i, record in enumerate(records)
        if record and record.stamp and record.stamp == _stamp(paths[i])
    }


def _stamp(path: Path) -> str:
    """Return what any edit of the file would change, or "" if only its content can tell.

    An editor can restore a file's size and date, but not its time of change. Windows does not give
    that time, and file systems with coarse times, such as FAT, do not keep it. A file that has just
    changed may change again within one tick of the clock.
    """
    try:
        facts = path.stat()
    except OSError:
        return ""
    changed = facts.st_ctime_ns
    if os.name == "nt" or changed % _COARSE_NS == 0 or time.time_ns() - changed < _SETTLED_NS:
        return ""
    return f"{facts.st_ino} {facts.st_size} {facts.st_mtime_ns} {changed}"


def _entry(folder: str) -> Path:
    return entry_path("scans", digest(_REVISION, PIL.__version__, str(Path(folder).resolve())))


def _recall_folders(paths: Sequence[Path]) -> _Folders:
    return {folder: _recall(folder) for folder in {os.path.split(path)[0] for path in paths}}


def _recall(folder: str) -> dict[str, _Record]:
    private_cache_folder()  # An earlier release left it open, and this run may write nothing.
    if (entry := read_entry(_entry(folder))) is None:
        return {}
    columns = (entry[name] for name in _ARRAYS)
    rows = zip(json.loads(entry["rows"].tobytes()), *columns, strict=True)
    return {
        name: _Record(stamp, file_digest, Identity(content, signature, oddity, *others))
        for (name, stamp, file_digest, content, oddity), signature, *others in rows
    }


def _remember(folder: str, records: dict[str, _Record]) -> None:
    with suppress(OSError):  # A folder can be read without a cache, only more slowly.
        present = {path.name for path in Path(folder).iterdir()}
        kept = {name: record for name, record in records.items() if name in present}
        rows = [
            (name, stamp, file_digest, identity.content, identity.oddity)
            for name, (stamp, file_digest, identity) in kept.items()
        ]
        arrays = {name: [getattr(own.identity, name) for own in kept.values()] for name in _ARRAYS}
        text = np.frombuffer(json.dumps(rows).encode(), np.uint8)
        write_entry(_entry(folder), {"rows": text} | arrays)
