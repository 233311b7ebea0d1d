"""The inner loop: |a − b|² = −2·a·b + |a|² + |b|², and its minimum, without leaving the registers.

A matrix product would write every distance to memory, only for the minimum to read it again.
Here a panel of `LANES` patches meets six rows at a time, and only the minima are written.
"""

from typing import Any

import numpy as np
from numba import njit

from c2i_core.compiling import compiled
from c2i_core.distance.lanes import (
    LANES,
    add,
    as_floats,
    least,
    load,
    multiply_add,
    repeated,
    store,
    where_less,
)

_ROWS = 6


@njit(inline="always")
def _products(panels: np.ndarray, panel: int, rows: np.ndarray, first: int, last: int) -> Any:
    """A panel's dot products with six rows from `first` on. Beyond `last`, that row repeats."""
    depth = rows.shape[1]
    a = b = c = d = e = f = repeated(rows.dtype.type(0))
    for k in range(depth):
        column = load(panels, (panel * depth + k) * LANES)
        a = multiply_add(column, repeated(rows[first, k]), a)
        b = multiply_add(column, repeated(rows[min(first + 1, last), k]), b)
        c = multiply_add(column, repeated(rows[min(first + 2, last), k]), c)
        d = multiply_add(column, repeated(rows[min(first + 3, last), k]), d)
        e = multiply_add(column, repeated(rows[min(first + 4, last), k]), e)
        f = multiply_add(column, repeated(rows[min(first + 5, last), k]), f)
    return a, b, c, d, e, f


@compiled
def match(
    panels: np.ndarray,
    panel_offsets: np.ndarray,
    rows: np.ndarray,
    row_offsets: np.ndarray,
    factor: np.float32,
    edges: np.ndarray,
    minima: np.ndarray,
    indices: np.ndarray | None,
    row_minima: np.ndarray | None,
) -> None:
    """Minimise factor · (patch · row) + the patch's offset + the row's offset.

    Args:
        panels: panels × depth × LANES.
        edges: where each bag of rows starts, and where the last ends.
        minima: bags × patches, filled with each patch's least value within each bag.
        indices: likewise, filled with the first row that has this value.
        row_minima: lowered to each row's least value over all the patches.
    """
    scale = repeated(factor)
    for bag in range(len(edges) - 1):
        last = edges[bag + 1] - 1
        for panel in range(len(panels)):
            best, best_rows = repeated(np.float32(np.inf)), repeated(np.int32(0))
            for first in range(edges[bag], last + 1, _ROWS):
                products = _products(panels, panel, rows, first, last)
                offsets = load(panel_offsets, panel * LANES)
                for i in range(_ROWS):
                    row = min(first + i, last)
                    values = multiply_add(as_floats(products[i]), scale, offsets)
                    values = add(values, repeated(row_offsets[row]))
                    if indices is not None:
                        best_rows = where_less(values, best, repeated(np.int32(row)), best_rows)
                    if row_minima is not None:
                        row_minima[row] = min(row_minima[row], least(values))
                    best = where_less(values, best, values, best)
            start = (bag * len(panels) + panel) * LANES
            store(minima, start, best)
            if indices is not None:
                store(indices, start, best_rows)
