"""The columns of the table that `c2i tag` writes, which serves as labels once it is corrected."""

from collections.abc import Iterable

FORMAT = 1
FORMAT_HEADING = "c2i format"
TAGGED, NO_TAG, UNREADABLE = "tagged", "no tag", "unreadable"


def headings(classes: Iterable[str]) -> list[str]:
    """Return the header of a table of predictions."""
    return ["path", "tags", "status", *(f"p({name})" for name in classes), FORMAT_HEADING]


def classes_of(header: list[str]) -> list[str]:
    """Return the classes of a table of predictions, or none for any other table."""
    return [name[2:-1] for name in header if name.startswith("p(") and name.endswith(")")]


def is_own_heading(name: str) -> bool:
    """Whether only `c2i tag` writes this heading."""
    return name in ("status", FORMAT_HEADING) or bool(classes_of([name]))


def marks_unread(header: list[str], cells: list[str]) -> bool:
    """Whether the row's photo could not be read, so that its blank tags mean nothing."""
    if FORMAT_HEADING not in header and "status" not in header:
        return False
    row = dict(zip(header, cells, strict=False))
    if (number := row.get(FORMAT_HEADING, "")).isdecimal() and int(number) > FORMAT:
        raise ValueError(f"this is format {number}, but c2i reads up to {FORMAT}: upgrade c2i")
    return row.get("status", "").startswith(UNREADABLE)
