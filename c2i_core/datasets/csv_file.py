"""A CSV file as spreadsheets write it: any common encoding and delimiter, under title rows."""

import codecs
import csv
import io
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from c2i_core.datasets.limits import check_size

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
    encodings = ["utf-8-sig", "cp1252"]
    if content.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        encodings = ["utf-32"]
    elif content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    elif b"\0" in content[:2]:
        encodings = ["utf-16-be" if content[0] == 0 else "utf-16-le"]
    for encoding in encodings:
        with suppress(UnicodeDecodeError):
            return content.decode(encoding)
    return content.decode("latin-1")


def read_rows(path: Path, is_header: Callable[[list[str]], bool], *, above: int = 0) -> list[Row]:
    """The header and the non-empty rows below it, or nothing if no row is a header.

    With `above`, that many non-empty rows before the header come first.
    """
    text = read_text(path)
    readings = []
    for delimiter in _DELIMITERS:
        numbers = []
        for number, line in enumerate(islice(io.StringIO(text, newline=""), _MOST_TITLE_LINES), 1):
            with suppress(csv.Error):
                cells = tidy_cells(next(csv.reader([line], delimiter=delimiter), []))
                numbers += [number] * bool(cells)
                if cells and is_header(cells):
                    readings.append((number, -len(cells), delimiter, numbers[-1 - above :][0]))
                    break
    if not readings:
        return []
    *_, delimiter, first = min(readings, key=lambda reading: reading[:2])
    body = io.StringIO(text, newline="").readlines()[first - 1 :]
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True)
    rows, line_number = [], first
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


def _check_quotes(lines: list[str], delimiter: str) -> None:
    """A quote left open would swallow the rows below it."""
    list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))


def tidy_cells(raw: list[str]) -> list[str]:
    cells = [cell.replace("\u00a0", " ").translate(_INVISIBLE).strip() for cell in raw]
    while cells and not cells[-1]:
        cells.pop()
    return cells
