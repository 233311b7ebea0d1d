"""Drawings of the context graph."""

import re
from typing import Any

import networkx as nx
import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyArrowPatch
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.ticker import PercentFormatter
from scipy.optimize import quadratic_assignment
from scipy.spatial.distance import cdist

from c2i.photos.collection import Collection, class_index, commonest_classes
from c2i.plots.figure import (
    BLUE,
    GREY,
    INK,
    PALETTE,
    RED,
    WIDTH,
    Figure,
    bare,
    families_for,
    literal,
)
from c2i_core.metric.graph import co_occurrence, context_graph
from c2i_core.threads import single_threaded_blas

__all__ = ["around_class", "neighbour_matrix", "whole_graph"]

_MOST_CLASSES = 70
_MOST_ARROWS = 50  # Classes get two arrows each if that stays within this, and otherwise one.
_MOST_PER_SIDE = 16
_LONGEST_NAME = 16
_LAYOUT_STARTS = 10
_FAINT = "#c8c8c8"
_WIDEST_CELL, _ROW, _CAPTION = 1.9, 0.72, 0.3  # Inches.
_NAME_PADDING = 0.11  # Inches, for a name's frame and a gap.


class GraphDrawing:
    """The commonest classes, laid out once, with arrows to each one's strongest neighbours.

    A class can have most others as neighbours, and nobody could follow an arrow for each.
    Classes that go together lie close and share a colour.
    """

    def __init__(self, photos: Collection, most: int = _MOST_CLASSES) -> None:
        self.photos = commonest_classes(photos, most)
        self._shares = co_occurrence(self.photos.labels, self.photos.known)
        self._per_class = 2 if 2 * len(self._shares) <= _MOST_ARROWS else 1
        self._strongest = _largest_in_each_row(self._shares, self._per_class)
        self._colours = _community_colours(self._shares)
        cells = _layout(self._shares * self._strongest)
        columns, rows = cells.max(axis=0) + 1
        self.width, self.height = WIDTH - 0.2, rows * _ROW + _CAPTION
        cell_width = min(_WIDEST_CELL, self.width / columns)
        margin = (self.width - columns * cell_width) / 2
        self._centres = (cells + 0.5) * (cell_width, _ROW) + (margin, 0)
        names = [_wrapped(name, cell_width - _NAME_PADDING) for name in self.photos.classes]
        self._names = ["\n".join(lines) for lines in names]
        self._half_sizes = np.array(
            [(_text_width(*lines) / 2 + 0.07, 0.06 + 0.07 * len(lines)) for lines in names]
        )

    def draw(self, ax: Axes, threshold: float, highlight: str | None = None) -> None:
        """Draw on a canvas of `width` and `height`, with all of `highlight`'s neighbours in red."""
        edges = context_graph(self.photos.labels, threshold=threshold, known=self.photos.known)
        drawn = edges & self._strongest
        frame_colours, arrow_colours = self._colours.copy(), self._colours.copy()
        rule = "two strongest neighbours" if self._per_class == 2 else "strongest neighbour"
        if highlight in self.photos.classes:
            chosen = self.photos.classes.index(highlight)
            drawn[chosen] = edges[chosen]
            frame_colours[:], arrow_colours[:] = GREY, _FAINT
            frame_colours[edges[chosen]] = arrow_colours[chosen] = RED
            frame_colours[chosen] = INK
            rule += f", and all those of “{literal(highlight)}”"
        for tail, head in np.argwhere(drawn):
            style = _arrow_style(self._shares[tail, head], arrow_colours[tail])
            ends = self._on_frame(tail, head, -1), self._on_frame(head, tail, 1)
            ax.add_artist(FancyArrowPatch(*ends, connectionstyle="arc3,rad=0.07", **style))
        for centre, name, colour in zip(self._centres, self._names, frame_colours, strict=True):
            _draw_name(ax, centre, name, colour)
        if (drawn != edges).any():
            caption = f"{drawn.sum()} of {edges.sum()} arrows are drawn: each class's {rule}."
            ax.text(self.width / 2, self.height - 0.1, caption, ha="center", size=9)

    def _on_frame(self, node: int, other: int, side: int) -> tuple[float, float]:
        """Return where an arrow meets a name's frame. `side` keeps opposite arrows apart.

        Matplotlib can clip arrows at the frames itself, but too slowly for a slider.
        """
        x, y = self._centres[other] - self._centres[node]
        direction = np.array([x, y]) + 0.2 * side * np.array([y, -x])
        direction /= np.abs(direction / self._half_sizes[node]).max()
        return tuple(self._centres[node] + direction)


