"""Charts of results: per-class scores, margins, convergence, sweeps, and the report's two."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from c2i.photos.collection import class_index
from c2i.plots.figure import (
    BLUE,
    GREY,
    INK,
    PALETTE,
    RED,
    Figure,
    charts,
    legend_above,
    literal,
    styled,
)
from c2i.tagger import Evaluation
from c2i_core.scoring import precision_envelope
from c2i_core.solver import Solution

__all__ = ["convergence", "lines", "margins", "per_class_dots", "sweep", "weight_profile"]

CURVE_COLOURS = {"black": INK, "orange": PALETTE[0], "light blue": PALETTE[1]}
_MOST_ROWS = 40
_MARKERS = "os^Dvp"


def per_class_dots(values: pd.DataFrame, x_label: str, *, sort_by: str) -> Figure:
    """Plot a row per class and a dot per column, from 0 to 1. Of many classes, the ends show."""
    values = values.dropna(how="all").sort_values(sort_by)
    if len(values) > _MOST_ROWS:
        x_label += f" (the best and worst {_MOST_ROWS // 2} of {len(values)} classes)"
        values = pd.concat([values.head(_MOST_ROWS // 2), values.tail(_MOST_ROWS // 2)])
    figure, (ax,) = charts(height=1.2 + 0.25 * len(values))
    rows = np.arange(len(values))
    for marker, (name, column) in zip(_MARKERS, values.items(), strict=False):
        ax.plot(column, rows, marker, label=name, alpha=0.9, clip_on=False)
    ax.set_yticks(rows, [literal(name) for name in values.index])
    ax.set(xlim=(0, 1), ylim=(-0.6, len(values) - 0.4), xlabel=x_label)
    legend_above(ax)
    return figure


def lines(values: pd.DataFrame, y_label: str) -> Figure:
    """Plot a line per column, over the index."""
    figure, (ax,) = charts()
    for marker, (name, column) in zip(_MARKERS, values.items(), strict=False):
        ax.plot(column, marker=marker, label=name)
    ax.set(xlabel=values.index.name, ylabel=y_label, xticks=values.index)
    legend_above(ax)
    return figure


def margins(distances: np.ndarray, relevant: np.ndarray, weights: np.ndarray) -> Figure:
    """Plot the images' distances before and after learning, and the triplets' margins."""
    figure, (before, after, pairs) = charts(3)
    learned = distances @ weights
    for ax, scores, title in (
        (before, distances.mean(axis=1), "Equal weights"),
        (after, learned, "Learned weights"),
    ):
        bins = np.histogram_bin_edges(scores, 30)
        ax.hist(scores[~relevant], bins, color=GREY, label="images without the class")
        ax.hist(scores[relevant], bins, color=RED, alpha=0.7, label="images with it")
        ax.set(title=title, xlabel="C2I distance", ylabel="images")
    pairs.hist((learned[~relevant] - learned[relevant, None]).ravel(), 40, color=BLUE)
    pairs.axvline(1, color="black", linestyle="dashed")
    pairs.set(title="Triplets, and the margin of 1", xlabel="$w · (D_n − D_p)$", ylabel="triplets")
    legend_above(before)
    return figure


def convergence(traces: dict[str, pd.DataFrame], reference: Solution) -> Figure:
    """Plot each solver's path, measured from the lower bound that `reference` certifies."""
    figure, (excess, kept) = charts(2)
    bound = reference.objective * (1 - reference.gap)
    for name, steps in traces.items():
        iterations = np.arange(1, len(steps) + 1)
        excess.loglog(iterations, np.maximum(steps["objective"] / bound - 1, 1e-9), label=name)
        kept.loglog(iterations, steps["kept"].where(steps["kept"] > 0))
    excess.set(xlabel="iteration", ylabel="relative excess over the optimum")
    kept.set(xlabel="iteration", ylabel="patches with a weight above 0")
    legend_above(excess)
    return figure


def weight_profile(weights: np.ndarray) -> Figure:
    """Plot each candidate's weight, and how few patches hold most of it."""
    figure, (stems, total) = charts(2, height=3)
    kept = np.flatnonzero(weights)
    stems.vlines(kept, 0, weights[kept], color=RED)
    stems.set(xlim=(0, len(weights)), ylim=(0, None), xlabel="candidate patch", ylabel="weight")
    shares = np.cumsum(np.sort(weights[kept])[::-1]) / weights.sum()
    total.plot(np.arange(len(kept) + 1), [0, *shares], color=RED)
    total.set(xlabel="kept patches, heaviest first", ylabel="share of the total weight")
    total.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def sweep(results: pd.DataFrame) -> Figure:
    """Plot MAP and sparsity against C, from `sweep_C`."""
    figure, (accuracy, sparsity) = charts(2)
    methods = results.drop(columns=["kept", "classes_scored"], errors="ignore")
    for marker, (name, column) in zip(_MARKERS, methods.items(), strict=False):
        accuracy.semilogx(column, marker=marker, label=name)
    sparsity.semilogx(results["kept"], marker="o", color=GREY)
    accuracy.set(xlabel="C over the critical C", ylabel="validation MAP")
    sparsity.set(xlabel="C over the critical C", ylabel="candidate patches kept", ylim=(0, None))
    sparsity.yaxis.set_major_formatter(PercentFormatter(1))
    legend_above(accuracy)
    return figure


def method_intervals(methods: pd.DataFrame, chance: float) -> Figure:
    """Plot each method's MAP and its interval, narrow enough to be read on a phone."""
    figure = Figure(0.9 + 0.3 * len(methods), 4.2)
    ax, rows = styled(figure.subplots()), np.arange(len(methods))
    ax.hlines(rows, methods["map_low"], methods["map_high"], color=BLUE, clip_on=False)
    ax.plot(methods["map"], rows, "o", color=BLUE, clip_on=False)
    ax.axvline(chance, color=GREY, linestyle="dashed")
    ax.text(chance, -0.6, "chance", ha="center", va="bottom", size=10, color=INK)
    ax.set_yticks(rows, methods.index)
    ax.set(xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5), xlabel="held-out MAP, with its 95% interval")
    return figure


def precision_recall(result: Evaluation, scores: Mapping[str, pd.DataFrame], label: str) -> Figure:
    """Draw one class's curve for each method, from its scores of the held-out photos."""
    figure, column = Figure(1.45, 1.55, by_hand=True), class_index(result.photos.classes, label)
    ax, known = styled(figure.place(0.24, 0.05, 1.25, 1.15)), result.photos.known[:, column]
    truth = result.photos.labels[known, column]
    for k, (values, colour) in enumerate(
        zip(scores.values(), CURVE_COLOURS.values(), strict=False)
    ):
        own = values[label].to_numpy()[known]
        hits, envelope = precision_envelope(truth, own, np.ones(len(truth)))
        x, y = np.r_[0, hits.cumsum() / max(hits.sum(), 1)], np.r_[envelope[0], envelope]
        end = np.argmax(x == x[-1]) + 1  # Where all have been found.
        ax.step(
            x[:end], y[:end], where="pre", color=colour, lw=1.1 if k else 1.8, zorder=3 - k / 10
        )
    ax.plot(*result.per_class.loc[label, ["recall", "precision"]], "o", color=RED, zorder=4)
    ax.set(xlim=(0, 1.05), ylim=(0, 1.05))
    ax.set_xticks([0, 0.5, 1], ["0", "recall", "1"], size=9)
    ax.set_yticks([0, 0.5, 1], ["0", "precision", "1"], size=9, rotation=90, va="center")
    ax.tick_params(length=0)
    return figure
