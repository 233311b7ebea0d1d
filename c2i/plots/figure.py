"""What all plots share: the figure class, its encoding, colours, axes, and safe labels."""

import io
import textwrap
from base64 import b64encode
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import matplotlib.figure
import numpy as np
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import SubFigure
from matplotlib.patches import Patch
from matplotlib.text import Text
from PIL import Image

from c2i.photos.decoding import PathLike
from c2i.runtime.files import replacing
from c2i.runtime.wording import printable

WIDTH = 10.0  # Inches.
DPI = 96  # A page's pixels in an inch.
RED, BLUE, GREY, INK = "#d7191c", "#0072b2", "#8c8c8c", "#222222"
# Okabe and Ito's palette, which colour-blind readers can tell apart.
PALETTE = ("#e69f00", "#56b4e9", "#009e73", "#d55e00", "#0072b2", "#cc79a7")

_Kind = TypeVar("_Kind", bound=Artist)


class Figure(matplotlib.figure.Figure):
    """A figure that a notebook shows without pyplot, so none stays open or appears twice."""

    def __init__(self, height: float, width: float = WIDTH, *, by_hand: bool = False) -> None:
        """Sizes are in inches. `by_hand` leaves the layout to `place`, which draws faster."""
        super().__init__(
            figsize=(width, height), dpi=DPI, layout=None if by_hand else "constrained"
        )

    def place(self, left: float, top: float, width: float, height: float) -> Axes:
        """Add axes at a position in inches from the upper left corner."""
        across, down = self.get_size_inches()
        return self.add_axes(
            (left / across, 1 - (top + height) / down, width / across, height / down)
        )

    def canvas_at(self, left: float, top: float, width: float, height: float) -> Axes:
        """Add invisible axes, whose coordinates are inches from their upper left corner."""
        ax = self.place(left, top, width, height)
        ax.set(xlim=(0, width), ylim=(height, 0))
        return bare(ax)

    def draw(self, renderer: RendererBase) -> None:
        for text in _visible(self, Text):
            _add_fallbacks(text)
        super().draw(renderer)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        """Save as Matplotlib does, but with TrueType fonts, since publishers refuse Type 3."""
        with matplotlib.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
            super().savefig(*arguments, **options)

    def scaled_to(self, width: float | None) -> Self:
        """Scale the figure, its text and its outlines to a width in inches, unless it is None."""
        if width is not None:
            factor = checked_width(width) / self.get_figwidth()
            self.set_size_inches(*self.get_size_inches() * factor)
            for text in set(_visible(self, Text)):
                text.set_fontsize(float(text.get_fontsize()) * factor)
            for outline in _visible(self, Patch):
                outline.set_linewidth(outline.get_linewidth() * factor)
        return self

    def rendered(self, dpi: float | None = None) -> Image.Image:
        """Draw the figure as an image."""
        self.savefig(buffer := io.BytesIO(), format="tiff", dpi=dpi)  # It is not compressed.
        return Image.open(buffer).convert("RGB")

    def encoded(self) -> "Encoded":
        """Draw the figure for a notebook or a widget."""
        # Photos are a tenth of the size as JPEG; charts are sharper and smaller as PNG.
        return Encoded.of(self.rendered(), "jpeg" if any(ax.images for ax in self.axes) else "png")

    def save(self, path: PathLike, **options: Any) -> None:
        """Write the figure in the format of the path's suffix, or else as PNG."""
        # Drawn in memory, since the PDF writer hides a full disk behind an error of its own.
        path, buffer = Path(path).expanduser(), io.BytesIO()
        self.savefig(buffer, format=path.suffix[1:].lower() or "png", **options)
        with replacing(path) as partial:
            partial.write_bytes(buffer.getvalue())

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, str], dict[str, Any]]:
        picture = self.encoded()
        return {picture.mime_type: picture.base64}, {picture.mime_type: {"alt": self._alt_text()}}

    def _alt_text(self) -> str:
        """Return the figure's titles, or else its axes' labels, for screen readers."""
        titles = [part.get_suptitle() for part in (self, *self.subfigs)]
        labels = [
            text for ax in self.axes for text in (ax.get_title(), ax.get_ylabel(), ax.get_xlabel())
        ]
        return "; ".join(dict.fromkeys(filter(None, titles if any(titles) else labels)))

    def __repr__(self) -> str:
        return "<Figure>"


