"""A label table's first step: from a file or a DataFrame to a header and rows of text."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from c2i.labels.choices import Choices, option
from c2i.labels.tables.cells import cell_meaning, column_role
from c2i.photos.names import NameLookup, has_image_suffix
from c2i.runtime.formulas import from_cell
from c2i.runtime.limits import check_label_file
from c2i.runtime.text import read_text_file
from c2i.runtime.wording import listed, remark

_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 1000
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\ufeff\u202a"))  # Windows copies a path with the last.
_MOST_COLUMNS_NAMED = 20
_ROWS_COMPARED = 1000
_MEMORY_PER_BYTE = 20
_SMALL_BYTES = 2_000_000

_UNCALCULATED = "\0"  # Stands for a formula whose result is not stored. No cell can hold it.
_MEMORY_PER_WORKBOOK_BYTE = 20  # openpyxl's, for a byte of unpacked XML.


@dataclass(frozen=True)
class Row:
    """A row's cells, and its line in the file. A cell beyond its end is blank."""

    line: int
    cells: list[str]  # Stripped, and without the empty cells at the end.
    typed: tuple[str, ...] = ()  # The cells as they are in the file, if those were asked for.
    delimiter: str = ","

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass
class Sheet:
    """A table's header and the rows below it. `name` is what messages call it."""

    name: str
    header: Row
    rows: list[Row]
    problems: list[str]

    @property
    def columns(self) -> range:
        return range(len(self.header.cells))

    def error(self, row: Row, cause: str) -> ValueError:
        return ValueError(f"{self.name}, line {row.line}: {cause}")

    def find_column(self, name: str) -> int | None:
        """Return the first column with this heading, in any letter case."""
        wanted = " ".join(name.split()).casefold()
        found = (i for i in self.columns if " ".join(self.header[i].split()).casefold() == wanted)
        return next(found, None) if wanted else None

    def column_called(self, name: str, purpose: str) -> int:
        """Return the column that the user named. `purpose` completes the error message."""
        if (column := self.find_column(str(name))) is None:
            raise ValueError(
                f"{self.name} has no column {name!r} {purpose}. "
                f"Its columns are: {listed(filter(None, self.header.cells), _MOST_COLUMNS_NAMED)}"
            )
        return column

    def filled(self, column: int) -> list[str]:
        """Return a column's cells that are not blank."""
        return [row[column] for row in self.rows if row[column]]


def find_table(path: Path, photos: NameLookup, choices: Choices) -> Sheet:
    """Read the label table in a CSV, xlsx or JSON Lines file, without the title rows above it."""
    check_label_file(path, _MEMORY_PER_BYTE, "List tags, in place of a column per class.")
    if path.suffix.lower() == ".jsonl":
        return _read_json_lines(path)

    def is_in_table(cells: list[str]) -> bool:
        return _is_header(cells, choices) or (len(cells) > 1 and _names_a_photo(cells, photos))

    if _is_workbook(path):
        name, rows, problems = _read_workbook(path, photos, is_in_table)
    else:
        name, file = path.name, read_text_file(path)
        read, problems = partial(read_rows, file.text, name, with_titles=True), file.problems
        rows = read(is_in_table) or read(lambda cells: len(cells) > 1)
    rows = [Row(row.line, list(map(from_cell, row.cells))) for row in rows]
    if (sheet := _with_header(name, rows, problems, photos, choices)) is None:
        raise ValueError(
            f"{path.name} has no header with a column called image, file or path, "
            "beside a column called tags or a column per class"
        )
    for row in sheet.header, *sheet.rows:
        if _UNCALCULATED in row.cells:
            cause = "a formula has no stored result. Open the workbook in a spreadsheet and save it"
            raise sheet.error(row, cause)
    return sheet


def small_table(path: Path) -> list[list[str]]:
    """Return the cells of a small table, whatever its header. A large or faulty one has none."""
    if path.stat().st_size > _SMALL_BYTES or path.suffix.lower() == ".jsonl":
        return []
    try:
        if _is_workbook(path):
            return [row.cells for row in next(iter(_visible_sheets(path).values()), [])]
        read = partial(read_rows, read_text_file(path).text, path.name)
        return [row.cells for row in read(lambda cells: len(cells) > 1) or read(bool)]
    except ValueError:
        return []


# CSV files.


