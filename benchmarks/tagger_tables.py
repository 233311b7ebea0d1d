"""The tables and the chart of docs/tagger-results.md."""

import pandas as pd

from benchmarks.markdown import Tables, from_frame, markdown
from benchmarks.records import FOLDER, load
from benchmarks.tagger_study import SETS, STUDIES, TAGGERS
from c2i.experiments.intervals import across_splits
from c2i.experiments.table_text import interval, number, with_spread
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
    "Exemplars against the patch probe": ("Exemplars, DINOv2", "Patch probe, DINOv2"),
    "Exemplars against evidence": ("Exemplars, DINOv2", "Evidence, DINOv2"),
    "Evidence against the logistic probe": ("Evidence, DINOv2", "Logistic probe, DINOv2"),
    "Evidence against the bag of words": ("Evidence, classic", "Bag of words, classic"),
}
_FEW_LABELS = {
    "official-voc-few-labels": "Official VOC",
    "uc-merced-few-labels": "UC Merced",
    "coffee-leaves-few-labels": "Coffee leaves",
}
_TAGS = {
    "precision": "Precision",
    "stated_precision": "Estimated precision",
    "recall": "Recall",
    "stated_recall": "Estimated recall",
}


def _of_all_studies(name: str, table: str) -> pd.DataFrame:
    return pd.concat([load(f"{study}-{name}", table) for study in STUDIES])


def _runs(name: str) -> pd.DataFrame:
    return _of_all_studies(name, "runs").set_index(["method", "split"])


def _taggers() -> list[tuple[str, str, str, pd.DataFrame]]:
    """Each set's name and title with each tagger's name and runs."""
    return [
        (name, title, method, _runs(name).loc[[method]])
        for method in _TAGGERS
        for name, title in SETS.items()
    ]


def _curve(name: str, method: str) -> Reliability:
    bins = _of_all_studies(name, "reliability").set_index("method").loc[[method]]
    return Reliability(*(bins[field].to_numpy() for field in Reliability._fields))


def _maps() -> str:
    columns = {title: with_spread(_runs(name)["map"], ".3f") for name, title in SETS.items()}
    return from_frame(pd.DataFrame(columns).loc[_ORDER], "MAP")


def _gains() -> str:
    columns: dict[str, dict[str, str]] = {title: {} for title in SETS.values()}
    for name, title in SETS.items():
        maps = _runs(name)["map"].unstack("method")
        ratio = load(f"tagger-{name}", "facts")["test_per_train"].item()
        for comparison, (ours, other) in _GAINS.items():
            gains = (maps[ours] - maps[other]).to_frame()
            gain = interval(gains.mean().item(), *across_splits(gains, ratio).iloc[0])
            columns[title][comparison] = (
                f"{gain}, ahead in {(gains > 0).sum().item()} of {len(gains)} splits"
            )
    return from_frame(pd.DataFrame(columns), "Gain in MAP")


def _untouched() -> str:
    first = {SETS[name]: _runs(name)["map"].xs(0, level="split") for name in ("msrc", "voc2007")}
    return from_frame(
        pd.DataFrame(first).loc[_ORDER].map("{:.3f}".format), "MAP on the first split"
    )


def _few_photos() -> str:
    columns = {}
    for (name, count), runs in _of_all_studies("few-photos", "runs").groupby(
        ["source", "per_class"]
    ):
        cells = with_spread(runs.set_index(["method", "split"])["map"], ".3f")[_ORDER]
        size = pd.Series({"Total training photos": f"{runs['photos'].mean():.0f}"})
        columns[f"{SETS[name]}, {count}"] = pd.concat([size, cells])
    return from_frame(pd.DataFrame(columns), "MAP")


def _few_photos_tags() -> str:
    keys = ["method", "source", "per_class"]
    runs = _of_all_studies("few-photos", "runs").dropna()
    means = runs.groupby(keys, sort=False)[list(_TAGS)].mean()
    rows = [
        [method, SETS[name], count, *map("{:.2f}".format, figures)]
        for method in _TAGGERS
        for (name, count), *figures in means.loc[method].itertuples()
    ]
    return markdown(["Tagger", "Set", "Photos per class", *_TAGS.values()], rows)


def _few_labels() -> str:
    titles = {
        "precision": "Precision",
        "recall": "Recall",
        "map": "MAP",
        "stated_precision": "Precision among the labelled photos",
    }
    methods = {
        "Exemplars, in the library": "Exemplars, with unlabelled photos",
        "Exemplars, alone": "Exemplars, labelled photos only",
        "Evidence": "Evidence, labelled photos only",
    }
    rows = []
    for name, title in _FEW_LABELS.items():
        draws = load(name, "draws").groupby("method")[list(titles)]
        cells = draws.mean().map("{:.2f} ± ".format) + draws.std().map("{:.2f}".format)
        rows += [[title, methods[method], *cells.loc[method]] for method in methods]
    return markdown(["Set", "Tagger", *titles.values()], rows)


def _lacking() -> str:
    rows = []
    for name, title in _FEW_LABELS.items():
        draws, lacking = load(name, "draws"), load(name, "lacking")
        worst = lacking.groupby("class")["tagged"].mean().nlargest(3)
        rows.append(
            [
                title,
                len(draws) // draws["method"].nunique(),
                *map("{:.0%}".format, draws[["train_share", "library_share"]].mean()),
                f"{lacking['tagged'].mean():.2%}",
                ", ".join(f"{label} {share:.1%}" for label, share in worst.items()),
            ]
        )
    shares = ["A class's share of the labelled photos", "Of the library"]
    return markdown(["Set", "Draws", *shares, "Tagged where it is lacking", "Most of all"], rows)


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


def _per_tagger(columns: dict[str, tuple[str, str]]) -> str:
    """`columns` gives the measure and the format under each heading."""
    rows = [
        [method, title, *(with_spread(runs[key], form).item() for key, form in columns.values())]
        for _, title, method, runs in _taggers()
    ]
    return markdown(["Tagger", "Set", *columns], rows)


def _calibration() -> str:
    rows = []
    for name, title, method, runs in _taggers():
        curve = _curve(name, method)
        likely = Reliability(*(values[curve.predicted >= 0.1] for values in curve))
        figures = curve.error, likely.error, runs["brier"].mean(), runs["base_brier"].mean()
        rows.append([method, title, *(number(value, ".3f") for value in figures)])
    header = ["Calibration error", "Error for p ≥ 0.1", "Brier score", "Baseline Brier score"]
    return markdown(["Tagger", "Set", *header], rows)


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
        for name, title, method, _ in _taggers()
        if method != "Evidence, DINOv2"  # The chart is of the default models.
    }
    reliability_curves(curves).savefig(FOLDER.parent / "reliability.png")


TABLES: Tables = {
    "tagger_maps": _maps,
    "tagger_gains": _gains,
    "untouched": _untouched,
    "few_photos": _few_photos,
    "few_photos_tags": _few_photos_tags,
    "few_labels": _few_labels,
    "lacking": _lacking,
    "other_domains": _other_domains,
    "pointing": _pointing,
    "calibration": _calibration,
    "tags": lambda: _per_tagger({title: (key, ".2f") for key, title in _TAGS.items()}),
    "kept": lambda: _per_tagger({"Patches kept per class": ("kept", ".0f")}),
    "precisions": _precisions,
    "repeats": _repeats,
    "voting_tagger": _voting_tagger,
}