def whole_graph(photos: Collection, threshold: float = 0.1) -> Figure:
    """Draw the classes, or the 70 commonest, with arrows to their strongest neighbours."""
    drawing = GraphDrawing(photos)
    figure = Figure(drawing.height + 0.6, by_hand=True)
    ax = figure.canvas_at((WIDTH - drawing.width) / 2, 0.55, drawing.width, drawing.height)
    drawing.draw(ax, threshold)
    figure.suptitle(
        f"{_subject(drawing.photos, photos)}\nAn arrow from i to j says that "
        f"P(j | i) ≥ {threshold:g}, and is thicker where that is higher",
        fontsize=10,
    )
    return figure


def neighbour_matrix(photos: Collection, threshold: float = 0.1) -> Figure:
    """Draw every edge of the graph as a cell, shaded by P(j | i). Related classes are adjacent."""
    shown = commonest_classes(photos, _MOST_CLASSES)
    shares = co_occurrence(shown.labels, shown.known)
    edges = context_graph(shown.labels, threshold=threshold, known=shown.known)
    order = np.concatenate(_communities(shares))
    side = min(WIDTH - 1, 2.4 + 0.18 * len(order))
    figure = Figure(side, side + 1)
    ax = figure.subplots()
    cells = np.ma.masked_array(shares, ~edges)[np.ix_(order, order)]
    # The scale starts below 0, so that the weakest edge still differs from none.
    mesh = ax.pcolormesh(cells, cmap="Blues", vmin=-0.2, vmax=1, edgecolors="#eeeeee", lw=0.3)
    names = [literal(shown.classes[i], _LONGEST_NAME) for i in order]
    middles, size = np.arange(len(order)) + 0.5, 9 if len(order) <= 40 else 7
    ax.set_xticks(middles, names, rotation=90, size=size)
    ax.set_yticks(middles, names, size=size)
    ax.set(xlabel="neighbour j", ylabel="class i", ylim=(len(order), 0))
    ax.tick_params(length=0)
    scale = figure.colorbar(mesh, label="P(j | i)", format=PercentFormatter(1), shrink=0.6)
    scale.ax.set_ylim(min(threshold, 0.9), 1)
    figure.suptitle(f"{_subject(shown, photos)}: all {edges.sum()} edges", fontsize=10)
    return figure


def around_class(photos: Collection, label: str, threshold: float = 0.1) -> Figure:
    """Draw one class, between those that have it as a neighbour and its own neighbours."""
    i = class_index(photos.classes, label)
    edges = context_graph(photos.labels, threshold=threshold, known=photos.known)
    shares = co_occurrence(photos.labels, photos.known)
    rows = min(_MOST_PER_SIDE, max(2, edges[i].sum(), edges[:, i].sum()))
    figure = Figure(0.9 + 0.34 * rows, 8)
    ax = bare(figure.subplots())
    centre = _draw_name(ax, (0, 0), literal(label, _LONGEST_NAME), RED)
    sides = (
        (-1, "have it as a neighbour", edges[:, i], shares[:, i], GREY),
        (1, "its neighbours", edges[i], shares[i], BLUE),
    )
    for x, title, linked, strengths, colour in sides:
        others = [j for j in np.argsort(-strengths, kind="stable") if linked[j]][:rows]
        for row, j in enumerate(others):
            y = (len(others) - 1) / 2 - row
            other = _draw_name(ax, (x, y), literal(photos.classes[j], _LONGEST_NAME), colour)
            tail, head = (centre, other) if x > 0 else (other, centre)
            _connect(ax, tail, head, _arrow_style(strengths[j], colour))
            ax.text(1.32 * x, y, f"{strengths[j]:.0%}", ha="center", va="center", fontsize=9)
        count = f"{len(others)} of {linked.sum()}" if len(others) < linked.sum() else len(others)
        ax.text(x, rows / 2 + 0.3, f"{title} ({count})", ha="center", fontsize=10)
    if photos.labels[:, i].any():
        heading = f"The context of “{literal(label)}”, with P(j | i) beside each arrow from i to j"
    else:
        heading = f"None of these photos has “{literal(label)}”, so it has no context"
    figure.suptitle(heading, fontsize=11)
    ax.set(xlim=(-1.5, 1.5), ylim=(-rows / 2, rows / 2 + 1))
    return figure


