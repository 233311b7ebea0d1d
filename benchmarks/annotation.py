"""Annotation on Corel5k and MIRFlickr. Settings are chosen on training folds, then tested once."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from benchmarks.records import SEED, save
from c2i_core import Collection, load_dataset
from c2i_core.datasets.collection import fingerprint
from c2i_core.experiments.annotation import CML, DISCRIMINANT, EUCLIDEAN, NO_CONTEXT
from c2i_core.experiments.annotation_task import AnnotationTask, annotation_split
from c2i_core.metric import ContextualMetric, DiscriminantMetric, context_graph
from c2i_core.metric.contextual import relative_distances
from c2i_core.models import ITML, Annotator

FOLDS = 5
TUNED, ALTERNATING = "CML, tuned", "CML, λ = 0.1, alternating"
NO_GRAPH = "Discriminant without the graph"
NEIGHBOURS = (25, 50, 100, 200)
# The paper's methods run with the paper's settings too. These are the families that are tuned.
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


def corel() -> None:
    _run("corel", load_dataset("corel5k", words=70))


def mirflickr() -> None:
    _run("mirflickr", load_dataset("mirflickr"))


def _run(name: str, photos: Collection) -> None:
    task = AnnotationTask.of(*annotation_split(photos, SEED), random_state=SEED)
    trials: list[dict[str, Any]] = []

    def best(family: str, options: list[Annotator]) -> Annotator:
        settings = [_setting(option) for option in options]
        folds = task.cross_validate(dict(zip(settings, options, strict=True)), FOLDS)
        f1 = folds["f1"].groupby("metric", sort=False).mean()
        trials.extend({"method": family, "setting": s, "f1": value} for s, value in f1.items())
        return options[f1.argmax()]

    # The number of voters that suits the Euclidean baseline best serves for every method.
    methods = {EUCLIDEAN: best(EUCLIDEAN, [Annotator(n_neighbors=k) for k in NEIGHBOURS])}

    def annotator(metric: Any) -> Annotator:
        return clone(methods[EUCLIDEAN]).set_params(metric=metric)

    tuned = {family: best(family, list(map(annotator, grid))) for family, grid in GRIDS.items()}
    methods |= {
        "ITML": tuned["ITML"],
        NO_CONTEXT: annotator(ContextualMetric(context_weight=0)),
        CML: annotator(ContextualMetric()),
        ALTERNATING: annotator(ContextualMetric(solver="alternating")),
        TUNED: tuned[TUNED],
        DISCRIMINANT: tuned[DISCRIMINANT],
        NO_GRAPH: clone(tuned[DISCRIMINANT]).set_params(metric__context_weight=0),
    }
    result = task.compare(methods)
    closed, exact = (result.annotators[method].metric_ for method in (CML, ALTERNATING))
    facts = {
        "train": len(task.train),
        "test": len(task.test),
        "neighbours": context_graph(task.train.labels).sum(axis=1).mean(),
        "objective_closed": exact.history_[0],
        "objective_minimum": exact.history_[-1],
        "metric_distance": np.median(relative_distances(closed.metrics_, exact.metrics_)),
    }
    gains = {base: result.gains(base) for base in (EUCLIDEAN, "ITML", NO_CONTEXT, NO_GRAPH)}
    tables = {
        "facts": pd.DataFrame([facts]),
        "validation": pd.DataFrame(trials),
        "test": result.summary.assign(setting=list(map(_setting, methods.values()))).reset_index(),
        "gains": pd.concat(gains, names=["baseline"]).reset_index(),
    }
    save(name, tables, fingerprint(photos))


def _setting(annotator: Annotator) -> str:
    if annotator.metric is None:
        return f"n_neighbors={annotator.n_neighbors}"
    varied = ("slack", "context_weight", "similar_weight", "shared_weight", "ridge")
    values = annotator.metric.get_params()
    return ", ".join(f"{name}={values[name]:g}" for name in varied if name in values)
