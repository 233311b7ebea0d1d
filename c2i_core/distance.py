"""Exact squared distances from patches to their nearest patch in each image.

Both of the paper's distances are sums of these: C2I over a class's patches (Eq. 1), and I2C
over an image's patches, each taking its minimum over the class's images.

A block of squared distances is one float32 matrix product, because
|a − b|² = [a, |a|², 1] · [−2b, 1, |b|²].
"""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy

import numpy as np
from numpy.typing import ArrayLike

from c2i_core.arrays import as_bags, as_matrix
from c2i_core.threads import thread_map

__all__ = ["nearest_distances", "nearest_patches"]

BLOCK = 1024  # Patches on each side of a block: 4 MB, which stays in the processor's cache.
STRIP = 32 * BLOCK  # Patches prepared at once, which bounds the working memory.


def nearest_distances(patches: ArrayLike, bags: Iterable[ArrayLike]) -> np.ndarray:
    """Return the squared distance from each patch to its nearest in each bag: bags × patches."""
    patches = as_matrix(patches, "patches", "patches × d")
    bags = as_bags(bags, patches.shape[1])
    table = np.empty((len(bags), len(patches)), np.float32)
    for strip in _slices(len(patches), STRIP):
        stack = Stack([patches[strip]])
        for rows in _slices(len(bags), BLOCK):
            table[rows, strip] = thread_map(stack.distances_to, bags[rows])
    return table


def nearest_patches(patches: ArrayLike, bag: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return the index in `bag` of each patch's nearest patch, and the squared distance to it."""
    patches = as_matrix(patches, "patches", "patches × d")
    (bag,) = as_bags([bag], patches.shape[1])
    return Stack([patches]).nearest_in(bag)


class Stack:
    """Several bags laid end to end, prepared once for matching against many others."""

    def __init__(self, bags: Sequence[np.ndarray]) -> None:
        patches = np.concatenate(bags)
        self.edges = np.cumsum([0, *map(len, bags)])
        # Measuring from the middle of the data keeps float32's precision. A median is one of the
        # values, so descriptors on a grid, such as SIFT's, stay on it and give exact distances.
        sample = patches[:: max(1, len(patches) // 64)]
        self._origin = np.sort(sample, axis=0)[len(sample) // 2]
        centred, squares = self._centre(patches)
        self._left = np.hstack([centred, squares, np.ones_like(squares)])

    def distances_to(self, bag: np.ndarray) -> np.ndarray:
        """Each stacked patch's distance to its nearest in `bag`."""
        forward = np.full(len(self._left), np.inf, np.float32)
        for rows, _, block in self.blocks(bag):
            np.minimum(forward[rows], block.min(axis=1), out=forward[rows])
        return np.maximum(forward, 0)

    def nearest_in(self, bag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The index of each stacked patch's nearest in `bag`, and the distance to it."""
        indices = np.zeros(len(self._left), int)
        distances = np.full(len(self._left), np.inf, np.float32)
        for rows, columns, block in self.blocks(bag):
            found = block.argmin(axis=1)
            nearest = block[np.arange(len(block)), found]
            closer = nearest < distances[rows]
            indices[rows][closer] = columns.start + found[closer]
            distances[rows][closer] = nearest[closer]
        return indices, np.maximum(distances, 0)

    def take(self, rows: np.ndarray) -> "Stack":
        """Some of the patches, as one bag."""
        part = copy(self)
        part._left, part.edges = self._left[rows], np.array([0, len(rows)])
        return part

    def both_ways(self, bag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`distances_to(bag)`, and from the same products the reverse: stacked bags × patches."""
        forward = np.full(len(self._left), np.inf, np.float32)
        backward = np.full((len(self.edges) - 1, len(bag)), np.inf, np.float32)
        for rows, columns, block in self.blocks(bag):
            np.minimum(forward[rows], block.min(axis=1), out=forward[rows])
            edges = np.clip(self.edges - rows.start, 0, len(block))
            for i in np.flatnonzero(np.diff(edges)):
                best = backward[i, columns]
                np.minimum(best, block[edges[i] : edges[i + 1]].min(axis=0), out=best)
        return np.maximum(forward, 0), np.maximum(backward, 0)

    def blocks(self, bag: np.ndarray) -> Iterator[tuple[slice, slice, np.ndarray]]:
        """Yield (rows, columns, squared distances). The next block overwrites the last."""
        buffer = np.empty(min(BLOCK, len(self._left)) * min(BLOCK, len(bag)), np.float32)
        for columns in _slices(len(bag), BLOCK):
            centred, squares = self._centre(bag[columns])
            right = np.hstack([-2 * centred, np.ones_like(squares), squares]).T
            for rows in _slices(len(self._left), BLOCK):
                left = self._left[rows]
                block = buffer[: len(left) * len(centred)].reshape(len(left), -1)
                yield rows, columns, np.matmul(left, right, out=block)

    def _centre(self, patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        precision = np.result_type(patches, self._origin, np.float32)
        with np.errstate(over="ignore"):
            centred = np.subtract(patches, self._origin, dtype=precision).astype(np.float32)
            squares = np.einsum("ij,ij->i", centred, centred)[:, None]
        if squares.max() > np.finfo(np.float32).max / 4:
            raise ValueError("the descriptors are too large for float32 distances: scale them down")
        return centred, squares


def _slices(length: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, length, size)]
