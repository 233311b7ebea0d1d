"""The class-to-image paper's tables, with measured figures beside the published ones."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import matplotlib
import pandas as pd

from c2i.experiments import Comparison
from c2i.experiments.cells import interval, number, with_spread
from c2i.experiments.export import write_csv, write_latex
from c2i.experiments.paper_methods import MAIN
from c2i.experiments.published import table_5
from c2i.plots.figure import Figure


class Measure(NamedTuple):
    title: str
    form: str
    scale: float = 1


# The columns of `Comparison.runs` behind Tables 1 to 4.
MEASURES = {
    "map": Measure("MAP", ".3f"),
    "kept": Measure("Patches kept", ".2%"),
    "seconds_per_image": Measure("Milliseconds per image", "sig", 1000),
    "megabytes": Measure("Megabytes", "sig"),
}


def beside_paper(
    runs: pd.DataFrame, published: pd.DataFrame, measures: list[str], index: str = "Method"
) -> pd.DataFrame:
    """Two columns of text for each measure: the mean ± its spread over splits, and the paper's."""
    columns = {}
    for measure in measures:
        title, form, scale = MEASURES[measure]
        columns[title] = with_spread(scale * runs[measure], form)
        paper = scale * published[measure].reindex(columns[title].index)
        heading = "Paper" if len(measures) == 1 else f"{title.split()[0]}, paper"
        columns[heading] = paper.apply(number, form=form)
    return pd.DataFrame(columns).rename_axis(index)


def accuracy(result: Comparison, published: pd.DataFrame) -> pd.DataFrame:
    """Table 1, with each method's paired difference from LC2I-L1."""
    cells = beside_paper(result.runs, published, ["map"])
    gains = {name: interval(*row) for name, *row in result.gains(MAIN).itertuples()}
    return cells.assign(**{f"Gain over {MAIN} (95%)": pd.Series(gains)}).fillna("")


def sweep(runs: pd.DataFrame) -> pd.DataFrame:
    return beside_paper(runs, table_5(), ["map", "kept"], "C")


def chosen_settings(runs: pd.DataFrame) -> pd.Series:
    """For each tuned method, the values that its inner folds chose, and on how many splits."""

    def tally(settings: pd.Series) -> str:
        name = settings.iloc[0].partition("=")[0]
        counts = settings.str.partition("=")[2].astype(float).value_counts().sort_index()
        return f"{name}: " + ", ".join(f"{value:g} ({n}×)" for value, n in counts.items())

    return runs.loc[runs["setting"] != "", "setting"].groupby("method", sort=False).apply(tally)


def standings(result: Comparison) -> list[str]:
    gains = result.gains(MAIN)
    ahead, behind = gains["low"] > 0, gains["high"] < 0
    verdicts = {"beats": behind, "cannot be told from": ~ahead & ~behind, "loses to": ahead}
    return [
        f"{MAIN} {verdict}: {'; '.join(gains.index[rows])}."
        for verdict, rows in verdicts.items()
        if rows.any()
    ]


def savings(runs: pd.DataFrame) -> pd.Series:
    """How many times faster and smaller LC2I-L1 is than C2I."""
    means = runs[["seconds_per_image", "megabytes"]].groupby("method").mean()
    return means.loc["C2I"] / means.loc[MAIN]


def export(
    folder: Path,
    result: Comparison,
    published: pd.DataFrame,
    swept: Comparison | None,
    figures: Mapping[str, Figure],
) -> None:
    """Each table as numbers in CSV and as typeset in LaTeX, and each figure as PDF and SVG."""
    for number_in_paper, measure in enumerate(MEASURES, 1):
        numbers = _numbers(result.runs, published, [measure])
        cells = beside_paper(result.runs, published, [measure])
        if measure == "map":
            numbers, cells = numbers.join(result.gains(MAIN)), accuracy(result, published)
        write_csv(folder / f"table-{number_in_paper}.csv", numbers)
        write_latex(folder / f"table-{number_in_paper}.tex", cells)
    if swept:
        write_csv(
            folder / "table-5.csv",
            _numbers(swept.runs, table_5(), ["map", "kept"]).rename_axis("C"),
        )
        write_latex(folder / "table-5.tex", sweep(swept.runs))
    # Publishers refuse matplotlib's default of Type 3 fonts.
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        for name, figure in figures.items():
            for kind in "pdf", "svg":
                figure.save(folder / f"{name}.{kind}")


def _numbers(runs: pd.DataFrame, published: pd.DataFrame, measures: list[str]) -> pd.DataFrame:
    by_method = runs[measures].groupby("method", sort=False)
    spreads, paper = by_method.std().add_suffix("_sd"), published[measures].add_suffix("_paper")
    return by_method.mean().join(spreads).join(paper)
