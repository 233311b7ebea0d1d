"""Figures of a tagger: an explanation, its map alone, the kept patches, and reliability."""

from collections.abc import Hashable, Mapping, Sequence
from string import ascii_letters
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from numpy.typing import ArrayLike

from c2i.experiments.table_text import number
from c2i.features.regions import cell_boxes
from c2i.plots.drawing import Outline, Picture, colour_of
from c2i.plots.evidence_maps import EvidenceMap
from c2i.plots.figure import (
    BLUE,
    GREY,
    RED,
    WIDTH,
    Figure,
    bare,
    charts,
    checked_width,
    literal,
    photo_axes,
)
from c2i.runtime.wording import counted, digits_apart
from c2i.tagger import Explanation, KeptPatch, Match, Tagger, VoteExplanation
from c2i_core.arrays import check_count
from c2i_core.scoring import Reliability, reliability

_PAIRS, _MOST_PAIRS = 5, 40  # In a row, and on one side.
_COLUMNS, _MOST_PATCHES = 8, 96
_NARROW = 5.5  # Inches. Up to this width, fewer columns keep the text legible.
_BAR = 0.85  # Inches for the colour bar, its numbers and its title.


def explanation_figure(
    explanation: Explanation, *, pairs: int = 5, dense: bool = False, width: float | None = None
) -> Figure:
    """Draw the photo, a map of its evidence, and the strongest pairs for and against the class.

    For the `cml` model, draw the training photos with the largest votes instead.

    Args:
        explanation: what `Tagger.explain` returned.
        pairs: the most matches to show on each side. The figure states their share of the evidence.
        dense: draw the dense map in place of the matched regions, or of the heat map of patches.
        width: in inches. The text is scaled with the figure. In a narrow one, the pairs against
            the class lie below those for it.
    """
    if isinstance(explanation, VoteExplanation):
        return _votes_figure(explanation).scaled_to(width)
    check_count(pairs, "pairs")
    if pairs > _MOST_PAIRS:
        raise ValueError(f"pairs must be at most {_MOST_PAIRS}, not {pairs}")
    sides = [
        _Side("For", RED, explanation.strongest_for(pairs), explanation.share_for(pairs)),
        _Side(
            "Against", BLUE, explanation.strongest_against(pairs), explanation.share_against(pairs)
        ),
    ]
    bands = max(1, *(-(-len(side.matches) // _PAIRS) for side in sides))
    is_narrow, side_height = _is_narrow(width), 0.35 + 2.3 * bands
    heights = [2.2, 2 * side_height] if is_narrow else [3.5, side_height]
    figure = Figure(0.5 + sum(heights), WIDTH / 2 if is_narrow else WIDTH)
    score, bias = explanation.score, explanation.bias
    matches = counted(len(explanation.matches), "match", "matches")
    heading = _heading(explanation, "\n" if is_narrow else " ")
    figure.suptitle(
        f"{heading}\nscore {_signed(score)}, of which {_signed(bias)} is bias and "
        f"{_signed(score - bias)} comes from {matches}",
        fontsize=9 if is_narrow else 11,
    )
    figure.supxlabel(" ", fontsize=1)  # The layout leaves too little room for the last names.
    upper, lower = figure.subfigures(2, 1, height_ratios=heights, squeeze=False)[:, 0]
    photo, (left, right) = Picture.of_photo(explanation.path), photo_axes(upper, 1, 2)
    shown = EvidenceMap.of(explanation, dense=dense)
    shown.on(photo).draw(right)
    shown.add_bar(right)

    panels = lower.subfigures(*(2, 1) if is_narrow else (1, 2), wspace=0.04, squeeze=False).flat
    for panel, side in zip(panels, sides, strict=True):
        panel.suptitle(side.heading, color=side.colour, fontsize=10)
        _draw_pairs(panel, side, photo, bands)
    _draw_marked(left, photo, sides)
    return figure.scaled_to(width)


class _Side(NamedTuple):
    """The matches that a figure shows for a class, or against it."""

    title: str
    colour: str
    matches: list[Match]
    share: float

    @property
    def marks(self) -> Sequence[str]:
        return (
            [str(i + 1) for i in range(len(self.matches))] if self.title == "For" else ascii_letters
        )

    @property
    def heading(self) -> str:
        if not self.matches:
            return f"{self.title}: nothing"
        count = counted(len(self.matches), "match", "matches")
        return (
            f"{self.title}: {count}, with {self.share:.0%} of that evidence\n"
            "A region of the photo stands above its training patch."
        )


def _draw_pairs(panel: SubFigure, side: _Side, photo: Picture, bands: int) -> None:
    """Draw each matched region of the photo above its training patch, in `bands` rows of pairs."""
    axes = np.array(photo_axes(panel, 2 * bands, _PAIRS)).reshape(bands, 2, _PAIRS)
    for above, below, match, mark in zip(
        axes[:, 0].flat, axes[:, 1].flat, side.matches, side.marks, strict=False
    ):
        photo.patch(match.box, side.colour, match.mask).draw(above)
        above.set_title(f"{mark}: {_signed(match.contribution)}", fontsize=9)
        Picture.of_kept(match, side.colour).draw(below)
        _name_source(below, match, longest=14)


def _draw_marked(ax: Axes, photo: Picture, sides: Sequence[_Side]) -> None:
    """Outline each matched part in the colour of the side that it serves more, with its marks."""
    marked: dict[Hashable, dict[str, Match]] = {}
    for side in sides:
        for mark, match in zip(side.marks, side.matches, strict=False):
            marked.setdefault(match.place, {})[mark] = match
    outlines = []
    for matches in marked.values():
        first, *_ = matches.values()
        colour = colour_of(sum(match.contribution for match in matches.values()))
        outlines.append(Outline(first.box, colour, mask=first.mask))
        x, y = cell_boxes(first.box, first.mask)[0, :2]
        plate = {"facecolor": colour, "edgecolor": "none", "pad": 1}
        ax.text(x, y, ",".join(matches), color="white", fontsize=8, va="bottom", bbox=plate)
    photo.outlined(outlines).draw(ax)


def _votes_figure(explanation: VoteExplanation) -> Figure:
    figure, voters = Figure(4.6), explanation.matches
    figure.suptitle(
        f"{_heading(explanation)}\n{explanation.score:.0%} of the vote of its {len(voters)} "
        "nearest training photos",
        fontsize=11,
    )
    left, right = figure.subfigures(1, 2, width_ratios=[1, 2.4], squeeze=False)[0]
    Picture.of_photo(explanation.path).draw(photo_axes(left, 1, 1)[0])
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
            pixels = match.pixels()  # A voter is a whole photo.
            Picture(pixels, pixels.shape[:2]).draw(ax)
            ax.set_title(f"{abs(match.weight):.1%}", fontsize=9)
            _name_source(ax, match)
    return figure


def _heading(explanation: Explanation, gap: str = " ") -> str:
    heading = f"“{literal(explanation.label)}” in {literal(explanation.path.name)}"
    probability, threshold = explanation.probability, explanation.threshold
    if probability is None:
        return heading
    if threshold is None:
        return f"{heading}:{gap}not tagged, as the class has no threshold (p = {probability:.2f})"
    digits = digits_apart(probability, threshold)
    verdict, relation = (
        ("tagged", "reaches") if explanation.is_tagged else ("not tagged", "is below")
    )
    return (
        f"{heading}:{gap}{verdict}, since its probability {probability:.{digits}f} {relation} the "
        f"threshold {threshold:.{digits}f}"
    )


def map_figure(
    explanation: Explanation,
    *,
    dense: bool = False,
    width: float | None = None,
    colorbar: bool = True,
) -> Figure:
    """Draw the map alone: the photo, faded where it holds no evidence, and outlined where it does.

    Args:
        explanation: what `Tagger.explain` returned.
        dense: draw the dense map instead.
        width: in inches; 5 by default. The text keeps its size of 8 points.
        colorbar: without it, the photo fills the figure.
    """
    width = checked_width(5.0 if width is None else width)
    across, margin = (width - _BAR, 0.07) if colorbar else (width, 0)
    down = across * explanation.shape[0] / explanation.shape[1]
    figure = Figure(down + 2 * margin, width, by_hand=True)
    ax = bare(figure.place(0, margin, across, down))
    shown = EvidenceMap.of(explanation, dense=dense)
    shown.on(Picture.of_photo(explanation.path)).draw(ax)
    if colorbar:
        shown.draw_bar(figure.place(across + 0.06, margin, 0.12, down))
    return figure


def patches_figure(patches: Sequence[KeptPatch], *, width: float | None = None) -> Figure:
    """Draw kept patches in their surroundings, each under its index and its weight.

    `patches_figure(tagger.kept_patches("cat"))` shows all that the exemplars know of a class.
    `width` is in inches.
    """
    if not 0 < len(patches) <= _MOST_PATCHES:
        raise ValueError(f"give from 1 to {_MOST_PATCHES} patches, not {len(patches)}")
    labels = ", ".join(dict.fromkeys(patch.label for patch in patches))
    return _sheet(f"Patches kept for “{literal(labels, 80)}”", dict(enumerate(patches)), width)


def class_sheet(tagger: Tagger, label: str, *, width: float | None = None) -> Figure:
    """Draw all of a class's patches, or if they are too many, the strongest for and against."""
    kept = tagger.kept_patches(label)
    if not kept:
        raise ValueError(f"nothing was learned for {label!r}, so it has no patches")
    shown = sorted(
        np.argsort([-abs(patch.weight) for patch in kept], kind="stable")[:_MOST_PATCHES]
    )
    which = "All" if len(shown) == len(kept) else f"The {len(shown)} strongest of the"
    title = f"{which} {counted(len(kept), 'patch', 'patches')} of “{literal(label, 80)}”"
    return _sheet(title, {i: kept[i] for i in shown}, width)


def _sheet(title: str, patches: Mapping[int, KeptPatch], width: float | None) -> Figure:
    most, across = (_COLUMNS // 2, WIDTH / 2) if _is_narrow(width) else (_COLUMNS, WIDTH)
    rows = -(-len(patches) // most)
    columns = -(-len(patches) // rows) if rows > 1 else most
    figure = Figure((across / columns + 0.35) * rows + 0.3, across)
    figure.suptitle(title, fontsize=11)
    for ax, (i, patch) in zip(photo_axes(figure, rows, columns), patches.items(), strict=False):
        Picture.of_kept(patch).draw(ax)
        _name_source(ax, patch)
        ax.set_title(f"[{i}] {_signed(patch.weight)}", fontsize=9)
    return figure.scaled_to(width)


def reliability_figure(
    labels: ArrayLike, probabilities: ArrayLike, *, known: ArrayLike | None = None
) -> Figure:
    """Draw how often a class was there against the probability that it was given."""
    return reliability_curves({"The tagger": reliability(labels, probabilities, known)})


def reliability_curves(curves: Mapping[str, Reliability]) -> Figure:
    """Draw named curves of the share that was true, beside the counts behind them."""
    figure, (shares, counts) = charts(2, 4.2, width_ratios=[1.2, 1])
    shares.plot([0, 1], [0, 1], color=GREY, linewidth=1, linestyle="dashed")
    for name, curve in curves.items():
        label = f"{literal(name)}: error {curve.error:.3f}"
        shares.plot(curve.predicted, curve.observed, marker="o", markersize=4, label=label)
        counts.plot(curve.predicted, curve.counts, marker="o", markersize=4)
    shares.set(xlabel="probability given", ylabel="share that was true")
    if len(curves) > 2:  # A longer legend would cover the curves.
        figure.legend(frameon=False, loc="outside lower center", ncols=2, fontsize=9)
    else:
        shares.legend(frameon=False, loc="upper left", fontsize=9)
    counts.set(xlabel="probability given", ylabel="(photo, class) pairs", yscale="log")
    return figure


def _is_narrow(width: float | None) -> bool:
    return width is not None and checked_width(width) <= _NARROW


def _name_source(ax: Axes, patch: KeptPatch, longest: int = 18) -> None:
    name = literal(patch.source.name, longest)
    ax.annotate(
        name, (0.5, 0), (0, -2), "axes fraction", "offset points", ha="center", va="top", size=7
    )


def _signed(value: float) -> str:
    return number(value, "+.3f")
