"""The tables of docs/class-to-image-results.md."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from benchmarks.dense_grid import BASELINE
from benchmarks.full_voc_claim import FIVE_CLASSES
from benchmarks.markdown import Tables, from_frame, markdown
from benchmarks.official_tables import with_interval
from benchmarks.records import load, on_hardware
from c2i.experiments.intervals import across_splits
from c2i.experiments.paper_methods import MAIN, table_1
from c2i.experiments.published import PAPER_SETS, tables_1_to_4
from c2i.experiments.table_text import interval, with_spread
from c2i.plots import paper_tables

SETS = {"msrc": "MSRC", "voc2007": "VOC", "mirflickr": "MIRFlickr"}
_PAPER_ON_FIVE = {MAIN: 0.467, "I2C": 0.247}
_PAPER_ON_FIVE_OF_ALL = {MAIN: 0.502, "I2C": 0.649}


def published(name: str) -> pd.DataFrame:
    return tables_1_to_4(PAPER_SETS[name])


def _runs(name: str, table: str = "runs") -> pd.DataFrame:
    return load(name, table).set_index(["method", "split"])


def _costs(name: str) -> pd.DataFrame:
    runs = load("costs", "runs")
    return runs[runs["source"] == name].set_index(["method", "split"])


def _sets() -> str:
    formats = {
        "images": ("Images", ".0f"),
        "classes": ("Classes", ".0f"),
        "labels_per_image": ("Labels per image", ".2f"),
        "step": ("Pixels between patches", ".0f"),
        "minutes": ("Minutes to reproduce, from an empty cache", ".0f"),
    }
    facts = [load(name, "facts").iloc[0] for name in SETS]
    rows = [
        [title, *(format(f[key], form) for f in facts)] for key, (title, form) in formats.items()
    ]
    return markdown(["", *SETS.values()], rows)


def _beside_paper(
    measure: str, methods: list[str] | None = None, runs: Callable[[str], pd.DataFrame] = _runs
) -> str:
    parts = [
        paper_tables.beside_paper(runs(name), published(name), [measure]).set_axis(
            [title, "Paper"], axis=1
        )
        for name, title in SETS.items()
    ]
    cells = pd.concat(parts, axis=1)
    return from_frame(cells.loc[methods] if methods else cells, "Method")


def _differences(pairs: list[tuple[str, str]]) -> str:
    columns = []
    for name in SETS:
        maps = _runs(name)["map"].unstack("method")
        differences = pd.DataFrame({i: maps[a] - maps[b] for i, (a, b) in enumerate(pairs)})
        bounds = across_splits(differences, load(name, "facts")["test_per_train"].item())
        columns.append([interval(differences[i].mean(), *bounds.loc[i]) for i in differences])
    rows = [[*pair, *cells] for pair, *cells in zip(pairs, *columns, strict=True)]
    return markdown(["MAP of", "Minus MAP of", *SETS.values()], rows)


def _savings() -> str:
    columns = []
    for name in SETS:
        here = paper_tables.savings(_costs(name))
        paper = published(name).loc["C2I"] / published(name).loc[MAIN]
        columns += [
            [f"{ratios[measure]:.0f}×" for measure in here.index] for ratios in (here, paper)
        ]
    header = [cell for title in SETS.values() for cell in (title, "Paper")]
    return markdown(
        ["LC2I-L1 against C2I", *header], zip(["Faster", "Smaller"], *columns, strict=True)
    )


def _settings() -> str:
    chosen = {title: paper_tables.chosen_settings(_runs(name)) for name, title in SETS.items()}
    cells = pd.DataFrame(chosen).drop("LC2I-L1-FS").map(lambda cell: cell.partition(": ")[2])
    models = table_1()
    grids = {
        name: f"`{models[name].grid.name}`: "
        + ", ".join(f"{v:g}" for v in sorted(models[name].grid.values))
        for name in cells.index
    }
    cells.insert(0, "Values tried", pd.Series(grids))
    return from_frame(cells, "Method")


def _variants() -> str:
    runs = _runs("msrc-variants")
    cells = {
        "MAP": with_spread(runs["map"], ".3f"),
        "Patches kept": with_spread(runs["kept"], ".2%"),
    }
    return from_frame(pd.DataFrame(cells), "On MSRC")


def _on_object() -> str:
    shares = load("msrc-variants", "folds")[["kept patches", "their matches", "any patch"]].mean()
    header = ["Kept patches", "Their matches in test images", "A random patch"]
    return markdown(header, [[f"{share:.0%}" for share in shares]])


def _five_classes() -> str:
    subset = load("voc2007", "per_class").set_index("method")[FIVE_CLASSES].mean(axis=1)
    whole = load("official-voc-claim", "figures").query("figure == 'MAP'").set_index("method")
    cells = {
        "Our subset": subset[whole.index].map("{:.3f}".format),
        "The paper's subset": pd.Series(_PAPER_ON_FIVE).map("{:.3f}".format),
        "All of VOC 2007": whole.apply(with_interval, axis=1),
        "All of VOC 2007, paper": pd.Series(_PAPER_ON_FIVE_OF_ALL).map("{:.3f}".format),
    }
    return from_frame(pd.DataFrame(cells).loc[whole.index], "MAP")


def _dense_grid() -> str:
    scores, rows = load("dense-grid", "scores"), []
    for (source, images, half), part in scores.groupby(["source", "images", "half"], sort=False):
        part = part.set_index("method")
        gains = part.drop(BASELINE)[["gain", "low", "high"]].to_numpy()
        title = f"{images} of {SETS[source]}, half {half + 1}"
        rows.append([title, f"{part['map'][BASELINE]:.3f}", *(interval(*gain) for gain in gains)])
    others = [f"Gain of {name}" for name in scores["method"].unique() if name != BASELINE]
    return markdown(["Images", f"MAP of {BASELINE}", *others], rows)


_ALL = list(table_1())
TABLES: Tables = {
    "patch_sets": _sets,
    "table_1": partial(_beside_paper, "map"),
    "table_2": partial(_beside_paper, "kept", [MAIN, "LC2I-L2", "C2I-DVW-FS"]),
    "table_3": lambda: on_hardware("costs", _beside_paper("seconds_per_image", runs=_costs)),
    "table_4": partial(_beside_paper, "megabytes", runs=_costs),
    "table_5": lambda: from_frame(paper_tables.sweep(_runs("msrc", "sweep")), "C"),
    "differences": partial(
        _differences,
        [
            *((MAIN, other) for other in _ALL[1:]),
            ("LC2I-L1-FS", "C2I"),
            ("C2I-DVW-FS", "C2I"),
            ("C2I", "I2C"),
            ("C2I, relative", "I2C, relative"),
        ],
    ),
    "savings": _savings,
    "settings": _settings,
    "variants": _variants,
    "on_object": _on_object,
    "five_classes": _five_classes,
    "dense_grid": _dense_grid,
}
