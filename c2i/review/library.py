"""A folder's photos, and the first pass that describes them a few at a time."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from c2i.features.base import Patches, PatchExtractor
from c2i.models.few_labels import CodedBag, ProjectedBags, Space
from c2i.models.training import seeded_by
from c2i.photos.decoding import PathLike, UnreadableImageError
from c2i.photos.identity import Catalogue, Identity
from c2i.photos.listing import list_files
from c2i.runtime.memory import require_memory
from c2i.runtime.parallel import parallel_map
from c2i.runtime.progress import progress
from c2i_core.arrays import digest
from c2i_core.threads import single_threaded_blas, workers

_ALIKE = 0.8  # The correlation of two signatures from which one photo stands for the other.
# The principal components come from 80 patches of each of the first 256 photos.
_BASIS_PHOTOS, _BASIS_PATCHES = 256, 80
_PHOTOS_PER_CORE = 8


@dataclass(frozen=True)
class IndexedPhoto:
    name: str
    identity: Identity
    shape: tuple[int, int]
    bag: CodedBag


class Index:
    """The photos that have been described so far, in an order that goes by their content.

    That order is as good as random, so the first photos are a sample of the library.
    """

    def __init__(self, photos: Iterable[IndexedPhoto], space: Space) -> None:
        self.photos = sorted(photos, key=lambda photo: (photo.identity.content, photo.name))
        self.rows = {photo.name: row for row, photo in enumerate(self.photos)}
        self.bags = ProjectedBags([photo.bag for photo in self.photos], space)

    def __len__(self) -> int:
        return len(self.photos)

    def duplicates(self, rows: np.ndarray) -> np.ndarray:
        """Return these photos × all: whether two are nearly the same, or one and the same."""
        are_alike = self._signatures[rows] @ self._signatures.T >= _ALIKE
        return are_alike | (self._contents[rows, None] == self._contents)

    @cached_property
    def _signatures(self) -> np.ndarray:
        return np.array([photo.identity.signature for photo in self.photos])

    @cached_property
    def _contents(self) -> np.ndarray:
        return np.unique([photo.identity.content for photo in self.photos], return_inverse=True)[1]


class Library:
    """The photos under a folder, by their names within it.

    `catalogue` holds the identities of those that have been opened, and `index` the patches of
    those that have been described.
    """

    def __init__(self, folder: Path, features: PatchExtractor, random_state: int) -> None:
        self.folder, self.features, self._seed = folder, features, random_state
        self._indexed: dict[str, IndexedPhoto] = {}
        self._samples: dict[str, np.ndarray] = {}
        self._basis: list[str] = []
        self._space: Space | None = None
        self._index: Index | None = None
        self.listings = 0  # How often the folder has been listed.
        self.refresh()

    def refresh(self) -> None:
        """List the folder again, and forget the photos that have gone or changed."""
        catalogue = Catalogue(listing := list_files(self.folder))
        if not catalogue.names and self.listings:
            raise OSError(f"{self.folder} no longer holds a photo. Is its disk mounted?")
        if not catalogue.names:
            raise ValueError(f"{self.folder} holds no photo of a supported type, such as JPEG")
        self.catalogue, self.listing, self.listings = catalogue, listing, self.listings + 1
        self.paths = dict(zip(listing.photo_names, listing.photos, strict=True))
        # In a random order, so that the part that is ready stands for the whole.
        self._queue = sorted(catalogue.names, key=lambda name: digest(self._seed, name))
        catalogue.recall()
        catalogue.open(name for name in catalogue.names if name in self._indexed)
        count = len(self._indexed)
        self._indexed = {
            name: photo
            for name, photo in self._indexed.items()
            if catalogue.pictures.get(name) == photo.identity.picture
        }
        self._samples = {name: own for name, own in self._samples.items() if name in self._indexed}
        if len(self._indexed) < count:
            self._index = None

    @property
    def unreadable(self) -> dict[str, str]:
        """The reason for each photo that could not be opened or described."""
        return self.catalogue.unreadable

    @property
    def waiting(self) -> list[str]:
        """The photos that the first pass has yet to describe."""
        return [n for n in self._queue if n not in self._indexed and n not in self.unreadable]

    @property
    def index(self) -> Index:
        """The photos that are ready. It is a new object whenever they have changed."""
        while not self._indexed and self.waiting:
            self.describe(seconds=0)
        if not self._indexed or self._space is None:
            name, reason = next(iter(self.unreadable.items()))
            raise ValueError(f"{self.folder} holds no readable photo; {name}: {reason}")
        if self._index is None:
            self._index = Index(self._indexed.values(), self._space)
        return self._index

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
                    if len(found := self.listing.lookup.exactly(name)) == 1:
                        return self.listing.photo_names[found[0]]
        raise ValueError(f"{photo} is not one of the photos in {self.folder}")

    def reopen(self, names: Sequence[str]) -> None:
        """Open these photos, and list the folder anew if one is not what it was."""
        if not self.catalogue.is_current(names):
            self.refresh()
        self.catalogue.open(name for name in names if name in self.paths)

    def patches(self, name: str) -> Patches:
        """Return a photo's descriptors and boxes, from the cache if they are there."""
        self.catalogue.open([name])
        if name in self.unreadable:
            raise UnreadableImageError(self.folder / name, self.unreadable[name])
        content = self.catalogue.identities[name].content
        return self.features.patches_by_content(self.folder / name, content)

    def describe(self, names: Iterable[str] | None = None, *, seconds: float | None = None) -> None:
        """Add these photos to the index, or the waiting ones. With `seconds`, stop soon after."""
        new = self.waiting if names is None else [n for n in names if n not in self._indexed]
        started, size = time.monotonic(), _PHOTOS_PER_CORE * workers()
        with progress(None, "Describing photos", len(new)) as bar:
            for start in range(0, len(new), size):
                self._add(batch := new[start : start + size])
                bar.update(len(batch))
                if seconds is not None and time.monotonic() - started >= seconds:
                    break

    @single_threaded_blas
    def _add(self, names: Sequence[str]) -> None:
        images = self._described(names)
        wanted = [name for name in self._queue if name not in self.unreadable][:_BASIS_PHOTOS]
        for name in images.keys() & wanted if self._space else images:
            rng = seeded_by(self.catalogue.identities[name].content, self._seed)
            self._samples[name] = rng.permutation(images[name].descriptors)[:_BASIS_PATCHES]
        basis = [name for name in wanted if name in self._samples] or list(self._samples)
        if (
            basis
            and basis != self._basis
            and (basis == wanted or len(basis) >= 2 * len(self._basis))
        ):
            self._fit_space(basis)
        self._project(images)

    def _fit_space(self, basis: list[str]) -> None:
        space = Space.of(np.concatenate([self._samples[name] for name in basis]))
        room = space.bytes_per_patch * len(self.patches(basis[0]).descriptors) * len(self.waiting)
        require_memory(room, f"Reviewing {len(self._queue):,} photos", "Review a subfolder.")
        self._basis, self._space = basis, space
        earlier, self._indexed = list(self._indexed), {}
        for start in range(0, len(earlier), _BASIS_PHOTOS):
            self._project(self._described(earlier[start : start + _BASIS_PHOTOS]))

    def _described(self, names: Sequence[str]) -> dict[str, Patches]:
        def describe(name: str) -> Patches | None:
            try:
                return self.patches(name)
            except UnreadableImageError as error:
                self.unreadable[name] = error.reason
                return None

        self.catalogue.open(names)
        images = zip(names, parallel_map(describe, names), strict=True)
        return {name: image for name, image in images if image}

    def _project(self, images: dict[str, Patches]) -> None:
        if (space := self._space) is None:
            return

        def indexed(name: str) -> IndexedPhoto:
            identity, image = self.catalogue.identities[name], images[name]
            return IndexedPhoto(name, identity, image.shape, space.coded(image.descriptors))

        self._indexed |= {photo.name: photo for photo in parallel_map(indexed, list(images))}
        self._index = None
