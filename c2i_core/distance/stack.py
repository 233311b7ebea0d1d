"""Patches prepared once for matching against many bags."""

from collections.abc import Iterator, Sequence
from copy import copy

import numpy as np
from numba import config

from c2i_core.arrays import slices
from c2i_core.distance.definition import nearest_by_definition
from c2i_core.distance.encoding import Encoded, as_bytes, as_floats
from c2i_core.distance.kernel import match

BLOCK = 1024  # Patches on each side of a block: 4 MB, which stays in the processor's cache.


class Stack:
    """Several bags laid end to end."""

    def __init__(self, bags: Sequence[np.ndarray]) -> None:
        patches = np.concatenate(bags)
        self.edges = np.cumsum([0, *map(len, bags)])
        # Measuring from the middle of the data keeps float32's precision. A median is one of the
        # values, so descriptors on a grid, such as SIFT's, stay on it and give exact distances.
        sample = patches[:: max(1, len(patches) // 64)]
        self._origin = np.sort(sample, axis=0)[len(sample) // 2]
        self.encoded = as_bytes(patches) or as_floats(patches, self._origin)
        self.decoded: Encoded | None = None

    def distances_to(self, bag: np.ndarray) -> np.ndarray:
        """Each stacked patch's distance to its nearest in `bag`."""
        own, other = self._pair(bag)
        if config.DISABLE_JIT:
            return nearest_by_definition(own.values, other.values)[1]
        return _minima(own, other)[0]

    def nearest_in(self, bag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The index of each stacked patch's nearest in `bag`, and the distance to it."""
        own, other = self._pair(bag)
        if config.DISABLE_JIT:
            return nearest_by_definition(own.values, other.values)
        indices = np.empty(len(own.panels()[1]), np.int32)
        (distances,) = _minima(own, other, indices=indices)
        return indices[: len(distances)].astype(int), distances

    def both_ways(self, bag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`distances_to(bag)`, and from the same products the reverse: stacked bags × patches."""
        own, other = self._pair(bag)
        if config.DISABLE_JIT:
            stacked = np.split(own.values, self.edges[1:-1])
            reverse = [nearest_by_definition(other.values, part)[1] for part in stacked]
            return self.distances_to(bag), np.array(reverse)
        forward = np.full(self.edges[-1], np.inf, np.float32)
        backward = _minima(other, own, self.edges, row_minima=forward)
        return np.maximum(forward, 0), backward

    def take(self, rows: np.ndarray) -> "Stack":
        """Some of the patches, as one bag."""
        part = copy(self)
        part.encoded, part.decoded = self.encoded[rows], None
        part.edges = np.array([0, len(rows)])
        return part

    def blocks(self, rows: np.ndarray, bag: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield some of `rows`, and their distances to some of `bag`: for more than the nearest."""
        own, other = self._floats(), as_floats(bag, self._origin)
        for columns in slices(len(bag), BLOCK):
            right = -2 * other.values[columns].T
            for part in slices(len(rows), BLOCK):
                block = own.values[rows[part]] @ right
                block += own.squares[rows[part], None]
                block += other.squares[columns]
                yield rows[part], block

    def _pair(self, bag: np.ndarray) -> tuple[Encoded, Encoded]:
        """The stack and the bag in the same form."""
        if bag.shape[1] != len(self._origin):  # The kernel would read beyond its arrays.
            raise ValueError(
                f"cannot match {len(self._origin)}-d patches with {bag.shape[1]}-d ones"
            )
        if self.encoded.unit and (other := as_bytes(bag, self.encoded.unit)):
            return self.encoded, other
        return self._floats(), as_floats(bag, self._origin)

    def _floats(self) -> Encoded:
        if (unit := self.encoded.unit) and not self.decoded:
            self.decoded = as_floats(self.encoded.values * np.float32(unit), self._origin)
        return self.decoded or self.encoded


def _minima(
    patches: Encoded,
    bags: Encoded,
    edges: np.ndarray | None = None,
    *,
    indices: np.ndarray | None = None,
    row_minima: np.ndarray | None = None,
) -> np.ndarray:
    """Bags × patches. Without `edges` there is one bag."""
    edges = np.array([0, len(bags.values)]) if edges is None else edges
    panels, offsets = patches.panels()
    minima = np.empty((len(edges) - 1, len(offsets)), np.float32)
    match(panels, offsets, *bags.rows(), bags.factor, edges, minima, indices, row_minima)
    return np.maximum(minima[:, : len(patches.values)], 0)
