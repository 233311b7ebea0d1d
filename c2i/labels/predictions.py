"""The columns of the table that `c2i tag` writes, which serves as labels once it is corrected."""

import warnings
from collections.abc import Iterable

from c2i.labels.tables.cells import cell_meaning
from c2i.labels.tables.csv_file import Row
from c2i.labels.tables.sheet import Sheet

FORMAT = 2
FORMAT_HEADING, CHECKED = "c2i format", "checked"
TAGGED, NO_TAG, UNREADABLE = "tagged", "no tag", "unreadable"
_MARKS = ("ok", "done", CHECKED)  # Beside the usual words for yes.


def headings(classes: Iterable[str], uncalibrated: Iterable[str]) -> list[str]:
    """Return the header of a table of predictions. The `uncalibrated` classes get scores too."""
    numbers = [*(f"p({name})" for name in classes), *(f"score({name})" for name in uncalibrated)]
    return ["path", "tags", "status", *numbers, FORMAT_HEADING, CHECKED]


def classes_of(header: list[str]) -> list[str]:
    """Return the classes of a table of predictions, or none for any other table."""
    return [name[2:-1] for name in header if name.startswith("p(") and name.endswith(")")]


def is_own_heading(name: str) -> bool:
    """Whether only `c2i tag` writes this heading."""
    is_number = name.startswith(("p(", "score(")) and name.endswith(")")
    return is_number or name in ("status", FORMAT_HEADING)


def checked_column(sheet: Sheet) -> int | None:
    """Return the column that marks the rows which someone has checked. Format 1 has none."""
    version = sheet.find_column(FORMAT_HEADING)
    if version is None:
        return sheet.find_column(CHECKED) if classes_of(sheet.header.cells) else None
    return None if set(sheet.filled(version)) == {"1"} else sheet.find_column(CHECKED)


def checked_rows(sheet: Sheet, column: int) -> list[Row]:
    """Return the rows that serve as labels: the marked ones, or with a warning all."""
    marked = []
    for row in sheet.rows:
        meaning = "yes" if row[column].casefold() in _MARKS else cell_meaning(row[column])
        if meaning is None:
            cause = f"{row[column]!r} under {CHECKED} is not a mark: write x, or leave it blank"
            raise sheet.error(row, cause)
        if meaning == "yes":
            marked.append(row)
    if marked:
        sheet.problems.append(
            f"Only the rows of {sheet.name} that are marked as {CHECKED} were read: "
            f"{len(marked)} of {len(sheet.rows)}."
        )
        return marked
    text = (
        f"No row of {sheet.name} is marked as {CHECKED}, so every row counts as true, and the "
        f"model's own errors are learned again. Put an x under {CHECKED} in the rows you have seen."
    )
    sheet.problems.append(text)
    warnings.warn(text, stacklevel=1)
    return sheet.rows


def marks_unread(header: list[str], cells: list[str]) -> bool:
    """Whether the row's photo could not be read, so that its blank tags mean nothing."""
    if FORMAT_HEADING not in header and "status" not in header:
        return False
    row = dict(zip(header, cells, strict=False))
    if (number := row.get(FORMAT_HEADING, "")).isdecimal() and int(number) > FORMAT:
        raise ValueError(f"this is format {number}, but c2i reads up to {FORMAT}: upgrade c2i")
    return row.get("status", "").startswith(UNREADABLE)
