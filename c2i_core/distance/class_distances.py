"""The two distances of the class-to-image paper, and the masking that training needs.

An image is a bag of patches, and a class is all the patches of its training images.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from c2i_core.arrays import as_bags, as_matrix
from c2i_core.distance.search import nearest_distances
from c2i_core.threads import single_threaded_blas


def i2c_distances(class_patches: ArrayLike, bags: Iterable[ArrayLike]) -> np.ndarray:
    """Return each bag's image-to-class distance.

    That is the sum, over the bag's patches, of the squared distance to the class's nearest patch.

    >>> i2c_distances([[0, 0], [4, 4]], [[[0, 1], [3, 3], [9, 4]]]).tolist()
    [28.0]
    """
    class_patches = as_matrix(class_patches, "class_patches", "patches × d")
    bags = as_bags(bags, class_patches.shape[1])
    if not bags:
        return np.empty(0)
    (distances,) = nearest_distances(np.concatenate(bags), [class_patches])
    starts = np.cumsum([0, *map(len, bags[:-1])])
    return np.add.reduceat(distances, starts, dtype=float)


@single_threaded_blas
def c2i_distances(
    class_patches: ArrayLike, bags: Iterable[ArrayLike], *, weights: ArrayLike | None = None
) -> np.ndarray:
    """Return each bag's class-to-image distance (Eq. 1), or with `weights` the weighted one.

    That is the sum, over the class's patches, of the squared distance to the bag's nearest patch.
    The bag's other patches, such as [9, 4] here, play no part.

    >>> c2i_distances([[0, 0], [4, 4]], [[[0, 1], [3, 3], [9, 4]]]).tolist()
    [3.0]
    """
    distances = nearest_distances(class_patches, bags)
    count = distances.shape[1]
    weights = np.ones(count) if weights is None else np.asarray(weights, float)
    if weights.shape != (count,):
        raise ValueError(
            f"weights must have one entry for each of {count} patches: {weights.shape}"
        )
    return distances @ weights


def mask_own_group(
    distances: ArrayLike, image_groups: ArrayLike, patch_groups: ArrayLike, *, copy: bool = True
) -> np.ndarray:
    """Replace each patch's distances to its own group by its mean distance to the other images.

    A patch finds itself in its own image, and nearly so in a near-duplicate. No new image will be
    that close, and a solver would use those entries to memorise the training set.

    Args:
        distances: images × patches. A column becomes 0 if all the images are in its group.
        image_groups: the group of each row. Without groups, number the images.
        patch_groups: the group of the image that each column's patch comes from.
        copy: False changes `distances` itself, if that is an array of floats.

    >>> mask_own_group([[0, 5], [2, 0], [4, 1]], [0, 1, 2], [0, 1]).tolist()
    [[3.0, 5.0], [2.0, 3.0], [4.0, 1.0]]
    """
    masked = np.asarray(distances)
    masked = masked.astype(masked.dtype if masked.dtype.kind == "f" else float, copy=copy)
    image_groups, patch_groups = np.asarray(image_groups), np.asarray(patch_groups)
    if masked.ndim != 2 or masked.shape != image_groups.shape + patch_groups.shape:
        raise ValueError(
            f"distances has the shape {masked.shape}, but there are groups for "
            f"{image_groups.size} images and {patch_groups.size} patches"
        )
    if masked.size == 0:
        return masked
    # An image's patches usually lie side by side, and a slice of columns needs no copy.
    starts = np.flatnonzero(np.r_[True, patch_groups[1:] != patch_groups[:-1]])
    for start, block in zip(starts, np.hsplit(masked, starts[1:]), strict=True):
        own = image_groups == patch_groups[start]
        block[own] = 0 if own.all() else block[~own].mean(axis=0, dtype=float)
    return masked
