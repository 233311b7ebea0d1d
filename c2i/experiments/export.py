"""Tables as CSV and LaTeX files. A name stays text in both: never a formula, never a command."""

import unicodedata
from pathlib import Path

import pandas as pd

from c2i.datasets.formulas import as_cell
from c2i.runtime.files import replacing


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


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """The index becomes the first columns."""
    table = table.reset_index(allow_duplicates=True)
    for i, kind in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(kind):
            table.isetitem(i, table.iloc[:, i].map(as_cell))
    write_text(path, table.rename(columns=as_cell).to_csv(index=False, lineterminator="\n"))


def write_latex(path: Path, cells: pd.DataFrame) -> None:
    """A booktabs tabular of cells that are already formatted."""
    header, *rows = (
        " & ".join(str(cell).translate(str.maketrans(_LATEX)) for cell in line) + r" \\"
        for line in [[cells.index.name or "", *cells.columns], *cells.itertuples()]
    )
    start = rf"\begin{{tabular}}{{l{'r' * cells.shape[1]}}}"
    lines = [start, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"]
    write_text(path, "\n".join(["% Needs \\usepackage{booktabs}.", *lines, ""]))
