"""A CSV file as spreadsheets write it: any common encoding and delimiter, under title rows."""

import codecs
import csv
import io
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

_DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]  # Stripped, and without the empty cells at the end.

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read_text(path: Path) -> str:
    content = path.read_bytes()
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ValueError(f"{path.name} is a workbook or an archive: save the table as CSV")
    encodings = ["utf-8-sig", "cp1252", "latin-1"]
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    elif b"\0" in content[:200]:
        encodings = ["utf-16-be" if content[0] == 0 else "utf-16-le"]
    for encoding in encodings:
        try:
            return unicodedata.normalize("NFC", content.decode(encoding)).rstrip("\x1a")
        except UnicodeDecodeError:
            continue
    raise ValueError(f"{path.name} is not a text file")


def read_rows(path: Path, is_header: Callable[[list[str]], bool]) -> list[Row]:
    """The header and the non-empty rows below it, or nothing if no row is a header."""
    text = read_text(path)
    readings = []
    for delimiter in _DELIMITERS:
        lines = enumerate(io.StringIO(text, newline=""), 1)
        for number, line in lines:
            if is_header(cells := _cells(next(csv.reader([line], delimiter=delimiter), []))):
                readings.append((number, -len(cells), delimiter))
                break
    if not readings:
        return []
    first, _, delimiter = min(readings)
    body = io.StringIO(text, newline="").readlines()[first - 1 :]
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True)
    rows, line_number = [], first
    try:
        for raw in reader:
            if any(cell.count("\n") and delimiter in cell.partition("\n")[2] for cell in raw):
                _check_quotes(body[line_number - first : reader.line_num], delimiter)
            if cells := _cells(raw):
                rows.append(Row(line_number, cells))
            line_number = first + reader.line_num
    except csv.Error as error:
        raise ValueError(f"{path.name}, line {line_number}: broken quotes ({error})") from error
    return rows


def _check_quotes(lines: list[str], delimiter: str) -> None:
    """A quote left open would swallow the rows below it."""
    list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))


def _cells(raw: list[str]) -> list[str]:
    cells = [cell.replace("\u00a0", " ").replace("\u200b", "").strip() for cell in raw]
    while cells and not cells[-1]:
        cells.pop()
    return cells
