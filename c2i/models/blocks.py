"""Many bags in one array, so that NumPy scores or matches them all in one product."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from c2i.runtime.parallel import parallel_map
from c2i_core.arrays import slices

_PATCHES_AT_ONCE = 2048  # Their descriptors and products then stay in the processor's cache.


class Block(NamedTuple):
    """Bags of one length. A shorter one repeats its last patch, which changes no nearest patch."""

    patches: np.ndarray  # Bags × patches × d, in float32.
    sizes: np.ndarray  # Of the bags as they were.

    @classmethod
    def of(cls, bags: Sequence[np.ndarray], origin: np.ndarray | None = None) -> Self:
        """Stack the bags. They are measured from `origin`, or single precision might lose them."""
        precision = np.float32 if origin is None else np.result_type(origin, np.float32)
        patches = padded(bags, precision)
        if origin is not None:
            patches -= origin
        return cls(patches.astype(np.float32, copy=False), np.array([len(bag) for bag in bags]))

    @property
    def is_padding(self) -> np.ndarray:
        return np.arange(self.patches.shape[1]) >= self.sizes[:, None]

    @property
    def flat(self) -> np.ndarray:
        """All the patches × d."""
        return self.patches.reshape(-1, self.patches.shape[2])

    def times(self, matrix: np.ndarray) -> np.ndarray:
        """Return bags × patches × columns: each patch's products with a matrix of d rows."""
        return (self.flat @ matrix).reshape(*self.patches.shape[:2], matrix.shape[1])

    def take(self, rows: np.ndarray) -> "Block":
        return Block(self.patches[rows], self.sizes[rows])


def padded(parts: Sequence[np.ndarray], dtype: np.dtype | type = np.float32) -> np.ndarray:
    """Stack arrays, each lengthened with its last row to match the longest."""
    joined, sizes = np.concatenate(parts, dtype=dtype), np.array([len(part) for part in parts])
    if sizes.min() == sizes.max():
        return joined.reshape(len(parts), -1, *joined.shape[1:])
    places = np.minimum(np.arange(sizes.max()), sizes[:, None] - 1)
    return joined[(sizes.cumsum() - sizes)[:, None] + places]


def by_blocks(
    function: Callable[[slice], np.ndarray], count: int, bag_size: int, title: str | None = None
) -> np.ndarray:
    """Return `function`'s rows for `count` bags, given a slice of them at a time, on all cores."""
    parts = slices(count, max(1, _PATCHES_AT_ONCE // bag_size))
    return np.concatenate(parallel_map(function, parts, title))


def unit_distances(cosines: np.ndarray) -> np.ndarray:
    """From bags × patches × others, return each other unit vector's distance to a bag's nearest."""
    return np.maximum(2 - 2 * cosines.max(axis=1), 0)
