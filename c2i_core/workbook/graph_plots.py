"""Drawings of the context graph."""

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Text
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from c2i_core.datasets import Collection
from c2i_core.datasets.collection import class_index, commonest_classes
from c2i_core.metric.graph import co_occurrence, context_graph
from c2i_core.workbook.figure import BLUE, GREY, INK, PALETTE, RED, Figure, literal

_MOST_CLASSES = 70
_MOST_PER_SIDE = 16
_LONGEST_NAME = 13


def whole_graph(photos: Collection, threshold: float = 0.1) -> Figure:
    """Every class, or the 70 commonest. Classes that go together lie close and share a colour."""
    shown = commonest_classes(photos, _MOST_CLASSES)
    edges = context_graph(shown.labels, threshold=threshold, known=shown.known)
    shares = co_occurrence(shown.labels, shown.known) * edges
    # The geometric mean is high only for a tie that both classes feel, so hubs do not gather all.
    graph = nx.from_numpy_array(np.sqrt(shares * shares.T) + 0.1 * (shares + shares.T))
    places = _on_grid(graph)
    communities = nx.community.louvain_communities(graph, seed=0) if edges.any() else []
    colours = {
        i: colour
        for members, colour in zip(
            sorted(communities, key=len, reverse=True), PALETTE, strict=False
        )
        for i in members
    }

    figure = Figure(1.2 + 0.62 * (np.ptp(places[:, 1]) + 2), 10 if len(places) > 24 else 7.5)
    ax = figure.subplots()
    nodes = [
        _node(ax, place, name, colours.get(i, GREY))
        for i, (place, name) in enumerate(zip(places, shown.classes, strict=True))
    ]
    # In a crowded graph the weak ties fade, so that the strong ones can be followed.
    faintest = 0.45 * 60 / max(60, edges.sum())
    for i, j in np.argwhere(edges):
        opacity = faintest + (0.9 - faintest) * shares[i, j] ** 1.5
        _arrow(ax, nodes[i], nodes[j], shares[i, j], colours.get(i, GREY), 0.12, opacity)
    part = f"The {len(places)} commonest classes of " if len(places) < len(photos.classes) else ""
    figure.suptitle(
        f"{part}{literal(photos.name)}: an arrow from i to j where P(j | i) ≥ {threshold:g}, "
        "thicker where it is higher",
        fontsize=10,
    )
    low, high = places.min(axis=0) - 0.6, places.max(axis=0) + 0.6
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    ax.set_axis_off()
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
    centre = _node(ax, (0, 0), label, RED)
    for x, linked, strengths, colour in sides:
        others = [j for j in np.argsort(-strengths, kind="stable") if linked[j]][:rows]
        for row, j in enumerate(others):
            y = (len(others) - 1) / 2 - row
            node = _node(ax, (x, y), photos.classes[j], colour)
            _arrow(ax, *((centre, node) if x > 0 else (node, centre)), strengths[j], colour, 0)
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
    text = literal(name, _LONGEST_NAME)
    return ax.text(place[0], place[1], text, ha="center", va="center", size=9, color=INK, bbox=box)


def _arrow(
    ax: Axes, tail: Text, head: Text, share: float, colour: str, bend: float, opacity: float = 1
) -> None:
    style = {
        "arrowstyle": "-|>",
        "connectionstyle": f"arc3,rad={bend}",
        "color": colour,
        "alpha": opacity,
        "linewidth": 0.4 + 2.2 * share,
        "patchA": tail.get_bbox_patch(),
        "patchB": head.get_bbox_patch(),
    }
    arrow = ax.annotate("", head.get_position(), tail.get_position(), arrowprops=style, zorder=1)
    arrow.set_in_layout(False)
