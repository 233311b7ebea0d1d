"""Move C and the L2 term, and step through the solver."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import ipywidgets as ui
import numpy as np
from matplotlib.ticker import MaxNLocator

from c2i.experiments.weights import Setting, SolverPath, WeightStudy
from c2i.plots.drawing import Picture, Tile, draw_row
from c2i.plots.figure import BLUE, INK, RED, Figure, literal, styled
from c2i.widgets.panel import Panel, View, choice, class_choice, counter, notches
from c2i.widgets.tuning import add_save_and_load, training_shortage, validation_shortage
from c2i_core.solver import Method

_PATCHES_SHOWN = 10


def weights_panel(
    study: WeightStudy, label: str, start: Setting, saved_with: Mapping[str, Any]
) -> Panel:
    """Make notebook 2's widget, which solves LC2I-L1 anew for each setting.

    Args:
        study: the training photos and their distances.
        label: the class to show first.
        start: where the controls start.
        saved_with: the other settings that belong in the parameter file.
    """
    controls = {
        "label": class_choice(study.photos.classes, label),
        "relative_C": notches(
            "C / critical", [1.5, 2, 3, 5, 10, 30, 100, 300, 1000], start.relative_C
        ),
        "l2": notches("L2 term", [0, 0.1, 0.3, 1, 3, 10, 30, 100], start.l2),
        "solver": choice("Solver", [("exact", "exact"), ("Algorithm 1", "paper")], start.solver),
        "step": counter("Iteration"),
        "all_classes": ui.Checkbox(True, description="MAP over all classes"),
    }
    panel = Panel(partial(_view, study), controls, restart="step")
    add_save_and_load(panel, "weights.yaml", Setting._fields, saved_with)
    return panel


def _view(
    study: WeightStudy,
    *,
    label: str,
    relative_C: float,
    l2: float,
    solver: Method = "exact",
    step: int | None = None,
    all_classes: bool = True,
) -> View:
    """Show one class at an iteration of the solver, by default the last."""
    setting = Setting(relative_C, l2, solver)
    overall = partial(_overall_text, study, setting) if all_classes else None
    path = study.path(label, setting)
    if path is None:
        reason = training_shortage(label, study.photos[study.training])
        reason = reason or "None of its patches lies closer to its photos than to the others."
        text = f"“{label}” keeps no patch at any C. {reason}"
        return View(Figure(0.1), text, {"step": (0, 0)}, overall)

    last = len(path.objectives) - 1
    step = last if step is None else min(step, last)
    kept, offered = path.n_kept[step], len(path.problem.candidates.images)
    shortage = validation_shortage(label, study.photos[study.validation])
    score = shortage or f"Its validation AP is {path.precision(step):.3f}."
    text = (
        f"At iteration {step} of {last}, “{label}” keeps {kept} of {offered} patches "
        f"({kept / offered:.2%}). {score}"
    )
    return View(_figure(study, path, step, label), text, {"step": (step, last)}, overall)


def _overall_text(study: WeightStudy, setting: Setting) -> str:
    result, n_classes = study.overall(setting), len(study.photos.classes)
    if result.classes_scored == 0:
        return "No validation photo shows any class, so there is no MAP."
    text = (
        f"Solved for all classes, {result.kept:.2%} of the candidates are kept. Validation MAP is "
        f"{result.map:.3f}, over the {result.classes_scored} of {n_classes} classes that a "
        "validation photo shows."
    )
    if result.classes_unlearned:
        text += f" That includes {result.classes_unlearned} with no patch kept."
    return text


def _figure(study: WeightStudy, path: SolverPath, step: int, label: str) -> Figure:
    figure = Figure(4.2, by_hand=True)
    stems, objective, sizes = (
        styled(figure.place(0.75 + 3.25 * i, 0.15, 2.5, 1.9)) for i in range(3)
    )
    candidates, (kept, weights) = path.problem.candidates, path.steps[step]
    stems.vlines(kept, 0, weights, color=RED, linewidth=1)
    stems.set(xlim=(0, len(candidates.images)), xlabel="candidate patch", ylabel="weight")
    stems.set_ylim(0, 1.05 * weights.max(initial=0) or 1)
    series = (objective, path.objectives, "objective"), (sizes, path.n_kept, "patches kept")
    for ax, values, name in series:
        ax.plot(values, color=BLUE)
        ax.plot(step, values[step], "o", color=INK, clip_on=False)
        ax.set(xlabel="iteration", ylabel=name, ylim=(0, 1.05 * _axis_top(values, step)))
    for ax in stems, objective, sizes:
        ax.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        ax.yaxis.set_major_locator(MaxNLocator(4, integer=ax is sizes))

    heaviest = np.argsort(-weights, kind="stable")[:_PATCHES_SHOWN]
    tiles = []
    for column, weight in zip(kept[heaviest], weights[heaviest], strict=True):
        image = candidates.images[column]
        box = study.boxes[image][candidates.patches[column]]
        picture = Picture.of_photo(study.photos.paths[image]).patch(box, RED)
        tiles.append(Tile(picture, f"{weight:.3g}"))
    title = f"The heaviest patches of “{literal(label)}”" if tiles else "No patch is kept"
    draw_row(figure, 2.95, title, tiles, _PATCHES_SHOWN)
    return figure


def _axis_top(values: np.ndarray, step: int) -> float:
    """Return the largest value to show. Algorithm 1 starts far above where it ends."""
    return max(min(values.max(), 8 * values[-1]), values[step]) or 1
