"""Finding a table in a file: its sheet, its header below any titles, and its rows."""

import re
from collections.abc import Callable
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path

from c2i.datasets.formulas import from_cell
from c2i.datasets.limits import check_label_file
from c2i.datasets.name_lookup import NameLookup, has_image_suffix
from c2i.datasets.wording import remark
from c2i.labels.choices import Choices, option
from c2i.labels.matching import as_stored
from c2i.labels.tables.cells import cell_meaning, column_role
from c2i.labels.tables.csv_file import Row, read_rows
from c2i.labels.tables.frames import read_json_lines
from c2i.labels.tables.sheet import Sheet
from c2i.labels.tables.spreadsheet import UNCALCULATED, is_workbook, read_sheets
from c2i.labels.text import read_text_file

_MEMORY_PER_BYTE, _ROWS_COMPARED = 20, 1000


def find_table(path: Path, photos: NameLookup, choices: Choices) -> Sheet:
    """Read the label table in a CSV, xlsx or JSON Lines file, without the title rows above it."""
    check_label_file(path, _MEMORY_PER_BYTE, "List tags, in place of a column per class.")
    if path.suffix.lower() == ".jsonl":
        return read_json_lines(path)
    chosen = {str(name).casefold() for name in (choices.image_column, choices.tags_column) if name}
    is_header = partial(_is_header, chosen=chosen)

    def is_in_table(cells: list[str]) -> bool:
        return is_header(cells) or (len(cells) > 1 and _names_a_photo(cells, photos))

    if is_workbook(path):
        name, rows, problems = _read_workbook(path, photos, is_in_table)
    else:
        name, file = path.name, read_text_file(path)
        read, problems = partial(read_rows, file.text, name, with_titles=True), file.problems
        rows = read(is_in_table) or read(lambda cells: len(cells) > 1)
    rows = [Row(row.line, list(map(from_cell, row.cells))) for row in rows]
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
        sheet = _split_header(name, rows[last:], problems, choices)
    elif 0 < first < len(rows) and len(rows[first - 1].cells) > 1:
        sheet = _split_header(name, rows[first - 1 :], problems, choices)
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


def _read_workbook(
    path: Path, photos: NameLookup, is_in_table: Callable[[list[str]], bool]
) -> tuple[str, list[Row], list[str]]:
    """Return the name, rows and problems of the first sheet with a table, best one of photos."""
    sheets = read_sheets(path)
    titles = [title for title, rows in sheets.items() if any(is_in_table(r.cells) for r in rows)]
    if not titles:
        return path.name, [], []
    titles.sort(key=lambda title: not any(_names_a_photo(r.cells, photos) for r in sheets[title]))
    name = f"{path.name}, sheet {titles[0]}" if len(sheets) > 1 else path.name
    return name, sheets[titles[0]], remark("Sheets that were not read", titles[1:])


def _start_of_data(rows: list[Row], known: int, is_header: Callable[[list[str]], bool]) -> int:
    """Return the first row of data, which may name an absent photo. `known` names a present one."""
    data = rows[known:][:_ROWS_COMPARED]
    if any(has_image_suffix(as_stored(cell)) for row in data[:1] for cell in row.cells):
        return known  # Then an absent photo's row is known by its suffix too.
    while data and known and not is_header(rows[known - 1].cells):
        is_top = all(len(row.cells) < 2 for row in islice(rows, known - 1))
        if not _is_like(rows[known - 1], data, is_top=is_top):
            break
        known -= 1
    return known


def _is_like(row: Row, data: list[Row], *, is_top: bool) -> bool:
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
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", name))


def _names_a_photo(cells: list[str], photos: NameLookup) -> bool:
    return any(has_image_suffix(as_stored(c)) for c in cells) or any(map(photos.find, cells[:2]))


def _is_header(cells: list[str], chosen: set[str]) -> bool:
    has_names = sum(map(bool, cells)) > 1 and not any(map(has_image_suffix, cells))
    is_chosen = not chosen.isdisjoint(map(str.casefold, cells))
    return has_names and (is_chosen or "image" in map(column_role, cells))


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
