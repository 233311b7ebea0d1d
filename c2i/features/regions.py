"""Pooling a network's patches into regions, and where each region lies.

Ward's method clusters the patches of a grid, each at unit length and with its place beside it. A
region is described by its mean patch. Its extent is a box and a mask: a boolean grid that spans the
box. A plain patch has a mask of one cell, so the same code draws both.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.cluster.hierarchy import DisjointSet, linkage
from scipy.spatial.distance import squareform

from c2i.runtime.cache import Arrays
from c2i_core.threads import single_threaded_blas

REVISION = 1  # Raise it when the regions change, to retire the indexed ones.
WHOLE = np.ones((1, 1), bool)  # The mask of a plain patch.

# The image's longer side counts as this distance. That keeps most regions in one piece.
_PLACE_WEIGHT = 1.5
_LEVELS = 127  # A byte for each number halves the index, and changes no cosine by 0.001.

Corners = Sequence[float] | np.ndarray  # Left, top, right, bottom.


@single_threaded_blas
def pooled(patches: np.ndarray, boxes: np.ndarray, count: int) -> Arrays:
    """Return at most `count` regions of a grid of patches in row order, as the index holds them.

    Their "descriptors" are whole multiples of their "steps". "cells" gives each patch's region.
    """
    x_edges, y_edges = np.unique(boxes[:, ::2]), np.unique(boxes[:, 1::2])
    if not np.array_equal(boxes, grid_boxes(x_edges, y_edges)):
        raise ValueError("regions need patches that form a grid, in row order")
    patches, grid = patches.astype(np.float32), (len(y_edges) - 1, len(x_edges) - 1)
    cells = _clusters(patches, grid, count)
    members = np.float32(cells.ravel() == np.arange(cells.max() + 1)[:, None])
    means = members @ patches / members.sum(axis=1, keepdims=True)
    steps = np.abs(means).max(axis=1) / _LEVELS
    corners = [
        (x_edges[x.start], y_edges[y.start], x_edges[x.stop], y_edges[y.stop])
        for y, x in _spans(cells)
    ]
    return {
        "descriptors": np.rint(means / np.where(steps > 0, steps, 1)[:, None]).astype(np.int8),
        "steps": steps,
        "boxes": np.array(corners, np.float32),
        "cells": cells,
    }


def _clusters(patches: np.ndarray, grid: tuple[int, int], count: int) -> np.ndarray:
    """Return rows × columns: each patch's region. Regions are numbered by their first patches."""
    n_patches = len(patches)
    firsts = np.arange(n_patches)
    if count < n_patches:
        lengths = np.linalg.norm(patches, axis=1, keepdims=True)
        places = np.indices(grid, np.float32).reshape(2, -1).T * (_PLACE_WEIGHT / max(grid))
        points = np.c_[patches / np.where(lengths > 0, lengths, 1), places]
        squares = (points**2).sum(axis=1)
        distances = np.sqrt((squares[:, None] + squares - 2 * points @ points.T).clip(0))
        merges = linkage(squareform(distances, checks=False), "ward")[: n_patches - count, :2]
        # SciPy's own cuts are slow, or give fewer clusters where distances tie.
        sets = DisjointSet(range(2 * n_patches))
        for merged, pair in enumerate(merges.astype(int).tolist(), n_patches):
            for part in pair:
                sets.merge(merged, part)
        first_of: dict[int, int] = {}
        firsts = np.array([first_of.setdefault(sets[i], i) for i in range(n_patches)])
    numbers = np.unique(firsts, return_inverse=True)[1]
    return numbers.astype(np.min_scalar_type(numbers.max())).reshape(grid)


def _spans(cells: np.ndarray) -> list[tuple[slice, slice]]:
    return ndimage.find_objects(cells.astype(int) + 1)


def masks_of(cells: np.ndarray | None, count: int) -> list[np.ndarray]:
    """Return the mask of each region, or without `cells` those of `count` plain patches."""
    if cells is None:
        return [WHOLE] * count
    return [cells[span] == number for number, span in enumerate(_spans(cells))]


def region_at(cells: np.ndarray, boxes: np.ndarray, point: tuple[float, float]) -> int:
    """Return the region at an x and a y, or the nearest if that lies beyond the grid."""
    start, end, size = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0), cells.shape[::-1]
    column, row = ((point - start) / (end - start) * size).clip(0, np.subtract(size, 1)).astype(int)
    return int(cells[row, column])


def cell_boxes(box: Corners, mask: np.ndarray) -> np.ndarray:
    """Return the boxes of the cells that a mask covers."""
    (left, top, right, bottom), (rows, columns) = box, mask.shape
    edges = np.linspace(left, right, columns + 1), np.linspace(top, bottom, rows + 1)
    return grid_boxes(*edges)[mask.ravel()]


def covered(boxes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return a mask of this height and width: the pixels within any of the boxes."""
    mask = np.zeros(shape, bool)
    for left, top, right, bottom in np.rint(boxes).astype(int).clip(0):
        mask[top:bottom, left:right] = True
    return mask


def inner_point(box: Corners, mask: np.ndarray) -> np.ndarray:
    """Return the x and y of the covered cell that is nearest to the middle of them all."""
    centres = box_centres(cell_boxes(box, mask))
    return centres[np.linalg.norm(centres - centres.mean(axis=0), axis=1).argmin()]


def border(box: Corners, mask: np.ndarray) -> np.ndarray:
    """Return the lines round a mask's cells: lines × their two ends × x and y."""
    padded, (start, end), lines = np.pad(mask, 1), np.reshape(box, (2, 2)), []
    for axis, step in (0, (1, 0)), (1, (0, 1)):
        # A line runs between two cells of which only one is covered.
        corners = np.argwhere(np.diff(padded, axis=axis))[:, ::-1] - step
        lines.append(np.stack([corners, corners + step], axis=1))
    return start + np.concatenate(lines) * (end - start) / mask.shape[::-1]


def grid_boxes(x_edges: np.ndarray, y_edges: np.ndarray) -> np.ndarray:
    """Return the cells between these edges as boxes, in row order."""
    x, y = np.meshgrid(x_edges, y_edges)
    return np.stack([x[:-1, :-1], y[:-1, :-1], x[1:, 1:], y[1:, 1:]], axis=-1).reshape(-1, 4)


def box_centres(boxes: np.ndarray) -> np.ndarray:
    """Return the x and y of one box, or of each row."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2
