"""A folder's photos, and the first pass that describes them a few at a time."""

import time
import warnings
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from c2i.features.base import Patches, PatchExtractor, patches_of
from c2i.models import Exemplars
from c2i.models.projected_bags import MeasuredBag, ProjectedBags, Space, StoredBag
from c2i.models.training import seeded_by
from c2i.photos.decoding import PathLike, UnreadableImageError
from c2i.photos.identity import IDENTITY, Catalogue, Identity
from c2i.photos.index import look_up
from c2i.photos.listing import list_files
from c2i.review.settled import Settled
from c2i.runtime.cache import Arrays
from c2i.runtime.memory import require_memory
from c2i.runtime.progress import progress
from c2i_core.arrays import digest, slices
from c2i_core.threads import single_threaded_blas, workers

_ALIKE = 0.8  # The correlation of two signatures from which one photo stands for the other.
# The principal components come from at most 80 patches of each of the first 512 photos.
_BASIS_PHOTOS, _BASIS_PATCHES = 512, 80
_OUTGROWN = 4  # Settled components give way to those of four times as many photos.
_PHOTOS_PER_CORE = 8


class ReadyPhoto(NamedTuple):
    name: str
    identity: Identity
    bag: MeasuredBag


class Snapshot:
    """The photos that have been described so far, in an order that goes by their content.

    That order is as good as random, so the first photos are a sample of the library.
    """

    def __init__(self, photos: Iterable[ReadyPhoto], space: Space) -> None:
        self.photos = sorted(photos, key=lambda photo: (photo.identity.content, photo.name))
        self.rows = {photo.name: row for row, photo in enumerate(self.photos)}
        self.bags = ProjectedBags([photo.bag for photo in self.photos], space)
        self.space_key = digest(space.projection.axes)

    @cached_property
    def rows_by_content(self) -> dict[str, int]:
        """The first row of each picture."""
        contents = [photo.identity.content for photo in self.photos]
        return {content: row for row, content in reversed(list(enumerate(contents)))}

    def __len__(self) -> int:
        return len(self.photos)

    def looks(self, rows: np.ndarray) -> "Looks":
        identities = [self.photos[row].identity for row in rows]
        size = len(self.photos[0].identity.signature)
        signatures = np.reshape([own.signature for own in identities], (len(rows), size))
        return Looks(signatures, np.array([own.content for own in identities], str))

    def duplicates(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        return self.looks(rows).repeat(self.looks(others))


class Looks(NamedTuple):
    """What tells whether photos are nearly the same."""

    signatures: np.ndarray
    contents: np.ndarray

    def repeat(self, others: "Looks") -> np.ndarray:
        """Return these photos × the others: whether two are nearly or wholly the same."""
        are_alike = self.signatures @ others.signatures.T >= _ALIKE
        return are_alike | (self.contents[:, None] == others.contents)


class Library:
    """The photos under a folder, by their names within it.

    `catalogue` holds the identities of those that have been opened, and `ready` the patches of
    those that have been described. Both are mapped from the index of photos.
    """

    def __init__(self, folder: Path, features: PatchExtractor, table: Path, seed: int) -> None:
        self.folder, self.features, self._seed = folder, features, seed
        self._product = features.product()
        self.settled = Settled(table, self._product.kind, seed)
        self._described: dict[str, tuple[Identity, Arrays]] = {}
        self._basis: list[str] = []
        self._space: Space | None = None
        self._measured: dict[str, ReadyPhoto] = {}  # In that space.
        self._ready: Snapshot | None = None
        self.listings = 0  # How often the folder has been listed.
        self.refresh()

    def refresh(self) -> None:
        """List the folder again, and forget the photos that have gone or changed."""
        catalogue = Catalogue(listing := list_files(self.folder))
        if not catalogue.names and self.listings:
            raise OSError(f"{self.folder} no longer holds a photo. Is its disk mounted?")
        if not catalogue.names:
            raise listing.no_photos()
        self.catalogue, self.listing, self.listings = catalogue, listing, self.listings + 1
        self.paths = dict(zip(listing.photo_names, listing.photos, strict=True))
        # In a random order, so that the part that is ready stands for the whole.
        self._queue = sorted(catalogue.names, key=lambda name: digest(self._seed, name))
        indexed, earlier = catalogue.recall(self._product), self._described
        catalogue.open(name for name in catalogue.names if name in earlier)
        kept = {
            name: own
            for name, own in earlier.items()
            if name in catalogue.identities and catalogue.identities[name].is_like(own[0])
        }
        new = {n: (catalogue.identities[n], own[0]) for n, own in indexed.items() if n not in kept}
        self._described = kept | new
        self._measured = {name: own for name, own in self._measured.items() if name in kept}
        self._waiting = dict.fromkeys(n for n in self._queue if n not in self._described)
        if new or len(kept) < len(earlier):
            self._ready = None

    @property
    def unreadable(self) -> dict[str, str]:
        """The reason for each photo that could not be opened or described."""
        return self.catalogue.unreadable

    @property
    def waiting(self) -> list[str]:
        """The photos that the first pass has yet to describe."""
        return [name for name in self._waiting if name not in self.unreadable]

    @property
    def ready(self) -> Snapshot:
        """The photos that have been described. It is a new object whenever they have changed."""
        while not self._described and self.waiting:
            self.describe(seconds=0)
        if not self._described:
            name, reason = next(iter(self.unreadable.items()))
            raise ValueError(f"{self.folder} holds no readable photo; {name}: {reason}")
        if self._ready is None:
            self._ready = self._snapshot()
        return self._ready

    def sample(self, count: int) -> list[str]:
        """Return the first of the photos in their random order, without the unreadable ones."""
        return list(islice((n for n in self._queue if n not in self.unreadable), count))

    def settle(self) -> bool:
        """Keep the space from now on, if more of the first pass would add nothing to learn from."""
        bags = self.ready.bags
        if self.waiting and (bags.sample_size == len(bags) or not self._has_whole_basis()):
            return False
        if not self.settled.space():
            self.settled.keep_space(bags.space, len(self._basis))
        return True

    def name_of(self, photo: PathLike) -> str:
        """Return a photo's name, from its path or from its name within the folder."""
        path = Path(photo).expanduser()
        places = [self.folder / path, path.absolute()]
        places += [place.parent.resolve() / place.name for place in places]
        for place in places:
            for root in self.folder, self.folder.resolve():
                if place.is_relative_to(root):
                    name = place.relative_to(root).as_posix()
                    if name in self.paths:
                        return name
                    if name := self.listing.called(name):
                        return name
        raise ValueError(f"{photo} is not one of the photos in {self.folder}")

    def reopen(self, names: Sequence[str]) -> None:
        """Open these photos, and list the folder anew if one is not what it was."""
        if not self.catalogue.is_current(names):
            self.refresh()
        self.catalogue.open(name for name in names if name in self.paths)

    def patches(self, name: str) -> Patches:
        """Return a photo's descriptors and their places, and describe it if need be."""
        self.describe([name])
        if name not in self._described:
            reason = self.unreadable.get(name, "it was moved or changed")
            raise UnreadableImageError(self.folder / name, reason)
        return patches_of(self._described[name][1])

    def describe(self, names: Iterable[str] | None = None, *, seconds: float | None = None) -> None:
        """Describe these photos, or the waiting ones. With `seconds`, stop soon after."""
        new = self.waiting if names is None else [n for n in names if n not in self._described]
        if not new:
            return
        started = time.monotonic()
        with progress(None, "Describing photos", len(new)) as bar:
            for part in slices(len(new), _PHOTOS_PER_CORE * workers()):
                self._add(new[part])
                bar.update(len(new[part]))
                if seconds is not None and time.monotonic() - started >= seconds:
                    break

    def _add(self, names: Sequence[str]) -> None:
        found, has_changed = (
            look_up([self.folder / n for n in names], [IDENTITY, self._product]),
            False,
        )
        for name, entries in zip(names, found, strict=True):
            if isinstance(entries, UnreadableImageError):
                self.unreadable[name] = entries.reason
            elif (identity := Identity.of(entries[0])).is_like(
                self.catalogue.identities.get(name, identity)
            ):
                if not (self._described or self._product.is_kept):
                    size = sum(array.nbytes for array in entries[1].values()) * len(self._queue)
                    work = f"Reviewing {len(self._queue):,} photos with features of your own"
                    require_memory(size, work, "Review a subfolder.")
                self.catalogue.add(name, identity)
                self._described[name], self._ready = (identity, entries[1]), None
                self._waiting.pop(name, None)
            else:
                has_changed = True
        if has_changed:
            self.refresh()

    @single_threaded_blas
    def _snapshot(self) -> Snapshot:
        space = self._chosen_space()
        new = [n for n in self._queue if n in self._described and n not in self._measured]
        for name, bag in zip(new, space.measured(list(map(self._bag, new))), strict=True):
            self._measured[name] = ReadyPhoto(name, self._described[name][0], bag)
        return Snapshot(self._measured.values(), space)

    def _chosen_space(self) -> Space:
        wanted, is_whole = self.sample(_BASIS_PHOTOS), self._has_whole_basis()
        kept, size = self.settled.space() or (None, 0)
        if kept and not (is_whole and len(wanted) >= _OUTGROWN * size):
            if self._space is None or self._space.projection.axes is not kept.projection.axes:
                self._space, self._measured = kept, {}
            return self._space
        basis = [name for name in wanted if name in self._described]
        basis = basis or list(self._described)[:_BASIS_PHOTOS]
        # While the first of them are still being described, the space follows only as they double.
        is_due = basis != self._basis and (is_whole or len(basis) >= 2 * len(self._basis))
        if is_due or self._space is None:
            sample = np.concatenate(list(map(self._sampled, basis)))
            self._space = Space.of(sample, Exemplars().n_components)
            self._basis, self._measured = basis, {}
        if kept:
            self.settled.keep_space(self._space, len(basis))
            warnings.warn(
                f"the tags were learned when the folder held only {size} photos, so they are all "
                "learned again from their answers, and need a new check",
                stacklevel=1,
            )
        return self._space

    def _has_whole_basis(self) -> bool:
        return all(name in self._described for name in self.sample(_BASIS_PHOTOS))

    def _sampled(self, name: str) -> np.ndarray:
        rng = seeded_by(self._described[name][0].content, self._seed)
        return rng.permutation(self._bag(name).descriptors)[:_BASIS_PATCHES]

    def _bag(self, name: str) -> StoredBag:
        entry = self._described[name][1]
        return StoredBag(entry["descriptors"], entry.get("steps"))
