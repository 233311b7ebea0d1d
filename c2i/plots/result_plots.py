"""The report's charts. Each is narrow enough to be read on a phone."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from c2i.photos.collection import class_index
from c2i.plots.figure import BLUE, GREY, INK, PALETTE, RED, Figure, styled
from c2i.tagger import Evaluation
from c2i_core.scoring import precision_envelope

CURVE_COLOURS = {"black": INK, "orange": PALETTE[0], "light blue": PALETTE[1]}


def method_intervals(methods: pd.DataFrame, chance: float) -> Figure:
    figure = Figure(0.9 + 0.3 * len(methods), 4.2)
    ax, rows = styled(figure.subplots()), np.arange(len(methods))
    ax.hlines(rows, methods["map_low"], methods["map_high"], color=BLUE, clip_on=False)
    ax.plot(methods["map"], rows, "o", color=BLUE, clip_on=False)
    ax.axvline(chance, color=GREY, linestyle="dashed")
    ax.text(chance, -0.6, "chance", ha="center", va="bottom", size=10, color=INK)
    ax.set_yticks(rows, methods.index)
    ax.set(xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5), xlabel="held-out MAP, with its 95% interval")
    return figure


def precision_recall(result: Evaluation, scores: Mapping[str, pd.DataFrame], label: str) -> Figure:
    """Draw one class's curve for each method, from its scores of the held-out photos."""
    figure, column = Figure(1.45, 1.55, by_hand=True), class_index(result.photos.classes, label)
    ax, known = styled(figure.place(0.24, 0.05, 1.25, 1.15)), result.photos.known[:, column]
    truth = result.photos.labels[known, column]
    for k, (values, colour) in enumerate(
        zip(scores.values(), CURVE_COLOURS.values(), strict=False)
    ):
        own = values[label].to_numpy()[known]
        hits, envelope = precision_envelope(truth, own, np.ones(len(truth)))
        x, y = np.r_[0, hits.cumsum() / max(hits.sum(), 1)], np.r_[envelope[0], envelope]
        end = np.argmax(x == x[-1]) + 1  # Where all have been found.
        ax.step(
            x[:end], y[:end], where="pre", color=colour, lw=1.1 if k else 1.8, zorder=3 - k / 10
        )
    ax.plot(*result.per_class.loc[label, ["recall", "precision"]], "o", color=RED, zorder=4)
    ax.set(xlim=(0, 1.05), ylim=(0, 1.05))
    ax.set_xticks([0, 0.5, 1], ["0", "recall", "1"], size=9)
    ax.set_yticks([0, 0.5, 1], ["0", "precision", "1"], size=9, rotation=90, va="center")
    ax.tick_params(length=0)
    return figure