def read_rows(
    text: str,
    name: str,
    is_header: Callable[[list[str]], bool],
    *,
    with_titles: bool = False,
    with_typed: bool = False,
) -> list[Row]:
    """Return the header and the non-empty rows below it, or nothing if no row is a header.

    The delimiter is the one that gives the earliest header, and then the widest. `name` is for
    messages. `with_titles` keeps the rows above the header, and `with_typed` fills in `Row.typed`.
    """
    lines, readings = io.StringIO(text, newline="").readlines(), []
    for delimiter in _DELIMITERS:
        for number, line in enumerate(lines[:_MOST_TITLE_LINES], 1):
            if is_header(cells := _split_line(line, delimiter)):
                readings.append((number, -len(cells), delimiter))
                break
    if not readings:
        return []
    first, _, delimiter = min(readings, key=lambda reading: reading[:2])

    def row(line: int, cells: list[str], own_lines: list[str]) -> Row:
        if not with_typed:
            return Row(line, cells)
        typed = next(csv.reader(own_lines, delimiter=delimiter))
        # A space before a quote makes it a plain character, and so may give other cells.
        return Row(line, cells, tuple(typed if tidy_cells(typed) == cells else cells), delimiter)

    above = enumerate(lines[: first - 1] if with_titles else [], 1)
    titles = [row(n, cells, [line]) for n, line in above if (cells := _split_line(line, delimiter))]
    body = lines[first - 1 :]
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True)
    rows, line_number = titles, first
    try:
        for raw in reader:
            own_lines = body[line_number - first : reader.line_num]
            if any(cell.count("\n") and delimiter in cell.partition("\n")[2] for cell in raw):
                _check_quotes(own_lines, delimiter)
            if cells := tidy_cells(raw):
                rows.append(row(line_number, cells, own_lines))
            line_number = first + reader.line_num
    except csv.Error as error:
        raise ValueError(f"{name}, line {line_number}: broken quotes ({error})") from error
    return rows


def tidy_cells(raw: list[str]) -> list[str]:
    """Strip each cell, and drop the empty cells at the end."""
    cells = [cell.replace("\u00a0", " ").translate(_INVISIBLE).strip() for cell in raw]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _split_line(line: str, delimiter: str) -> list[str]:
    """Return a line's cells, whatever quotes it leaves open."""
    try:
        return tidy_cells(next(csv.reader([line], delimiter=delimiter), []))
    except csv.Error:
        return []


def _check_quotes(lines: list[str], delimiter: str) -> None:
    """Raise csv.Error for a quote left open, which would swallow the rows below it."""
    list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))


# Workbooks.


def _is_workbook(path: Path) -> bool:
    """Whether the file is a zip archive, as xlsx is, whatever its suffix."""
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def _read_workbook(
    path: Path, photos: NameLookup, is_in_table: Callable[[list[str]], bool]
) -> tuple[str, list[Row], list[str]]:
    """Return the name, rows and problems of the first sheet with a table, best one of photos."""
    sheets = _visible_sheets(path)
    titles = [title for title, rows in sheets.items() if any(is_in_table(r.cells) for r in rows)]
    if not titles:
        return path.name, [], []
    titles.sort(key=lambda title: not any(_names_a_photo(r.cells, photos) for r in sheets[title]))
    name = f"{path.name}, sheet {titles[0]}" if len(sheets) > 1 else path.name
    return name, sheets[titles[0]], remark("Sheets that were not read", titles[1:])


