"""Figures of a tagger's evidence and of its probabilities."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from numpy.typing import ArrayLike

from c2i.datasets.images import load_image
from c2i.datasets.wording import counted
from c2i.experiments.cells import number
from c2i.plots.figure import BLUE, GREY, INK, RED, Figure, charts, literal
from c2i.plots.photo_grid import SHOWN_SIDE, draw_boxes, draw_heat, draw_photo, photo_axes
from c2i.plots.tiles import CONTEXT
from c2i.tagger import Explanation, KeptPatch, Match, VoteExplanation
from c2i.tagger.sources import Box, crop
from c2i_core.scoring import Reliability, reliability

_PAIRS = 4
_COLUMNS = 8


def explanation_figure(explanation: Explanation) -> Figure:
    """Draw the photo, its heat map, and the strongest pairs for and against the class.

    For the `cml` model, draw the training photos with the largest votes instead.
    """
    if isinstance(explanation, VoteExplanation):
        return _votes_figure(explanation)
    figure = Figure(7.2)
    score, bias = explanation.score, explanation.bias
    figure.suptitle(
        f"{_heading(explanation)}\nscore {_signed(score)}, of which {_signed(bias)} is bias and "
        f"{_signed(score - bias)} comes from {len(explanation.matches)} matches",
        fontsize=11,
    )
    upper, lower = figure.subfigures(2, 1, height_ratios=[1.15, 1], squeeze=False)[:, 0]
    photo, heat = photo_axes(upper, 1, 2)
    draw_photo(photo, explanation.path)
    draw_heat(heat, explanation.path, scaled_heat(explanation, SHOWN_SIDE))
    bar = upper.colorbar(heat.images[-1], ax=heat, ticks=[-1, 1], shrink=0.7)
    bar.set_ticklabels(["against", "for"])

    pixels = load_image(explanation.path, max_side=SHOWN_SIDE)
    sides = [
        ("For", RED, "1234", explanation.strongest_for(_PAIRS)),
        ("Against", BLUE, "abcd", explanation.strongest_against(_PAIRS)),
    ]
    marked: dict[Box, dict[str, str]] = {}
    for panel, (title, colour, marks, matches) in zip(
        lower.subfigures(1, 2, wspace=0.06, squeeze=False)[0], sides, strict=True
    ):
        story = "this region (above) matches that training patch" if matches else "nothing"
        panel.suptitle(f"{title}: {story}", color=colour, fontsize=10)
        regions = [crop(pixels, explanation.shape, match.box, CONTEXT) for match in matches]
        _draw_pairs(panel, matches, regions, marks, colour)
        for mark, match in zip(marks, matches, strict=False):
            marked.setdefault(match.box, {})[mark] = colour
    for box, colours in marked.items():
        _mark_region(photo, box, colours)
    return figure


def patches_figure(patches: Sequence[KeptPatch]) -> Figure:
    """Draw kept patches in their surroundings, each under its index and its weight."""
    if not 0 < len(patches) <= 12 * _COLUMNS:
        raise ValueError(f"give from 1 to {12 * _COLUMNS} patches, not {len(patches)}")
    rows = -(-len(patches) // _COLUMNS)
    figure = Figure(1.6 * rows + 0.3)
    labels = ", ".join(dict.fromkeys(patch.label for patch in patches))
    figure.suptitle(f"Patches kept for “{literal(labels, 80)}”", fontsize=11)
    for i, (ax, patch) in enumerate(zip(photo_axes(figure, rows, _COLUMNS), patches, strict=False)):
        _draw_source(ax, patch, RED if patch.weight > 0 else BLUE)
        ax.set_title(f"[{i}] {_signed(patch.weight)}", fontsize=9)
    return figure


def reliability_figure(
    labels: ArrayLike, probabilities: ArrayLike, *, known: ArrayLike | None = None
) -> Figure:
    """Draw how often a class was there against the probability that it was given."""
    return reliability_curves({"The tagger": reliability(labels, probabilities, known)})


def reliability_curves(curves: Mapping[str, Reliability]) -> Figure:
    figure, (shares, counts) = charts(2, 4.2, width_ratios=[1.2, 1])
    shares.plot([0, 1], [0, 1], color=GREY, linewidth=1, linestyle="dashed")
    for name, curve in curves.items():
        label = f"{literal(name)}: error {curve.error:.3f}"
        shares.plot(curve.predicted, curve.observed, marker="o", markersize=4, label=label)
        counts.plot(curve.predicted, curve.counts, marker="o", markersize=4)
    shares.set(xlabel="probability given", ylabel="share that was true")
    shares.legend(frameon=False, loc="upper left", fontsize=9)
    counts.set(xlabel="probability given", ylabel="(photo, class) pairs", yscale="log")
    return figure


def scaled_heat(explanation: Explanation, max_side: int) -> np.ndarray:
    """Return the heat map from −1 to 1."""
    heat = explanation.small_heatmap(max_side)
    return heat / (np.abs(heat).max() or 1)


def _heading(explanation: Explanation) -> str:
    heading = f"“{literal(explanation.label)}” in {literal(explanation.path.name)}"
    if explanation.probability is None:
        return heading
    return f"{heading}: probability {explanation.probability:.2f}"


def _votes_figure(explanation: VoteExplanation) -> Figure:
    figure, voters = Figure(4.6), explanation.matches
    figure.suptitle(
        f"{_heading(explanation)}\n{explanation.score:.0%} of the vote of its {len(voters)} "
        "nearest training photos",
        fontsize=11,
    )
    left, right = figure.subfigures(1, 2, width_ratios=[1, 2.4], squeeze=False)[0]
    draw_photo(photo_axes(left, 1, 1)[0], explanation.path)
    sides = [
        ("With the class", RED, explanation.strongest_for(len(voters))),
        ("Without it", BLUE, explanation.strongest_against(len(voters))),
    ]
    panels = right.subfigures(2, 1, squeeze=False)[:, 0]
    for panel, (title, colour, matches) in zip(panels, sides, strict=True):
        share = sum(abs(match.weight) for match in matches)
        heading = f"{title}: {counted(len(matches), 'photo')}, {share:.0%} of the vote"
        panel.suptitle(heading, color=colour, fontsize=10)
        for ax, match in zip(photo_axes(panel, 1, _PAIRS), matches, strict=False):
            ax.imshow(match.pixels())
            ax.set_title(f"{abs(match.weight):.1%}", fontsize=9)
            _name_source(ax, match)
    return figure


def _draw_pairs(
    panel: SubFigure, matches: list[Match], regions: list[np.ndarray], marks: str, colour: str
) -> None:
    axes = photo_axes(panel, 2, _PAIRS)
    for above, below, match, region, mark in zip(
        axes, axes[_PAIRS:], matches, regions, marks, strict=False
    ):
        _draw_patch(above, region, colour)
        above.set_title(f"{mark}: {_signed(match.contribution)}", fontsize=9)
        _draw_source(below, match, colour)


def _mark_region(photo: Axes, box: Box, colours: Mapping[str, str]) -> None:
    """Outline a region and list its marks, in black if it counts both for and against."""
    colour, *others = set(colours.values())
    if others:
        colour = INK
    draw_boxes(photo, [(box, 0.5)], colour)
    plate = {"facecolor": colour, "edgecolor": "none", "pad": 1}
    photo.text(*box[:2], ",".join(colours), color="white", fontsize=8, va="bottom", bbox=plate)


def _draw_source(ax: Axes, patch: KeptPatch, colour: str) -> None:
    _draw_patch(ax, patch.pixels(context=CONTEXT), colour)
    _name_source(ax, patch)


def _name_source(ax: Axes, patch: KeptPatch) -> None:
    name = literal(patch.source.name, 18)
    ax.text(0.5, -0.04, name, transform=ax.transAxes, ha="center", va="top", fontsize=7)


def _draw_patch(ax: Axes, pixels: np.ndarray, colour: str) -> None:
    ax.imshow(
        pixels, extent=(-CONTEXT, 1 + CONTEXT, 1 + CONTEXT, -CONTEXT), interpolation="bicubic"
    )
    draw_boxes(ax, [((0, 0, 1, 1), 0.4)], colour)


def _signed(value: float) -> str:
    return number(value, "+.3f")
