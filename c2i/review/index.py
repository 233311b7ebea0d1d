"""A library's patches in memory, in the form in which exemplars are matched."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from c2i.datasets.looks import Look
from c2i.models.parts.projection import Projection
from c2i.runtime.parallel import parallel_map
from c2i_core.arrays import slices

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
