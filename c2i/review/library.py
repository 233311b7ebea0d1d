"""A folder's photos, and the first pass that describes them a few at a time."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from c2i.features.base import Patches, PatchExtractor
from c2i.labels.answers.following import picture_key
from c2i.models import Exemplars
from c2i.models.kept_patches import Projection, spherical_projection
from c2i.models.training import seeded_by
from c2i.photos.decoding import PathLike, UnreadableImageError
from c2i.photos.identity import Look, look_at, remembered_looks
from c2i.photos.listing import list_files
from c2i.runtime.memory import require_memory
from c2i.runtime.parallel import parallel_map
from c2i.runtime.progress import progress
from c2i_core.arrays import digest, slices
from c2i_core.threads import single_threaded_blas, workers

_SCALE = np.float32(2**15 - 1)  # Unit vectors in 16 bits take half the memory, and lose nothing.
_PHOTOS_PER_JOB = 64

_ALIKE = 0.8  # The correlation of two signatures from which one photo stands for the other.


@dataclass(frozen=True)
class IndexedPhoto:
    name: str
    look: Look
    shape: tuple[int, int]
    codes: np.ndarray  # Its projected patches, as whole numbers.
    mean: np.ndarray  # Of those patches.

    @classmethod
    def of(cls, name: str, look: Look, shape: tuple[int, int], bag: np.ndarray) -> "IndexedPhoto":
        return cls(name, look, shape, np.rint(bag * _SCALE).astype(np.int16), bag.mean(axis=0))


@dataclass(frozen=True, eq=False)
class Index:
    """The photos that have been described so far, in an order that goes by their content.

    That order is as good as random, so the first photos are a sample of the library.
    """

    photos: list[IndexedPhoto]
    projection: Projection
    covariance: np.ndarray  # Of the projected patches.

    def __len__(self) -> int:
        return len(self.photos)

    @cached_property
    def rows(self) -> dict[str, int]:
        return {photo.name: row for row, photo in enumerate(self.photos)}

    @cached_property
    def means(self) -> np.ndarray:
        return np.array([photo.mean for photo in self.photos])

    @cached_property
    def _signatures(self) -> np.ndarray:
        return np.array([photo.look.signature for photo in self.photos])

    @cached_property
    def _contents(self) -> np.ndarray:
        return np.unique([photo.look.content for photo in self.photos], return_inverse=True)[1]

    def bag(self, row: int) -> np.ndarray:
        """Return a photo's patches, each of unit length."""
        bag = self.photos[row].codes.astype(np.float32)
        bag *= 1 / _SCALE
        return bag

    def map(
        self, function: Callable[[np.ndarray], object], rows: Sequence[int] | np.ndarray
    ) -> np.ndarray:
        """Return `function(bag)` for each of these photos, computed on all cores."""
        return _on_all_cores(lambda row: function(self.bag(row)), rows)

    def nearest(self, patches: np.ndarray, rows: Sequence[int] | np.ndarray) -> np.ndarray:
        """Return photos × patches: the squared distance from each patch to the photo's nearest."""
        scaled = np.ascontiguousarray(patches.T / _SCALE)  # Cheaper than scaling every bag.

        def cosines(row: int) -> np.ndarray:
            return (self.photos[row].codes.astype(np.float32) @ scaled).max(axis=0)

        return (2 - 2 * _on_all_cores(cosines, rows).reshape(len(rows), len(patches))).clip(0)

    def duplicates(self, rows: np.ndarray) -> np.ndarray:
        """Return these photos × all: whether two are nearly the same, or one and the same."""
        are_alike = self._signatures[rows] @ self._signatures.T >= _ALIKE
        return are_alike | (self._contents[rows, None] == self._contents)


def _on_all_cores(
    function: Callable[[int], object], rows: Sequence[int] | np.ndarray
) -> np.ndarray:
    jobs = slices(len(rows), _PHOTOS_PER_JOB)
    parts = parallel_map(lambda job: [function(row) for row in rows[job]], jobs)
    return np.array([value for part in parts for value in part])


# The principal components come from so many patches of each of the first photos.
_BASIS_PHOTOS, _BASIS_PATCHES = 256, 80
_PHOTOS_PER_CORE = 8


