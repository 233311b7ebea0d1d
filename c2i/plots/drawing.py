"""Drawing a photo or a patch of it: in a figure, as a tile, or as a picture for a page."""

import base64
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle
from PIL import Image, ImageDraw, ImageOps

from c2i.photos.decoding import UnreadableImageError, image_shape, load_image
from c2i.plots.figure import BLUE, INK, RED, Figure
from c2i.tagger import Explanation, KeptPatch
from c2i.tagger.sources import Box, crop

SHOWN_SIDE = 480
MASK_COLOUR = "#00e5ff"
MASK_STYLE: dict[str, Any] = {"colors": MASK_COLOUR, "linewidths": 1.2, "linestyles": "dashed"}


def evenly_spaced(items: np.ndarray, count: int) -> np.ndarray:
    """Pick at most `count` items, from the first to the last."""
    return items[np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)]


def photo_axes(parent: Figure | SubFigure, rows: int, columns: int) -> list[Axes]:
    """Make a grid of bare axes, and return them row by row."""
    axes = list(parent.subplots(rows, columns, squeeze=False).ravel())
    for ax in axes:
        ax.set_axis_off()
    return axes


def draw_photo(ax: Axes, path: Path, mask: np.ndarray | None = None) -> None:
    """Draw a photo in its full-size coordinates, with the mask's outline dashed."""
    height, width = image_shape(path)
    ax.imshow(load_image(path, max_side=SHOWN_SIDE), extent=(0, width, height, 0))
    if mask is not None and not mask.all():
        ax.contour(mask, [0.5], **MASK_STYLE)
    ax.set(xlim=(0, width), ylim=(height, 0))
    ax.set_axis_off()


def draw_heat(ax: Axes, path: Path, heat: np.ndarray, limit: float) -> AxesImage:
    """Draw the photo in grey, under values from −limit (blue) to limit (red)."""
    extent = 0, heat.shape[1], heat.shape[0], 0
    grey = load_image(path, max_side=SHOWN_SIDE).mean(axis=2)
    ax.imshow(grey, cmap="gray", vmin=-120, vmax=255, extent=extent)
    ax.set_axis_off()
    alpha = 0.85 * np.sqrt(np.abs(heat) / limit)
    return ax.imshow(heat, cmap="bwr", vmin=-limit, vmax=limit, alpha=alpha, extent=extent)


def draw_boxes(ax: Axes, boxes: Iterable[tuple[Box, float]], colour: str = RED) -> None:
    """Outline boxes. Each comes with a strength from 0 to 1, which sets its line's width."""
    for (left, top, right, bottom), strength in sorted(boxes, key=lambda item: item[1]):
        width, alpha = 0.7 + 2 * strength, min(1, 0.45 + 1.5 * strength)
        for ink, thickness in ("white", 1.5 * width), (colour, width):
            outline = Rectangle((left, top), right - left, bottom - top, fill=False, alpha=alpha)
            outline.set(edgecolor=ink, linewidth=thickness)
            ax.add_artist(outline)


CONTEXT = 1.5  # Patch widths shown on each side; a patch alone is hard to recognise.
_LEAST_PIXELS = 96  # Of a tagger's small copy of the photo.
_SIDE, _GAP = 128, 8  # Pixels.


class Tile(NamedTuple):
    """One square picture of a row."""

    picture: Image.Image
    caption: str = ""
    frame: str | None = None  # A colour.


def context_of(patch: KeptPatch) -> float:
    """Return how much to show round a kept patch. A network's small patches need more."""
    return max(CONTEXT, (_LEAST_PIXELS / max(patch.pixels().shape[:2]) - 1) / 2)


def patch_picture(pixels: np.ndarray, colour: str, context: float = CONTEXT) -> Image.Image:
    """Outline a patch in pixels that show `context` times its size around it."""
    picture = Image.fromarray(pixels).resize((_SIDE, _SIDE), Image.Resampling.BICUBIC)
    if context:
        start = _SIDE * context / (1 + 2 * context)
        for margin, ink, width in (4, "white", 5), (3, colour, 3):
            corners = [start - margin] * 2 + [_SIDE - 1 - start + margin] * 2
            ImageDraw.Draw(picture).rectangle(corners, outline=ink, width=width)
    return picture


def cut_patch(path: Path, box: Box, colour: str, context: float = CONTEXT) -> Image.Image:
    """Cut a patch and its surroundings out of a photo, and outline it."""
    pixels = crop(load_image(path, max_side=SHOWN_SIDE), image_shape(path), box, context)
    return patch_picture(pixels, colour, context)


def whole_photo(path: Path) -> Image.Image:
    """Shrink a photo to fit a tile."""
    photo = Image.fromarray(load_image(path, max_side=_SIDE))
    return ImageOps.pad(photo, (_SIDE, _SIDE), color="white")