def _subject(shown: Collection, photos: Collection) -> str:
    if len(shown.classes) < len(photos.classes):
        return f"The {len(shown.classes)} commonest classes of {literal(photos.name)}"
    return literal(photos.name)


def _largest_in_each_row(values: np.ndarray, count: int) -> np.ndarray:
    ranks = np.argsort(-values, axis=1, kind="stable").argsort(axis=1)
    return ranks < count


def _communities(shares: np.ndarray) -> list[list[int]]:
    """Return groups of classes that go together, the largest group first."""
    # The geometric mean is high only if each class predicts the other, so no hub gathers all.
    mutual = np.sqrt(shares * shares.T)
    if not mutual.any():
        return [[i] for i in range(len(shares))]
    groups = nx.community.louvain_communities(nx.from_numpy_array(mutual), seed=0)
    return sorted(map(sorted, groups), key=len, reverse=True)


def _community_colours(shares: np.ndarray) -> np.ndarray:
    colours = np.full(len(shares), GREY)
    for members, colour in zip(_communities(shares), PALETTE, strict=False):
        if len(members) > 1:
            colours[members] = colour
    return colours


@single_threaded_blas
def _layout(arrows: np.ndarray) -> np.ndarray:
    """Return each class's (column, row), on a staggered grid, such that the arrows are short."""
    count = len(arrows)
    columns = min(9, int(np.ceil(np.sqrt(1.5 * count))))
    y, x = np.divmod(np.arange(columns * int(np.ceil(1.4 * count / columns))), columns)
    cells = np.column_stack([x + y % 2 / 2, y])
    weights = np.pad(arrows + arrows.T, (0, len(cells) - count))  # Spare cells stay empty.
    places = cells * (1.4, 1)  # A cell is wider than it is high.
    lengths = cdist(places, places) ** 1.5  # One long arrow is worse than two short ones.
    options = {"P0": "randomized", "rng": np.random.default_rng(0)}
    tries = [quadratic_assignment(weights, lengths, options=options) for _ in range(_LAYOUT_STARTS)]
    chosen = cells[min(tries, key=lambda found: found.fun).col_ind[:count]]
    return chosen - chosen.min(axis=0)


def _draw_name(ax: Axes, place: np.ndarray | tuple[float, float], name: str, colour: str) -> Text:
    box = {"boxstyle": "round,pad=0.3", "facecolor": "white", "edgecolor": colour, "linewidth": 1.6}
    return ax.text(place[0], place[1], name, ha="center", va="center", size=9, color=INK, bbox=box)


def _wrapped(name: str, inches: float) -> list[str]:
    """Return a name on one line, or else on two, which are shortened until they fit."""
    if _text_width(whole := literal(name)) <= inches:
        return [whole]
    gaps = [match.end() for match in re.finditer(r"[ _/-](?=.)", name)]
    cut = min(gaps, key=lambda gap: abs(2 * gap - len(name)), default=len(name) // 2)
    halves = [name[:cut].rstrip(), name[cut:]] if gaps else [f"{name[:cut]}-", name[cut:]]
    lengths = range(min(32, max(map(len, halves))), 0, -1)
    shorter = ([literal(half, letters) for half in halves] for letters in lengths)
    return next(lines for lines in shorter if all(_text_width(line) <= inches for line in lines))


def _text_width(*lines: str) -> float:
    font = FontProperties(family=families_for("".join(lines), rcParams["font.family"]), size=9)
    sizes = (text_to_path.get_text_width_height_descent(line, font, False) for line in lines)
    return max(width for width, _, _ in sizes) / 72


def _arrow_style(share: float, colour: str) -> dict[str, Any]:
    return {
        "arrowstyle": "-|>",
        "mutation_scale": 10,
        "color": colour,
        "linewidth": 0.4 + 2.2 * share,
        "shrinkA": 0,
        "shrinkB": 0,
    }


def _connect(ax: Axes, tail: Text, head: Text, style: dict[str, Any]) -> None:
    style = style | {"patchA": tail.get_bbox_patch(), "patchB": head.get_bbox_patch()}
    arrow = ax.annotate("", head.get_position(), tail.get_position(), arrowprops=style, zorder=1)
    arrow.set_in_layout(False)
