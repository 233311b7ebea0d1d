"""What each column of a label table holds."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from c2i.datasets.listing import Listing
from c2i.datasets.name_lookup import NameLookup, has_image_suffix
from c2i.datasets.wording import listed
from c2i.labels import predictions
from c2i.labels.tables.cells import cell_meaning, column_role
from c2i.labels.tables.header import Sheet, find_table

TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx", ".xlsm"}
_NOT_CLASSES = re.compile(
    r"#|(.*[ _])?id|index|n[or]\.?|unnamed: \d+|(note|comment|remark)s?|total|sum|"
    r"is_(train|valid|test)"
)
_PRESENCE = ("present", "value", "confidence", "relevant")
_MOST_UNNAMED_BYTES = 50_000_000  # A larger table is only read when it is asked for.


@dataclass
class LabelTable(Sheet):
    """A table, and the indices of the columns that play each role."""

    image: int = 0
    tags: list[int] = field(default_factory=list)
    classes: list[int] = field(default_factory=list)  # Only if there are no `tags`.
    groups: list[int] = field(default_factory=list)
    split: int | None = None
    presence: int | None = None  # Beside a tag: whether the photo has it.

    def filled(self, column: int) -> list[str]:
        """Return a column's cells that are not blank."""
        return [row[column] for row in self.rows if row[column]]

    def is_yes_no_column(self, column: int) -> bool:
        """Whether every cell is yes, no, unknown or blank."""
        return all(map(cell_meaning, self.filled(column)))

    def has_yes_or_no(self, column: int) -> bool:
        return any(cell_meaning(cell) in ("yes", "no") for cell in self.filled(column))

    def looks_like_a_class(self, column: int) -> bool:
        return self.is_yes_no_column(column) and self.has_yes_or_no(column)


def read_label_table(path: Path, photos: NameLookup, group_by: str | None = None) -> LabelTable:
    """Read a table, and work out what each of its columns holds."""
    table = LabelTable(**vars(find_table(path, photos)))
    table.image = _image_column(table, photos)
    if group_by is not None:
        table.groups.append(_column_called(table, group_by))
    rest = [i for i in range(len(table.header.cells)) if i not in (table.image, *table.groups)]
    _assign_roles(table, [i for i in rest if table.header[i]])
    # pandas writes its row numbers first, under no heading.
    if unnamed := [str(i + 1) for i in rest if i and not table.header[i] and table.filled(i)]:
        table.problems.append(f"Without a heading, so not used: column {listed(unnamed)}.")
    return table


def is_label_table(path: Path, listing: Listing) -> bool:
    """Whether a file that nobody named is plainly meant as labels. Predictions are not."""
    if path.stat().st_size > _MOST_UNNAMED_BYTES:
        return False
    try:
        table = read_label_table(path, listing.lookup)
    except (ValueError, MemoryError):
        return False
    is_plain = any(map(table.looks_like_a_class, table.classes)) or (
        table.header.line and any(column_role(table.header[i]) for i in table.tags)
    )
    names_photos = any(map(listing.lookup.find, table.filled(table.image)))
    return bool(is_plain and names_photos and not predictions.classes_of(table.header.cells))


