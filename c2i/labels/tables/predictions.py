"""The columns of the table that `c2i tag` writes, which serves as labels once it is corrected."""

from collections.abc import Iterable

from c2i.labels.tables.cells import cell_meaning, column_role
from c2i.labels.tables.reading import Row, Sheet

FORMAT = 2
FORMAT_HEADING, CHECKED = "c2i format", "checked"
TAGGED, NO_TAG, UNREADABLE = "tagged", "no tag", "unreadable"
_MARKS = ("ok", "done", CHECKED)  # Beside the usual words for yes.
_HOW = (
    f"Put an x under {CHECKED} in the rows that you have seen. "
    "To accept them all, fill that column with x"
)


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
    column, version = sheet.find_column(CHECKED), sheet.find_column(FORMAT_HEADING)
    formats = set() if version is None else set(sheet.filled(version))
    if formats == {"1"}:
        return None
    is_ours = formats == {str(FORMAT)} or (not formats and classes_of(sheet.header.cells))
    if is_ours and column is None:
        raise ValueError(
            f"{sheet.name} holds a model's own tags, and has no column {CHECKED}. {_HOW}"
        )
    if column is None or is_ours:
        return column
    # The other columns may have been deleted. Without one of tags, it may be a class.
    cells, lists_tags = sheet.filled(column), "tags" in map(column_role, sheet.header.cells)
    holds_marks = any(map(_mark, cells)) if cells else sheet.find_column("path") is not None
    return column if lists_tags and holds_marks else None


def checked_rows(sheet: Sheet, column: int) -> list[Row]:
    """Return the marked rows. Only those serve as labels."""
    for row in sheet.rows:
        if _mark(row[column]) is None:
            cause = f"{row[column]!r} under {CHECKED} is not a mark: write x, or leave it blank"
            raise sheet.error(row, cause)
    if not (marked := [row for row in sheet.rows if _mark(row[column]) == "yes"]):
        raise ValueError(
            f"no row of {sheet.name} is marked as {CHECKED}, so none is a label. {_HOW}"
        )
    sheet.problems.append(
        f"Only the rows of {sheet.name} that are marked as {CHECKED} were read: "
        f"{len(marked)} of {len(sheet.rows)}."
    )
    return marked


def _mark(cell: str) -> str | None:
    return "yes" if cell.casefold() in _MARKS else cell_meaning(cell)


def marks_unread(header: list[str], cells: list[str]) -> bool:
    """Whether the row's photo could not be read, so that its blank tags mean nothing."""
    if FORMAT_HEADING not in header and "status" not in header:
        return False
    row = dict(zip(header, cells, strict=False))
    if (number := row.get(FORMAT_HEADING, "")).isdecimal() and int(number) > FORMAT:
        raise ValueError(f"this is format {number}, but c2i reads up to {FORMAT}: upgrade c2i")
    return row.get("status", "").startswith(UNREADABLE)
