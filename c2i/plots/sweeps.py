"""A sweep as a figure, and its files for a paper."""

from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from c2i.experiments import Sweep
from c2i.photos.decoding import PathLike
from c2i.plots.figure import Figure, captioned, charts, literal

__all__ = ["export", "figure"]

_WIDE_RANGE = 20  # From this ratio of the ends on, an axis is logarithmic.


def figure(result: Sweep) -> Figure:
    """Plot the means and standard deviations against the first parameter, a chart for each measure.

    Each method has a line for each value of any other parameter that changes its scores. A method
    that the sweep does not affect is a dashed line, and a chart of only such is left out.
    """
    (parameter, *others), summary = result.parameters, result.summary.reset_index()
    moves = summary.groupby(["measure", "method"])["mean"].transform("nunique") > 1
    if moves.any():
        summary = summary[moves.groupby(summary["measure"]).transform("any")]
    measures = summary.groupby("measure", sort=False)
    whole, axes = charts(len(measures), height=4.2)
    for ax, (measure, rows) in zip(axes, measures, strict=True):
        places = _axis(ax, parameter, summary[parameter].unique().tolist())
        lines = _lines(rows, parameter, others)
        for marker, (name, own) in zip(cycle("os^Dvp"), lines.items(), strict=False):
            x, spread = own[parameter].map(places).to_numpy(), own["sd"].fillna(0).to_numpy()
            order = x.argsort()
            mean = own["mean"].to_numpy()[order]
            if moves.any() and not moves[own.index].any():
                ax.errorbar(x[order], mean, linestyle="dashed", label=literal(name, 60))
            else:
                style = {"marker": marker, "capsize": 2, "label": literal(name, 60)}
                ax.errorbar(x[order], mean, spread[order], **style)
        ax.set_ylabel(f"held-out {measure}")
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2 if others else 3, frameon=False)
    return captioned(whole, result.caption)


def export(result: Sweep, folder: PathLike) -> None:
    """Write the tables as `Sweep.export` does, and its figure as sweep.pdf and sweep.svg."""
    result.export(folder)
    drawn = figure(result)
    for kind in "pdf", "svg":
        drawn.save(Path(folder).expanduser() / f"sweep.{kind}")


def _lines(rows: pd.DataFrame, parameter: str, others: list[str]) -> dict[str, pd.DataFrame]:
    lines = {}
    for method, own in rows.groupby("method", sort=False):
        if (own.groupby(parameter)["mean"].nunique() == 1).all():
            lines[str(method)] = own.drop_duplicates(parameter)
            continue
        for values, part in own.groupby(others, sort=False):
            settings = (f"{name} = {value}" for name, value in zip(others, values, strict=True))
            lines[", ".join([str(method), *settings])] = part
    return lines


def _axis(ax: Axes, parameter: str, values: list[str]) -> dict[str, float]:
    """Label the x axis, and return each value's place: its number, or else its rank."""
    places = pd.to_numeric(pd.Series(values), errors="coerce").to_numpy(float)
    sizes = np.abs(places[np.isfinite(places) & (places != 0)])
    is_wide = len(sizes) > 0 and sizes.max() >= _WIDE_RANGE * sizes.min()
    if not np.isfinite(places).all():
        places = np.arange(len(values))
    elif is_wide and (places > 0).all():
        ax.set_xscale("log")
    elif is_wide:  # A logarithmic axis has no place for 0.
        places = places.argsort().argsort()
    ax.set_xticks(places, [literal(value) for value in values])
    ax.set_xticks([], minor=True)
    ax.set_xlabel(literal(parameter, 60))
    return dict(zip(values, places.tolist(), strict=True))
