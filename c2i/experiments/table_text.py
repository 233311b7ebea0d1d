"""Measured figures as the text of a table's cells, and tables as LaTeX."""

import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd

from c2i.runtime.files import write_text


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


def interval(gain: float, low: float, high: float) -> str:
    """Format a difference and its interval, as in +0.012 (−0.003 to +0.027)."""
    return "{} ({} to {})".format(*(number(value, "+.3f") for value in (gain, low, high)))


def lead(gain: float, low: float, high: float) -> int:
    """Return 1 if a difference is a lead, −1 if it is a lag, and otherwise 0.

    It goes by the figures as `interval` prints them. One that shows as 0.000 is no lead.
    """
    signs = {int(np.sign(round(value, 3))) for value in np.nan_to_num([gain, low, high])}
    return signs.pop() if len(signs) == 1 else 0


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


def write_latex(path: Path, cells: pd.DataFrame) -> None:
    """Write a booktabs tabular of cells that are already formatted."""
    header, *rows = (
        " & ".join(str(cell).translate(str.maketrans(_LATEX)) for cell in line) + r" \\"
        for line in [[cells.index.name or "", *cells.columns], *cells.itertuples()]
    )
    start = rf"\begin{{tabular}}{{l{'r' * cells.shape[1]}}}"
    lines = [start, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"]
    write_text(path, "\n".join(["% Needs \\usepackage{booktabs}.", *lines, ""]))
