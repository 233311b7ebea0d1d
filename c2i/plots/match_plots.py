"""The class-to-image paper's Fig. 1, with real matches."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrow
from matplotlib.patheffects import withStroke
from PIL import Image

from c2i.datasets import Collection
from c2i.datasets.collection import class_index
from c2i.datasets.images import load_image
from c2i.features.patches import Patches, box_centres
from c2i.plots.figure import INK, RED, WIDTH, Figure, literal
from c2i.plots.photo_grid import MASK_STYLE, SHOWN_SIDE, draw_boxes
from c2i.plots.tiles import Tile, cut_patch, draw_picture, draw_tiles
from c2i.tagger import Tagger

_ARROWS = 7
_MARGIN, _TITLE, _REACH = 0.12, 0.32, 0.25  # Inches.


def match_arrows(
    taggers: dict[str, Tagger], photos: Collection, index: int, label: str, random_state: int = 0
) -> Figure:
    """For each tagger a sample of its matches, drawn in proportion to their weight.

    An arrow starts at the patch that searches. It is red if its end in the photo is on the object.
    """
    path, mask = photos.paths[index], photos.regions(index).get(label)
    width = WIDTH / len(taggers) - 2 * _MARGIN
    photo_top = _TITLE + width / _ARROWS + _REACH
    height = photo_top + 0.76 * width + _MARGIN
    figure = Figure(height, by_hand=True)
    picture = Image.fromarray(load_image(path, max_side=SHOWN_SIDE))
    for number, (name, tagger) in enumerate(taggers.items()):
        ax = figure.canvas_at(_MARGIN + number * (width + 2 * _MARGIN), 0, width, height)
        (image,) = tagger.features_.patches([path])
        rows, columns = image.shape
        scale = min(width / columns, 0.76 * width / rows)
        corner = np.array([(width - scale * columns) / 2, photo_top])
        draw_picture(ax, picture, corner[0], corner[1], scale * columns, scale * rows)
        if mask is not None and not mask.all():
            _draw_mask(ax, mask, corner, scale)
        note = _draw_matches(ax, tagger, image, label, mask, corner, scale, random_state)
        ax.set_title(name + note, fontsize=10, y=1 - _TITLE / height)
    return figure


def _draw_mask(ax: Axes, mask: np.ndarray, corner: np.ndarray, scale: float) -> None:
    step = max(1, max(mask.shape) // 200)
    x, y = (
        start + scale * (np.arange(0, n, step) + 0.5)
        for start, n in zip(corner, mask.shape[::-1], strict=True)
    )
    ax.contour(x, y, mask[::step, ::step], [0.5], **MASK_STYLE)


def _draw_matches(
    ax: Axes,
    tagger: Tagger,
    image: Patches,
    label: str,
    mask: np.ndarray | None,
    corner: np.ndarray,
    scale: float,
    seed: int,
) -> str:
    """Returns what the title should add."""
    model, column = tagger.model_, class_index(tagger.classes_, label)
    matching = model.match(image.descriptors, column)
    if len(matching.distances) == 0:
        return ": no patch was kept"
    weights = model.class_patches(column).weights[matching.class_patches]
    shares, boxes = weights / weights.sum(), image.boxes[matching.image_patches]
    centres = box_centres(boxes)
    x, y = centres.astype(int).T
    on_object = np.zeros(len(boxes), bool) if mask is None else mask[y, x]

    count = min(_ARROWS, len(boxes))
    drawn = np.random.default_rng(seed).choice(len(boxes), count, replace=False, p=shares)
    drawn = drawn[np.lexsort([y[drawn], x[drawn]])]
    tiles = [
        Tile(cut_patch(patch.source, patch.source_box, INK, context=0))
        for patch in tagger._kept(label, matching.class_patches[drawn])
    ]
    feet = draw_tiles(ax, tiles, 0, _TITLE, ax.get_xlim()[1] / _ARROWS)
    for i, foot in zip(drawn, feet, strict=True):
        colour = RED if on_object[i] else INK
        draw_boxes(ax, [(tuple(np.tile(corner, 2) + scale * boxes[i]), 0.5)], colour)
        ends = np.array(foot), corner + scale * centres[i]
        start, end = ends if model.searches_from_class else ends[::-1]
        _draw_arrow(ax, start, end, colour)
    return "" if mask is None else f": {shares @ on_object:.0%} on “{literal(label, 24)}”"


def _draw_arrow(ax: Axes, start: np.ndarray, end: np.ndarray, colour: str) -> None:
    (x, y), (dx, dy) = start, end - start
    shape: dict[str, Any] = {"width": 0.016, "head_width": 0.085, "head_length": 0.11}
    arrow = FancyArrow(x, y, dx, dy, length_includes_head=True, color=colour, lw=0, **shape)
    arrow.set_path_effects([withStroke(linewidth=1.4, foreground="white")])
    arrow.set_zorder(3)
    ax.add_artist(arrow)
