"""Where a table's header is, and what each of its columns holds."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from c2i_core.datasets.answers import answer_of, column_role
from c2i_core.datasets.csv_file import Row, read_rows
from c2i_core.datasets.decoding import SUFFIXES
from c2i_core.datasets.formulas import from_cell
from c2i_core.datasets.labels import predictions
from c2i_core.datasets.labels.names import PhotoNames, tidy_path
from c2i_core.datasets.limits import LABEL_FILE_BYTES, check_size
from c2i_core.datasets.listing import Listing
from c2i_core.datasets.spreadsheet import is_workbook, read_sheets
from c2i_core.datasets.wording import listed
from c2i_core.store.memory import require_memory

TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx", ".xlsm"}
_NOT_CLASSES = re.compile(r"#|id|index|n[or]\.?|unnamed: \d+|(note|comment|remark)s?|total|sum")
_MEMORY_PER_BYTE = 20
_PRESENCE = ("present", "value", "confidence", "relevant")


@dataclass
class Layout:
    name: str
    header: Row
    rows: list[Row]
    problems: list[str]
    image: int = 0
    tags: list[int] = field(default_factory=list)
    classes: list[int] = field(default_factory=list)  # Only if there are no `tags`.
    groups: list[int] = field(default_factory=list)
    split: int | None = None
    presence: int | None = None  # Beside a tag: whether the photo has it.

    def error(self, row: Row, cause: str) -> ValueError:
        return ValueError(f"{self.name}, line {row.line}: {cause}")

    def filled(self, column: int) -> list[str]:
        return [row[column] for row in self.rows if row[column]]

    def holds_answers(self, column: int) -> bool:
        return all(map(answer_of, self.filled(column)))

    def says_yes_or_no(self, column: int) -> bool:
        return any(answer_of(cell) in ("yes", "no") for cell in self.filled(column))

    def looks_like_a_class(self, column: int) -> bool:
        return self.holds_answers(column) and self.says_yes_or_no(column)


def read_layout(path: Path, photos: PhotoNames, group_by: str | None = None) -> Layout:
    layout = _header_and_rows(path, photos)
    headings = layout.header.cells
    named = [i for i, heading in enumerate(headings) if column_role(heading) == "image"]

    def photos_found(column: int) -> int:
        return sum(len(photos.find(name)) == 1 for name in set(layout.filled(column)))

    layout.image = max(named or range(len(headings)), key=photos_found)
    if group_by is not None:
        layout.groups.append(_column_called(layout, group_by))
    rest = [i for i, h in enumerate(headings) if h and i not in (layout.image, *layout.groups)]
    _assign(layout, rest)
    return layout


def is_label_table(path: Path, listing: Listing) -> bool:
    """Whether a file that nobody named is plainly meant as labels. Predictions are not."""
    try:
        layout = read_layout(path, photos := PhotoNames(listing.photo_names))
    except ValueError:
        return False
    is_plain = layout.classes or any(column_role(layout.header[i]) for i in layout.tags)
    names_photos = any(map(photos.find, layout.filled(layout.image)))
    return bool(is_plain and names_photos and not predictions.classes_of(layout.header.cells))


def _header_and_rows(path: Path, photos: PhotoNames) -> Layout:
    """The header names the image column. Failing that, it is the row above the first photo."""

    def is_header(cells: list[str]) -> bool:
        has_names = sum(map(bool, cells)) > 1 and not any(map(_has_image_suffix, cells))
        return has_names and "image" in map(column_role, cells)

    def names_a_photo(cells: list[str]) -> bool:
        return len(cells) > 1 and any(_has_image_suffix(c) or photos.find(c) for c in cells[:2])

    check_size(path, LABEL_FILE_BYTES)
    needed = _MEMORY_PER_BYTE * path.stat().st_size
    require_memory(needed, f"Reading {path.name}", "List tags, in place of a column per class.")
    sheets = read_sheets(path) if is_workbook(path) else None
    tables = _from_row(path, sheets, is_header) or _from_row(path, sheets, names_a_photo, above=1)
    if not tables:
        raise _no_header(path)
    (title, rows), *others = tables.items()
    rows = [Row(row.line, list(map(from_cell, row.cells))) for row in rows]
    name = f"{path.name}, sheet {title}" if len(sheets or ()) > 1 else path.name
    problems = [f"Sheets that were not read: {listed(t for t, _ in others)}."] * bool(others)
    header, *body = rows
    if is_header(header.cells) or (len(header.cells) > 1 and not names_a_photo(header.cells)):
        return Layout(name, header, [row for row in body if row.cells != header.cells], problems)
    rows = rows if names_a_photo(header.cells) or photos.find(header[0]) else body
    answers = (answer_of(cell) for row in rows for cell in row.cells[1:])
    if all(answers) or not any(photos.find(row[0]) for row in rows):
        raise _no_header(path)
    problems.append(f"{name} has no header, so each row was read as a photo and its tags.")
    return Layout(name, Row(0, ["image", "tags"]), rows, problems)


def _from_row(
    path: Path,
    sheets: dict[str, list[Row]] | None,
    is_first: Callable[[list[str]], bool],
    above: int = 0,
) -> dict[str, list[Row]]:
    """For each sheet that has such a row, the rows from there, and so many `above` it."""
    if sheets is None:
        return {"": rows} if (rows := read_rows(path, is_first, above=above)) else {}
    firsts = {
        title: next((i for i, row in enumerate(rows) if is_first(row.cells)), None)
        for title, rows in sheets.items()
    }
    return {
        title: sheets[title][max(0, i - above) :] for title, i in firsts.items() if i is not None
    }


def _assign(layout: Layout, columns: list[int]) -> None:
    header = layout.header
    roles = {i: column_role(header[i]) for i in columns}
    numbered = [i for i in columns if column_role(header[i].rstrip("0123456789")) == "tags"]
    if any(roles[i] or (layout.filled(i) and not layout.looks_like_a_class(i)) for i in numbered):
        layout.tags = [i for i in numbered if roles[i] or not layout.looks_like_a_class(i)]
    if len(plain := [i for i in layout.tags if roles[i]]) > 1:
        both = " and ".join(repr(header[i]) for i in plain[:2])
        raise layout.error(header, f"both {both} give the tags: rename one")
    for i in columns:
        # Among the classes' own columns, these words are classes too.
        is_class = not layout.tags and layout.looks_like_a_class(i)
        if roles[i] == "group" and not is_class:
            layout.groups.append(i)
        elif roles[i] == "split" and not is_class and layout.split is None:
            layout.split = i
        elif layout.tags and header[i].casefold() in _PRESENCE and layout.looks_like_a_class(i):
            layout.presence = i
    rest = [i for i in columns if i not in (*layout.tags, *layout.groups, layout.split)]
    if not layout.tags:
        _assign_classes(layout, rest)
    unused = [header[i] for i in rest if i not in (*layout.tags, *layout.classes, layout.presence)]
    if predictions.classes_of(header.cells):
        unused = [name for name in unused if not predictions.is_own_heading(name)]
    if unused:
        layout.problems.append(f"Columns of {layout.name} that were not used: {listed(unused)}.")


def _assign_classes(layout: Layout, columns: list[int]) -> None:
    """A column without a single yes or no is no class. One with some is, and a typo is refused."""
    header = layout.header
    columns = [
        i
        for i in columns
        if not _NOT_CLASSES.fullmatch(header[i].casefold())
        and (column_role(header[i]) != "image" or layout.holds_answers(i))
    ]
    others = [i for i in columns if not (layout.says_yes_or_no(i) or layout.holds_answers(i))]
    layout.classes = [i for i in columns if i not in others]
    if others and not any(map(layout.filled, layout.classes)):
        if len(columns) == 1:
            layout.tags = others
            layout.problems.append(f"The column {header[others[0]]} was read as the tags.")
        else:
            layout.classes = columns  # Their first cell is refused, with the remedy.
    elif not columns:
        raise layout.error(header, "there is no column of tags, and none for a class")


def _column_called(layout: Layout, name: str) -> int:
    headings = [heading.casefold() for heading in layout.header.cells]
    if not name.strip() or name.strip().casefold() not in headings:
        raise ValueError(
            f"{layout.name} has no column {name!r} to group by. Choose folder, time, or one of "
            f"its columns: {listed(layout.header.cells)}"
        )
    return headings.index(name.strip().casefold())


def _has_image_suffix(cell: str) -> bool:
    return tidy_path(cell).suffix.lower() in SUFFIXES


def _no_header(path: Path) -> ValueError:
    return ValueError(
        f"{path.name} has no header with a column called image, file or path, "
        "beside a column called tags or a column per class"
    )
