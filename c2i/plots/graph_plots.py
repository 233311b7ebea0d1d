"""Drawings of the context graph."""

import re

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgb, to_rgba, to_rgba_array
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from c2i.datasets import Collection
from c2i.datasets.collection import class_index, commonest_classes
from c2i.plots.figure import BLUE, GREY, INK, PALETTE, RED, WIDTH, Figure, literal
from c2i_core.metric.graph import co_occurrence, context_graph

_MOST_CLASSES = 70
_MOST_ON_RING = 14
_MOST_PER_SIDE = 16
_LONGEST_NAME = 16
_LAYOUT_THRESHOLD = 0.1
_WIDEST_CELL, _ROW = 1.9, 0.72  # Inches.
_ROUND_A_NAME = 0.11  # Inches, for its frame and a gap.


class GraphDrawing:
    """The commonest classes, laid out once. Those that go together lie close and share a colour."""

    def __init__(self, photos: Collection, most: int = _MOST_CLASSES) -> None:
        self.photos = commonest_classes(photos, most)
        self._shares = co_occurrence(self.photos.labels, self.photos.known)
        ties = self._shares * self._edges(_LAYOUT_THRESHOLD)
        # The geometric mean is high only for a tie that both classes feel, so no hub gathers all.
        graph = nx.from_numpy_array(np.sqrt(ties * ties.T) + 0.1 * (ties + ties.T))
        communities = nx.community.louvain_communities(graph, seed=0) if ties.any() else []
        self._colours = np.full(len(ties), GREY)
        largest_first = sorted(communities, key=len, reverse=True)
        for members, colour in zip(largest_first, PALETTE, strict=False):
            self._colours[list(members)] = colour
        cells = _on_ring(graph) if len(graph) <= _MOST_ON_RING else _on_grid(graph)
        cells -= cells.min(axis=0)
        across = min(_WIDEST_CELL, (WIDTH - 0.2) / (cells[:, 0].max() + 1))
        self._places = (cells + 0.5) * (across, _ROW)
        self.width, self.height = (cells.max(axis=0) + 1) * (across, _ROW)
        names = [_fitted(name, across - _ROUND_A_NAME) for name in self.photos.classes]
        self._names = ["\n".join(lines) for lines in names]
        self._half_sizes = np.array(
            [(_text_width(*lines) / 2 + 0.07, 0.06 + 0.07 * len(lines)) for lines in names]
        )

    def draw(self, ax: Axes, threshold: float, highlight: str | None = None) -> None:
        """On a canvas of `width` and `height`. A highlighted class shows its neighbours in red."""
        edges = self._edges(threshold)
        tails, heads = np.nonzero(edges)
        shares, colours = self._shares[tails, heads], to_rgba_array(self._colours)[tails]
        # In a crowded graph the weak ties fade, so that the strong ones can be followed.
        faintest = 0.45 * 60 / max(60, len(tails))
        colours[:, 3] = faintest + (0.9 - faintest) * shares**1.5
        frames = self._colours.copy()
        if highlight in self.photos.classes:
            chosen = self.photos.classes.index(highlight)
            colours[:, :3], frames[:] = to_rgb(GREY), GREY
            colours[tails == chosen], frames[edges[chosen]] = to_rgba(RED), RED
            frames[chosen] = INK
        _draw_edges(ax, self._places, self._half_sizes, tails, heads, 0.4 + 2.2 * shares, colours)
        for place, name, frame in zip(self._places, self._names, frames, strict=True):
            _node(ax, place, name, frame)

    def _edges(self, threshold: float) -> np.ndarray:
        return context_graph(self.photos.labels, threshold=threshold, known=self.photos.known)


def whole_graph(photos: Collection, threshold: float = 0.1) -> Figure:
    """Every class, or the 70 commonest."""
    drawing = GraphDrawing(photos)
    width, count = max(drawing.width, 8), len(drawing.photos.classes)
    figure = Figure(drawing.height + 0.6, width, by_hand=True)
    ax = figure.canvas_at((width - drawing.width) / 2, 0.55, drawing.width, drawing.height)
    drawing.draw(ax, threshold)
    part = f"The {count} commonest classes of " if count < len(photos.classes) else ""
    figure.suptitle(
        f"{part}{literal(photos.name)}\nAn arrow from i to j where P(j | i) ≥ {threshold:g}, "
        "thicker where it is higher",
        fontsize=10,
    )
    return figure


def around_class(photos: Collection, label: str, threshold: float = 0.1) -> Figure:
    """One class, between those that have it as a neighbour and those that are its neighbours."""
    i = class_index(photos.classes, label)
    edges = context_graph(photos.labels, threshold=threshold, known=photos.known)
    shares = co_occurrence(photos.labels, photos.known)
    sides = (-1, edges[:, i], shares[:, i], GREY), (1, edges[i], shares[i], BLUE)
    rows = min(_MOST_PER_SIDE, max(2, edges[i].sum(), edges[:, i].sum()))
    figure = Figure(0.9 + 0.34 * rows, 8)
    ax = figure.subplots()
    centre = _node(ax, (0, 0), literal(label, _LONGEST_NAME), RED)
    for x, linked, strengths, colour in sides:
        others = [j for j in np.argsort(-strengths, kind="stable") if linked[j]][:rows]
        for row, j in enumerate(others):
            y = (len(others) - 1) / 2 - row
            node = _node(ax, (x, y), literal(photos.classes[j], _LONGEST_NAME), colour)
            _arrow(ax, *((centre, node) if x > 0 else (node, centre)), strengths[j], colour)
            ax.text(1.32 * x, y, f"{strengths[j]:.0%}", ha="center", va="center", fontsize=9)
        title = "its neighbours" if x > 0 else "have it as a neighbour"
        more = f"{len(others)} of " if len(others) < linked.sum() else ""
        ax.text(x, rows / 2 + 0.3, f"{title} ({more}{linked.sum()})", ha="center", fontsize=10)
    figure.suptitle(
        f"The context of “{literal(label)}”, with P(j | i) beside each arrow from i to j",
        fontsize=11,
    )
    ax.set(xlim=(-1.5, 1.5), ylim=(-rows / 2, rows / 2 + 1))
    ax.set_axis_off()
    return figure


