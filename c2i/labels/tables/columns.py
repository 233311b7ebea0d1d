"""What each column of a label table holds."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from c2i.datasets.listing import Listing
from c2i.datasets.name_lookup import PhotoNames, has_image_suffix
from c2i.datasets.wording import listed
from c2i.labels import predictions
from c2i.labels.tables.cells import answer_of, column_role
from c2i.labels.tables.header import Sheet, find_table

TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx", ".xlsm"}
_NOT_CLASSES = re.compile(
    r"#|(.*[ _])?id|index|n[or]\.?|unnamed: \d+|(note|comment|remark)s?|total|sum|"
    r"is_(train|valid|test)"
)
_PRESENCE = ("present", "value", "confidence", "relevant")
_MOST_UNNAMED_BYTES = 50_000_000  # A larger table is only read when it is asked for.


@dataclass
class Layout(Sheet):
    image: int = 0
    tags: list[int] = field(default_factory=list)
    classes: list[int] = field(default_factory=list)  # Only if there are no `tags`.
    groups: list[int] = field(default_factory=list)
    split: int | None = None
    presence: int | None = None  # Beside a tag: whether the photo has it.

    def filled(self, column: int) -> list[str]:
        return [row[column] for row in self.rows if row[column]]

    def holds_answers(self, column: int) -> bool:
        return all(map(answer_of, self.filled(column)))

    def says_yes_or_no(self, column: int) -> bool:
        return any(answer_of(cell) in ("yes", "no") for cell in self.filled(column))

    def looks_like_a_class(self, column: int) -> bool:
        return self.holds_answers(column) and self.says_yes_or_no(column)


def read_layout(path: Path, photos: PhotoNames, group_by: str | None = None) -> Layout:
    layout = Layout(**vars(find_table(path, photos)))
    layout.image = _image_column(layout, photos)
    if group_by is not None:
        layout.groups.append(_column_called(layout, group_by))
    rest = [i for i in range(len(layout.header.cells)) if i not in (layout.image, *layout.groups)]
    _assign(layout, [i for i in rest if layout.header[i]])
    # pandas writes its row numbers first, under no heading.
    if bare := [str(i + 1) for i in rest if i and not layout.header[i] and layout.filled(i)]:
        layout.problems.append(f"Without a heading, so not used: column {listed(bare)}.")
    return layout


def is_label_table(path: Path, listing: Listing) -> bool:
    """Whether a file that nobody named is plainly meant as labels. Predictions are not."""
    if path.stat().st_size > _MOST_UNNAMED_BYTES:
        return False
    try:
        layout = read_layout(path, listing.lookup)
    except (ValueError, MemoryError):
        return False
    is_plain = any(map(layout.looks_like_a_class, layout.classes)) or (
        layout.header.line and any(column_role(layout.header[i]) for i in layout.tags)
    )
    names_photos = any(map(listing.lookup.find, layout.filled(layout.image)))
    return bool(is_plain and names_photos and not predictions.classes_of(layout.header.cells))


def _image_column(layout: Layout, photos: PhotoNames) -> int:
    """File names count before bare names, since row numbers fit numbered photos too."""
    columns = range(len(layout.header.cells))
    files = [i for i in columns if any(map(has_image_suffix, layout.filled(i)[:20]))]
    named = [i for i in columns if column_role(layout.header[i]) == "image"]
    words = [i for i in named if not all(map(str.isdecimal, layout.filled(i)))]
    has_row_numbers = not layout.header[0] and layout.filled(0)[:2] == ["0", "1"]  # From pandas.
    first = (
        [1]
        if has_row_numbers
        and any(map(photos.find, layout.filled(1)))
        and not layout.holds_answers(1)
        else columns[:2]
    )
    choices = [i for i in files if i in named] or sorted({*files, *words}) or named or first
    if len(choices) == 1:
        return choices[0]
    found = {i: [photos.find(row[i]) for row in layout.rows] for i in choices}
    counts = {i: len({own[0] for own in found[i] if len(own) == 1}) for i in choices}
    best, second = sorted(choices, key=lambda i: (-counts[i], i not in named))[:2]
    pairs = zip(found[best], found[second], strict=True)
    is_rival = 2 * counts[second] > counts[best] and (second in named or best not in named)
    if is_rival and any(a and b and set(a).isdisjoint(b) for a, b in pairs):
        both = " and ".join(repr(layout.header[i]) for i in (best, second))
        raise layout.error(layout.header, f"both {both} name photos: call only one of them image")
    return best


def _assign(layout: Layout, columns: list[int]) -> None:
    header = layout.header
    roles = {i: column_role(header[i]) for i in columns}
    numbered = [i for i in columns if column_role(header[i].rstrip("0123456789")) == "tags"]
    answered = [
        i for i in columns if header[i].casefold() not in _PRESENCE and layout.looks_like_a_class(i)
    ]
    # A column called label that holds 1 and 0, beside others that do, is a class.
    tags = [i for i in numbered if i not in answered or (roles[i] and answered == [i])]
    layout.tags = tags if any(roles[i] or layout.filled(i) for i in tags) else []
    if len(plain := [i for i in layout.tags if roles[i]]) > 1:
        both = " and ".join(repr(header[i]) for i in plain[:2])
        raise layout.error(header, f"both {both} give the tags: rename one")
    for i in columns:
        # Among the classes' own columns, these words are classes too.
        is_class = not layout.tags and i in answered
        if roles[i] == "group" and not is_class:
            layout.groups.append(i)
        elif roles[i] == "split" and not is_class and layout.split is None:
            layout.split = i
        elif layout.tags and header[i].casefold() in _PRESENCE and layout.says_yes_or_no(i):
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
            raise layout.error(
                header,
                f"no column holds 1 and 0 or yes and no. "
                f"If one of {listed(header[i] for i in others)} lists the tags, call it tags",
            )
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
