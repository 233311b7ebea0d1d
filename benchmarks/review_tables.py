"""The tables and the chart of docs/review-results.md."""

import pandas as pd

from benchmarks.markdown import Tables, from_frame, markdown
from benchmarks.records import ROOT, load
from c2i.plots.figure import charts

_NAME = "official-voc-review"


def _means() -> pd.DataFrame:
    return load(_NAME, "curves").groupby(["method", "answers"], sort=False).mean()


def _curve() -> str:
    f1 = _means()["F1"].unstack(sort=False).map("{:.2f}".format)
    return from_frame(f1.rename(columns=str), "Mean F1 by the number of answers")


def _at_sixty() -> str:
    draws = load(_NAME, "curves").query("answers == 60").groupby("method", sort=False)
    cells = draws[["AP", "precision", "recall", "F1"]].mean().map("{:.3f}".format)
    cells["F1 of the draws"] = draws["F1"].agg(lambda f1: f"{f1.min():.3f} to {f1.max():.3f}")
    return from_frame(cells.rename(columns={"AP": "MAP"}), "After 60 answers")


def _classes() -> str:
    f1 = load(_NAME, "classes").set_index("class")["F1"].sort_values()
    rows = [
        [title, ", ".join(f"{name} {value:.2f}" for name, value in part.items())]
        for title, part in [("Weakest", f1[:5]), ("Strongest", f1[::-1][:5])]
    ]
    return markdown(["Classes", "The review's F1 after 60 answers"], rows)


def _headline() -> str:
    f1 = _means()["F1"].unstack(sort=False).loc[["Review", "Logistic probe"], [0, 24, 60, 120]]
    cells = f1.map("{:.2f}".format).rename(columns="{} answers".format)
    return from_frame(cells, "Mean F1 from three examples")


def draw_curve() -> None:
    figure, (ax,) = charts(height=3.6)
    for method, rows in _means().groupby("method", sort=False):
        ax.plot(rows.index.get_level_values("answers"), rows["F1"], "o-", label=method, ms=4)
    ax.set(xlabel="answers for each tag", ylabel="mean F1 on the test photos", ylim=(0, 1))
    ax.set_xticks(range(0, 121, 12))
    ax.legend(frameon=False, loc="lower right")
    figure.save(ROOT / "docs" / "review-curve.png", metadata={"Software": None})


TABLES: Tables = {
    "review_curve": _curve,
    "review_at_sixty": _at_sixty,
    "review_classes": _classes,
    "headline_review": _headline,
}
