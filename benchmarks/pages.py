"""The tables in the docs, written from the result files.

A page marks a table's place with the lines <!-- table NAME --> and <!-- end -->.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from benchmarks import published
from benchmarks.annotation_search import NO_GRAPH
from benchmarks.records import ROOT, load, load_environment
from c2i_core.experiments.annotation import CML, DISCRIMINANT, EUCLIDEAN, NO_CONTEXT
from c2i_core.experiments.cells import interval

PAGES = (ROOT / "README.md", ROOT / "docs" / "results.md")
_SETS = {"corel": "Corel5k", "mirflickr": "MIRFlickr"}


def refreshed(page: Path) -> str:
    return re.sub(
        r"<!-- table (\w+) -->.*?<!-- end -->",
        lambda found: f"<!-- table {found[1]} -->\n{_TABLES[found[1]]()}\n<!-- end -->",
        page.read_text(encoding="utf-8"),
        flags=re.DOTALL,
    )


def _markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def _optional(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def _headline() -> str:
    msrc = load("msrc", "runs").groupby("method")["map"].mean()
    corel = load("corel", "test").set_index("metric")["f1"]
    rows = [
        [
            "MSRC, MAP",
            name,
            f"{msrc[name]:.3f}",
            _optional(published.MSRC.get(name, [None])[0], ".3f"),
        ]
        for name in ("C2I", "I2C, relative", "LC2I-L1")
    ] + [
        ["Corel5k, F1", name, f"{corel[name]:.3f}", _optional(published.COREL.get(name), ".3f")]
        for name in (EUCLIDEAN, CML, DISCRIMINANT)
    ]
    return _markdown(["Data and score", "Method", "Here", "Paper"], rows)


def _msrc() -> str:
    rows = []
    for name, runs in load("msrc", "runs").groupby("method", sort=False):
        score, kept = published.MSRC.get(name, (None, None))
        ours = f"{runs['map'].mean():.3f} ± {runs['map'].std():.3f}", f"{runs['kept'].mean():.2%}"
        rows.append([name, *ours, _optional(score, ".3f"), _optional(kept, ".2%")])
    return _markdown(["Method", "MAP", "Patches kept", "Paper's MAP", "Paper's kept"], rows)


def _on_object() -> str:
    shares = load("msrc", "folds")[["kept patches", "their matches", "any patch"]].mean()
    header = ["Kept patches", "Their matches in test images", "A random patch"]
    return _markdown(header, [[f"{share:.0%}" for share in shares]])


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
    return _markdown(
        ["Metric", "Precision", "Recall", "F1", "N+", "MAP", "F1 over Euclidean"], rows
    )


def _claims() -> str:
    gains = [load(name, "gains").set_index(["metric", "baseline"]) for name in _SETS]
    pairs = [(CML, "ITML"), (CML, NO_CONTEXT), (DISCRIMINANT, "ITML"), (DISCRIMINANT, NO_GRAPH)]
    rows = [[*pair, *(interval(*table.loc[pair]) for table in gains)] for pair in pairs]
    return _markdown(["F1 of", "less that of", *_SETS.values()], rows)


def _chosen() -> str:
    columns = []
    for name in _SETS:
        trials = load(name, "validation")
        best = trials.loc[trials.groupby("method", sort=False)["f1"].idxmax()]
        columns.append([f"`{row.setting}`: {row.f1:.3f}" for row in best.itertuples()])
    return _markdown(["Method", *_SETS.values()], zip(best["method"], *columns, strict=True))


def _directions() -> str:
    """The best validation F1, over the ridges, for each choice of directions."""
    trials = [load(name, "validation").set_index("setting")["f1"] for name in _SETS]
    settings = {
        "None (Euclidean)": "n_neighbors",
        "The class's own": "context_weight=0, shared_weight=0,",
        "Its own and its graph neighbours'": "context_weight=0.2, shared_weight=0,",
        "Its own and all classes'": "context_weight=0, shared_weight=1,",
        "All three": "context_weight=0.2, shared_weight=1,",
    }
    rows = [
        [title, *(f"{f1.filter(like=setting).max():.3f}" for f1 in trials)]
        for title, setting in settings.items()
    ]
    return _markdown(["Directions stretched", *_SETS.values()], rows)


def _facts(titles: dict[str, tuple[str, str]]) -> str:
    facts = [load(name, "facts").iloc[0] for name in _SETS]
    rows = [
        [title, *(format(f[key], form) for f in facts)] for key, (title, form) in titles.items()
    ]
    return _markdown(["", *_SETS.values()], rows)


def _reports() -> str:
    rows = [
        [f"`c2i report {row.source}`", row.cache, f"{row.seconds:.0f} s", f"{row.megabytes:.0f} MB"]
        for row in load("speed", "reports").itertuples()
    ]
    return _markdown(["Command", "Cache", "Time", "Peak memory of the largest process"], rows)


def _fits() -> str:
    seconds = load("speed", "fits").set_index("metric")["seconds"]
    rows = [[name, f"{s:.3f} s", f"{seconds['ITML'] / s:.0f}×"] for name, s in seconds.items()]
    return _markdown(["Metric", "All 70 classes", "Speed relative to ITML"], rows)


def _environment() -> str:
    used = dict.fromkeys(
        ", ".join(value if key == "hardware" else f"{key} {value}" for key, value in facts.items())
        for facts in map(load_environment, ("msrc", *_SETS, "speed"))
    )
    return f"Measured with {'; and with '.join(used)}."


_TABLES: dict[str, Callable[[], str]] = {
    "headline": _headline,
    "environment": _environment,
    "msrc": _msrc,
    "on_object": _on_object,
    **{name: partial(_annotation, name) for name in _SETS},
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
            "metric_distance": ("Median relative difference of a class's matrix", ".1%"),
        },
    ),
    "reports": _reports,
    "fits": _fits,
}
