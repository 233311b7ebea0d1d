"""Exact squared distances from patches to their nearest patch in each image."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from c2i_core.arrays import as_bags, as_matrix, slices
from c2i_core.distance.stack import Stack
from c2i_core.threads import thread_map

STRIP = 32_768  # Patches prepared at once, which bounds the working memory.
_BAGS_AT_ONCE = 256


def nearest_distances(patches: ArrayLike, bags: Iterable[ArrayLike]) -> np.ndarray:
    """Return the squared distance from each patch to its nearest in each bag: bags × patches.

    >>> nearest_distances([[0, 0], [4, 4]], [[[0, 1], [3, 3]], [[2, 0]]]).tolist()
    [[1.0, 2.0], [4.0, 20.0]]
    """
    patches = as_matrix(patches, "patches", "patches × d")
    bags = as_bags(bags, patches.shape[1])
    table = np.empty((len(bags), len(patches)), np.float32)

    def fill(strip: slice) -> None:
        stack = Stack([patches[strip]])
        for rows in slices(len(bags), _BAGS_AT_ONCE):
            table[rows, strip] = thread_map(stack.distances_to, bags[rows])

    strips = slices(len(patches), STRIP)
    if len(strips) > len(bags):
        thread_map(fill, strips)
    else:
        for strip in strips:
            fill(strip)
    return table


def nearest_patches(patches: ArrayLike, bag: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return the index in `bag` of each patch's nearest patch, and the squared distance to it."""
    patches = as_matrix(patches, "patches", "patches × d")
    (bag,) = as_bags([bag], patches.shape[1])
    return Stack([patches]).nearest_in(bag)
