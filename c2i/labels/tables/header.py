"""Finding a table in a file: its sheet, its header below any titles, and its rows."""

from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from pathlib import Path

from c2i.datasets.formulas import from_cell
from c2i.datasets.limits import check_label_file
from c2i.datasets.name_lookup import NameLookup, has_image_suffix
from c2i.datasets.wording import remark
from c2i.labels.tables.cells import cell_meaning, column_role
from c2i.labels.tables.csv_file import Row, read_rows
from c2i.labels.tables.spreadsheet import UNCALCULATED, is_workbook, read_sheets
from c2i.labels.text import read_text_file

_MEMORY_PER_BYTE = 20


@dataclass
class Sheet:
    """A table's header and the rows below it. `name` is what messages call it."""

    name: str
    header: Row
    rows: list[Row]
    problems: list[str]

    def error(self, row: Row, cause: str) -> ValueError:
        return ValueError(f"{self.name}, line {row.line}: {cause}")


def find_table(path: Path, photos: NameLookup) -> Sheet:
    """Read the label table in a CSV file or a workbook, without the title rows above it."""
    check_label_file(path, _MEMORY_PER_BYTE, "List tags, in place of a column per class.")
    read = _read_workbook if is_workbook(path) else _read_csv
    name, rows, problems = read(path, photos)
    rows = [Row(row.line, list(map(from_cell, row.cells))) for row in rows]
    data_rows = (
        i
        for i, row in enumerate(rows)
        if _names_a_photo(row.cells, photos) and not _is_header(row.cells)
    )
    first = next(data_rows, len(rows))
    if headers := [i for i in range(first) if _is_header(rows[i].cells)]:
        sheet = _split_header(name, rows[headers[-1] :], problems)
    elif 0 < first < len(rows) and len(rows[first - 1].cells) > 1:
        sheet = _split_header(name, rows[first - 1 :], problems)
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


def _read_csv(path: Path, photos: NameLookup) -> tuple[str, list[Row], list[str]]:
    """Return the name for messages, the rows and the problems."""
    file = read_text_file(path)
    rows = read_rows(file.text, path.name, partial(_is_in_table, photos=photos), with_titles=True)
    return path.name, rows, file.problems


def _read_workbook(path: Path, photos: NameLookup) -> tuple[str, list[Row], list[str]]:
    """Like `_read_csv`, for the first sheet with a table. One that names photos comes first."""
    sheets = read_sheets(path)
    titles = [t for t, rows in sheets.items() if any(_is_in_table(r.cells, photos) for r in rows)]
    if not titles:
        return path.name, [], []
    titles.sort(key=lambda title: not any(_names_a_photo(r.cells, photos) for r in sheets[title]))
    name = f"{path.name}, sheet {titles[0]}" if len(sheets) > 1 else path.name
    return name, sheets[titles[0]], remark("Sheets that were not read", titles[1:])


def _is_in_table(cells: list[str], photos: NameLookup) -> bool:
    return _is_header(cells) or (len(cells) > 1 and _names_a_photo(cells, photos))


def _names_a_photo(cells: list[str], photos: NameLookup) -> bool:
    return any(map(has_image_suffix, cells)) or any(map(photos.find, cells[:2]))


def _is_header(cells: list[str]) -> bool:
    has_names = sum(map(bool, cells)) > 1 and not any(map(has_image_suffix, cells))
    return has_names and "image" in map(column_role, cells)


def _split_header(name: str, rows: list[Row], problems: list[str]) -> Sheet:
    """Take the first row, or the first two, as the header."""
    header, *body = rows
    # A header of two rows: kinds of classes above, and the classes below.
    if body and not body[0][0] and "tags" not in map(column_role, header.cells):
        below = list(filter(None, body[0].cells))
        if len(below) > 1 and not any(
            cell_meaning(c) in ("yes", "no") or has_image_suffix(c) for c in below
        ):
            pairs = zip_longest(header.cells, body.pop(0).cells, fillvalue="")
            header = Row(header.line, [lower or upper for upper, lower in pairs])
    return Sheet(name, header, [row for row in body if row.cells != header.cells], problems)


def _lists_tags(rows: list[Row], photos: NameLookup) -> bool:
    """Whether rows without a header can be read: yes and no would need their classes' names."""
    meanings = (cell_meaning(cell) for row in rows for cell in row.cells[1:])
    return not all(meanings) and any(photos.find(row[0]) for row in rows)
