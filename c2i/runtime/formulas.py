"""Keeping a spreadsheet from running a name as a formula."""

from pathlib import Path

import pandas as pd

from c2i.runtime.files import write_text

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_cell(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{value}" if isinstance(value, str) and _needs_guard(value) else value


def from_cell(text: str) -> str:
    """The reverse of `as_cell`."""
    return text[1:] if text.startswith("'") and _needs_guard(text) else text


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write a table whose names stay text. The index becomes the first columns."""
    table = table.reset_index(allow_duplicates=True)
    for i, kind in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(kind):
            table.isetitem(i, table.iloc[:, i].map(as_cell))
    write_text(path, table.rename(columns=as_cell).to_csv(index=False, lineterminator="\n"))


def _needs_guard(text: str) -> bool:
    return text.lstrip("'").startswith(_FORMULA_STARTS)