def draw_tiles(
    ax: Axes, tiles: Sequence[Tile], left: float, top: float, pitch: float
) -> list[tuple[float, float]]:
    """Draw tiles `pitch` inches apart, and return the middle of each one's lower edge."""
    if not tiles:
        return []
    row = Image.new("RGB", (len(tiles) * (_SIDE + _GAP), _SIDE), "white")
    for i, tile in enumerate(tiles):
        row.paste(tile.picture, (x := i * (_SIDE + _GAP), 0))
        if tile.frame:
            corners = x, 0, x + _SIDE - 1, _SIDE - 1
            ImageDraw.Draw(row).rectangle(corners, outline=tile.frame, width=7)
    side = pitch * _SIDE / (_SIDE + _GAP)
    draw_picture(ax, row, left, top, len(tiles) * pitch, side)
    feet = [(left + i * pitch + side / 2, top + side) for i in range(len(tiles))]
    for (middle, bottom), tile in zip(feet, tiles, strict=True):
        if tile.caption:
            ax.text(middle, bottom + 0.04, tile.caption, ha="center", va="top", size=9, color=INK)
    return feet


def draw_picture(
    ax: Axes, picture: Image.Image, left: float, top: float, width: float, height: float
) -> None:
    """Draw a picture on a canvas, at a place given in inches."""
    # Pillow scales it to the screen's pixels, which takes Matplotlib many times longer.
    size = (max(1, round(inches * ax.figure.dpi)) for inches in (width, height))
    pixels = np.asarray(picture.resize(tuple(size), Image.Resampling.LANCZOS))  # type: ignore[arg-type]
    extent = left, left + width, top + height, top
    ax.imshow(pixels, extent=extent, aspect="auto", interpolation="nearest")


_PICTURE_SIDE = 320


def photo_picture(path: Path, boxes: Iterable[Box] = ()) -> Image.Image:
    """Return a small copy of a photo, with these regions outlined."""
    picture = Image.fromarray(load_image(path, max_side=_PICTURE_SIDE))
    pen, scale = ImageDraw.Draw(picture), max(picture.size) / max(image_shape(path))
    for box in boxes:
        for margin, ink, width in (3, "white", 4), (2, RED, 2):
            corners = scale * np.array(box) + margin * np.array([-1, -1, 1, 1])
            pen.rectangle(corners.tolist(), outline=ink, width=width)
    return picture


def heat_picture(explanation: Explanation) -> Image.Image:
    """Return the photo in pale grey, under red for the class and blue against it."""
    photo = photo_picture(explanation.path)
    heat = explanation.small_heatmap(max(photo.size))
    heat /= np.abs(heat).max() or 1
    colours = colormaps["bwr"]((heat + 1) / 2, 0.85 * np.sqrt(np.abs(heat)), bytes=True)
    pale = photo.convert("L").point(lambda value: 82 + 0.68 * value).convert("RGBA")
    return Image.alpha_composite(pale, Image.fromarray(colours).resize(photo.size)).convert("RGB")


def kept_picture(patch: KeptPatch) -> Image.Image:
    """Return a kept patch in its surroundings, in red if it counts for its class, or else blue."""
    context, colour = context_of(patch), RED if patch.weight > 0 else BLUE
    return patch_picture(patch.pixels(context=context), colour, context)


SMALL, LARGE = 360, 1400  # The longer side of a photo on a page, and of an enlarged one.
_MARKS_FOR, _MARKS_AGAINST = 3, 1
_WEAKEST_MARK = 0.25  # As a share of the photo's strongest.
_CONTEXT = 2  # A patch is shown with so many times its size on each side.


def card(path: Path, name: str, side: int) -> dict[str, Any]:
    """Return a photo's name, its full size and a copy, or else why it cannot be read."""
    try:
        (height, width), pixels = image_shape(path), load_image(path, max_side=side)
    except UnreadableImageError as error:
        return {"name": name, "problem": error.reason}
    return {"name": name, "width": width, "height": height, "picture": _data_address(pixels)}


def marks(evidence: Sequence[tuple[Box, float]]) -> list[dict[str, Any]]:
    """Return the few regions that count most, from `Review.evidence`."""
    least = _WEAKEST_MARK * max((abs(value) for _, value in evidence), default=0)
    strongest = [pair for pair in evidence[:_MARKS_FOR] if pair[1] > least]
    strongest += [pair for pair in evidence[-_MARKS_AGAINST:] if pair[1] < -least]
    return [{"box": box, "isFor": value > 0} for box, value in strongest]


def patch_tile(patch: KeptPatch, name: str) -> dict[str, Any]:
    """Return a kept patch in its surroundings."""
    picture = _data_address(patch.pixels(context=_CONTEXT))
    return {"name": name, "weight": patch.weight, "picture": picture, "context": _CONTEXT}


def _data_address(pixels: np.ndarray) -> str:
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
