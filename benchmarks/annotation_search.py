"""Choosing the annotators' settings on folds of the training images."""

from itertools import product
from pathlib import Path
from typing import Any

from sklearn.base import clone

from benchmarks.records import finished_part
from c2i.experiments.annotation import DISCRIMINANT, EUCLIDEAN, AnnotationTask
from c2i.models import Annotator
from c2i_core.metric import ITML, ContextualMetric, DiscriminantMetric

FOLDS = 5
TUNED, ALTERNATING = "CML, tuned", "CML, λ = 0.1, alternating"
NO_GRAPH = "Discriminant without the graph"
NEIGHBOURS = (25, 50, 100, 200)
GRIDS = {
    "ITML": [ITML(slack=slack) for slack in (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1)],
    TUNED: [
        ContextualMetric(context_weight=context, similar_weight=similar)
        for context, similar in product((0, 0.03, 0.1, 0.3), (0.1, 0.3, 1))
    ],
    DISCRIMINANT: [
        DiscriminantMetric(context_weight=context, shared_weight=shared, ridge=ridge)
        for context, shared, ridge in product((0, 0.2), (0, 1), (0.003, 0.03, 0.3))
    ],
}


class Search:
    def __init__(self, task: AnnotationTask, parts: Path) -> None:
        self._task, self._parts = task, parts
        self.trials: list[dict[str, Any]] = []
        self.euclidean = self._best(EUCLIDEAN, [Annotator(n_neighbors=k) for k in NEIGHBOURS])

    def under(self, metric: Any) -> Annotator:
        return clone(self.euclidean).set_params(metric=metric)

    def best(self, family: str) -> Annotator:
        return self._best(family, [self.under(metric) for metric in GRIDS[family]])

    def _best(self, family: str, options: list[Annotator]) -> Annotator:
        named, train = {setting(option): option for option in options}, self._task.train
        folds = finished_part(
            self._parts,
            (options, train.features, train.labels),
            lambda: self._task.cross_validate(named, FOLDS).reset_index(),
        )
        f1 = folds.groupby("metric", sort=False)["f1"].mean()
        self.trials += [{"method": family, "setting": s, "f1": value} for s, value in f1.items()]
        return options[f1.argmax()]


def setting(annotator: Annotator) -> str:
    if annotator.metric is None:
        return f"n_neighbors={annotator.n_neighbors}"
    varied = ("slack", "context_weight", "similar_weight", "shared_weight", "ridge")
    values = annotator.metric.get_params()
    return ", ".join(f"{name}={values[name]:g}" for name in varied if name in values)