class Library:
    """The photos under a folder, by their names within it.

    `pictures` holds the `picture_key` of each photo that has been opened, and `unreadable` the
    reason for each that could not be.
    """

    def __init__(self, folder: Path, features: PatchExtractor, random_state: int) -> None:
        self.folder, self.features, self._seed = folder, features, random_state
        self._indexed: dict[str, IndexedPhoto] = {}
        self._samples: dict[str, np.ndarray] = {}
        self._basis: list[str] = []
        self._space: tuple[Projection, np.ndarray] | None = None
        self._index: Index | None = None
        self.listings = 0  # How often the folder has been listed.
        self.refresh()

    def refresh(self) -> None:
        """List the folder again, and forget the photos that have gone or changed."""
        listing = list_files(self.folder)
        names = [name for i, name in enumerate(listing.photo_names) if i not in listing.masks]
        if not names and self.listings:
            raise OSError(f"{self.folder} no longer holds a photo. Is its disk mounted?")
        if not names:
            raise ValueError(f"{self.folder} holds no photo of a supported type, such as JPEG")
        self.listing, self.names, self.listings = listing, names, self.listings + 1
        self.paths = dict(zip(self.listing.photo_names, self.listing.photos, strict=True))
        # In a random order, so that the part that is ready stands for the whole.
        self._queue = sorted(self.names, key=lambda name: digest(self._seed, name))
        remembered = remembered_looks([self.folder / name for name in self.names])
        self._looks = {self.names[i]: look for i, look in remembered.items()}
        self.pictures = {name: picture_key(look) for name, look in self._looks.items()}
        self.unreadable: dict[str, str] = {}
        self.look(set(self.names).intersection(self._indexed))
        count = len(self._indexed)
        self._indexed = {
            name: photo
            for name, photo in self._indexed.items()
            if self.pictures.get(name) == picture_key(photo.look)
        }
        self._samples = {name: own for name, own in self._samples.items() if name in self._indexed}
        if len(self._indexed) < count:
            self._index = None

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
            photos = sorted(self._indexed.values(), key=lambda own: (own.look.content, own.name))
            self._index = Index(photos, *self._space)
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

    def look(self, names: Iterable[str]) -> None:
        """Open those of these photos that have not been opened."""
        new = [n for n in dict.fromkeys(names) if n not in self._looks and n not in self.unreadable]
        looks = look_at([self.folder / name for name in new], "Reading") if new else []
        for name, look in zip(new, looks, strict=True):
            if isinstance(look, Look):
                self._looks[name], self.pictures[name] = look, picture_key(look)
            else:
                self.unreadable[name] = look.reason

    def look_again(self, names: Sequence[str]) -> None:
        """Open these photos, and list the folder anew if one is not what it was."""
        known = [name for name in names if name in self._looks]
        looks = zip(known, look_at([self.paths[name] for name in known], "Reading"), strict=True)
        if any(
            not isinstance(new, Look) or new.content != self._looks[n].content for n, new in looks
        ):
            self.refresh()
        self.look(name for name in names if name in self.paths)

    def patches(self, name: str) -> Patches:
        """Return a photo's descriptors and boxes, from the cache if they are there."""
        self.look([name])
        if name in self.unreadable:
            raise UnreadableImageError(self.folder / name, self.unreadable[name])
        return self.features.patches_by_content(self.folder / name, self._looks[name].content)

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
            rng = seeded_by(self._looks[name].content, self._seed)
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
        sample = np.concatenate([self._samples[name] for name in basis])
        projection = spherical_projection(sample, Exemplars().n_components)
        projected = projection(sample)
        covariance = np.atleast_2d(np.cov(projected.T, bias=True))
        room = 2 * projected.shape[1] * len(self.patches(basis[0]).descriptors) * len(self.waiting)
        require_memory(room, f"Reviewing {len(self.names):,} photos", "Review a subfolder.")
        self._basis, self._space = basis, (projection, covariance)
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

        self.look(names)
        images = zip(names, parallel_map(describe, names), strict=True)
        return {name: image for name, image in images if image}

    def _project(self, images: dict[str, Patches]) -> None:
        if self._space is None:
            return
        projection, _ = self._space

        def indexed(name: str) -> IndexedPhoto:
            bag = projection(images[name].descriptors)
            return IndexedPhoto.of(name, self._looks[name], images[name].shape, bag)

        self._indexed |= {photo.name: photo for photo in parallel_map(indexed, list(images))}
        self._index = None
