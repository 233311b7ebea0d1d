"""The class-to-image paper's Fig. 1, with real matches."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrow
from matplotlib.patheffects import withStroke
from PIL import Image

from c2i.features.base import box_centres
from c2i.photos.collection import Collection, class_index
from c2i.photos.decoding import load_image
from c2i.plots.drawing import (
    MASK_STYLE,
    SHOWN_SIDE,
    Tile,
    cut_patch,
    draw_boxes,
    draw_picture,
    draw_tiles,
)
from c2i.plots.figure import INK, RED, WIDTH, Figure, literal
from c2i.tagger import Explanation, Tagger

__all__ = ["match_arrows"]

_ARROWS = 7
_MARGIN, _TITLE, _GAP = 0.12, 0.32, 0.25  # Inches.


def match_arrows(
    taggers: dict[str, Tagger], photos: Collection, index: int, label: str, random_state: int = 0
) -> Figure:
    """Draw a panel per tagger, with a sample of its matches between one photo and one class.

    Matches are sampled in proportion to their weight. An arrow starts at the patch that searches,
    and is red if its end in the photo is on the object.
    """
    path, mask = photos.paths[index], photos.regions(index).get(label)
    width = WIDTH / len(taggers) - 2 * _MARGIN
    photo_top = _TITLE + width / _ARROWS + _GAP
    height = photo_top + 0.76 * width + _MARGIN
    figure = Figure(height, by_hand=True)
    picture = Image.fromarray(load_image(path, max_side=SHOWN_SIDE))
    for number, (name, tagger) in enumerate(taggers.items()):
        ax = figure.canvas_at(_MARGIN + number * (width + 2 * _MARGIN), 0, width, height)
        explanation = tagger.explain(path, label)
        rows, columns = explanation.shape
        scale = min(width / columns, 0.76 * width / rows)
        corner = np.array([(width - scale * columns) / 2, photo_top])
        draw_picture(ax, picture, corner[0], corner[1], scale * columns, scale * rows)
        if mask is not None and not mask.all():
            _draw_mask(ax, mask, corner, scale)
        title = name
        if explanation.matches:
            from_class = tagger.model_.searches_from_class
            _draw_matches(ax, explanation, from_class, mask, corner, scale, random_state)
            if mask is not None:
                share = _weight_shares(explanation) @ _on_object(_boxes(explanation), mask)
                title += f": {share:.0%} on “{literal(label, 24)}”"
        elif tagger.model_.n_candidates_[class_index(tagger.classes_, label)] == 0:
            title += ": no training photo has this class"
        else:
            title += ": no patch was kept"
        ax.set_title(title, fontsize=10, y=1 - _TITLE / height)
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
    explanation: Explanation,
    from_class: bool,
    mask: np.ndarray | None,
    corner: np.ndarray,
    scale: float,
    seed: int,
) -> None:
    """Draw sampled training patches in a row, each joined to its match in the photo below."""
    matches, boxes = explanation.matches, _boxes(explanation)
    centres, on_object = box_centres(boxes), _on_object(boxes, mask)
    count, shares = min(_ARROWS, len(matches)), _weight_shares(explanation)
    sample = np.random.default_rng(seed).choice(len(matches), count, replace=False, p=shares)
    drawn = sorted(sample, key=lambda i: tuple(centres[i]))  # Left to right, few arrows cross.
    tiles = [
        Tile(cut_patch(matches[i].source, matches[i].source_box, INK, context=0)) for i in drawn
    ]
    anchors = draw_tiles(ax, tiles, 0, _TITLE, ax.get_xlim()[1] / _ARROWS)
    for i, anchor in zip(drawn, anchors, strict=True):
        colour = RED if on_object[i] else INK
        draw_boxes(ax, [(tuple(np.tile(corner, 2) + scale * boxes[i]), 0.5)], colour)
        in_class, in_photo = np.array(anchor), corner + scale * centres[i]
        start, end = (in_class, in_photo) if from_class else (in_photo, in_class)
        _draw_arrow(ax, start, end, colour)


def _boxes(explanation: Explanation) -> np.ndarray:
    return np.array([match.box for match in explanation.matches])


def _weight_shares(explanation: Explanation) -> np.ndarray:
    weights = np.abs([match.weight for match in explanation.matches])
    return weights / weights.sum()


def _on_object(boxes: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    if mask is None:
        return np.zeros(len(boxes), bool)
    x, y = box_centres(boxes).astype(int).T
    return mask[y, x]


def _draw_arrow(ax: Axes, start: np.ndarray, end: np.ndarray, colour: str) -> None:
    (x, y), (dx, dy) = start, end - start
    shape: dict[str, Any] = {"width": 0.016, "head_width": 0.085, "head_length": 0.11}
    arrow = FancyArrow(x, y, dx, dy, length_includes_head=True, color=colour, lw=0, **shape)
    arrow.set_path_effects([withStroke(linewidth=1.4, foreground="white")])
    arrow.set_zorder(3)
    ax.add_artist(arrow)
