"""The nearest-patch search in plain NumPy.

The kernel is tested against it, and it takes the kernel's place when Numba's JIT is off.
"""

import numpy as np


def squared_distances(patches: np.ndarray, bag: np.ndarray) -> np.ndarray:
    """Return |a − b|² for each a of `patches` and each b of `bag`: patches × bag."""
    a, b = patches.astype(float), bag.astype(float)
    return np.maximum((a**2).sum(axis=1)[:, None] - 2 * a @ b.T + (b**2).sum(axis=1), 0)


def nearest_by_definition(patches: np.ndarray, bag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the index in `bag` of each patch's nearest patch, and the squared distance to it."""
    rows = max(1, 2**22 // len(bag))  # At once, which bounds the memory.
    indices, distances = [], []
    for start in range(0, len(patches), rows):
        table = squared_distances(patches[start : start + rows], bag)
        indices.append(table.argmin(axis=1))
        distances.append(table.min(axis=1))
    return np.concatenate(indices), np.concatenate(distances).astype(np.float32)
