"""Sentences and tables. Whatever they are given is shown as text, never as markup."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pandas as pd

from c2i.markup import macros

_MOST_OPEN_ROWS = 40
_HTML = macros("text.html")


@dataclass(frozen=True, repr=False)
class Text:
    """Output that a notebook shows as HTML, and a terminal as plain text."""

    html: str  # As a macro returned it, which marks it as safe for other templates.
    plain: str

    def _repr_html_(self) -> str:
        return str(_HTML.output(self.html))

    def __repr__(self) -> str:
        return self.plain


def say(*sentences: str) -> Text:
    """Join sentences into a paragraph. Empty ones are left out."""
    text = " ".join(filter(None, sentences))
    return Text(_HTML.paragraph(text), text)


def heading(text: str) -> Text:
    """Show the title of a part of a section."""
    return Text(_HTML.heading(text), text)


def caution(*sentences: str) -> Text:
    """Join sentences into a paragraph that stands out as a warning."""
    text = " ".join(filter(None, sentences))
    return Text(_HTML.caution(text), f"Warning. {text}")


def headline(figure: str, meaning: str) -> Text:
    """Show a figure in large type, before what it means."""
    return Text(_HTML.headline(figure, meaning), f"{figure} {meaning}")


def bullets(items: Iterable[str], *, if_none: str, most: int = 12) -> Text:
    """List the first `most` items, or say `if_none` if there are none."""
    items = list(items)
    if len(items) > most:
        items[most:] = [f"… and {len(items) - most} more."]
    return Text(_HTML.bullets(items), "\n".join(items)) if items else say(if_none)


def verbatim(text: str) -> Text:
    """Show text in a fixed-width font, with its line breaks."""
    return Text(_HTML.verbatim(text), text)


def folded(content: Text, title: str) -> Text:
    """Hide content under a title, until the reader clicks on it."""
    return Text(_HTML.folded(content.html, title), f"{title}\n{content.plain}")


def table(frame: pd.DataFrame, formats: str | Mapping[str, str] = ".3f", caption: str = "") -> Text:
    """Show a DataFrame with formatted numbers, and a dash for NaN. A long one is folded.

    `formats` is a format specification for every column, or one for each that needs it.
    """
    by_column = dict.fromkeys(frame, formats) if isinstance(formats, str) else formats
    cells = pd.DataFrame(
        {
            name: ["–" if pd.isna(v) else format(v, by_column.get(name, "")) for v in column]
            for name, column in frame.items()
        },
        frame.index,
    )
    cells = cells.rename_axis(index=None, columns=frame.index.name)
    headings = ["" if frame.index.name is None else frame.index.name, *cells.columns]
    rows = cells.set_axis(cells.index.astype(str)).itertuples(name=None)
    shown = Text(
        _HTML.table(headings, rows, caption), f"{cells.to_string()}\n{caption}".rstrip("\n")
    )
    return folded(shown, f"A table of {len(cells)} rows") if len(cells) > _MOST_OPEN_ROWS else shown
