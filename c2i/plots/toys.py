"""The toys that open the lessons: a few points in a plane, whose numbers one can check by eye."""

from collections.abc import Callable, Mapping
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from numpy.typing import ArrayLike

from c2i.plots.figure import BLUE, GREY, INK, PALETTE, RED, Figure, legend_above, literal, styled
from c2i_core.distance import nearest_patches

__all__ = ["scores", "searches", "weights_on_mask"]

_LINE = PALETTE[1]


def searches(pile: ArrayLike, bags: Mapping[str, ArrayLike]) -> Figure:
    """Draw the searches of I2C and of C2I between a class's pile and each named bag.

    An arrow leads from a patch to its nearest on the other side, and bears their squared distance.
    """
    pile, arrays = np.asarray(pile), {name: np.asarray(bag) for name, bag in bags.items()}
    figure = Figure(5.8, 3.8 * len(arrays))
    axes = figure.subplots(2, len(arrays), squeeze=False)
    for ax, (method, name) in zip(axes.flat, product(["I2C", "C2I"], arrays), strict=True):
        bag = arrays[name]
        _plane(ax, np.vstack([pile, *arrays.values()]))
        ax.plot(*pile.T, "o", color=RED, markersize=8, label="a patch of the class")
        ax.plot(*bag.T, "s", color=BLUE, markersize=8, label="a patch of the image")
        starts, others = (bag, pile) if method == "I2C" else (pile, bag)
        nearest, distances = nearest_patches(starts, others)
        for start, end, distance in zip(starts, others[nearest], distances, strict=True):
            arrow = {"arrowstyle": "-|>", "color": INK, "shrinkA": 5, "shrinkB": 5}
            ax.annotate("", end, start, arrowprops=arrow)
            _write(ax, start, f"{distance:.3g}", (6, -12))
        ax.set_title(f"{method}, {literal(name)}: {distances.sum():.3g}", fontsize=10)
    legend_above(axes[0, 0])
    return figure


def scores(
    points: ArrayLike,
    relevant: ArrayLike,
    methods: Mapping[str, Callable[[np.ndarray], np.ndarray]],
    axes: tuple[str, str],
    *,
    new: Mapping[str, ArrayLike] | None = None,
    threshold: float | None = None,
) -> Figure:
    """Draw a panel for each method, in which every image is a point with the number that it gets.

    Args:
        points: images × 2.
        relevant: for each image, whether it shows the class.
        methods: by title, a function from points to their numbers. Thin lines join equal ones.
        axes: what the two coordinates mean.
        new: further images by name, which are drawn as stars.
        threshold: shade the part of the plane where the number reaches this.
    """
    points, relevant = np.asarray(points, float), np.asarray(relevant, bool)
    stars = {name: np.asarray(point, float) for name, point in (new or {}).items()}
    everything = np.vstack([points, *stars.values()])
    figure = Figure(4.1, 4.2 * len(methods))
    panels = figure.subplots(1, len(methods), squeeze=False)[0]
    for ax, (title, method) in zip(panels, methods.items(), strict=True):
        _plane(ax, everything)
        limits = ax.get_xlim(), ax.get_ylim()
        x, y = np.meshgrid(*(np.linspace(low, high, 80) for low, high in limits))
        values = np.reshape(method(np.c_[x.ravel(), y.ravel()]), x.shape)
        if threshold is not None:
            ax.contourf(x, y, values, [threshold, np.inf], colors=RED, alpha=0.12)
        elif np.ptp(values):
            levels = np.quantile(values, np.linspace(0.05, 0.8, 6))
            ax.contour(
                x, y, values, np.unique(levels), colors=_LINE, linewidths=0.7, linestyles="-"
            )
            ax.plot([], [], color=_LINE, linewidth=0.7, label="equal numbers")
        ax.plot(*points[relevant].T, "o", color=RED, markersize=8, label="with the class")
        ax.plot(*points[~relevant].T, "s", color=GREY, markersize=8, label="without it")
        for (name, point), colour in zip(stars.items(), PALETTE, strict=False):
            ax.plot(*point, "*", color=colour, markersize=15, mec=INK, label=literal(name))
        for point, value in zip(everything, method(everything), strict=True):
            _write(ax, point, f"{round(value, 2) + 0:g}".replace("-", "−"))
        ax.set_title(literal(title, 48), fontsize=10)
        ax.set(xlabel=axes[0], ylabel=axes[1])
    legend_above(panels[0])
    return figure


def weights_on_mask(mask: ArrayLike, centres: ArrayLike, weights: ArrayLike) -> Figure:
    """Draw an object's mask, and at each kept patch's x and y a dot with its weight."""
    mask, centres, weights = np.asarray(mask), np.asarray(centres), np.asarray(weights, float)
    figure = Figure(3.2, 4.6)
    ax = figure.subplots()
    y, x = (np.arange(side + 1) - 0.5 for side in mask.shape)
    ax.pcolormesh(x, y, mask, cmap=ListedColormap(["white", PALETTE[1]]), ec="#dddddd", lw=0.5)
    ax.scatter(centres[:, 0], centres[:, 1], 300 * weights / weights.max(), RED)
    for centre, weight in zip(centres, weights, strict=True):
        _write(ax, centre, f"{weight:g}", (8, 8))
    ax.set(aspect=1, xlabel="x", ylabel="y", xticks=x[1:] - 0.5, yticks=y[1:] - 0.5)
    ax.invert_yaxis()
    ax.set_title("The object's pixels in blue, and the kept patches", fontsize=10)
    return figure


def _plane(ax: Axes, points: np.ndarray) -> None:
    """Make squared paper that holds the points."""
    low, high = np.floor(points.min(axis=0)) - 1, np.ceil(points.max(axis=0)) + 1
    styled(ax).set(aspect=1, xlim=(low[0] + 0.5, high[0]), ylim=(low[1] + 0.5, high[1]))
    ax.locator_params(integer=True, nbins=12, steps=[1, 2, 5, 10])


def _write(ax: Axes, point: np.ndarray, text: str, offset: tuple[int, int] = (5, 5)) -> None:
    ax.annotate(text, (point[0], point[1]), offset, textcoords="offset points", size=10)
