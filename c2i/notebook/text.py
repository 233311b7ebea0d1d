"""Sentences and tables for notebooks. Whatever they are given is shown as text, never as markup."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from html import escape

import pandas as pd

_MOST_OPEN_ROWS = 40


@dataclass(frozen=True, repr=False)
class Text:
    """Output that a notebook shows as HTML, and a terminal as plain text."""

    html: str
    plain: str

    def _repr_html_(self) -> str:
        return f'<div class="tex2jax_ignore mathjax_ignore">{self.html}</div>'

    def __repr__(self) -> str:
        return self.plain


def measured(value: float) -> str:
    """Format a score with three decimals, or say that there is none."""
    return "not measurable" if pd.isna(value) else f"{value:.3f}"


def say(*sentences: str) -> Text:
    """Join sentences into a paragraph. Empty ones are left out."""
    text = " ".join(filter(None, sentences))
    return Text(f"<p>{escape(text)}</p>", text)


def caution(*sentences: str) -> Text:
    """Join sentences into a paragraph that stands out as a warning."""
    text = " ".join(filter(None, sentences))
    style = "border-left:4px solid #d55e00;padding-left:10px"
    return Text(f'<p style="{style}"><b>Warning.</b> {escape(text)}</p>', f"Warning. {text}")


def headline(figure: str, meaning: str) -> Text:
    """Show a figure in large type, before what it means."""
    html = f'<p><b style="font-size:1.5em">{escape(figure)}</b> {escape(meaning)}</p>'
    return Text(html, f"{figure} {meaning}")


def bullets(items: Iterable[str], *, if_none: str, most: int = 12) -> Text:
    """List the first `most` items, or say `if_none` if there are none."""
    items = list(items)
    if len(items) > most:
        items[most:] = [f"… and {len(items) - most} more."]
    html = "".join(f"<li>{escape(item)}</li>" for item in items)
    return Text(f"<ul>{html}</ul>", "\n".join(items)) if items else say(if_none)


def verbatim(text: str) -> Text:
    """Show text in a fixed-width font, with its line breaks."""
    return Text(f"<pre>{escape(text)}</pre>", text)


def folded(content: Text, title: str) -> Text:
    """Hide content under a title, until the reader clicks on it."""
    html = f"<details><summary>{escape(title)}</summary>{content.html}</details>"
    return Text(html, f"{title}\n{content.plain}")


def table(frame: pd.DataFrame, formats: str | Mapping[str, str] = ".3f") -> Text:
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
    with pd.option_context("display.max_colwidth", None):
        shown = Text(cells.to_html(border=0), cells.to_string())
    return folded(shown, f"A table of {len(cells)} rows") if len(cells) > _MOST_OPEN_ROWS else shown
