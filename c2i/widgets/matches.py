"""Pick a photo and a class, and see the matches of I2C and C2I side by side."""

from functools import partial

import numpy as np

from c2i.photos.collection import Collection, class_index, photo_names
from c2i.plots.match_plots import match_arrows
from c2i.tagger import Tagger
from c2i.widgets.panel import Panel, View, choice, class_choice


def matches_panel(taggers: dict[str, Tagger], photos: Collection, photo: int, label: str) -> Panel:
    """Make notebook 1's widget, which starts at the photo with this index and at this class."""
    controls = {
        "photo": choice("Photo", [(name, i) for i, name in enumerate(photo_names(photos))], photo),
        "label": class_choice(photos.classes, label),
    }
    return Panel(partial(_view, taggers, photos), controls)


def _view(taggers: dict[str, Tagger], photos: Collection, *, photo: int, label: str) -> View:
    """Show each tagger's matches between one photo and one class."""
    column = class_index(photos.classes, label)
    names = ", ".join(photos.classes[i] for i in np.flatnonzero(photos.labels[photo]))
    if not photos.known[photo, column]:
        verdict = "may or may not show"
    elif photos.labels[photo, column]:
        verdict = "shows"
    else:
        verdict = "does not show"
    text = f"This photo {verdict} “{label}”. Its labels are: {names or 'none'}."
    if not any(_has_candidates(tagger, label) for tagger in taggers.values()):
        text += f" No training photo shows “{label}”, so the class has no patches to match."
    if not photos.labels[:, column].any():
        text += f" None of the photos in the menu shows “{label}”."
    return View(match_arrows(taggers, photos, photo, label), text)


def _has_candidates(tagger: Tagger, label: str) -> bool:
    return bool(tagger.model_.n_candidates_[class_index(tagger.classes_, label)])
