"""Finding a table in a file: its sheet, its header below any titles, and its rows."""

from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from c2i.datasets.formulas import from_cell
from c2i.datasets.limits import check_label_file
from c2i.datasets.name_lookup import PhotoNames, has_image_suffix
from c2i.datasets.wording import remark
from c2i.labels.tables.cells import answer_of, column_role
from c2i.labels.tables.csv_file import Row, read_rows
from c2i.labels.tables.spreadsheet import UNCALCULATED, is_workbook, read_sheets
from c2i.labels.text import read_text_file

_MEMORY_PER_BYTE = 20


@dataclass
class Sheet:
    name: str
    header: Row
    rows: list[Row]
    problems: list[str]

    def error(self, row: Row, cause: str) -> ValueError:
        return ValueError(f"{self.name}, line {row.line}: {cause}")


def find_table(path: Path, photos: PhotoNames) -> Sheet:
    def names_a_photo(cells: list[str]) -> bool:
        return any(map(has_image_suffix, cells)) or any(map(photos.find, cells[:2]))

    def is_in_table(cells: list[str]) -> bool:
        return _is_header(cells) or (len(cells) > 1 and names_a_photo(cells))

    check_label_file(path, _MEMORY_PER_BYTE, "List tags, in place of a column per class.")
    if is_workbook(path):
        sheets = read_sheets(path)
        tables = [t for t, rows in sheets.items() if any(is_in_table(row.cells) for row in rows)]
        tables.sort(key=lambda title: not any(names_a_photo(row.cells) for row in sheets[title]))
        rows, problems = (
            sheets[tables[0]] if tables else [],
            remark("Sheets that were not read", tables[1:]),
        )
        name = f"{path.name}, sheet {tables[0]}" if tables and len(sheets) > 1 else path.name
    else:
        file = read_text_file(path)
        name, problems = path.name, file.problems
        rows = read_rows(file.text, name, is_in_table, with_titles=True)

    rows = [Row(row.line, list(map(from_cell, row.cells))) for row in rows]
    first = next(
        (i for i, row in enumerate(rows) if names_a_photo(row.cells) and not _is_header(row.cells)),
        len(rows),
    )
    if headers := [i for i in range(first) if _is_header(rows[i].cells)]:
        sheet = _under(name, rows[headers[-1] :], problems)
    elif 0 < first < len(rows) and len(rows[first - 1].cells) > 1:
        sheet = _under(name, rows[first - 1 :], problems)
    elif _lists_tags(rows[first:], photos):
        problems.append(f"{name} has no header, so each row was read as a photo and its tags.")
        sheet = Sheet(name, Row(0, ["image", "tags"]), rows[first:], problems)
    else:
        raise ValueError(
            f"{path.name} has no header with a column called image, file or path, "
            "beside a column called tags or a column per class"
        )
    for row in sheet.header, *sheet.rows:
        if UNCALCULATED in row.cells:
            cause = "a formula has no stored result. Open the workbook in a spreadsheet and save it"
            raise sheet.error(row, cause)
    return sheet


def _is_header(cells: list[str]) -> bool:
    has_names = sum(map(bool, cells)) > 1 and not any(map(has_image_suffix, cells))
    return has_names and "image" in map(column_role, cells)


def _under(name: str, rows: list[Row], problems: list[str]) -> Sheet:
    header, *body = rows
    # A header of two rows: kinds of classes above, and the classes below.
    if body and not body[0][0] and "tags" not in map(column_role, header.cells):
        below = list(filter(None, body[0].cells))
        if len(below) > 1 and not any(
            answer_of(c) in ("yes", "no") or has_image_suffix(c) for c in below
        ):
            pairs = zip_longest(header.cells, body.pop(0).cells, fillvalue="")
            header = Row(header.line, [lower or upper for upper, lower in pairs])
    return Sheet(name, header, [row for row in body if row.cells != header.cells], problems)


def _lists_tags(rows: list[Row], photos: PhotoNames) -> bool:
    """Columns of yes and no would need their classes' names."""
    answers = (answer_of(cell) for row in rows for cell in row.cells[1:])
    return not all(answers) and any(photos.find(row[0]) for row in rows)
