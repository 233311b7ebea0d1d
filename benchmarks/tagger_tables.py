"""The tables and the chart of docs/tagger-results.md."""

import pandas as pd

from benchmarks.markdown import Tables, from_frame, markdown
from benchmarks.records import FOLDER, load
from benchmarks.tagger_study import SETS, STUDIES, TAGGERS
from c2i.experiments.intervals import across_splits
from c2i.experiments.table_text import interval, with_spread
from c2i.plots.tagger_plots import reliability_curves
from c2i_core.scoring import Reliability

_ORDER = [
    "Exemplars, DINOv2",
    "Patch probe, DINOv2",
    "Evidence, DINOv2",
    "Logistic probe, DINOv2",
    "Evidence, classic",
    "Bag of words, classic",
]
_TAGGERS = [method for method in _ORDER if method in TAGGERS]
_GAINS = {
    "Exemplars minus patch probe": ("Exemplars, DINOv2", "Patch probe, DINOv2"),
    "Exemplars minus evidence": ("Exemplars, DINOv2", "Evidence, DINOv2"),
    "Evidence minus bag of words, classic": ("Evidence, classic", "Bag of words, classic"),
}
_FEW_LABELS = {
    "official-voc-few-labels": "Official VOC",
    "uc-merced-few-labels": "UC Merced",
    "coffee-leaves-few-labels": "Coffee leaves",
}


def _of_all_studies(name: str, table: str) -> pd.DataFrame:
    return pd.concat([load(f"{study}-{name}", table) for study in STUDIES])


def _runs(name: str) -> pd.DataFrame:
    return _of_all_studies(name, "runs").set_index(["method", "split"])


def _curve(name: str, method: str) -> Reliability:
    bins = _of_all_studies(name, "reliability").set_index("method").loc[[method]]
    return Reliability(*(bins[field].to_numpy() for field in Reliability._fields))


def _maps() -> str:
    columns = {}
    for name, title in SETS.items():
        runs = _runs(name)["map"]
        cells, maps = with_spread(runs, ".3f")[_ORDER], runs.unstack("method")
        ratio = load(f"tagger-{name}", "facts")["test_per_train"].item()
        for comparison, (ours, other) in _GAINS.items():
            gains = (maps[ours] - maps[other]).to_frame()
            cells[comparison] = interval(gains.mean().item(), *across_splits(gains, ratio).iloc[0])
        columns[title] = cells
    return from_frame(pd.DataFrame(columns), "MAP")


def _few_photos() -> str:
    columns = {}
    for (name, count), runs in _of_all_studies("few-photos", "runs").groupby(
        ["source", "per_class"]
    ):
        cells = with_spread(runs.set_index(["method", "split"])["map"], ".3f")[_ORDER]
        size = pd.Series({"Total training photos": f"{runs['photos'].mean():.0f}"})
        columns[f"{SETS[name]}, {count}"] = pd.concat([size, cells])
    return from_frame(pd.DataFrame(columns), "MAP")


def _tags() -> str:
    """Precision and recall beside the tagger's estimates, from five photos a class and from all."""
    few, columns = _of_all_studies("few-photos", "runs").query("per_class == 5"), {}
    for name, title in SETS.items():
        sizes = {"5": few[few["source"] == name], "all": _of_all_studies(name, "runs")}
        for size, runs in sizes.items():
            if len(runs):
                means = runs.groupby("method").mean(numeric_only=True).map("{:.2f}".format)
                columns[f"{title}, {size}"] = {
                    f"{method}: {key}": f"{own[key]} ({own[f'stated_{key}']})"
                    for method, own in means.loc[_TAGGERS].iterrows()
                    for key in ("precision", "recall")
                }
    return from_frame(pd.DataFrame(columns), "Held out (estimated)")


def _few_labels() -> str:
    shown = ["precision", "recall", "map"]
    methods = {
        "Exemplars, in the library": "exemplars with unlabelled photos",
        "Exemplars, alone": "exemplars",
        "Evidence": "evidence",
    }
    rows = []
    for name, title in _FEW_LABELS.items():
        draws = load(name, "draws").groupby("method")
        means, spreads = draws.mean(numeric_only=True), draws.std(numeric_only=True)
        cells = means.map("{:.2f} ± ".format) + spreads.map("{:.2f}".format)
        cells["precision"] += means["stated_precision"].map(" ({:.2f})".format)
        rows += [[f"{title}: {methods[own]}", *cells.loc[own, shown]] for own in methods]
    return markdown(["Set and tagger", "Precision (among the labelled)", "Recall", "MAP"], rows)


def _lacking() -> str:
    sentences = []
    for name, title in _FEW_LABELS.items():
        lacking = load(name, "lacking")
        by_class = lacking.groupby("class")["tagged"].mean()
        sentences.append(
            f"- {title}: {lacking['tagged'].mean():.1%} on average, and {by_class.max():.1%} for "
            f"the worst class, {by_class.idxmax()}."
        )
    return "\n".join(sentences)


def _other_domains() -> str:
    runs = load("other-domains", "runs")
    runs["set"] = runs["source"] + ", " + runs["train"].astype(str)
    maps = runs.pivot_table("map", "method", "set", sort=False)
    return from_frame(maps.map("{:.3f}".format, na_action="ignore"), "MAP, by the training photos")


def _pointing() -> str:
    runs = load("pointing", "runs").replace({"source": SETS})
    shares = runs.pivot_table("accuracy", "method", "source").loc[_TAGGERS]
    shares.loc["The photo's centre"] = runs.groupby("source")["centre"].mean()
    return from_frame(shares.map("{:.1%}".format), "Peak on the object")


def _repeats() -> str:
    runs = load("repeats", "runs").itertuples()
    rows = [[row.training, f"{row.map:.3f}", f"{row.stated:.3f}"] for row in runs]
    return markdown(["Training photos", "Held-out MAP", "Estimated MAP"], rows)


def _voting_tagger() -> str:
    rows = load("voting-tagger", "rows")
    rows = rows.set_axis(pd.Index("`" + rows["model"] + "`, " + rows["features"]))
    cells = rows[["precision", "recall"]].map("{:.2f}".format).rename(columns=str.title)
    cells.insert(0, "MAP", rows["map"].map("{:.3f}".format))
    return from_frame(cells, "Model")


def _precisions() -> str:
    means = load("precisions", "runs").groupby(["source", "precision"]).mean()
    rows = []
    for source, title in ("voc2007", "VOC"), ("mirflickr", "MIRFlickr"):
        exact, fast = means.loc[source, "float32"], means.loc[source, "int8"]
        loss = f"{exact['map'] - fast['map']:.4f}".replace("-", "−")
        pairs = (f"{exact[name]:.3f}, {fast[name]:.3f}" for name in ("map", "right", "found"))
        rows.append([title, *pairs, loss])
    header = [f"{name} (float32, int8)" for name in ("MAP", "Precision", "Recall")]
    return markdown(["Set", *header, "MAP lost with int8"], rows)


def draw_reliability() -> None:
    curves = {
        f"{method}, {title}": _curve(name, method)
        for method in _TAGGERS
        for name, title in SETS.items()
        if method != "Evidence, DINOv2"  # The chart is of the default models.
    }
    reliability_curves(curves).savefig(FOLDER.parent / "reliability.png")


TABLES: Tables = {
    "tagger_maps": _maps,
    "few_photos": _few_photos,
    "few_labels": _few_labels,
    "lacking": _lacking,
    "other_domains": _other_domains,
    "pointing": _pointing,
    "tags": _tags,
    "precisions": _precisions,
    "repeats": _repeats,
    "voting_tagger": _voting_tagger,
}
