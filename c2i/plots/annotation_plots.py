"""Figures of metrics and annotation: ellipses, retrieved photos, tags, voters and scores."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.patches import Rectangle

from c2i.datasets.collection import class_index
from c2i.experiments.annotation import standard_metrics
from c2i.experiments.annotation_task import AnnotationTask
from c2i.models.annotator import Annotator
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
)
from c2i.plots.photo_grid import MASK_COLOUR, draw_photo, evenly_spaced, photo_axes
from c2i_core.metric.voting import vote_probabilities

_NEIGHBOURS = 6
_MOST_TAGS = 6


def ellipses(task: AnnotationTask, annotators: dict[str, Annotator], label: str) -> Figure:
    """The points at one distance from the class's mean under each metric, drawn at equal area.

    The plane holds the line from the other images to the class, and the class's widest spread.
    """
    column, vectors = class_index(task.train.classes, label), task.train.features
    members = task.train.labels[:, column]
    others = task.train.known[:, column] & ~members
    centred = vectors - vectors[members].mean(axis=0)
    towards = -centred[others].mean(axis=0)
    towards /= np.linalg.norm(towards)
    across = centred[members] - np.outer(centred[members] @ towards, towards)
    plane = np.column_stack([towards, np.linalg.svd(across, full_matrices=False)[2][0]])
    points = centred @ plane

    figure, (ax,) = charts(height=4.8)
    ax.scatter(*points[others].T, 7, GREY, alpha=0.4, linewidths=0)
    ax.scatter(*points[members].T, 12, INK, linewidths=0)
    circle = np.exp(1j * np.linspace(0, 2 * np.pi, 200)).view(float).reshape(-1, 2)
    for name, annotator in annotators.items():
        section = plane.T @ annotator.metrics_[column] @ plane
        radii = np.sum(circle @ section * circle, axis=1) / np.sqrt(np.linalg.det(section))
        ax.plot(
            *(points.std() * circle.T / np.sqrt(radii)), label=name, linewidth=2.2, c=_colour(name)
        )
    ax.set(xlabel=f"towards “{literal(label)}” (black)", ylabel="the class's widest spread")
    ax.set_aspect("equal", "datalim")
    legend_above(ax)
    return figure


def retrieved(
    task: AnnotationTask, annotators: dict[str, Annotator], index: int, label: str
) -> Figure:
    """A test photo's nearest training photos under the class's metric, framed if they have it."""
    column = class_index(task.train.classes, label)
    figure = Figure(1.4 * len(annotators))
    panels = figure.subfigures(len(annotators), 1, squeeze=False)[:, 0]
    for panel, (name, annotator) in zip(panels, annotators.items(), strict=True):
        images, weights = annotator.neighbors(task.test.features[index], column)
        has_class = task.train.labels[images, column]
        panel.suptitle(f"{name}: p({literal(label)}) = {weights @ has_class:.2f}", fontsize=10)
        axes = _photo_row(panel, task, index, images)
        for ax, framed in zip(axes, has_class, strict=False):
            if framed:
                _frame(ax, MASK_COLOUR)
    return figure


def annotated(task: AnnotationTask, annotator: Annotator, count: int = 5) -> Figure:
    """Evenly spaced test photos over their tags, likeliest first, and the labels they missed."""
    chosen, test = evenly_spaced(np.arange(len(task.test)), count), task.test
    log_odds = annotator.decision_function(test.features[chosen])
    figure = Figure(2.1 + 0.2 * min(annotator.n_tags, _MOST_TAGS))
    photos, captions = figure.subplots(2, count, height_ratios=[1.5, figure.get_figheight() - 1.7])
    for ax in figure.axes:
        ax.set_axis_off()
    figure.suptitle("Tags of held-out photos: ✓ among its labels, ✗ not", fontsize=11)
    for photo, caption, i, row in zip(photos, captions, chosen, log_odds, strict=False):
        draw_photo(photo, task.test_photos.paths[i])
        tags = np.argsort(-row, kind="stable")[: annotator.n_tags]
        lines = [
            (f"{mark} {literal(test.classes[k], 16)} {vote_probabilities(row[k]):.2f}", colour)
            for k in tags[:_MOST_TAGS]
            for mark, colour in [_verdict(test.labels[i, k], test.known[i, k])]
        ]
        if missed := [test.classes[k] for k in np.flatnonzero(test.labels[i]) if k not in tags]:
            lines.append(("missed: " + literal(", ".join(missed), 19), RED))
        for number, (text, colour) in enumerate(lines):
            place = {"xytext": (0, -13 * number), "textcoords": "offset points", "va": "top"}
            caption.annotate(text, (0.05, 1), size=9, color=colour, **place).set_in_layout(False)
    return figure


def voters(task: AnnotationTask, annotator: Annotator, index: int, count: int = 3) -> Figure:
    """For a test photo's likeliest tags, the training photos that voted most, and how much."""
    vector = task.test.features[index]
    log_odds = annotator.decision_function([vector])[0]
    scores = vote_probabilities(log_odds)
    tags = np.argsort(-log_odds, kind="stable")[:count].tolist()
    figure = Figure(1.55 * len(tags))
    for panel, tag in zip(figure.subfigures(len(tags), 1, squeeze=False)[:, 0], tags, strict=True):
        images, weights = annotator.voters(vector, tag)
        name = literal(task.train.classes[tag])
        panel.suptitle(f"p({name}) = {scores[tag]:.2f}, from {len(images)} voters", fontsize=10)
        axes = _photo_row(panel, task, index, images)
        for ax, weight in zip(axes, weights, strict=False):
            ax.set_title(f"{weight:.3f}", fontsize=9, pad=2)
    return figure


