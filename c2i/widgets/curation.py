"""Browse a class's kept patches and their matches, strike one out, and refit."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets as ui
import numpy as np

from c2i.experiments.curation import CurationStudy, StruckPatch
from c2i.experiments.table_text import number
from c2i.features.base import Patches
from c2i.models.kept_patches import ClassPatches
from c2i.photos.collection import class_index, photo_names
from c2i.plots.drawing import Picture, Tile, colour_of, draw_row
from c2i.plots.figure import BLUE, GREY, INK, WIDTH, Figure, literal
from c2i.runtime.wording import counted
from c2i.widgets.panel import Panel, View, class_choice
from c2i.widgets.picture import Target
from c2i.widgets.tuning import add_save_and_load, training_shortage, validation_shortage

_PER_ROW, _PER_PAGE = 8, 16
_TITLE, _ROW_HEIGHT = 0.3, 1.45  # Inches.


def curation_panel(
    study: CurationStudy, label: str, start: Iterable[StruckPatch], saved_with: Mapping[str, Any]
) -> Panel:
    """Make notebook 8's widget, which strikes patches out of the default tagger.

    Args:
        study: the training photos and their features.
        label: the class to show first.
        start: the patches that are struck out already.
        saved_with: the other settings that belong in the parameter file.
    """
    controls = {
        "label": class_choice(study.photos.classes, label),
        "patch": ui.BoundedIntText(0, 0, 0, description="Patch", layout={"width": "12em"}),
    }
    panel = Panel(partial(_view, study), controls, state={"strike": list(start)})

    def strike() -> None:
        label, patch, struck = (panel.values[name] for name in ("label", "patch", "strike"))
        kept = study.fit(label, struck).kept
        if len(kept.weights) <= patch:
            raise ValueError(f"“{label}” has no patch to strike out")
        panel.update(strike=[*struck, study.strike_of(label, kept, patch)])

    def undo() -> None:
        struck = panel.values["strike"]
        own = [i for i, patch in enumerate(struck) if patch.label == panel.values["label"]]
        if not own:
            raise ValueError("nothing is struck out of this class")
        panel.update(strike=struck[: own[-1]] + struck[own[-1] + 1 :])

    def join(loaded: dict[str, Any]) -> str:
        names = {*photo_names(study.photos), *photo_names(study.validation)}
        for patch in loaded["strike"]:
            class_index(study.photos.classes, patch.label)
            if patch.photo not in names:
                raise ValueError(f"it strikes a patch of {patch.photo}, which is no training photo")
        others = [patch for patch in panel.values["strike"] if patch not in loaded["strike"]]
        loaded["strike"] = [*loaded["strike"], *others]  # Last, so that Undo takes them first.
        if not others:
            return ""
        return (
            f"The widget also keeps {counted(len(others), 'strike')} that the file lacks, in "
            f"{', '.join(dict.fromkeys(f'“{patch.label}”' for patch in others))}. "
            "Undo takes back the latest of the class on view."
        )

    panel.add_button("Strike out and refit", strike)
    panel.add_button("Undo", undo)
    add_save_and_load(panel, "strikes.yaml", ["strike"], saved_with, join)
    return panel


def _view(
    study: CurationStudy, *, label: str, patch: int = 0, strike: Sequence[StruckPatch] = ()
) -> View:
    """Show a page of a class's kept patches, the matches of one, and those that are struck out.

    Patches run from the strongest for the class to the strongest against it.
    """
    fit = study.fit(label, strike)
    struck = [patch for patch in strike if patch.label == label]
    count = len(fit.kept.weights)
    last = max(count - 1, 0)
    patch = min(patch, last)
    page = range(count)[patch - patch % _PER_PAGE :][:_PER_PAGE]

    rows = []
    if count:
        rows += _page_rows(study, fit.kept, page, patch, label)
        rows.append(_matches_row(study, fit.kept, patch, label))
        sentences = [f"“{label}” keeps {count} patches."]
    else:
        sentences = [f"“{label}” keeps no patch.", training_shortage(label, study.photos)]
    if shortage := validation_shortage(label, study.validation):
        sentences.append(shortage)
    elif count:
        sentences.append(f"Its validation AP is {fit.precision:.3f}.")
        if struck:
            sentences.append(f"Before any strike it was {study.fit(label).precision:.3f}.")
    if struck:
        rows.append(_struck_row(study, struck))
        sentences.append(f"Struck out: {len(struck)}.")
    if elsewhere := len(strike) - len(struck):
        sentences.append(f"Struck out of other classes: {elsewhere}.")

    heights = [_ROW_HEIGHT + _TITLE * bool(title) for title, _ in rows]
    figure, areas = Figure(max(sum(heights), 0.1), by_hand=True), []
    for bottom, (title, tiles) in zip(np.cumsum(heights).tolist(), rows, strict=True):
        areas += draw_row(figure, bottom - _ROW_HEIGHT, title, tiles, _PER_ROW)
    targets = {
        f"Pick patch {i}": Target(area, {"patch": i}) for i, area in zip(page, areas, strict=False)
    }
    targets |= _page_links(figure, page, count)
    text = " ".join(filter(None, sentences))
    return View(figure, text, {"patch": (patch, last)}, targets=targets)


def _page_rows(
    study: CurationStudy, kept: ClassPatches, page: range, patch: int, label: str
) -> list[tuple[str, list[Tile]]]:
    tiles = []
    for i in page:
        image, weight = kept.images[i], kept.weights[i]
        path, colour = study.photos.paths[image], colour_of(weight)
        picture = _patch(path, study.images[image], kept.patches[i], colour)
        tiles.append(Tile(picture, f"[{i}] {number(weight, '+.3f')}", INK if i == patch else None))
    title = f"Click a patch: red is for “{literal(label, 24)}”, and blue against it"
    starts = range(0, len(tiles), _PER_ROW)
    return [("" if start else title, tiles[start : start + _PER_ROW]) for start in starts]


def _page_links(figure: Figure, page: range, count: int) -> dict[str, Target]:
    """Write the links to other pages beside the first title, and return them as targets."""
    links: dict[str, tuple[float, int]] = {}  # Each one's left edge, and the patch that it picks.
    if page.start > 0:
        links |= {"First": (0.15, 0), "Previous": (0.9, page.start - _PER_PAGE)}
    if page.stop < count:
        links |= {"Next": (WIDTH - 1.6, page.stop), "Last": (WIDTH - 0.85, count - 1)}
    ax, targets = figure.canvas_at(0, 0, WIDTH, _TITLE), {}
    for word, (left, patch) in links.items():
        plate = {"boxstyle": "round", "facecolor": "white", "edgecolor": BLUE}
        ax.text(left + 0.35, _TITLE / 2, word, ha="center", va="center", size=9, bbox=plate)
        targets[f"{word} page"] = Target((left, 0, 0.7, _TITLE), {"patch": patch})
    return targets


def _matches_row(
    study: CurationStudy, kept: ClassPatches, patch: int, label: str
) -> tuple[str, list[Tile]]:
    photos, (nearest, distances) = study.validation, study.matches(kept, patch)
    column, colour = class_index(photos.classes, label), colour_of(kept.weights[patch])
    tiles = []
    for i in np.argsort(distances, kind="stable")[:_PER_ROW].tolist():
        picture = _patch(photos.paths[i], study.validation_images[i], nearest[i], colour)
        verdict = "✓ has it" if photos.labels[i, column] else "✗ lacks it"
        tiles.append(Tile(picture, verdict if photos.known[i, column] else "unknown"))
    title = f"The closest matches of [{patch}] in validation photos, and whether each has the class"
    return title, tiles


def _struck_row(study: CurationStudy, struck: Sequence[StruckPatch]) -> tuple[str, list[Tile]]:
    # A strike from a file may lie in a validation photo.
    names = [*photo_names(study.photos), *photo_names(study.validation)]
    paths = [*study.photos.paths, *study.validation.paths]
    images = [*study.images, *study.validation_images]
    tiles = []
    for patch in struck[::-1][:_PER_ROW]:
        i = names.index(patch.photo)
        picture = _patch(paths[i], images[i], images[i].at((patch.x, patch.y)), GREY)
        tiles.append(Tile(picture, literal(paths[i].name, 16)))
    title = "Struck out with their look-alikes, the latest first"
    if len(struck) > _PER_ROW:
        title += f" ({_PER_ROW} of {len(struck)})"
    return title, tiles


def _patch(path: Path, image: Patches, place: int, colour: str) -> Picture:
    return Picture.of_photo(path).patch(image.boxes[place], colour, image.masks[place])
