"""Move λ, P0, γd and the scale, and see the graph, the neighbours and F1 follow."""

from collections.abc import Mapping
from decimal import ROUND_FLOOR, Context
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from c2i.datasets import Vectors
from c2i.experiments.annotation import AnnotationTask
from c2i.models import Annotator
from c2i.photos.collection import class_index
from c2i.plots.drawing import MASK_COLOUR, TILE_SIDE, Picture, Tile, draw_row
from c2i.plots.figure import INK, WIDTH, Figure, literal
from c2i.plots.graph_plots import GraphDrawing
from c2i.runtime.wording import listed
from c2i.widgets.panel import Panel, View, class_choice, notches
from c2i.widgets.tuning import add_save_and_load, training_shortage, validation_shortage
from c2i_core.metric import ContextualMetric, distance_from_identity
from c2i_core.metric.contextual import IndefiniteMetricError
from c2i_core.scoring import annotation_scores

_CLASSES_DRAWN = 30
_NEAREST = 7


def context_panel(
    task: AnnotationTask, label: str, start: ContextualMetric, saved_with: Mapping[str, Any]
) -> Panel:
    """Make notebook 4's widget, which refits the contextual metric.

    Args:
        task: the vectors. A quarter of its training images serves for validation.
        label: the class to show first.
        start: the metric whose λ, P0, γd and any scale the sliders start at.
        saved_with: the other settings that belong in the parameter file.
    """
    sliders = {
        "context_weight": notches("λ", [0, 0.01, 0.03, 0.1, 0.3, 1, 3, 10], start.context_weight),
        "threshold": notches("P0", [0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7], start.threshold),
        "dissimilar_weight": notches(
            "γd", [0, 0.03, 0.1, 0.2, 0.3, 0.5, 1], start.dissimilar_weight
        ),
    }
    if start.scale is not None:
        sliders["scale"] = notches("Scale", [0.008, 0.04, 0.2, 1, 5, 25], start.scale)
    controls = {**sliders, "label": class_choice(task.train.classes, label)}
    panel = Panel(_ContextViews(task), controls)
    add_save_and_load(panel, "context.yaml", list(sliders), saved_with)
    return panel


class _ContextViews:
    """Shows a class's graph and neighbours under any setting, and remembers the latest fit."""

    def __init__(self, task: AnnotationTask) -> None:
        self._all_training = task.train
        self._task = task.for_tuning()
        self._drawing = GraphDrawing(self._task.train_photos, _CLASSES_DRAWN)
        self._fitted = lru_cache(1)(self._fit)
        _, self._euclidean_f1 = self._fit_and_score(None)

    def __call__(self, *, label: str, **setting: float) -> View:
        annotator, f1 = self._fitted(**setting)
        distance = np.median(distance_from_identity(annotator.metrics_))
        task, graph, drawing = self._task, annotator.metric_.graph_, self._drawing
        classes = task.train.classes
        column = class_index(classes, label)
        neighbours = [classes[i] for i in np.flatnonzero(graph[column])]
        sentences = [
            f"Validation F1 is {f1:.3f}, against {self._euclidean_f1:.3f} for Euclidean distance.",
            f"A typical metric lies {distance:.0%} from the identity.",
            f"A class has {graph.sum(axis=1).mean():.2f} neighbours on average.",
            f"Those of “{label}”: {listed(neighbours, 12) or 'none'}.",
        ]
        if not task.train.labels[:, column].any():
            sentences.append(training_shortage(label, task.train_photos))
        if not task.test.labels[:, column].any():
            sentences.append(validation_shortage(label, task.test_photos))
            sentences.append("The photo below is one without it.")

        figure = Figure(drawing.height + 2.05, by_hand=True)
        ax = figure.canvas_at((WIDTH - drawing.width) / 2, 0.3, drawing.width, drawing.height)
        drawing.draw(ax, threshold := setting["threshold"], label)
        title = "The context graph"
        if len(classes) > _CLASSES_DRAWN:
            title += f" of the {_CLASSES_DRAWN} commonest classes"
        ax.set_title(f"{title} at P0 = {threshold:g}", fontsize=10)
        title = f"Nearest photos and their votes' weights; those with “{literal(label)}” are framed"
        tiles = self._nearest(annotator, column)
        draw_row(figure, drawing.height + 0.65, title, tiles, 1 + _NEAREST)
        return View(figure, " ".join(sentences))

    def _fit(self, **setting: Any) -> tuple[Annotator, float]:
        metric = ContextualMetric(**setting)
        if metric.dissimilar_weight:
            # The report fits on all the training images, where the limit may be lower than here.
            _check_dissimilar_weight(metric, [self._task.train, self._all_training])
        return self._fit_and_score(metric)

    def _fit_and_score(self, metric: ContextualMetric | None) -> tuple[Annotator, float]:
        task, train, validation = self._task, self._task.train, self._task.test
        annotator = Annotator(metric=metric, n_tags=task.n_tags, random_state=task.random_state)
        annotator.fit(train.features, _named_labels(train), groups=train.groups, known=train.known)
        tags = annotator.predict(validation.features)
        return annotator, annotation_scores(validation.labels, tags, known=validation.known).f1

    def _nearest(self, annotator: Annotator, column: int) -> list[Tile]:
        """Return a validation photo, and the training photos nearest to it for one class."""
        task = self._task
        query = int(task.test.labels[:, column].argmax())  # One with the class, if there is any.
        images, weights = annotator.neighbors(task.test.features[query], column)
        photo = Picture.of_photo(task.test_photos.paths[query], TILE_SIDE)
        tiles = [Tile(photo, "validation photo", INK)]
        for image, weight in zip(images[:_NEAREST], weights, strict=False):
            frame = MASK_COLOUR if task.train.labels[image, column] else None
            photo = Picture.of_photo(task.train_photos.paths[image], TILE_SIDE)
            tiles.append(Tile(photo, f"{weight:.3f}", frame))
        return tiles


def _check_dissimilar_weight(metric: ContextualMetric, parts: list[Vectors]) -> None:
    """Refuse a γd that is too large for any of the parts, and name the lowest limit."""
    refusals = []
    for part in parts:
        try:
            metric.fit(part.features, _named_labels(part), known=part.known)
        except IndefiniteMetricError as refusal:
            refusals.append(refusal)
    if refusals:
        strictest = min(refusals, key=lambda refusal: refusal.limit)
        limit = Context(prec=3, rounding=ROUND_FLOOR).create_decimal(float(strictest.limit))
        raise ValueError(
            f"γd = {metric.dissimilar_weight:g} pushes so hard that “{strictest.label}” has no "
            f"valid metric. Keep it below {limit:f} at these settings."
        )


def _named_labels(part: Vectors) -> pd.DataFrame:
    """Return the labels under their classes' names, which errors and warnings then use."""
    return pd.DataFrame(part.labels, columns=part.classes)
