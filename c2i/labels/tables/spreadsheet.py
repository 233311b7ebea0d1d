"""An Excel workbook's cells, as the text that they show."""

import re
import warnings
import zipfile
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import Any

from c2i.datasets.limits import check_label_file
from c2i.labels.tables.csv_file import Row, tidy_cells

UNCALCULATED = "\0"  # Stands for a formula whose result is not stored. No cell can hold it.
_MEMORY_PER_BYTE = 20  # openpyxl's, for a byte of unpacked XML.


def is_workbook(path: Path) -> bool:
    """Whether the file is a zip archive, as xlsx is, whatever its suffix."""
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def read_sheets(path: Path) -> dict[str, list[Row]]:
    """The non-empty rows of each sheet that is not hidden."""
    values, formulas = (_load_workbook(path, data_only=choice) for choice in (True, False))
    return {
        sheet.title: _rows(sheet, formulas[sheet.title])
        for sheet in values.worksheets
        if sheet.sheet_state == "visible"
    }


def _load_workbook(path: Path, *, data_only: bool) -> Any:
    import openpyxl  # It is slow to load, and most folders have no workbook.

    unreadable = f"{path.name} is damaged, or not an xlsx workbook: save the table as xlsx or CSV"
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(m.file_size for m in archive.infolist() if "/media/" not in m.filename)
    except (zipfile.BadZipFile, NotImplementedError) as error:
        raise ValueError(unreadable) from error
    check_label_file(path, _MEMORY_PER_BYTE, "Save the table as CSV.", size)
    try:
        # It warns of styles and extensions that it would lose on saving.
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            return openpyxl.load_workbook(file, data_only=data_only, keep_links=False)
    except Exception as error:  # It passes on whatever its parsers raise.
        raise ValueError(unreadable) from error


def _rows(sheet: Any, formulas: Any) -> list[Row]:
    texts: dict[int, dict[int, str]] = defaultdict(dict)
    # The public iterators would create every cell up to the furthest formatted one.
    for (line, column), cell in sheet._cells.items():  # noqa: SLF001
        if cell.value is not None:
            texts[line][column] = _as_displayed(cell.value, cell.number_format)
        elif cell.data_type == "n" and formulas.cell(line, column).data_type == "f":
            texts[line][column] = UNCALCULATED
    for merged in sheet.merged_cells.ranges:  # One name may stand beside several rows of tags.
        if text := texts.get(merged.min_row, {}).get(merged.min_col):
            for line in texts.keys() & range(merged.min_row, merged.max_row + 1):
                texts[line][merged.min_col] = text
    rows = (
        Row(line, tidy_cells([cells.get(column + 1, "") for column in range(max(cells))]))
        for line, cells in sorted(texts.items())
    )
    return [row for row in rows if row.cells]


def _as_displayed(value: object, number_format: str) -> str:
    if isinstance(value, float | int) and not isinstance(value, bool) and value % 1 == 0:
        digits = len(number_format) if re.fullmatch("0+", number_format) else 1
        return f"{int(value):0{digits}}"  # The format 000 shows 1 as 001.
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)
