"""Move C and the L2 term, and step through the solver."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import ipywidgets as ui
import numpy as np
from matplotlib.ticker import MaxNLocator

from c2i.experiments.weight_study import Setting, SolverPath, WeightStudy
from c2i.notebook.text import measured
from c2i.plots.figure import BLUE, INK, RED, Figure, literal, styled
from c2i.plots.tiles import Tile, cut_patch, draw_tiles
from c2i.widgets.panel import Panel, View, choice, counter, notches
from c2i_core.solver import Method

_PATCHES_SHOWN = 10


def weights_view(
    study: WeightStudy,
    *,
    label: str,
    relative_C: float,
    l2: float,
    solver: Method = "exact",
    step: int | None = None,
    all_classes: bool = True,
) -> View:
    """One class at an iteration of the solver, by default the last."""
    setting = Setting(relative_C, l2, solver)
    path = study.path(label, setting)
    last = len(path.objectives) - 1
    step = last if step is None else min(step, last)
    kept, offered = path.n_kept[step], len(path.candidates.images)
    text = (
        f"At iteration {step} of {last}, “{label}” keeps {kept} of {offered} patches "
        f"({kept / offered:.2%}), and its validation AP is {measured(path.precision(step))}."
    )

    def overall() -> str:
        score, share = study.overall(setting)
        return f"Solved for all classes: validation MAP {score:.3f}, with {share:.2%} kept."

    figure = _figure(study, path, step, label)
    return View(figure, text, {"step": (step, last)}, overall if all_classes else None)


def weights_panel(
    study: WeightStudy, label: str, start: Setting, saved_with: Mapping[str, Any]
) -> Panel:
    """`saved_with` holds the other settings that belong in the parameter file."""
    controls = {
        "label": choice("Class", study.photos.classes, label),
        "relative_C": notches(
            "C / critical", [1.5, 2, 3, 5, 10, 30, 100, 300, 1000], start.relative_C
        ),
        "l2": notches("L2 term", [0, 0.1, 0.3, 1, 3, 10, 30, 100], start.l2),
        "solver": choice("Solver", [("exact", "exact"), ("Algorithm 1", "paper")], start.solver),
        "step": counter("Iteration"),
        "all_classes": ui.Checkbox(True, description="MAP over all classes"),
    }
    panel = Panel(partial(weights_view, study), controls, restart="step")
    panel.add_saving(
        "weights.yaml", lambda: {**saved_with, **{n: panel.values[n] for n in Setting._fields}}
    )
    return panel


def _figure(study: WeightStudy, path: SolverPath, step: int, label: str) -> Figure:
    figure = Figure(4.2, by_hand=True)
    stems, objective, sizes = (
        styled(figure.place(0.75 + 3.25 * i, 0.15, 2.5, 1.9)) for i in range(3)
    )
    kept, weights = path.at(step)
    stems.vlines(kept, 0, weights, color=RED, linewidth=1)
    stems.set(xlim=(0, len(path.candidates.images)), xlabel="candidate patch", ylabel="weight")
    stems.set_ylim(0, 1.05 * weights.max(initial=0) or 1)
    series = (objective, path.objectives, "objective"), (sizes, path.n_kept, "patches kept")
    for ax, values, name in series:
        ax.plot(values, color=BLUE)
        ax.plot(step, values[step], "o", color=INK, clip_on=False)
        # Algorithm 1 starts far above where it ends.
        ax.set(xlabel="iteration", ylabel=name, ylim=(0, 1.05 * _top(values, step)))
    for ax in stems, objective, sizes:
        ax.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        ax.yaxis.set_major_locator(MaxNLocator(4, integer=ax is sizes))

    candidates, heaviest = path.candidates, np.argsort(-weights, kind="stable")[:_PATCHES_SHOWN]
    tiles = []
    for column, weight in zip(kept[heaviest], weights[heaviest], strict=True):
        image = candidates.images[column]
        box = study.boxes[image][candidates.patches[column]]
        tiles.append(Tile(cut_patch(study.photos.paths[image], box, RED), f"{weight:.3g}"))
    row = figure.canvas_at(0.15, 2.95, 9.8, 1.25)
    draw_tiles(row, tiles, 0, 0, 9.8 / _PATCHES_SHOWN)
    title = f"The heaviest patches of “{literal(label)}”" if tiles else "No patch is kept"
    row.set_title(title, fontsize=10, y=1)
    return figure


def _top(values: np.ndarray, step: int) -> float:
    return max(min(values.max(), 8 * values[-1]), values[step]) or 1
