"""The tables of docs/annotation-results.md."""

from functools import partial

from benchmarks.annotation_search import NO_GRAPH
from benchmarks.markdown import Tables, markdown
from benchmarks.records import load
from c2i.experiments.annotation import CML, DISCRIMINANT, EUCLIDEAN, NO_CONTEXT
from c2i.experiments.table_text import interval

_SETS = {"annotation-corel5k": "Corel5k", "annotation-mirflickr": "MIRFlickr"}


def _annotation(name: str) -> str:
    gains = load(name, "gains").set_index(["baseline", "metric"]).loc[EUCLIDEAN]
    rows = [
        [
            row.metric,
            *(f"{value:.3f}" for value in (row.precision, row.recall, row.f1)),
            row.n_plus,
            f"{row.map:.3f}",
            interval(*gains.loc[row.metric]) if row.metric != EUCLIDEAN else "",
        ]
        for row in load(name, "test").itertuples()
    ]
    difference = "F1 difference from Euclidean"
    return markdown(["Metric", "Precision", "Recall", "F1", "N+", "MAP", difference], rows)


def _dinov2() -> str:
    rows = [
        [
            row.metric,
            *(f"{value:.3f}" for value in (row.precision, row.recall, row.f1)),
            f"{row.f1_low:.3f} to {row.f1_high:.3f}",
            row.n_plus,
        ]
        for row in load("annotation-dinov2", "test").itertuples()
    ]
    return markdown(["Metric", "Precision", "Recall", "F1", "F1, 95% bootstrap range", "N+"], rows)


def _claims() -> str:
    gains = [load(name, "gains").set_index(["metric", "baseline"]) for name in _SETS]
    pairs = [(CML, "ITML"), (CML, NO_CONTEXT), (DISCRIMINANT, "ITML"), (DISCRIMINANT, NO_GRAPH)]
    rows = [[*pair, *(interval(*table.loc[pair]) for table in gains)] for pair in pairs]
    return markdown(["F1 of", "Minus F1 of", *_SETS.values()], rows)


def _chosen() -> str:
    columns = []
    for name in _SETS:
        trials = load(name, "validation")
        best = trials.loc[trials.groupby("method", sort=False)["f1"].idxmax()]
        columns.append([f"`{row.setting}`: {row.f1:.3f}" for row in best.itertuples()])
    return markdown(["Method", *_SETS.values()], zip(best["method"], *columns, strict=True))


def _directions() -> str:
    """The best validation F1, over the ridges, for each choice of directions."""
    trials = [load(name, "validation").set_index("setting")["f1"] for name in _SETS]
    settings = {
        "None (Euclidean)": "n_neighbors",
        "The class's own": "context_weight=0, shared_weight=0,",
        "Its own and its graph neighbours'": "context_weight=0.2, shared_weight=0,",
        "Its own and all classes'": "context_weight=0, shared_weight=1,",
        "Its own, its neighbours' and all classes'": "context_weight=0.2, shared_weight=1,",
    }
    rows = [
        [title, *(f"{f1.filter(like=setting).max():.3f}" for f1 in trials)]
        for title, setting in settings.items()
    ]
    return markdown(["Directions stretched", *_SETS.values()], rows)


def _facts(titles: dict[str, tuple[str, str]]) -> str:
    facts = [load(name, "facts").iloc[0] for name in _SETS]
    rows = [
        [title, *(format(f[key], form) for f in facts)] for key, (title, form) in titles.items()
    ]
    return markdown(["", *_SETS.values()], rows)


TABLES: Tables = {
    **{name.replace("-", "_"): partial(_annotation, name) for name in _SETS},
    "annotation_dinov2": _dinov2,
    "claims": _claims,
    "chosen": _chosen,
    "directions": _directions,
    "sets": partial(
        _facts,
        {
            "train": ("Training images", ".0f"),
            "test": ("Test images", ".0f"),
            "neighbours": ("Neighbours per class", ".2f"),
        },
    ),
    "closed_form": partial(
        _facts,
        {
            "objective_closed": ("Eq. 17 at the closed form", ".1f"),
            "objective_minimum": ("Eq. 17 at its minimum", ".1f"),
            "metric_distance": ("Median relative difference between their matrices", ".1%"),
        },
    ),
}
