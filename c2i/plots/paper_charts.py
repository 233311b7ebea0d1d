"""The class-to-image paper's tables as charts."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullFormatter

from c2i.experiments import Comparison
from c2i.experiments.paper_methods import MAIN
from c2i.experiments.published import table_5
from c2i.plots.figure import BLUE, GREY, INK, RED, Figure, charts, legend_above, literal
from c2i.plots.paper_tables import MEASURES

_PAPER: dict[str, Any] = {"marker": "D", "color": RED, "markerfacecolor": "none"}


def accuracy(result: Comparison, published: pd.DataFrame, paper_set: str) -> Figure:
    """Table 1: each method's MAP, and its paired difference from LC2I-L1."""
    figure, (scores, gains) = charts(2, height=1.3 + 0.27 * len(result.summary), sharey=True)
    _dots(scores, result.runs, published, "map", paper_set)
    scores.set_xlim(left=0)
    gain, low, high = result.gains(MAIN).reindex(result.summary.index).to_numpy().T
    gains.axvline(0, color=GREY)
    gains.hlines(np.arange(len(gain)), low, high, color=INK)
    gains.plot(gain, np.arange(len(gain)), "o", color=INK)
    gains.set_xlabel(f"MAP less that of {MAIN}, with 95% interval")
    legend_above(scores)
    return figure


def costs(result: Comparison, published: pd.DataFrame, paper_set: str) -> Figure:
    """Tables 2 to 4, on logarithmic scales."""
    figure, axes = charts(3, height=1.3 + 0.27 * len(result.summary), sharey=True)
    for ax, measure in zip(axes, ["kept", "seconds_per_image", "megabytes"], strict=True):
        _dots(ax, result.runs, published, measure, paper_set)
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter(_plain(measure))
        ax.xaxis.set_minor_formatter(NullFormatter())
    legend_above(axes[0])
    return figure


def sweep(result: Comparison) -> Figure:
    """Table 5: MAP and sparsity against the absolute C."""
    figure, axes = charts(2)
    published = table_5()
    for ax, measure in zip(axes, ["map", "kept"], strict=True):
        by_C = result.runs[measure].groupby("method", sort=False)
        ax.errorbar(
            by_C.mean().index.astype(float), by_C.mean(), by_C.std().fillna(0), **_here(result.runs)
        )
        ax.plot(published.index.astype(float), published[measure], label="paper, on MSRC", **_PAPER)
        ax.set(xscale="log", xlabel="C", ylabel=MEASURES[measure].title)
    axes[1].set_yscale("log")
    axes[1].yaxis.set_major_formatter(_plain("kept"))
    axes[1].yaxis.set_minor_formatter(NullFormatter())
    legend_above(axes[0])
    return figure


def _dots(
    ax: Axes, runs: pd.DataFrame, published: pd.DataFrame, measure: str, paper_set: str
) -> None:
    title, _, scale = MEASURES[measure]
    by_method = (scale * runs[measure]).groupby("method", sort=False)
    means, spreads = by_method.mean(), by_method.std().fillna(0)
    rows, paper = np.arange(len(means)), scale * published[measure].reindex(means.index)
    ax.errorbar(means, rows, xerr=spreads, linestyle="none", **_here(runs))
    ax.plot(paper, rows, linestyle="none", label=f"paper, on {paper_set}", **_PAPER)
    ax.set_yticks(rows, [literal(name) for name in means.index])
    ax.set(xlabel=title, ylim=(len(rows) - 0.5, -0.5))


def _here(runs: pd.DataFrame) -> dict[str, Any]:
    several = len(runs.index.unique("split")) > 1
    return {
        "marker": "o",
        "color": BLUE,
        "label": "here" + several * ", ± the spread across splits",
    }


def _plain(measure: str) -> FuncFormatter:
    return FuncFormatter(lambda x, _: f"{100 * x:g}%" if measure == "kept" else f"{x:g}")
