"""The class-to-image paper's tables, from a comparison of any methods.

`published` holds the paper's figures, which then stand beside the measured ones. It is None for
photos that the paper did not use.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from c2i.experiments import Comparison
from c2i.experiments.paper_methods import MAIN
from c2i.experiments.published import table_5
from c2i.experiments.table_text import (
    chosen_settings,
    interval,
    lead,
    number,
    with_spread,
    write_latex,
)
from c2i.plots.figure import Figure
from c2i.runtime.formulas import write_csv

__all__ = ["accuracy", "beside_paper", "chosen_settings", "export", "savings", "standings", "sweep"]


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
    runs: pd.DataFrame, published: pd.DataFrame | None, measures: list[str], index: str = "Method"
) -> pd.DataFrame:
    """Format each measure as its mean ± standard deviation over splits, beside the paper's."""
    columns = {}
    for measure in measures:
        title, form, scale = MEASURES[measure]
        columns[title] = with_spread(scale * runs[measure], form)
        if published is not None:
            paper = scale * published[measure].reindex(columns[title].index)
            heading = "Paper" if len(measures) == 1 else f"{title.split()[0]}, paper"
            columns[heading] = paper.apply(number, form=form)
    return pd.DataFrame(columns).rename_axis(index)


def baseline_of(result: Comparison) -> str:
    """Return the method from which differences are measured: LC2I-L1, or else the first."""
    methods = result.summary.index
    return MAIN if MAIN in methods else methods[0]


def accuracy(result: Comparison, published: pd.DataFrame | None) -> pd.DataFrame:
    """Format Table 1: each method's MAP, and its paired difference from LC2I-L1."""
    cells, baseline = beside_paper(result.runs, published, ["map"]), baseline_of(result)
    gains = {name: interval(*row) for name, *row in result.gains(baseline).itertuples()}
    cells[f"Gain over {baseline} (95%)"] = [gains.get(name, "") for name in cells.index]
    return cells


def sweep(runs: pd.DataFrame, *, with_paper: bool = True) -> pd.DataFrame:
    """Format Table 5: MAP and sparsity for each C. The paper's figures are those for MSRC."""
    return beside_paper(runs, table_5() if with_paper else None, ["map", "kept"], "C")


def standings(result: Comparison) -> list[str]:
    """Return sentences on which methods LC2I-L1 beats, loses to, or neither."""
    baseline = baseline_of(result)
    gains = result.gains(baseline)
    leads = np.array([lead(*row) for row in gains.to_numpy()])
    ahead, behind = leads > 0, leads < 0
    verdicts = {
        "beats": behind,
        "is not measurably different from": ~ahead & ~behind,
        "loses to": ahead,
    }
    return [
        f"{baseline} {verdict}: {'; '.join(map(str, gains.index[rows]))}."
        for verdict, rows in verdicts.items()
        if rows.any()
    ]


def savings(runs: pd.DataFrame) -> pd.Series:
    """Return how many times faster and smaller LC2I-L1 is than C2I."""
    means = runs[["seconds_per_image", "megabytes"]].groupby("method", sort=False).mean()
    return means.loc["C2I"] / means.loc[MAIN]


def export(
    folder: Path,
    result: Comparison,
    published: pd.DataFrame | None,
    swept: Comparison | None,
    figures: Mapping[str, Figure],
    *,
    sweep_with_paper: bool = True,
) -> None:
    """Write each table as numbers in CSV and typeset in LaTeX, and each figure as PDF and SVG."""
    for number_in_paper, measure in enumerate(MEASURES, 1):
        if measure not in result.runs:  # Time and memory are measured only on request.
            continue
        numbers = _numbers(result.runs, published, [measure])
        cells = beside_paper(result.runs, published, [measure])
        if measure == "map":
            numbers = numbers.join(result.gains(baseline_of(result)))
            cells = accuracy(result, published)
        write_csv(folder / f"table-{number_in_paper}.csv", result.basis.beside(numbers))
        write_latex(folder / f"table-{number_in_paper}.tex", cells, result.basis.caption)
    if swept is not None:
        numbers = _numbers(swept.runs, table_5() if sweep_with_paper else None, ["map", "kept"])
        write_csv(folder / "table-5.csv", swept.basis.beside(numbers.rename_axis("C")))
        cells = sweep(swept.runs, with_paper=sweep_with_paper)
        write_latex(folder / "table-5.tex", cells, swept.basis.caption)
    for name, figure in figures.items():
        for kind in "pdf", "svg":
            figure.save(folder / f"{name}.{kind}")


def _numbers(
    runs: pd.DataFrame, published: pd.DataFrame | None, measures: list[str]
) -> pd.DataFrame:
    by_method = runs[measures].groupby("method", sort=False)
    numbers = by_method.mean().join(by_method.std().add_suffix("_sd"))
    if published is None:
        return numbers
    return numbers.join(published[measures].add_suffix("_paper"))