def _image_column(table: LabelTable, photos: NameLookup) -> int:
    """Choose the column that names the photos.

    File names count before bare names, since row numbers fit numbered photos too.
    """
    columns = range(len(table.header.cells))
    files = [i for i in columns if any(map(has_image_suffix, table.filled(i)[:20]))]
    named = [i for i in columns if column_role(table.header[i]) == "image"]
    words = [i for i in named if not all(map(str.isdecimal, table.filled(i)))]
    has_row_numbers = not table.header[0] and table.filled(0)[:2] == ["0", "1"]  # From pandas.
    if has_row_numbers and any(map(photos.find, table.filled(1))) and not table.is_yes_no_column(1):
        first = [1]
    else:
        first = list(columns[:2])
    choices = [i for i in files if i in named] or sorted({*files, *words}) or named or first
    if len(choices) == 1:
        return choices[0]
    found = {i: [photos.find(row[i]) for row in table.rows] for i in choices}
    counts = {i: len({own[0] for own in found[i] if len(own) == 1}) for i in choices}
    best, second = sorted(choices, key=lambda i: (-counts[i], i not in named))[:2]
    pairs = zip(found[best], found[second], strict=True)
    is_rival = 2 * counts[second] > counts[best] and (second in named or best not in named)
    if is_rival and any(a and b and set(a).isdisjoint(b) for a, b in pairs):
        both = " and ".join(repr(table.header[i]) for i in (best, second))
        raise table.error(table.header, f"both {both} name photos: call only one of them image")
    return best


def _assign_roles(table: LabelTable, columns: list[int]) -> None:
    """Sort the columns into tags, groups, the split, presence and classes."""
    header = table.header
    roles = {i: column_role(header[i]) for i in columns}
    numbered = [i for i in columns if column_role(header[i].rstrip("0123456789")) == "tags"]
    yes_no = [
        i for i in columns if header[i].casefold() not in _PRESENCE and table.looks_like_a_class(i)
    ]
    # A column called label that holds 1 and 0, beside others that do, is a class.
    tags = [i for i in numbered if i not in yes_no or (roles[i] and yes_no == [i])]
    table.tags = tags if any(roles[i] or table.filled(i) for i in tags) else []
    if len(plain := [i for i in table.tags if roles[i]]) > 1:
        both = " and ".join(repr(header[i]) for i in plain[:2])
        raise table.error(header, f"both {both} give the tags: rename one")
    for i in columns:
        # Among the classes' own columns, these words are classes too.
        is_class = not table.tags and i in yes_no
        if roles[i] == "group" and not is_class:
            table.groups.append(i)
        elif roles[i] == "split" and not is_class and table.split is None:
            table.split = i
        elif table.tags and header[i].casefold() in _PRESENCE and table.has_yes_or_no(i):
            table.presence = i
    rest = [i for i in columns if i not in (*table.tags, *table.groups, table.split)]
    if not table.tags:
        _assign_classes(table, rest)
    unused = [header[i] for i in rest if i not in (*table.tags, *table.classes, table.presence)]
    if predictions.classes_of(header.cells):
        unused = [name for name in unused if not predictions.is_own_heading(name)]
    if unused:
        table.problems.append(f"Columns of {table.name} that were not used: {listed(unused)}.")


def _assign_classes(table: LabelTable, columns: list[int]) -> None:
    """Take each column with a yes or a no as a class. A typo in it is refused later."""
    header = table.header
    columns = [
        i
        for i in columns
        if not _NOT_CLASSES.fullmatch(header[i].casefold())
        and (column_role(header[i]) != "image" or table.is_yes_no_column(i))
    ]
    others = [i for i in columns if not (table.has_yes_or_no(i) or table.is_yes_no_column(i))]
    table.classes = [i for i in columns if i not in others]
    if others and not any(map(table.filled, table.classes)):
        if len(columns) == 1:
            table.tags = others
            table.problems.append(f"The column {header[others[0]]} was read as the tags.")
        else:
            raise table.error(
                header,
                f"no column holds 1 and 0 or yes and no. "
                f"If one of {listed(header[i] for i in others)} lists the tags, call it tags",
            )
    elif not columns:
        raise table.error(header, "there is no column of tags, and none for a class")


def _column_called(table: LabelTable, name: str) -> int:
    headings = [heading.casefold() for heading in table.header.cells]
    if not name.strip() or name.strip().casefold() not in headings:
        raise ValueError(
            f"{table.name} has no column {name!r} to group by. Choose folder, time, or one of "
            f"its columns: {listed(table.header.cells)}"
        )
    return headings.index(name.strip().casefold())
