"""How a photo is drawn, in every figure, page and widget.

A `Picture` starts from a photo or a kept patch. It can be cut, outlined or lit by a map, and
then goes to one of four places:

    photo = Picture.of_photo(path)
    photo.under_heat(heat).draw(ax)               # axes of its own
    photo.with_mask(mask).place(ax, 0, 1, 3)      # a canvas, whose units are inches
    photo.outlined([Outline(box)]).flattened()    # an image, which `Encoded` puts into a page
    photo.patch(box, RED).tile()                  # a small square, as in a row of `draw_tiles`
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.patches import PathPatch
from matplotlib.path import Path as Curve
from PIL import Image, ImageDraw, ImageOps
from PIL.ImageColor import getrgb
from scipy import ndimage

from c2i.features.regions import WHOLE, border, cell_boxes, covered
from c2i.photos.decoding import image_shape, load_image
from c2i.plots.figure import BLUE, INK, RED, Figure
from c2i.tagger import KeptPatch
from c2i.tagger.sources import Box, crop

# Lengths in pixels. A photo's is its longer side.
SHOWN_SIDE = 480
TILE_SIDE, _TILE_GAP = 128, 8
_MASK_SIDE = 200  # A mask twice as large or more is subsampled, since contours are slow.

# A patch alone is hard to recognise. So 1.5 of its widths are shown on each side, or 0.15 of a
# region's, and in all at least 3/8 of the photo.
_CONTEXT, _REGION_CONTEXT, _LEAST_WINDOW = 1.5, 0.15, 3 / 8
# A map leaves the photo as it is from this share of its highest value, and at 0 fades it this much.
_FULLY_SHOWN, _MOST_FADING = 0.4, 0.45
_CONTOURS = 0.35, 0.6, 0.85  # Shares of that value.
MASK_COLOUR = "#00e5ff"
_MASK_STYLE: dict[str, Any] = {"colors": MASK_COLOUR, "linewidths": 1.2, "linestyles": "dashed"}


class Outline(NamedTuple):
    """A marked box, or its cells under a mask. A white halo makes the line show on any photo."""

    box: Box
    colour: str = RED
    strength: float = 0.5  # From 0 to 1. In a figure, it sets the line's width and opacity.
    mask: np.ndarray = WHOLE


@dataclass(frozen=True, eq=False)
class Picture:
    """A small copy of a photo or of a part of it, with what is marked on it.

    Boxes and the mask are in the units of `shape`, whatever the size of `pixels`. For a photo,
    those are its own pixels at full size.
    """

    pixels: np.ndarray  # RGB.
    shape: tuple[float, float]  # Height and width.
    outlines: tuple[Outline, ...] = ()
    mask: np.ndarray | None = None
    interpolation: str | None = None  # Matplotlib's name for it, or None for its default.

    @classmethod
    def of_photo(cls, path: Path, max_side: int = SHOWN_SIDE) -> Self:
        """Load a photo upright, and shrink it to `max_side`."""
        return cls(load_image(path, max_side=max_side), image_shape(path))

    @classmethod
    def of_kept(cls, patch: KeptPatch, colour: str | None = None) -> Self:
        """Show a kept patch in its context, by default in the colour of its weight."""
        photo = cls(patch.photo.pixels(), patch.photo.shape)
        return photo.patch(patch.source_box, colour or colour_of(patch.weight), patch.source_mask)

    def patch(
        self, box: Box, colour: str, mask: np.ndarray = WHOLE, *, context: float | None = None
    ) -> Self:
        """Cut out a square round a box, with `context` times its size on each side, and outline it.

        By default the context suits the box's size, and a region's square keeps within the photo.
        """
        (start, end), size = np.reshape(box, (2, 2)), np.array(self.shape[::-1])
        usual = _CONTEXT if mask.size == 1 else _REGION_CONTEXT
        side = max(end - start) * (1 + 2 * (usual if context is None else context))
        if context is None:
            side = min(max(side, _LEAST_WINDOW * size.max()), size.max())
        corner = (start + end - side) / 2
        if mask.size > 1:
            corner = np.where(side <= size, corner.clip(0, size - side), (size - side) / 2)
        height, width = map(round, self.shape)
        pixels = crop(self.pixels, (height, width), (*corner, *(corner + side)), 0)
        outline = Outline(tuple(np.subtract(box, np.tile(corner, 2)).tolist()), colour, 0.4, mask)
        outlines = () if context == 0 else (outline,)
        return type(self)(pixels, (side, side), outlines, interpolation="bicubic")

    def outlined(self, outlines: Iterable[Outline]) -> Self:
        """Add outlines."""
        return replace(self, outlines=(*self.outlines, *outlines))

    def with_mask(self, mask: np.ndarray | None) -> Self:
        """Add an object's mask, whose edge a figure draws dashed."""
        return replace(self, mask=mask)

    def under_heat(self, heat: np.ndarray, scale: ScalarMappable | None = None) -> Self:
        """Fade the picture where a map of any size is near 0, and draw the map's contours."""
        scale = scale or heat_scale(heat)
        shares, lit = self._shares(heat, scale), self.lit_by(heat, scale)
        pixels, width = lit.pixels.copy(), max(1, round(max(shares.shape) / 240))
        for level in np.outer(_CONTOURS, [-1, 1]).ravel():
            is_beyond = shares / level >= 1
            line = ndimage.binary_dilation(is_beyond, iterations=width) & ~is_beyond
            pixels[line] = scale.cmap((1 + level) / 2, bytes=True)[:3]
        return replace(lit, pixels=pixels)

    def lit_by(self, heat: np.ndarray, scale: ScalarMappable) -> Self:
        """Fade the picture where a map of any size is near 0. Elsewhere it keeps its colours."""
        shown = (np.abs(self._shares(heat, scale)) / _FULLY_SHOWN).clip(max=1)
        faded = self.pixels + _MOST_FADING * (1 - shown[..., None]) * (255 - self.pixels)
        return replace(self, pixels=np.rint(faded).astype(np.uint8))

    def _shares(self, heat: np.ndarray, scale: ScalarMappable) -> np.ndarray:
        """Return a map's value at each pixel, from −1 to 1."""
        size = self.pixels.shape[1], self.pixels.shape[0]
        fitted = Image.fromarray(heat.astype("f4")).resize(size, Image.Resampling.BILINEAR)
        return 2 * np.asarray(scale.norm(np.asarray(fitted))).clip(0, 1) - 1

    def draw(self, ax: Axes) -> None:
        """Fill `bare` axes, whose coordinates become the picture's."""
        height, width = self.shape
        ax.imshow(self.pixels, extent=(0, width, height, 0), interpolation=self.interpolation)
        self._draw_marks(ax, 0, 0, scale=1)
        ax.set(xlim=(0, width), ylim=(height, 0))

    def place(self, ax: Axes, left: float, top: float, width: float) -> None:
        """Draw on a canvas, at a place given in inches."""
        scale = width / self.shape[1]
        _paste(ax, Image.fromarray(self.pixels), left, top, width, scale * self.shape[0])
        self._draw_marks(ax, left, top, scale)

    def flattened(self) -> Image.Image:
        """Return the pixels, with the outlines painted in."""
        return self._painted(Image.fromarray(self.pixels), line=2)

    def tile(self) -> Image.Image:
        """Return a square of `TILE_SIDE` that holds the picture, with the outlines painted in."""
        height, width = (max(1, round(TILE_SIDE * side / max(self.shape))) for side in self.shape)
        image = Image.fromarray(self.pixels).resize((width, height), Image.Resampling.BICUBIC)
        return ImageOps.pad(self._painted(image, line=3), (TILE_SIDE, TILE_SIDE), color="white")

    def _draw_marks(self, ax: Axes, left: float, top: float, scale: float) -> None:
        if self.mask is not None and not self.mask.all():
            step = max(1, max(self.mask.shape) // _MASK_SIDE)
            y, x = (scale * (np.arange(0, side, step) + 0.5) for side in self.mask.shape)
            ax.contour(left + x, top + y, self.mask[::step, ::step], [0.5], **_MASK_STYLE)
        for box, colour, strength, mask in sorted(self.outlines, key=lambda own: own.strength):
            ends = (scale * border(box, mask) + (left, top)).reshape(-1, 2)
            curve = Curve(ends, np.resize([Curve.MOVETO, Curve.LINETO], len(ends)))
            line, alpha = 0.7 + 2 * strength, min(1, 0.45 + 1.5 * strength)
            for ink, thickness in ("white", 1.5 * line), (colour, line):
                outline = PathPatch(curve, fill=False, alpha=alpha, capstyle="projecting")
                outline.set(edgecolor=ink, linewidth=thickness)
                ax.add_artist(outline)

    def _painted(self, image: Image.Image, line: int) -> Image.Image:
        """Paint lines of `line` pixels just outside what they mark, so as to hide none of it."""
        pixels, scale = np.array(image), max(image.size) / max(self.shape)
        for box, colour, _, mask in sorted(self.outlines, key=lambda own: own.strength):
            inside = covered(cell_boxes(scale * np.array(box), mask), pixels.shape[:2])
            for ink, width in ("white", line + 1), (colour, line):
                pixels[ndimage.maximum_filter(inside, 2 * width + 1) > inside] = getrgb(ink)
        return Image.fromarray(pixels)


def colour_of(weight: float) -> str:
    """Return red for what counts for a class, and blue for what counts against it."""
    return RED if weight > 0 else BLUE


def heat_scale(*maps: np.ndarray) -> ScalarMappable:
    """Return the colours of these maps and of their colour bar: blue below 0, and red above."""
    limit = max(np.abs(heat).max() for heat in maps) or 1
    return ScalarMappable(Normalize(-limit, limit), "bwr")


class Tile(NamedTuple):
    """One square of a row."""

    picture: Picture
    caption: str = ""
    frame: str | None = None  # A colour.


def draw_row(
    figure: Figure, top: float, title: str, tiles: Sequence[Tile], places: int
) -> list[tuple[float, float, float, float]]:
    """Draw a titled row with room for `places` tiles across a figure, `top` inches down.

    Return each tile's left, top, width and height, in inches.
    """
    left, width = 0.15, figure.get_figwidth() - 0.2
    ax = figure.canvas_at(left, top, width, width / places)
    feet = draw_tiles(ax, tiles, 0, width / places)
    ax.set_title(title, fontsize=10)
    return [(left + middle - side / 2, top, side, side) for middle, side in feet]


def draw_tiles(
    ax: Axes, tiles: Sequence[Tile], top: float, pitch: float
) -> list[tuple[float, float]]:
    """Draw tiles on a canvas, `pitch` inches apart. Return the middle of each one's lower edge."""
    if not tiles:
        return []
    stride = TILE_SIDE + _TILE_GAP
    row = Image.new("RGB", (len(tiles) * stride, TILE_SIDE), "white")
    for i, tile in enumerate(tiles):
        row.paste(tile.picture.tile(), (i * stride, 0))
        if tile.frame:
            corners = i * stride, 0, i * stride + TILE_SIDE - 1, TILE_SIDE - 1
            ImageDraw.Draw(row).rectangle(corners, outline=tile.frame, width=7)
    side = pitch * TILE_SIDE / stride
    _paste(ax, row, 0, top, len(tiles) * pitch, side)
    feet = [(i * pitch + side / 2, top + side) for i in range(len(tiles))]
    for (middle, bottom), tile in zip(feet, tiles, strict=True):
        if tile.caption:
            ax.text(middle, bottom + 0.04, tile.caption, ha="center", va="top", size=9, color=INK)
    return feet


def _paste(
    ax: Axes, image: Image.Image, left: float, top: float, width: float, height: float
) -> None:
    # Pillow scales it to the screen's pixels, which takes Matplotlib many times longer.
    across, down = (max(1, round(inches * ax.figure.dpi)) for inches in (width, height))
    pixels = np.asarray(image.resize((across, down), Image.Resampling.LANCZOS))
    extent = left, left + width, top + height, top
    ax.imshow(pixels, extent=extent, aspect="auto", interpolation="nearest")
