"""Keeping a spreadsheet from running a name as a formula."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_cell(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{value}" if isinstance(value, str) and _needs_guard(value) else value


def from_cell(text: str) -> str:
    """The reverse of `as_cell`."""
    return text[1:] if text.startswith("'") and _needs_guard(text) else text


def _needs_guard(text: str) -> bool:
    return text.lstrip("'").startswith(_FORMULA_STARTS)
