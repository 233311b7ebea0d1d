"""Move λ, P0 and γd, and see the graph, the neighbours and F1 follow."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from c2i.datasets.collection import class_index
from c2i.datasets.wording import listed
from c2i.experiments.annotation_task import AnnotationTask
from c2i.models import Annotator
from c2i.plots.figure import INK, WIDTH, Figure, literal
from c2i.plots.graph_plots import GraphDrawing
from c2i.plots.photo_grid import MASK_COLOUR
from c2i.plots.tiles import Tile, draw_tiles, whole_photo
from c2i.widgets.panel import Panel, View, choice, notches
from c2i_core.metric import ContextualMetric

_CLASSES_DRAWN = 30
_NEAREST = 7


class ContextViews:
    """A quarter of the task's training images is set aside for validation."""

    def __init__(self, task: AnnotationTask) -> None:
        self.task = task.for_tuning()
        self._drawing = GraphDrawing(self.task.train_photos, _CLASSES_DRAWN)
        self._fitted = lru_cache(1)(self._fit)
        self._euclidean = self._score(None)[1]

    def __call__(
        self, *, label: str, context_weight: float, threshold: float, dissimilar_weight: float
    ) -> View:
        annotator, f1 = self._fitted(context_weight, threshold, dissimilar_weight)
        classes, graph, drawing = self.task.train.classes, annotator.metric_.graph_, self._drawing
        neighbours = [classes[i] for i in np.flatnonzero(graph[class_index(classes, label)])]
        text = (
            f"Validation F1 is {f1:.3f}, against {self._euclidean:.3f} for Euclidean distance. "
            f"A class has {graph.sum(axis=1).mean():.2f} neighbours on average. Those of "
            f"“{label}”: {listed(neighbours, 12) or 'none'}."
        )
        figure = Figure(drawing.height + 2.05, by_hand=True)
        ax = figure.canvas_at((WIDTH - drawing.width) / 2, 0.3, drawing.width, drawing.height)
        drawing.draw(ax, threshold, label)
        part = f" of the {_CLASSES_DRAWN} commonest classes" * (len(classes) > _CLASSES_DRAWN)
        ax.set_title(f"The context graph{part} at P0 = {threshold:g}", fontsize=10, y=1)
        self._draw_nearest(
            figure.canvas_at(0.15, drawing.height + 0.65, 9.8, 1.4), annotator, label
        )
        return View(figure, text)

    def _fit(self, weight: float, threshold: float, dissimilar: float) -> tuple[Annotator, float]:
        return self._score(
            ContextualMetric(
                context_weight=weight, threshold=threshold, dissimilar_weight=dissimilar
            )
        )

    def _score(self, metric: ContextualMetric | None) -> tuple[Annotator, float]:
        result = self.task.compare({"": metric})
        return result.annotators[""], float(result.point_estimates["f1"].item())

    def _draw_nearest(self, ax: Axes, annotator: Annotator, label: str) -> None:
        task = self.task
        column = class_index(task.train.classes, label)
        query = int(task.test.labels[:, column].argmax())  # One with the class, if there is any.
        images, weights = annotator.neighbors(task.test.features[query], column)
        tiles = [Tile(whole_photo(task.test_photos.paths[query]), "validation photo", INK)]
        for image, weight in zip(images[:_NEAREST], weights, strict=False):
            frame = MASK_COLOUR if task.train.labels[image, column] else None
            tiles.append(Tile(whole_photo(task.train_photos.paths[image]), f"{weight:.3f}", frame))
        draw_tiles(ax, tiles, 0, 0, 9.8 / (1 + _NEAREST))
        title = f"Nearest photos and their votes' weights; those with “{literal(label)}” are framed"
        ax.set_title(title, fontsize=10, y=1)


def context_panel(
    task: AnnotationTask, label: str, start: ContextualMetric, saved_with: Mapping[str, Any]
) -> Panel:
    """`saved_with` holds the other settings that belong in the parameter file."""
    sliders = {
        "context_weight": notches("λ", [0, 0.01, 0.03, 0.1, 0.3, 1, 3, 10], start.context_weight),
        "threshold": notches("P0", [0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7], start.threshold),
        "dissimilar_weight": notches(
            "γd", [0, 0.03, 0.1, 0.2, 0.3, 0.5, 1], start.dissimilar_weight
        ),
    }
    panel = Panel(
        ContextViews(task), {**sliders, "label": choice("Class", task.train.classes, label)}
    )
    panel.add_saving(
        "context.yaml", lambda: {**saved_with, **{n: panel.values[n] for n in sliders}}
    )
    return panel
