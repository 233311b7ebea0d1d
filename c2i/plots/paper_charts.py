"""The class-to-image paper's tables as charts.

`published` holds the paper's figures for the set `paper_set`. Both are None for photos that the
paper did not use.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import NullFormatter

from c2i.experiments import Comparison
from c2i.experiments.published import table_5
from c2i.plots.figure import BLUE, GREY, INK, RED, Figure, captioned, charts, legend_above, literal
from c2i.plots.paper_tables import MEASURES, baseline_of

__all__ = ["accuracy", "costs", "sweep"]

_PAPER_STYLE: dict[str, Any] = {"marker": "D", "color": RED, "markerfacecolor": "none"}


def accuracy(result: Comparison, published: pd.DataFrame | None, paper_set: str | None) -> Figure:
    """Plot Table 1: each method's MAP, and its paired difference from LC2I-L1."""
    figure, (scores, gains) = charts(2, height=1.3 + 0.27 * len(result.summary), sharey=True)
    _dots(scores, result.runs, published, "map", paper_set)
    scores.set_xlim(left=0)
    baseline = baseline_of(result)
    gain, low, high = result.gains(baseline).reindex(result.summary.index).to_numpy().T
    gains.axvline(0, color=GREY)
    gains.hlines(np.arange(len(gain)), low, high, color=INK)
    gains.plot(gain, np.arange(len(gain)), "o", color=INK)
    gains.set_xlabel(f"Difference from {literal(baseline)} (95% interval)")
    legend_above(scores)
    return captioned(figure, result.basis.caption)


def costs(result: Comparison, published: pd.DataFrame | None, paper_set: str | None) -> Figure:
    """Plot Tables 2 to 4: sparsity, time and memory, on logarithmic scales."""
    figure, axes = charts(3, height=1.3 + 0.27 * len(result.summary), sharey=True)
    for ax, measure in zip(axes, ["kept", "seconds_per_image", "megabytes"], strict=True):
        _dots(ax, result.runs, published, measure, paper_set)
        if (result.runs[measure] > 0).any():  # Otherwise a logarithmic scale has no range.
            ax.set_xscale("log")
        _plain_ticks(ax.xaxis, measure)
    legend_above(axes[0])
    return captioned(figure, result.basis.caption)


def sweep(result: Comparison, *, with_paper: bool = True) -> Figure:
    """Plot Table 5: MAP and sparsity against C. The paper's figures are those for MSRC."""
    figure, axes = charts(2)
    for ax, measure in zip(axes, ["map", "kept"], strict=True):
        by_C = result.runs[measure].groupby("method", sort=False)
        means, deviations = by_C.mean(), by_C.std().fillna(0)
        ax.errorbar(means.index.astype(float), means, deviations, **_measured_style(result.runs))
        if with_paper:
            paper = table_5()[measure]
            ax.plot(paper.index.astype(float), paper, label="paper, on MSRC", **_PAPER_STYLE)
        ax.set(xscale="log", xlabel="C", ylabel=MEASURES[measure].title)
    axes[1].set_ylim(bottom=0)
    _plain_ticks(axes[1].yaxis, "kept")
    legend_above(axes[0])
    return captioned(figure, result.basis.caption)


def _dots(
    ax: Axes,
    runs: pd.DataFrame,
    published: pd.DataFrame | None,
    measure: str,
    paper_set: str | None,
) -> None:
    """Draw a row per method, with one measure's mean and standard deviation over splits."""
    title, _, scale = MEASURES[measure]
    by_method = (scale * runs[measure]).groupby("method", sort=False)
    means, deviations = by_method.mean(), by_method.std().fillna(0)
    rows = np.arange(len(means))
    ax.errorbar(means, rows, xerr=deviations, linestyle="none", **_measured_style(runs))
    if published is not None:
        paper = scale * published[measure].reindex(means.index)
        ax.plot(paper, rows, linestyle="none", label=f"paper, on {paper_set}", **_PAPER_STYLE)
    ax.set_yticks(rows, [literal(name) for name in means.index])
    ax.set(xlabel=title, ylim=(len(rows) - 0.5, -0.5))


def _measured_style(runs: pd.DataFrame) -> dict[str, Any]:
    if len(runs.index.unique("split")) > 1:
        label = "measured, ± the standard deviation over splits"
    else:
        label = "measured on one split"
    return {"marker": "o", "color": BLUE, "label": label}


def _plain_ticks(axis: Axis, measure: str) -> None:
    """Label the major ticks with ordinary numbers, and not with powers of ten."""
    if measure == "kept":
        axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    else:
        axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())
