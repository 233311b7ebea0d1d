"""Pictures in a notebook or a report, as HTML that wraps on a narrow screen.

Captions are text and not pixels, so names stay legible at any width and in any script.
"""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

from PIL import Image, ImageChops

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
    picture = _trimmed(_drawn(figure))
    style = f"width:{picture.width * 96 // _DPI}px;max-width:{'none' if scrolls else '100%'}"
    address = _address(picture, "png")
    image = f'<img src="{address}" alt="{escape(description)}" style="{style}">'
    return Text(f'<div style="overflow-x:auto">{image}</div>', description)


def _card(card: Card) -> str:
    if isinstance(card.picture, Figure):
        address = _address(_drawn(card.picture), "png")
    else:
        address = _address(card.picture, "jpeg")
    style = "width:100%;max-height:180px;object-fit:contain;object-position:left;margin:0"
    image = f'<img src="{address}" alt="{escape(card.description)}" style="{style}">'
    lines = "<br>".join(map(escape, card.lines))
    caption = f'<figcaption style="overflow-wrap:anywhere">{lines}</figcaption>'
    # A chart's name stands above it, since its axis's label stands below.
    content = caption + image if isinstance(card.picture, Figure) else image + caption
    return f'<figure style="{_CARD};width:{card.width}px">{content}</figure>'


def _drawn(figure: Figure) -> Image.Image:
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=_DPI)
    return Image.open(buffer).convert("RGB")


def _trimmed(picture: Image.Image) -> Image.Image:
    return picture.crop(ImageChops.invert(picture).getbbox())


def _address(picture: Image.Image, kind: str) -> str:
    picture.save(buffer := io.BytesIO(), kind, quality=85, subsampling=0)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
