"""The tables and the chart of docs/tagger-results.md."""

import pandas as pd

from benchmarks.markdown import Tables, from_frame, markdown
from benchmarks.patch_tables import SETS
from benchmarks.records import FOLDER, load
from benchmarks.tagger_study import BASELINES, TAGGERS
from c2i.experiments.cells import interval, number, with_spread
from c2i.experiments.intervals import across_splits
from c2i.plots.tagger_plots import reliability_curves
from c2i_core.scoring import Reliability

_PAIRS = list(zip(TAGGERS.values(), BASELINES, strict=True))
_ORDER = [method for pair in _PAIRS for method in pair]
_TAGS = {
    "precision": "Precision",
    "stated_precision": "Stated precision",
    "recall": "Recall",
    "stated_recall": "Stated recall",
}


def _runs(name: str) -> pd.DataFrame:
    return load(f"tagger-{name}", "runs").set_index(["method", "split"])


def _taggers() -> list[tuple[str, str, str, pd.DataFrame]]:
    """Each set's name and title with each tagger's name and runs."""
    return [
        (name, title, method, _runs(name).loc[[method]])
        for method in TAGGERS.values()
        for name, title in SETS.items()
    ]


def _curve(name: str, method: str) -> Reliability:
    bins = load(f"tagger-{name}", "reliability").set_index("method").loc[[method]]
    return Reliability(*(bins[field].to_numpy() for field in Reliability._fields))


def _maps() -> str:
    columns = {}
    for name, title in SETS.items():
        cells, maps = with_spread(_runs(name)["map"], ".3f"), _runs(name)["map"].unstack("method")
        ratio = load(f"tagger-{name}", "facts")["test_per_train"].item()
        column: dict[str, str] = {}
        for ours, baseline in _PAIRS:
            gains = (maps[ours] - maps[baseline]).to_frame()
            gain = interval(gains.mean().item(), *across_splits(gains, ratio).iloc[0])
            wins = f"ahead in {(gains > 0).sum().item()} of {len(gains)}"
            column |= {ours: cells[ours], baseline: cells[baseline]}
            column[f"*Gain on {ours.partition(', ')[2]}*"] = f"{gain}, {wins}"
        columns[title] = column
    return from_frame(pd.DataFrame(columns), "MAP")


def _untouched() -> str:
    first = {SETS[name]: _runs(name)["map"].xs(0, level="split") for name in ("msrc", "voc2007")}
    return from_frame(
        pd.DataFrame(first).loc[_ORDER].map("{:.3f}".format), "MAP on the first split"
    )


def _headline() -> str:
    means = {title: _runs(name)["map"].groupby("method").mean() for name, title in SETS.items()}
    return from_frame(pd.DataFrame(means).loc[_ORDER].map("{:.3f}".format), "MAP")


def _few_photos() -> str:
    columns = {}
    for (name, count), runs in load("few-photos", "runs").groupby(["source", "per_class"]):
        cells = with_spread(runs.set_index(["method", "split"])["map"], ".3f")[_ORDER]
        size = pd.Series({"Training photos in all": f"{runs['photos'].mean():.0f}"})
        columns[f"{SETS[name]}, {count}"] = pd.concat([size, cells])
    return from_frame(pd.DataFrame(columns), "MAP")


def _few_photos_tags() -> str:
    keys = ["method", "source", "per_class"]
    means = load("few-photos", "runs").dropna().groupby(keys, sort=False)[list(_TAGS)].mean()
    rows = [
        [method, SETS[name], count, *map("{:.2f}".format, figures)]
        for method in TAGGERS.values()
        for (name, count), *figures in means.loc[method].itertuples()
    ]
    return markdown(["Tagger", "Set", "Photos per class", *_TAGS.values()], rows)


def _few_labels() -> str:
    draws = load("few-labels", "draws")
    titles = {
        "train_share": "Share of the training photos that have a class",
        "library_share": "Share of the library that has it",
        "stated_precision": "Stated precision",
        "stated_low": "Lower end of its 95% interval",
        "precision": "Precision in the library, as a mean over classes",
        "right_tags": "The same over all tags",
        "recall": "Recall in the library",
        "map": "MAP",
    }
    rows = [
        [title, f"{draws[key].mean():.2f} ± {draws[key].std():.2f}"]
        for key, title in titles.items()
    ]
    return markdown(["", f"Over {len(draws)} draws"], rows)


def _per_tagger(columns: dict[str, tuple[str, str]]) -> str:
    """`columns` gives the measure and the format under each heading."""
    rows = [
        [method, title, *(with_spread(runs[key], form).item() for key, form in columns.values())]
        for _, title, method, runs in _taggers()
        if runs[[key for key, _ in columns.values()]].notna().all(axis=None)
    ]
    return markdown(["Tagger", "Set", *columns], rows)


def _calibration() -> str:
    rows = []
    for name, title, method, runs in _taggers():
        curve = _curve(name, method)
        likely = Reliability(*(values[curve.predicted >= 0.1] for values in curve))
        figures = curve.error, likely.error, runs["brier"].mean(), runs["base_brier"].mean()
        rows.append([method, title, *(number(value, ".3f") for value in figures)])
    header = ["Calibration error", "The same from p = 0.1 up", "Brier score", "Of the base rates"]
    return markdown(["Tagger", "Set", *header], rows)


def _repeats() -> str:
    runs = load("repeats", "runs").itertuples()
    rows = [[row.training, f"{row.map:.3f}", f"{row.stated:.3f}"] for row in runs]
    return markdown(["Training photos", "Held-out MAP", "MAP that the tagger states"], rows)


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
    return markdown(["float32, int8", "MAP", "Precision", "Recall", "MAP lost"], rows)


def draw_reliability() -> None:
    curves = {
        f"{method.partition(', ')[2]}, {title}": _curve(name, method)
        for name, title, method, _ in _taggers()
    }
    reliability_curves(curves).savefig(FOLDER.parent / "reliability.png")


TABLES: Tables = {
    "headline_tagger": _headline,
    "tagger_maps": _maps,
    "untouched": _untouched,
    "few_photos": _few_photos,
    "few_photos_tags": _few_photos_tags,
    "few_labels": _few_labels,
    "pointing": lambda: _per_tagger(
        {"Peak on the object": ("peak", ".1%"), "The photo's centre": ("centre", ".1%")}
    ),
    "calibration": _calibration,
    "tags": lambda: _per_tagger({title: (key, ".2f") for key, title in _TAGS.items()}),
    "kept": lambda: _per_tagger({"Patches kept per class": ("kept", ".0f")}),
    "precisions": _precisions,
    "repeats": _repeats,
    "voting_tagger": _voting_tagger,
}
