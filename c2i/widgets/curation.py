"""Browse a class's kept patches and their matches, strike one out, and refit."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from c2i.datasets.collection import class_index
from c2i.experiments.cells import number
from c2i.experiments.curation import CurationStudy, StruckPatch
from c2i.models.base import WHAT_A_CLASS_NEEDS
from c2i.models.kept_patches import ClassPatches
from c2i.notebook.text import measured
from c2i.plots.figure import BLUE, INK, RED, Figure, literal
from c2i.plots.tiles import Tile, cut_patch, draw_tiles
from c2i.widgets.panel import Panel, View, choice, counter

_PER_ROW = 8
_PITCH = 9.8 / _PER_ROW


def curation_view(
    study: CurationStudy, struck: Sequence[StruckPatch], *, label: str, patch: int = 0
) -> View:
    """Patches run from the strongest for the class to the strongest against it."""
    fit = study.fit(label, struck)
    if (count := len(fit.kept.weights)) == 0:
        return View(Figure(0.1), f"“{label}” keeps no patch. {WHAT_A_CLASS_NEEDS}")
    patch = min(patch, count - 1)
    text = f"“{label}” keeps {count} patches, and its validation AP is {measured(fit.precision)}."
    if strikes := sum(strike.label == label for strike in struck):
        text += (
            f" Struck out: {strikes}. Before that it was {measured(study.fit(label).precision)}."
        )

    figure = Figure(3.5, by_hand=True)
    upper, lower = (figure.canvas_at(0.15, top, 9.8, 1.4) for top in (0.3, 2.05))
    _draw_page(upper, study, fit.kept, patch, label)
    _draw_matches(lower, study, fit.kept, patch, label)
    return View(figure, text, {"patch": (patch, count - 1)})


def curation_panel(
    study: CurationStudy, label: str, start: Iterable[StruckPatch], saved_with: Mapping[str, Any]
) -> Panel:
    """`saved_with` holds the other settings that belong in the parameter file."""
    struck = list(start)
    controls = {"label": choice("Class", study.photos.classes, label), "patch": counter("Patch")}
    panel = Panel(partial(curation_view, study, struck), controls)

    def strike() -> None:
        label, patch = panel.values["label"], panel.values["patch"]
        kept = study.fit(label, struck).kept
        if len(kept.weights) <= patch:
            raise ValueError(f"“{label}” has no patch to strike out")
        new = study.strike_of(label, kept, patch)
        study.fit(label, [*struck, new])  # If this is interrupted, the strike is not recorded.
        struck.append(new)

    def undo() -> None:
        own = [strike for strike in struck if strike.label == panel.values["label"]]
        if not own:
            raise ValueError("nothing is struck out of this class")
        struck.remove(own[-1])

    panel.add_action("Strike out and refit", strike)
    panel.add_action("Undo", undo)
    panel.add_saving("strikes.yaml", lambda: {**saved_with, "strike": struck})
    return panel


def _draw_page(ax: Axes, study: CurationStudy, kept: ClassPatches, patch: int, label: str) -> None:
    first, tiles = patch - patch % _PER_ROW, []
    for i in range(first, min(first + _PER_ROW, len(kept.weights))):
        image, weight = kept.images[i], kept.weights[i]
        box = study.images[image].boxes[kept.patches[i]]
        picture = cut_patch(study.photos.paths[image], box, RED if weight > 0 else BLUE)
        tiles.append(Tile(picture, f"[{i}] {number(weight, '+.3f')}", INK if i == patch else None))
    draw_tiles(ax, tiles, 0, 0, _PITCH)
    ax.set_title(f"Patches for “{literal(label)}” (red) and against it (blue)", fontsize=10, y=1)


def _draw_matches(
    ax: Axes, study: CurationStudy, kept: ClassPatches, patch: int, label: str
) -> None:
    photos, (nearest, distances) = study.validation, study.matches(kept, patch)
    column, colour = class_index(photos.classes, label), RED if kept.weights[patch] > 0 else BLUE
    tiles = []
    for i in np.argsort(distances, kind="stable")[:_PER_ROW].tolist():
        picture = cut_patch(photos.paths[i], study.validation_images[i].boxes[nearest[i]], colour)
        verdict = "✓ has it" if photos.labels[i, column] else "✗ lacks it"
        tiles.append(Tile(picture, verdict if photos.known[i, column] else "unknown"))
    draw_tiles(ax, tiles, 0, 0, _PITCH)
    title = f"The closest matches of [{patch}] in validation photos, and whether each has the class"
    ax.set_title(title, fontsize=10, y=1)
