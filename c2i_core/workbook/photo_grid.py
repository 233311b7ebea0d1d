"""Laying out photos in a figure."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from c2i_core.datasets.images import image_shape, load_image
from c2i_core.workbook.figure import Figure

SHOWN_SIDE = 480


def spread(items: np.ndarray, count: int) -> np.ndarray:
    return items[np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)]


def photo_axes(parent: Figure | SubFigure, rows: int, columns: int) -> list[Axes]:
    axes = list(parent.subplots(rows, columns, squeeze=False).ravel())
    for ax in axes:
        ax.set_axis_off()
    return axes


def draw_photo(ax: Axes, path: Path, mask: np.ndarray | None = None) -> None:
    """Draw in the coordinates of the full-size photo, with the mask's outline dashed."""
    height, width = image_shape(path)
    ax.imshow(load_image(path, max_side=SHOWN_SIDE), extent=(0, width, height, 0))
    if mask is not None and not mask.all():
        ax.contour(mask, [0.5], colors="#00e5ff", linewidths=1.2, linestyles="dashed")
    ax.set(xlim=(0, width), ylim=(height, 0))
    ax.set_axis_off()