def score_bars(summary: pd.DataFrame) -> Figure:
    """The paper's Figs. 2 and 3, with F1's interval."""
    figure, (ax,) = charts()
    figure.set_figwidth(8.5)
    width = 0.84 / len(summary)
    for number, (name, row) in enumerate(summary.iterrows()):
        places = np.arange(3) + (number - (len(summary) - 1) / 2) * width
        heights = row[["precision", "recall", "f1"]]
        bars = ax.bar(places, heights, 0.92 * width, label=name, color=_colour(name), alpha=0.75)
        ax.bar_label(bars, fmt="%.3f", label_type="center", rotation=90, fontsize=9)
        ax.vlines(places[-1], row["f1_low"], row["f1_high"], color=INK)
    ax.set_xticks(range(3), ["mean precision", "mean recall", "F1, with its 95% interval"])
    ax.grid(False, axis="x")
    legend_above(ax)
    return figure


def context_sweep(folds: pd.DataFrame, baseline: str) -> Figure:
    """Validation F1 against λ, from `cross_validate`, as a gain over the baseline in each fold."""
    f1 = folds["f1"].unstack(sort=False)
    gains = f1.sub(f1.pop(baseline), axis=0)
    figure, (ax,) = charts()
    ax.plot(
        gains.columns,
        gains.T,
        color=GREY,
        linewidth=0.8,
        label=["one fold", *[None] * (len(gains) - 1)],
    )
    ax.plot(gains.mean(), "o-", color=BLUE, label="mean")
    ax.axhline(0, color=INK, linestyle="dashed")
    ax.set(xlabel="λ", ylabel=f"validation F1 less {baseline}'s")
    legend_above(ax)
    return figure


def _photo_row(
    panel: SubFigure, task: AnnotationTask, index: int, images: np.ndarray
) -> list[Axes]:
    """Draw a test photo beside the first of these training photos, and return their axes."""
    first, *axes = photo_axes(panel, 1, 1 + _NEIGHBOURS)
    draw_photo(first, task.test_photos.paths[index])
    _frame(first, INK)
    for ax, image in zip(axes, images, strict=False):
        draw_photo(ax, task.train_photos.paths[image])
    return axes


def _colour(metric: str) -> str | None:
    """The same in every figure."""
    return dict(zip(standard_metrics(), PALETTE, strict=False)).get(metric)


def _verdict(present: bool, known: bool) -> tuple[str, str]:
    return ("✓", BLUE) if present else ("✗", "#666666") if known else ("?", INK)


def _frame(ax: Axes, colour: str) -> None:
    ax.add_patch(Rectangle((0, 0), 1, 1, transform=ax.transAxes, fill=False, ec=colour, lw=6))
