"""Pictures in a notebook or a report, as HTML that wraps on a narrow screen.

Captions are text and not pixels, so names stay legible at any width and in any script.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageChops

from c2i.markup import macros
from c2i.markup.text import Text
from c2i.plots.drawing import Outline, Picture
from c2i.plots.figure import DPI, Encoded, Figure
from c2i.tagger.sources import Box

PHOTO_SIDE = 320  # The longer side of a card's photo, in pixels.
_SHARPNESS = 2  # A chart's pixels for each of the page's, for sharp lines on a phone.
_HTML = macros("cards.html")


class Card(NamedTuple):
    """A picture with a caption."""

    picture: Image.Image | Figure
    description: str  # For those who cannot see it.
    lines: Sequence[str] = ()  # Its caption.
    width: int = 225  # At most, in pixels of the page.

    @property
    def is_chart(self) -> bool:
        return isinstance(self.picture, Figure)

    @property
    def address(self) -> str:
        if isinstance(self.picture, Figure):
            return Encoded.of(self.picture.rendered(_SHARPNESS * DPI), "png").address
        return Encoded.of(self.picture, "jpeg").address


def cards(title: str, items: Iterable[Card]) -> Text:
    """Show captioned pictures side by side, under a title if there is one."""
    items = list(items)
    captions = ["; ".join(card.lines) for card in items if card.lines]
    return Text(_HTML.cards(title, items), "\n".join(filter(None, [title, *captions])))


def photo_card(path: Path, name: str, lines: Sequence[str] = (), boxes: Iterable[Box] = ()) -> Card:
    """Return a photo with these regions outlined, above these lines and its name."""
    photo = Picture.of_photo(path, PHOTO_SIDE).outlined(map(Outline, boxes))
    return Card(photo.flattened(), f"The photo {name}", [*lines, name])


def chart(figure: Figure, description: str, *, scrolls: bool = False) -> Text:
    """Show a figure. One that `scrolls` keeps its size on a narrow screen, and else it shrinks."""
    whole = figure.rendered(_SHARPNESS * DPI)
    trimmed = whole.crop(ImageChops.invert(whole).getbbox())
    address, width = Encoded.of(trimmed, "png").address, trimmed.width // _SHARPNESS
    return Text(_HTML.chart(address, description, width, scrolls), description)
