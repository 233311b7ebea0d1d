"""Pick a photo and a class, and see the matches of I2C and C2I side by side."""

from functools import partial

import numpy as np

from c2i.datasets import Collection
from c2i.datasets.collection import class_index, photo_names
from c2i.plots.match_plots import match_arrows
from c2i.tagger import Tagger
from c2i.widgets.panel import Panel, View, choice


def matches_view(taggers: dict[str, Tagger], photos: Collection, *, photo: int, label: str) -> View:
    column = class_index(photos.classes, label)
    names = ", ".join(photos.classes[i] for i in np.flatnonzero(photos.labels[photo]))
    verdict = "does not show"
    if photos.labels[photo, column] or not photos.known[photo, column]:
        verdict = "shows" if photos.known[photo, column] else "may or may not show"
    text = f"This photo {verdict} “{label}”. Its labels are: {names or 'none'}."
    return View(match_arrows(taggers, photos, photo, label), text)


def matches_panel(taggers: dict[str, Tagger], photos: Collection, photo: int, label: str) -> Panel:
    controls = {
        "photo": choice("Photo", [(name, i) for i, name in enumerate(photo_names(photos))], photo),
        "label": choice("Class", photos.classes, label),
    }
    return Panel(partial(matches_view, taggers, photos), controls)
