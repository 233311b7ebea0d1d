"""Small pictures without any text, which a page lays out and captions by itself."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw

from c2i.datasets.images import image_shape, load_image
from c2i.plots.figure import BLUE, RED
from c2i.plots.tiles import context_of, patch_picture
from c2i.tagger import Explanation, KeptPatch
from c2i.tagger.sources import Box

_SIDE = 320


def photo_picture(path: Path, boxes: Iterable[Box] = ()) -> Image.Image:
    """Return a small copy of a photo, with these regions outlined."""
    picture = Image.fromarray(load_image(path, max_side=_SIDE))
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
