"""A CSV file as spreadsheets write it: any common encoding and delimiter, under title rows."""

import codecs
import csv
import io
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from c2i.datasets.limits import check_size

_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 1000
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\ufeff\u202a"))  # Windows copies a path with the last.


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]  # Stripped, and without the empty cells at the end.

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read_text(path: Path, most_bytes: int | None = None) -> str:
    if most_bytes:
        check_size(path, most_bytes)
    content = path.read_bytes()
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ValueError(
            f"{path.name} is an archive, or a workbook that cannot be read here: "
            "save the table as CSV"
        )
    return unicodedata.normalize("NFC", decoded(content)).rstrip("\x1a")


def decoded(content: bytes) -> str:
    with suppress(UnicodeDecodeError):
        return content.decode(_unicode_form(content))
    # Line by line, since another program may have added rows to a UTF-8 file.
    return "".join(map(_decoded_line, content.splitlines(keepends=True)))


def is_unicode(path: Path) -> bool:
    try:
        (content := path.read_bytes()).decode(_unicode_form(content))
    except UnicodeDecodeError:
        return False
    return True


def _unicode_form(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if b"\0" in content[:2]:
        return "utf-16-be" if content[0] == 0 else "utf-16-le"
    return "utf-8-sig"


def _decoded_line(line: bytes) -> str:
    for encoding in "utf-8-sig", "cp1252":
        with suppress(UnicodeDecodeError):
            return line.decode(encoding)
    return line.decode("latin-1")


def read_rows(
    path: Path, is_header: Callable[[list[str]], bool], *, with_titles: bool = False
) -> list[Row]:
    """The header and the non-empty rows below it, or nothing if no row is a header."""
    text = read_text(path).replace("\0", "")  # Fixed-width exports pad with it.
    lines, readings = io.StringIO(text, newline="").readlines(), []
    for delimiter in _DELIMITERS:
        for number, line in enumerate(lines[:_MOST_TITLE_LINES], 1):
            if is_header(cells := _alone(line, delimiter)):
                readings.append((number, -len(cells), delimiter))
                break
    if not readings:
        return []
    first, _, delimiter = min(readings, key=lambda reading: reading[:2])
    titles = [Row(n, _alone(line, delimiter)) for n, line in enumerate(lines[: first - 1], 1)]
    body = lines[first - 1 :]
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True)
    rows, line_number = [row for row in titles if with_titles and row.cells], first
    try:
        for raw in reader:
            if any(cell.count("\n") and delimiter in cell.partition("\n")[2] for cell in raw):
                _check_quotes(body[line_number - first : reader.line_num], delimiter)
            if cells := tidy_cells(raw):
                rows.append(Row(line_number, cells))
            line_number = first + reader.line_num
    except csv.Error as error:
        raise ValueError(f"{path.name}, line {line_number}: broken quotes ({error})") from error
    return rows


def _alone(line: str, delimiter: str) -> list[str]:
    """A line's cells, whatever quotes it leaves open."""
    try:
        return tidy_cells(next(csv.reader([line], delimiter=delimiter), []))
    except csv.Error:
        return []


def _check_quotes(lines: list[str], delimiter: str) -> None:
    """A quote left open would swallow the rows below it."""
    list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))


def tidy_cells(raw: list[str]) -> list[str]:
    cells = [cell.replace("\u00a0", " ").translate(_INVISIBLE).strip() for cell in raw]
    while cells and not cells[-1]:
        cells.pop()
    return cells
