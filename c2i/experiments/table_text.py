"""Measured figures as the text of a table's cells, what they are of, and tables as LaTeX."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from c2i.runtime.files import write_text


class Basis(NamedTuple):
    """The names of the data and of the features on which figures were measured, if known."""

    source: str | None = None
    features: str | None = None

    @property
    def caption(self) -> str:
        names = {"Data": self.source, "Features": self.features}
        return " ".join(f"{title}: {name}." for title, name in names.items() if name)

    def beside(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the table with a last column for each name."""
        return table.assign(**{key: name for key, name in self._asdict().items() if name})


def number(value: float, form: str) -> str:
    """Format a figure. `form` is a format specification, or "sig" for three significant digits."""
    if np.isnan(value):
        return ""
    if form == "sig":
        return np.format_float_positional(value, 3, unique=False, fractional=False).rstrip(".")
    return format(value, form).replace("-", "−")


def with_spread(runs: pd.Series, form: str) -> pd.Series:
    """From a value per (method, split): each method's mean ± standard deviation."""

    def cell(values: pd.Series) -> str:
        mean = number(values.mean(), form)
        if not values.std() > 0:
            return mean
        decimals = f".{len(mean.partition('.')[2])}f"
        return f"{mean} ± {number(values.std(), decimals if form == 'sig' else form)}"

    return runs.groupby("method", sort=False).apply(cell)


def mean_and_spread(rows: pd.DataFrame, measure: str) -> pd.Series:
    """Format a column of means, each with any standard deviation from the column `MEASURE_sd`."""
    spread = rows[f"{measure}_sd"].astype(float).map(lambda sd: f" ± {sd:.3f}" if sd > 0 else "")
    return rows[measure].map("{:.3f}".format) + spread


def interval(gain: float, low: float, high: float) -> str:
    """Format a difference and its interval, as in +0.012 (−0.003 to +0.027)."""
    return "{} ({} to {})".format(*(number(value, "+.3f") for value in (gain, low, high)))


def lead(gain: float, low: float, high: float) -> int:
    """Return 1 if a difference is a lead, −1 if it is a lag, and otherwise 0.

    It goes by the figures as `interval` prints them. One that shows as 0.000 is no lead.
    """
    signs = {int(np.sign(round(value, 3))) for value in np.nan_to_num([gain, low, high])}
    return signs.pop() if len(signs) == 1 else 0


ANNOTATION_MEASURES = {"f1": "F1", "precision": "precision", "recall": "recall", "map": "MAP"}


def significant_differences(
    names: list[str], gains: Callable[[str, str], pd.DataFrame]
) -> list[str]:
    """Return a sentence for each measure and annotator that beats any other in it.

    `gains` takes a baseline and a measure, and returns the others' gains with their intervals.
    """
    beaten = defaultdict(list)
    for (measure, title), baseline in product(ANNOTATION_MEASURES.items(), names):
        for name, *row in gains(baseline, measure).itertuples():
            if lead(*row) > 0:
                beaten[title, name].append(f"“{baseline}” by {interval(*row)}")
    return [
        f"In {title}, “{name}” beats {'; '.join(own)}." for (title, name), own in beaten.items()
    ]


def chosen_settings(runs: pd.DataFrame) -> pd.Series:
    """Return each tuned method's chosen settings, and on how many splits each was chosen."""
    settings = runs.loc[runs["setting"] != "", "setting"]
    tallies = {name: _tally(own) for name, own in settings.groupby("method", sort=False)}
    return pd.Series(tallies, name="setting", dtype=object).rename_axis("method")


def _tally(settings: pd.Series) -> str:
    """Count settings such as "C=0.1". If they differ in just one number, name it only once."""
    names, _, values = (column for _, column in settings.str.partition("=").items())
    numbers = pd.to_numeric(values, errors="coerce")
    if names.nunique() == 1 and numbers.notna().all():
        counts = numbers.value_counts().sort_index()
        return f"{names.iloc[0]}: " + ", ".join(f"{value:g} ({n}×)" for value, n in counts.items())
    return "; ".join(f"{setting} ({n}×)" for setting, n in Counter(settings).most_common())


def _greek(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    return rf"$\{name.title() if letter.isupper() else name}$"


_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " ", "\r": " "},
    **{"[": "{[}", "]": "{]}", "*": "{*}"},  # Starting a row, these would be read as options.
    **{"±": r"$\pm$", "−": "$-$", "×": r"$\times$", "–": "--"},
    **{"≤": r"$\leq$", "≥": r"$\geq$", "≈": r"$\approx$"},
    **{letter: _greek(letter) for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"},
}


def write_latex(path: Path, cells: pd.DataFrame, caption: str = "") -> None:
    """Write a booktabs tabular of cells that are already formatted, with a caption below."""
    escapes = str.maketrans(_LATEX)
    header, *rows = (
        " & ".join(str(cell).translate(escapes) for cell in line) + r" \\"
        for line in [[cells.index.name or "", *cells.columns], *cells.itertuples()]
    )
    start = rf"\begin{{tabular}}{{l{'r' * cells.shape[1]}}}"
    lines = [start, r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    if caption:
        note = caption.translate(escapes)
        lines.append(rf"\multicolumn{{{1 + cells.shape[1]}}}{{l}}{{\footnotesize {note}}} \\")
    write_text(path, "\n".join(["% Needs \\usepackage{booktabs}.", *lines, r"\end{tabular}", ""]))
