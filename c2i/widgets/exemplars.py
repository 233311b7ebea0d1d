"""Pick a number of patches and a class, and see all the patches that it keeps."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from c2i.models import Exemplars
from c2i.photos.collection import Collection
from c2i.plots.figure import Figure
from c2i.plots.tagger_plots import class_sheet
from c2i.runtime.wording import counted
from c2i.tagger import Evaluation, Tagger
from c2i.widgets.panel import Panel, View, class_choice, notches


def exemplars_panel(taggers: Mapping[int, Tagger], photos: Collection, label: str) -> Panel:
    """Make notebook 7's widget, from fitted taggers by their `n_patches` and photos to test on."""
    results = {count: tagger.evaluate(photos) for count, tagger in taggers.items()}
    start = min(taggers, key=lambda count: abs(count - Exemplars().n_patches))
    controls = {
        "n_patches": notches("Patches", taggers, start),
        "label": class_choice(taggers[start].classes_, label),
    }
    return Panel(partial(_view, results), controls)


def _view(results: Mapping[int, Evaluation], *, n_patches: float, label: str) -> View:
    """Show a class's patches, its AP, and the MAP of all classes."""
    result = results[int(n_patches)]
    text = f"With at most {counted(int(n_patches), 'patch', 'patches')}, MAP is {result.map:.3f}."
    if not result.tagger.kept_patches(label):
        return View(Figure(0.5), f"{text} Nothing was learned for “{label}”.")
    if np.isnan(ap := result.per_class["AP"][label]):
        text += f" These photos cannot measure “{label}”: all or none of them show it."
    else:
        text += f" The AP of “{label}” is {ap:.3f}."
    return View(class_sheet(result.tagger, label), text)