class Encoded(NamedTuple):
    """A picture as a notebook, a widget or a page holds it."""

    kind: str  # "jpeg" or "png".
    content: bytes

    @classmethod
    def of(cls, image: Image.Image, kind: str) -> "Encoded":
        # A JPEG's usual subsampling of colours would smear thin red and blue lines.
        image.save(buffer := io.BytesIO(), kind, quality=85, subsampling=0)
        return cls(kind, buffer.getvalue())

    @property
    def mime_type(self) -> str:
        return f"image/{self.kind}"

    @property
    def base64(self) -> str:
        return b64encode(self.content).decode()

    @property
    def address(self) -> str:
        """A URL that holds the picture itself."""
        return f"data:{self.mime_type};base64,{self.base64}"


def checked_width(width: float) -> float:
    """Return a figure's width, and refuse one that seems to be in pixels."""
    if not 2 <= width <= 40:
        raise ValueError(f"a figure's width is in inches, from 2 to 40, not {width!r}")
    return width


def charts(columns: int = 1, height: float = 3.4, **options: Any) -> tuple[Figure, np.ndarray]:
    """Return a figure and its row of `styled` axes. `options` go to `subplots`."""
    figure = Figure(height, WIDTH if columns > 1 else 7.0)
    axes = figure.subplots(1, columns, squeeze=False, **options)[0]
    for ax in axes:
        styled(ax)
    return figure, axes


def styled(ax: Axes) -> Axes:
    """Give the axes a light grid, two spines and the palette."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#e8e8e8")
    ax.set_axisbelow(True)
    ax.set_prop_cycle(color=PALETTE)
    return ax


def photo_axes(parent: Figure | SubFigure, rows: int, columns: int) -> list[Axes]:
    """Make a grid of bare axes, and return them row by row."""
    return [bare(ax) for ax in parent.subplots(rows, columns, squeeze=False).flat]


def bare(ax: Axes) -> Axes:
    """Take the frame and the ticks off the axes."""
    ax.set_axis_off()
    # Matplotlib would still make and measure the ticks, to keep a title clear of them, which is
    # slow in a figure of many photos.
    ax.xaxis.set_visible(False)
    ax.yaxis.set_visible(False)
    ax.set_title("", y=1)
    return ax


def evenly_spaced(items: np.ndarray, count: int) -> np.ndarray:
    """Pick at most `count` items to show, from the first to the last."""
    return items[np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)]


def legend_above(ax: Axes) -> None:
    """Put the legend of the axes in one row at the top of their figure."""
    handles, names = ax.get_legend_handles_labels()
    ax.figure.legend(handles, names, loc="outside upper center", ncols=len(names), frameon=False)


def literal(text: object, longest: int = 32) -> str:
    """Shorten a user's text for a label, and escape it so that it is not read as mathematics."""
    text = printable(str(text))
    if len(text) > longest:
        tail = longest // 3  # Similar names often differ only at the end.
        text = f"{text[: longest - tail - 1]}…{text[len(text) - tail :]}"
    return text.replace("$", r"\$")


def _visible(artist: Artist, kind: type[_Kind]) -> Iterator[_Kind]:
    """Yield the artists of a kind that show. `findobj` would make the ticks of bare axes too."""
    if artist.get_visible():
        if isinstance(artist, kind):
            yield artist
        for child in artist.get_children():
            yield from _visible(child, kind)


def _add_fallbacks(text: Text) -> None:
    """Add installed fonts to the text's own, until each of its characters has one."""
    families = text.get_fontfamily()
    if (needed := families_for(text.get_text(), families)) != families:
        text.set_fontfamily(needed)


def families_for(words: str, families: list[str]) -> list[str]:
    """Return these font families, and after them any others that the words need."""
    return list(dict.fromkeys([*families, *filter(None, map(_fallback_family, words))]))


@cache
def _fallback_family(character: str) -> str | None:
    """Return a font that has the character. None if the default has it, or no font does."""
    default = font_manager.findfont(font_manager.FontProperties())
    if character.isascii() or _has_glyph(default, character):
        return None
    upright = (
        font
        for font in font_manager.fontManager.ttflist
        if font.style == "normal" and font.weight == 400 and "Last Resort" not in font.name
    )
    fonts = sorted(upright, key=lambda font: ("Sans" not in font.name, font.name))
    return next((font.name for font in fonts if _has_glyph(font.fname, character)), None)


def _has_glyph(file: str, character: str) -> bool:
    try:
        font = font_manager.get_font(file)
    except (OSError, RuntimeError):  # Removed since Matplotlib listed it, or damaged.
        return False
    return font.scalable and font.get_char_index(ord(character)) > 0


def captioned(figure: Figure, caption: str) -> Figure:
    """Write a line of small text under a figure of charts, unless it is empty."""
    if caption:
        lines = textwrap.wrap(caption, width := int(15 * figure.get_figwidth()))
        text = "\n".join(literal(line, width) for line in lines)
        figure.supxlabel(text, x=0.01, ha="left", size=9, color=INK)
    return figure
