"""Figures of metrics and annotation: ellipses, retrieved photos, tags, voters and scores."""

from collections.abc import Iterable
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.patches import Rectangle

from c2i.experiments.annotation import AnnotationTask, standard_metrics
from c2i.models.annotator import Annotator
from c2i.photos.collection import class_index
from c2i.plots.drawing import MASK_COLOUR, Picture
from c2i.plots.figure import (
    BLUE,
    GREY,
    INK,
    PALETTE,
    RED,
    Figure,
    bare,
    charts,
    evenly_spaced,
    legend_above,
    literal,
    photo_axes,
)
from c2i_core.metric.voting import vote_probabilities

__all__ = ["annotated", "context_sweep", "ellipses", "retrieved", "score_bars", "voters"]

_NEIGHBOURS = 6
_MOST_TAGS = 6


def ellipses(task: AnnotationTask, annotators: dict[str, Annotator], label: str) -> Figure:
    """Draw each metric as the points at one distance from the class's mean, at equal area.

    The plane holds the line from the other images to the class, and the class's widest spread.
    """
    column, vectors = class_index(task.train.classes, label), task.train.features
    members = task.train.labels[:, column]
    others = task.train.known[:, column] & ~members
    if not members.any() or not others.any():
        raise ValueError(f"the ellipses need a training photo with {label!r}, and one without it")
    centred = vectors - vectors[members].mean(axis=0)
    towards = -centred[others].mean(axis=0)
    towards /= np.linalg.norm(towards)
    across = centred[members] - np.outer(centred[members] @ towards, towards)
    plane = np.column_stack([towards, np.linalg.svd(across, full_matrices=False)[2][0]])
    points = centred @ plane

    figure, (ax,) = charts(height=4.8)
    ax.scatter(*points[others].T, 7, GREY, alpha=0.4, linewidths=0)
    ax.scatter(*points[members].T, 12, INK, linewidths=0)
    angles = np.linspace(0, 2 * np.pi, 200)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    for name, colour in _colours(annotators).items():
        section = plane.T @ annotators[name].metrics_[column] @ plane
        section /= np.sqrt(np.linalg.det(section))  # Every ellipse gets the same area.
        lengths = np.sqrt(np.sum(circle @ section * circle, axis=1))
        x, y = points.std() * circle.T / lengths
        ax.plot(x, y, label=literal(name), linewidth=2.2, color=colour)
    ax.set(xlabel=f"towards “{literal(label)}” (black)", ylabel="the class's widest spread")
    ax.set_aspect("equal", "datalim")
    legend_above(ax)
    return figure


def retrieved(
    task: AnnotationTask, annotators: dict[str, Annotator], index: int, label: str
) -> Figure:
    """Show a test photo's nearest training photos under each metric. Frames mark the class."""
    column = class_index(task.train.classes, label)
    figure = Figure(1.4 * len(annotators))
    panels = figure.subfigures(len(annotators), 1, squeeze=False)[:, 0]
    for panel, (name, annotator) in zip(panels, annotators.items(), strict=True):
        images, weights = annotator.neighbors(task.test.features[index], column)
        has_class = task.train.labels[images, column]
        title = f"{literal(name)}: p({literal(label)}) = {weights @ has_class:.2f}"
        panel.suptitle(title, fontsize=10)
        axes = _photo_row(panel, task, index, images)
        for ax, framed in zip(axes, has_class, strict=False):
            if framed:
                _frame(ax, MASK_COLOUR)
    return figure


