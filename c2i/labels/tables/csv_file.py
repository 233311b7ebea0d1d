"""A CSV file as spreadsheets write it: with any common delimiter, under title rows."""

import csv
import io
from collections.abc import Callable
from dataclasses import dataclass

_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 1000
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\ufeff\u202a"))  # Windows copies a path with the last.


@dataclass(frozen=True)
class Row:
    """A row's cells, and its line in the file. A cell beyond its end is blank."""

    line: int
    cells: list[str]  # Stripped, and without the empty cells at the end.
    typed: tuple[str, ...] = ()  # The cells as they are in the file, if those were asked for.
    delimiter: str = ","

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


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


def _split_line(line: str, delimiter: str) -> list[str]:
    """A line's cells, whatever quotes it leaves open."""
    try:
        return tidy_cells(next(csv.reader([line], delimiter=delimiter), []))
    except csv.Error:
        return []


def _check_quotes(lines: list[str], delimiter: str) -> None:
    """Raise csv.Error for a quote left open, which would swallow the rows below it."""
    list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))


def tidy_cells(raw: list[str]) -> list[str]:
    """Strip each cell, and drop the empty cells at the end."""
    cells = [cell.replace("\u00a0", " ").translate(_INVISIBLE).strip() for cell in raw]
    while cells and not cells[-1]:
        cells.pop()
    return cells
