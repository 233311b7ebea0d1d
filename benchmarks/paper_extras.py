"""The tables of the papers' experiments that go beyond the claims, each on one data set."""

import pandas as pd

from benchmarks.markdown import Tables, from_frame, markdown
from benchmarks.official_tables import with_interval
from benchmarks.records import load
from c2i.experiments.paper_methods import MAIN
from c2i.experiments.table_text import interval, with_spread
from c2i.plots import paper_tables

_PAPER_ON_FIVE_OF_ALL = {MAIN: 0.502, "I2C": 0.649}


def _runs(name: str) -> pd.DataFrame:
    return load(name, "runs").set_index(["method", "split"])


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
    whole = load("official-voc-claim", "figures").query("figure == 'MAP'").set_index("method")
    cells = {
        "All of VOC 2007": whole.apply(with_interval, axis=1),
        "The paper": pd.Series(_PAPER_ON_FIVE_OF_ALL).map("{:.3f}".format),
    }
    return from_frame(pd.DataFrame(cells).loc[whole.index], "MAP")


def _corel_words() -> str:
    rows = [
        [
            f"DINOv2-{row.network}",
            row.method,
            *(f"{value:.3f}" for value in (row.precision, row.recall)),
            f"{row.f1:.3f} ({row.f1_low:.3f}–{row.f1_high:.3f})",
            f"{row.n_plus:.0f}",
            "" if pd.isna(row.gain) else interval(row.gain, row.low, row.high),
        ]
        for row in load("corel5k-words", "test").itertuples()
    ]
    header = ["Features", "Method", "Precision", "Recall", "F1", "N+", "Difference from Euclidean"]
    return markdown(header, rows)


TABLES: Tables = {
    "table_5": lambda: from_frame(paper_tables.sweep(_runs("msrc-table-5")), "C"),
    "variants": _variants,
    "on_object": _on_object,
    "five_classes": _five_classes,
    "corel_words": _corel_words,
}