def annotated(task: AnnotationTask, annotator: Annotator, count: int = 5) -> Figure:
    """Show some test photos with their tags, likeliest first, and the labels that were missed."""
    chosen, test = evenly_spaced(np.arange(len(task.test)), count), task.test
    log_odds = annotator.decision_function(test.features[chosen])
    figure = Figure(2.1 + 0.2 * min(annotator.n_tags, _MOST_TAGS))
    photos, captions = figure.subplots(2, count, height_ratios=[1.5, figure.get_figheight() - 1.7])
    for ax in figure.axes:
        bare(ax)
    figure.suptitle("Tags of held-out photos: ✓ among its labels, ✗ not", fontsize=11)
    for photo, caption, i, row in zip(photos, captions, chosen, log_odds, strict=False):
        Picture.of_photo(task.test_photos.paths[i]).draw(photo)
        tags = np.argsort(-row, kind="stable")[: annotator.n_tags]
        lines = []
        for k in tags[:_MOST_TAGS]:
            mark, colour = _mark(test.labels[i, k], test.known[i, k])
            probability = vote_probabilities(row[k])
            lines.append((f"{mark} {literal(test.classes[k], 16)} {probability:.2f}", colour))
        if missed := [test.classes[k] for k in np.flatnonzero(test.labels[i]) if k not in tags]:
            lines.append(("missed: " + literal(", ".join(missed), 19), RED))
        for number, (text, colour) in enumerate(lines):
            place = {"xytext": (0, -13 * number), "textcoords": "offset points", "va": "top"}
            caption.annotate(text, (0.05, 1), size=9, color=colour, **place).set_in_layout(False)
    return figure


def voters(task: AnnotationTask, annotator: Annotator, index: int, count: int = 3) -> Figure:
    """Show the training photos that voted most for a test photo's likeliest tags."""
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
    """Draw each metric's precision, recall and F1 as bars, like the paper's Figs. 2 and 3."""
    figure, (ax,) = charts()
    figure.set_figwidth(8.5)
    width, colours = 0.84 / len(summary), _colours(summary.index)
    for number, (name, row) in enumerate(summary.iterrows()):
        places = np.arange(3) + (number - (len(summary) - 1) / 2) * width
        heights = row[["precision", "recall", "f1"]]
        bars = ax.bar(
            places, heights, 0.92 * width, label=literal(name), color=colours[name], alpha=0.75
        )
        ax.bar_label(bars, fmt="%.3f", label_type="center", rotation=90, fontsize=9)
        ax.vlines(places[-1], row["f1_low"], row["f1_high"], color=INK)
    ax.set_xticks(range(3), ["mean precision", "mean recall", "F1, with its 95% interval"])
    ax.grid(False, axis="x")
    legend_above(ax)
    return figure


def context_sweep(folds: pd.DataFrame, baseline: str) -> Figure:
    """Plot F1's difference from the baseline against λ, given the result of `cross_validate`."""
    f1 = folds["f1"].unstack(sort=False)
    gains = f1.sub(f1.pop(baseline), axis=0)
    figure, (ax,) = charts()
    lines = ax.plot(gains.columns, gains.T, color=GREY, linewidth=0.8)
    lines[0].set_label("one fold")
    ax.plot(gains.mean(), "o-", color=BLUE, label="mean")
    ax.axhline(0, color=INK, linestyle="dashed")
    ax.set(xlabel="λ", ylabel=f"validation F1,\ndifference from {baseline}")
    legend_above(ax)
    return figure


def _photo_row(
    panel: SubFigure, task: AnnotationTask, index: int, images: np.ndarray
) -> list[Axes]:
    """Draw a test photo beside the first of these training photos, and return their axes."""
    first, *axes = photo_axes(panel, 1, 1 + _NEIGHBOURS)
    Picture.of_photo(task.test_photos.paths[index]).draw(first)
    _frame(first, INK)
    for ax, image in zip(axes, images, strict=False):
        Picture.of_photo(task.train_photos.paths[image]).draw(ax)
    return axes


def _colours(metrics: Iterable[str]) -> dict[str, str]:
    """Return a colour per metric. A standard metric has the same one in every figure."""
    standard = dict(zip(standard_metrics(), PALETTE, strict=False))
    spare = cycle([*PALETTE[len(standard) :], GREY, RED])
    return {name: standard.get(name) or next(spare) for name in metrics}


def _mark(present: bool, known: bool) -> tuple[str, str]:
    """Return the sign and the colour of a tag that is right, wrong or of unknown truth."""
    if present:
        return "✓", BLUE
    if known:
        return "✗", "#666666"
    return "?", INK


def _frame(ax: Axes, colour: str) -> None:
    ax.add_patch(Rectangle((0, 0), 1, 1, transform=ax.transAxes, fill=False, ec=colour, lw=6))
