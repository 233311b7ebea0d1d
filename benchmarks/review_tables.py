"""The tables and the chart of docs/review-results.md."""

from itertools import product

import pandas as pd

from benchmarks.markdown import Tables, from_frame, markdown
from benchmarks.records import ROOT, load
from benchmarks.review_names import FROM_EXAMPLES, FROM_NAME, MEASURED, NAME, SIGLIP
from c2i.plots.figure import charts

_NAME = "official-voc-review"
_TAGCLIP = 0.928  # Lin et al. 2024.


def _means() -> pd.DataFrame:
    return load(_NAME, "curves").groupby(["method", "answers"], sort=False).mean()


def _curve() -> str:
    f1 = _means()["F1"].unstack(sort=False)[[0, 12, 24, 60, 120]].map("{:.2f}".format)
    at_sixty = _means().xs(60, level="answers").map("{:.2f}".format)
    cells = f1.rename(columns="F1 at {}".format)
    for key, title in {"precision": "Precision", "recall": "Recall", "AP": "MAP"}.items():
        cells[f"{title} at 60"] = at_sixty[key]
    return from_frame(cells, "By the number of answers")


def _classes() -> str:
    f1 = load(_NAME, "classes").set_index("class")["F1"].sort_values()
    rows = [
        [title, ", ".join(f"{name} {value:.2f}" for name, value in part.items())]
        for title, part in [("Weakest", f1[:5]), ("Strongest", f1[::-1][:5])]
    ]
    return markdown(["Classes", "The review's F1 after 60 answers"], rows)


def _named() -> pd.DataFrame:
    """Return the curves from names, with those from three examples on VOC among them."""
    examples = load(_NAME, "curves").query("method == 'Review' and answers in @MEASURED")
    rows = [examples.assign(study="VOC", method=FROM_EXAMPLES), load(NAME, "curves")]
    return pd.concat(rows).groupby(["study", "method", "answers"]).mean()


def _from_names() -> str:
    rows, means = [], _named()
    titles = {"VOC": "VOC", "MIRFlickr": "MIRFlickr", "Rare": "VOC, on 0.5% of the photos"}
    for (study, title), method in product(titles.items(), [FROM_NAME, FROM_EXAMPLES, SIGLIP]):
        if (study, method) in means.index:
            own = means.loc[study, method]
            f1 = [f"{own['F1'][count]:.3f}" if count in own.index else "" for count in MEASURED]
            first = [f"{own[name][0]:.3f}" for name in ("precision", "recall", "AP")]
            rows.append([title, method, *first, *f1])
    counts = [f"F1 at {count}" for count in MEASURED]
    return markdown(["Tags", "Start", "Precision at 0", "Recall at 0", "MAP at 0", *counts], rows)


def _found() -> str:
    learned, absent = _named()["is_learned"], load(NAME, "absent")
    titles = {
        "VOC": "A class of VOC",
        "MIRFlickr": "A concept of MIRFlickr",
        "Rare": "A class on 0.5%",
    }
    rows = [[title, f"{learned[study, FROM_NAME, 0]:.0%}", ""] for study, title in titles.items()]
    for kind, own in absent.groupby("kind", sort=False):
        wrong = own[own["tagged"] > 0]
        tagged = ", ".join(
            f"{row.words} {row.tagged} ({row.after_a_page}, {row.after_two})"
            for row in wrong.itertuples()
        )
        rows.append([kind, f"{len(wrong)} of {len(own)}", tagged or "none"])
    return markdown(
        ["The name is that of", "Found", "Photos wrongly tagged (after one and two pages of noes)"],
        rows,
    )


def _zero_shot() -> str:
    maps = _named()["AP"]
    rows = [
        [
            "The review's twenty regions, from the names",
            f"{maps['All of trainval', FROM_NAME, 0]:.3f}",
        ],
        ["TagCLIP, as its authors report", f"{_TAGCLIP:.3f}"],
    ]
    return markdown(["No labels", "MAP on the test set"], rows)


def _advice() -> str:
    titles = {True: "Says nothing", False: "Says that more are unlikely to help"}
    rows = [
        [titles[own["needs_questions"]], str(own["size"]), f"{own['mean']:+.3f}"]
        for own in load(NAME, "advice").to_dict("records")
    ]
    return markdown(["After 24 answers, the review", "Tags", "Gain in F1 from 36 more"], rows)


def _headline() -> str:
    f1 = _named()["F1"].loc["VOC"].unstack().loc[[FROM_NAME, FROM_EXAMPLES], [0, 24, 60]]
    return from_frame(f1.map("{:.2f}".format).rename(columns="{} answers".format), "Mean F1")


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
    "review_classes": _classes,
    "review_names": _from_names,
    "review_found": _found,
    "review_zero_shot": _zero_shot,
    "review_advice": _advice,
    "headline_review": _headline,
}
