"""Pictures in a notebook or a report, as HTML that wraps on a narrow screen.

Captions are text and not pixels, so names stay legible at any width and in any script.
"""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

from PIL import Image

from c2i.notebook.text import Text
from c2i.plots.figure import Figure

_DPI = 192  # Twice the screen's, for sharp lines on a phone.
# Inline, since a notebook has no style sheet of ours.
_CARD = "display:inline-block;vertical-align:top;margin:0 6px 8px 0;font-size:14px;max-width:47%"


class Card(NamedTuple):
    picture: Image.Image | Figure
    description: str  # For those who cannot see it.
    lines: Sequence[str] = ()  # Its caption.
    width: int = 225  # At most, in pixels of the page.


def cards(title: str, items: Iterable[Card]) -> Text:
    """Show captioned pictures side by side, under a title if there is one."""
    items = list(items)
    heading = f"<p><b>{escape(title)}</b></p>" if title else ""
    captions = ["; ".join(card.lines) for card in items if card.lines]
    return Text(heading + "".join(map(_card, items)), "\n".join(filter(None, [title, *captions])))


def chart(figure: Figure, description: str, *, scrolls: bool = False) -> Text:
    """Show a figure. One that `scrolls` keeps its size on a narrow screen, and else it shrinks."""
    address, width = _encoded(figure, **{"bbox_inches": "tight"} if scrolls else {})
    style = f"width:{width * 96 // _DPI}px;max-width:{'none' if scrolls else '100%'}"
    image = f'<img src="{address}" alt="{escape(description)}" style="{style}">'
    return Text(f'<div style="overflow-x:auto">{image}</div>', description)


def _card(card: Card) -> str:
    address, _ = _encoded(card.picture)
    style = "width:100%;max-height:180px;object-fit:contain;object-position:left;margin:0"
    image = f'<img src="{address}" alt="{escape(card.description)}" style="{style}">'
    caption = "<br>".join(map(escape, card.lines))
    return (
        f'<figure style="{_CARD};width:{card.width}px">{image}'
        f'<figcaption style="overflow-wrap:anywhere">{caption}</figcaption></figure>'
    )


def _encoded(picture: Image.Image | Figure, **options: str) -> tuple[str, int]:
    """Return a picture as a data address, and its width in pixels."""
    buffer, kind = io.BytesIO(), "png" if isinstance(picture, Figure) else "jpeg"
    if isinstance(picture, Figure):
        picture.savefig(buffer, format=kind, dpi=_DPI, **options)
    else:
        picture.save(buffer, kind, quality=85, subsampling=0)
    with Image.open(buffer) as saved:
        return (
            f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}",
            saved.width,
        )