def _visible_sheets(path: Path) -> dict[str, list[Row]]:
    """Return the non-empty rows of each sheet that is not hidden."""
    values, formulas = (_load_workbook(path, data_only=choice) for choice in (True, False))
    return {
        sheet.title: _sheet_rows(sheet, formulas[sheet.title])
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
    check_label_file(path, _MEMORY_PER_WORKBOOK_BYTE, "Save the table as CSV.", size)
    try:
        # It warns of styles and extensions that it would lose on saving.
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            return openpyxl.load_workbook(file, data_only=data_only, keep_links=False)
    except Exception as error:  # It passes on whatever its parsers raise.
        raise ValueError(unreadable) from error


def _sheet_rows(sheet: Any, formulas: Any) -> list[Row]:
    texts: dict[int, dict[int, str]] = defaultdict(dict)
    # The public iterators would create every cell up to the furthest formatted one.
    for (line, column), cell in sheet._cells.items():  # noqa: SLF001
        if cell.value is not None:
            texts[line][column] = _as_displayed(cell.value, cell.number_format)
        elif cell.data_type == "n" and formulas.cell(line, column).data_type == "f":
            texts[line][column] = _UNCALCULATED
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


# DataFrames and JSON Lines.


def frame_as_sheet(frame: pd.DataFrame, name: str = "the DataFrame") -> Sheet:
    """Return the cells as a CSV file would hold them. Its first row is line 2."""
    index = frame.index
    is_meant = any(index.names) or not pd.api.types.is_integer_dtype(index)
    if is_meant and set(index.names).isdisjoint(frame.columns):
        frame = frame.reset_index()
    header = Row(1, tidy_cells([str(heading) for heading in frame.columns]))
    records = enumerate(frame.itertuples(index=False, name=None), 2)
    rows = (Row(line, tidy_cells(list(map(_as_text, values)))) for line, values in records)
    if not header.cells:
        raise ValueError(f"{name} has no columns")
    return Sheet(name, header, [row for row in rows if row.cells], [])


def series_as_frame(series: pd.Series, choices: Choices) -> pd.DataFrame:
    """Return the table of a Series whose index names the photos. Named flags are one class's."""
    if series.index.equals(pd.RangeIndex(len(series))) and series.index.name is None:
        raise ValueError("the index of a Series of labels must name the photos")
    are_flags = all(cell_meaning(_as_text(value)) for value in series)
    is_named = series.name is not None and (are_flags or choices.tags_column is not None)
    if pd.api.types.is_bool_dtype(series) and not is_named:
        raise ValueError("a Series of True and False needs the name of its class as its name")
    table = series.to_frame(series.name if is_named else "tags")
    if table.index.nlevels == 1 and choices.image_column is None:
        table = table.rename_axis("image")
    return table.reset_index()


def _read_json_lines(path: Path) -> Sheet:
    """Read a record from each line. Their keys are the header."""
    file, records = read_text_file(path), {}
    for line, text in enumerate(io.StringIO(file.text, newline=None), 1):
        try:
            if text.strip():
                records[line] = dict(json.loads(text).items())
        except (ValueError, AttributeError, RecursionError):
            raise ValueError(f"{path.name}, line {line}: this is not a JSON record") from None
    keys = list(dict.fromkeys(key for record in records.values() for key in record))
    if not keys:
        raise ValueError(f"{path.name} holds no record")
    rows = [
        Row(line, tidy_cells([_as_text(record.get(key)) for key in keys]))
        for line, record in records.items()
    ]
    return Sheet(path.name, Row(1, keys), rows, file.problems)


def _as_text(value: object) -> str:
    if isinstance(value, dict):
        return json.dumps(value, default=lambda other: np.asarray(other).tolist())
    if pd.api.types.is_list_like(value):
        items = [item if isinstance(item, dict) else _as_text(item) for item in value]  # type: ignore[attr-defined]
        return json.dumps(items, default=str)
    if pd.isna(value):
        return ""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


# Finding the header among titles, descriptions and data.


def _with_header(
    name: str, rows: list[Row], problems: list[str], photos: NameLookup, choices: Choices
) -> Sheet | None:
    """Part the rows into titles, which are dropped, the header and the data. None if that fails."""
    is_header = partial(_is_header, choices=choices)
    data_rows = (
        i
        for i, row in enumerate(rows)
        if _names_a_photo(row.cells, photos) and not is_header(row.cells)
    )
    first = _start_of_data(rows, next(data_rows, len(rows)), is_header)
    if headers := [i for i in range(first) if is_header(rows[i].cells)]:
        last = headers[-1]
        if last - 1 in headers and _are_descriptions(rows[last].cells[1:]):
            problems.append(f"Line {rows.pop(last).line} of {name} was taken for descriptions.")
            last -= 1
        return _split_header(name, rows[last:], problems, choices)
    if 0 < first < len(rows) and len(rows[first - 1].cells) > 1:
        return _split_header(name, rows[first - 1 :], problems, choices)
    if _lists_tags(rows[first:], photos):
        problems.append(f"{name} has no header, so each row was read as a photo and its tags.")
        return Sheet(name, Row(0, ["image", "tags"]), rows[first:], problems)
    return None


def _is_header(cells: list[str], choices: Choices) -> bool:
    """Whether the cells are headings, of which one means the photos or was named by the user."""
    chosen = {str(name).casefold() for name in (choices.image_column, choices.tags_column) if name}
    has_names = sum(map(bool, cells)) > 1 and not any(map(has_image_suffix, cells))
    is_chosen = not chosen.isdisjoint(map(str.casefold, cells))
    return has_names and (is_chosen or "image" in map(column_role, cells))


def _names_a_photo(cells: list[str], photos: NameLookup) -> bool:
    return any(has_image_suffix(c) for c in cells) or any(map(photos.find, cells[:2]))


def _start_of_data(rows: list[Row], known: int, is_header: Callable[[list[str]], bool]) -> int:
    """Return the first row of data, which may name an absent photo. `known` names a present one."""
    data = rows[known:][:_ROWS_COMPARED]
    if any(has_image_suffix(cell) for row in data[:1] for cell in row.cells):
        return known  # Then an absent photo's row is known by its suffix too.
    while data and known and not is_header(rows[known - 1].cells):
        is_top = all(len(row.cells) < 2 for row in islice(rows, known - 1))
        if not _is_like_data(rows[known - 1], data, is_top=is_top):
            break
        known -= 1
    return known


def _is_like_data(row: Row, data: list[Row], *, is_top: bool) -> bool:
    """Tell whether a row is of a kind with these rows of data, and so is no header."""
    if len(row.cells) == 1:  # It has no label.
        return True
    others = [own for own in data if own.cells != row.cells]  # A header may be repeated.
    shapes = {_shape(own[0]) for own in others}
    columns = {i: {own[i] for own in others} for i in range(1, len(row.cells))}
    if flags := [i for i, cells in columns.items() if any(cells) and all(map(cell_meaning, cells))]:
        numbers = list(map(str, range(len(columns))))  # pandas heads its columns so.
        is_numbering = is_top and row.cells[1:] == numbers and _shape(row[0]) not in shapes
        # A typo does not make a row a header, and headings such as x and y do not make it data.
        usual = {"0", "1"}.union(*(columns[i] for i in flags))
        marks = [row[i] in usual or cell_meaning(row[i]) not in (None, "yes") for i in flags]
        is_mostly_marks = all(marks) or (not is_top and 2 * sum(marks) >= len(marks))
        is_numbered = not is_top and row[0].isdecimal() and "9" in shapes
        return (is_mostly_marks or is_numbered) and not is_numbering
    if any(map(column_role, row.cells)):
        return False
    recurs = any(row[i] and row[i] in cells for i, cells in columns.items())
    return recurs or ("9" in _shape(row[0]) and _shape(row[0]) in shapes)


def _shape(name: str) -> str:
    """Return a name's pattern of letters and digits: IMG_0042 gives a9."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", name))


def _split_header(name: str, rows: list[Row], problems: list[str], choices: Choices) -> Sheet:
    """Take the first row, or the first two, as the header."""
    header, *body = rows
    sheet = Sheet(name, header, [row for row in body if row.cells != header.cells], problems)
    if sheet.rows and not sheet.rows[0][0] and "tags" not in map(column_role, header.cells):
        below = list(filter(None, sheet.rows[0].cells))
        has_data = any(
            cell_meaning(c) in ("yes", "no", "minus") or has_image_suffix(c) for c in below
        )
        if len(below) > 1 and not has_data:
            second = sheet.rows.pop(0)
            if _names_the_classes(sheet, second, choices):
                pairs = zip_longest(header.cells, second.cells, fillvalue="")
                sheet.header = Row(header.line, [lower or upper for upper, lower in pairs])
            else:
                problems.append(f"Line {second.line} of {name} was taken for descriptions.")
    return sheet


def _names_the_classes(sheet: Sheet, second: Row, choices: Choices) -> bool:
    """Tell classes under their kinds, each of which spans some, from descriptions under classes."""
    upper, lower = (
        [row[i] for i, cell in enumerate(second.cells) if cell] for row in (sheet.header, second)
    )
    if "" in upper or len(set(upper)) < len(upper):
        return not _are_descriptions(lower)
    chosen = {name.casefold() for name in [*(choices.classes or ()), choices.tags_column] if name}
    if chosen:
        return not chosen.issubset(map(str.casefold, sheet.header.cells))
    if _are_descriptions(lower):
        return False
    raise sheet.error(
        second,
        "this line or the one above could name the classes: "
        f"give {option('classes', upper)} or {option('classes', lower)}",
    )


def _are_descriptions(cells: list[str]) -> bool:
    """Whether at least half of the cells are questions, or have three words or more."""
    return 2 * sum(len(cell.split()) > 2 or cell.endswith("?") for cell in cells) >= len(cells)


def _lists_tags(rows: list[Row], photos: NameLookup) -> bool:
    """Whether rows without a header can be read: yes and no would need their classes' names."""
    meanings = (cell_meaning(cell) for row in rows for cell in row.cells[1:])
    return not all(meanings) and any(photos.find(row[0]) for row in rows)