def _on_ring(graph: nx.Graph) -> np.ndarray:
    """In the order of a spring layout. No arrow then has to pass behind a name."""
    x, y = np.transpose(list(nx.spring_layout(graph, seed=0, iterations=300).values()))
    angles = 2 * np.pi * np.arctan2(y, x).argsort().argsort() / len(graph)
    return np.column_stack([1.6 * np.cos(angles), 2 * np.sin(angles)]) * np.sqrt(len(graph) / 10)


def _on_grid(graph: nx.Graph) -> np.ndarray:
    """A spring layout, moved to the nearest free cells of a staggered grid: no names overlap."""
    free = np.array(list(nx.spring_layout(graph, seed=0, iterations=300).values()))
    columns = min(9, int(np.ceil(np.sqrt(1.5 * len(free)))))
    y, x = np.divmod(np.arange(columns * int(np.ceil(1.5 * len(free) / columns))), columns)
    cells = np.column_stack([x + y % 2 / 2, y])
    ranks = free.argsort(axis=0).argsort(axis=0) / max(1, len(free) - 1)
    costs = cdist(ranks * cells.max(axis=0), cells, "sqeuclidean")
    return cells[linear_sum_assignment(costs)[1]]


def _node(ax: Axes, place: np.ndarray | tuple[float, float], name: str, colour: str) -> Text:
    box = {"boxstyle": "round,pad=0.3", "facecolor": "white", "edgecolor": colour, "linewidth": 1.6}
    return ax.text(place[0], place[1], name, ha="center", va="center", size=9, color=INK, bbox=box)


def _fitted(name: str, inches: float) -> list[str]:
    """A name on one line, or else on two, which are shortened until they fit."""
    if _text_width(whole := literal(name)) <= inches:
        return [whole]
    gaps = [match.end() for match in re.finditer(r"[ _/-](?=.)", name)]
    cut = min(gaps, key=lambda gap: abs(2 * gap - len(name)), default=len(name) // 2)
    halves = [name[:cut].rstrip(), name[cut:]] if gaps else [f"{name[:cut]}-", name[cut:]]
    shorter = ([literal(half, letters) for half in halves] for letters in range(32, 0, -1))
    return next(lines for lines in shorter if _text_width(*lines) <= inches)


def _text_width(*lines: str) -> float:
    font = FontProperties(size=9)
    sizes = (text_to_path.get_text_width_height_descent(line, font, False) for line in lines)
    return max(width for width, _, _ in sizes) / 72


def _draw_edges(
    ax: Axes,
    places: np.ndarray,
    half_sizes: np.ndarray,
    tails: np.ndarray,
    heads: np.ndarray,
    widths: np.ndarray,
    colours: np.ndarray,
) -> None:
    """Bent arrows that stop at their head's box. As two collections they draw in a moment."""
    start, end = places[tails, None], places[heads, None]
    along = np.linspace(0, 1, 200)[:, None]
    sideways = (end - start)[..., ::-1] * (1, -1)
    curves = start + along * (end - start) + 0.24 * along * (1 - along) * sideways
    arrived = (np.abs(curves - end) < half_sizes[heads, None]).all(axis=2).argmax(axis=1).clip(1)
    rows = np.arange(len(curves))
    tips = curves[rows, arrived]
    back = curves[rows, arrived - 1] - tips
    back *= (0.07 + 0.015 * widths[:, None]) / np.linalg.norm(back, axis=1, keepdims=True)
    wing = 0.4 * back[:, ::-1] * (1, -1)
    shafts = [
        np.vstack([curve[:last:8][np.linalg.norm(curve[:last:8] - tip, axis=1) > 0.11], base])
        for curve, last, tip, base in zip(curves, arrived, tips, tips + back, strict=True)
    ]
    points = np.stack([tips, tips + back + wing, tips + back - wing], axis=1)
    ax.add_artist(LineCollection(shafts, linewidths=widths, colors=colours))
    ax.add_artist(PolyCollection(list(points), facecolors=colours, linewidths=0))


def _arrow(ax: Axes, tail: Text, head: Text, share: float, colour: str) -> None:
    style = {
        "arrowstyle": "-|>",
        "color": colour,
        "linewidth": 0.4 + 2.2 * share,
        "patchA": tail.get_bbox_patch(),
        "patchB": head.get_bbox_patch(),
    }
    arrow = ax.annotate("", head.get_position(), tail.get_position(), arrowprops=style, zorder=1)
    arrow.set_in_layout(False)
