"""The class-to-image paper's Fig. 1, with real matches."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrow
from matplotlib.patheffects import withStroke

from c2i.features.regions import box_centres
from c2i.photos.collection import Collection, class_index
from c2i.plots.drawing import Outline, Picture, Tile, draw_tiles
from c2i.plots.figure import INK, RED, WIDTH, Figure, literal
from c2i.tagger import Explanation, Match, Tagger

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
    photo = Picture.of_photo(path).with_mask(mask)
    rows, columns = photo.shape
    scale = min(width / columns, 0.76 * width / rows)  # Inches for a pixel.
    corner = np.array([(width - scale * columns) / 2, photo_top])
    for number, (name, tagger) in enumerate(taggers.items()):
        ax = figure.canvas_at(_MARGIN + number * (width + 2 * _MARGIN), 0, width, height)
        explanation = tagger.explain(path, label)
        title, sample = name, _sample(explanation, random_state)
        on_object = _on_object(_boxes(sample), mask)
        outlines = [
            Outline(m.box, RED if on else INK) for m, on in zip(sample, on_object, strict=True)
        ]
        photo.outlined(outlines).place(ax, corner[0], corner[1], scale * columns)
        if sample:
            ends = corner + scale * box_centres(_boxes(sample))
            _draw_matches(ax, sample, outlines, ends, from_class=tagger.model_.searches_from_class)
            if mask is not None:
                share = _weight_shares(explanation) @ _on_object(_boxes(explanation.matches), mask)
                title += f": {share:.0%} on “{literal(label, 24)}”"
        elif tagger.model_.n_candidates_[class_index(tagger.classes_, label)] == 0:
            title += ": no training photo has this class"
        else:
            title += ": no patch was kept"
        ax.set_title(title, fontsize=10, y=1 - _TITLE / height)
    return figure


def _sample(explanation: Explanation, seed: int) -> list[Match]:
    """Pick matches in proportion to their weight. From left to right, few arrows cross."""
    matches = explanation.matches
    if not matches:
        return []
    count, shares = min(_ARROWS, len(matches)), _weight_shares(explanation)
    sample = np.random.default_rng(seed).choice(len(matches), count, replace=False, p=shares)
    centres = box_centres(_boxes(matches))
    return [matches[i] for i in sorted(sample, key=lambda i: tuple(centres[i]))]


def _draw_matches(
    ax: Axes, matches: list[Match], outlines: list[Outline], ends: np.ndarray, *, from_class: bool
) -> None:
    """Draw the training patches in a row, each joined to its end in the photo below."""
    tiles = [Tile(Picture.of_photo(m.source).patch(m.source_box, INK, context=0)) for m in matches]
    feet = np.array(draw_tiles(ax, tiles, _TITLE, ax.get_xlim()[1] / _ARROWS))
    for in_class, in_photo, outline in zip(feet, ends, outlines, strict=True):
        start, end = (in_class, in_photo) if from_class else (in_photo, in_class)
        _draw_arrow(ax, start, end, outline.colour)


def _boxes(matches: list[Match]) -> np.ndarray:
    return np.reshape([match.box for match in matches], (-1, 4))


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
