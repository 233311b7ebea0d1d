"""Figures that draw on photos: galleries, match arrows, kept patches and heat maps."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import ConnectionPatch
from matplotlib.patheffects import withStroke

from c2i_core.datasets import Collection
from c2i_core.datasets.collection import class_index
from c2i_core.tagger import Explanation, Match, Tagger
from c2i_core.tagger.sources import Box
from c2i_core.workbook.figure import INK, RED, Figure, literal
from c2i_core.workbook.photo_grid import draw_boxes, draw_heat, draw_photo, photo_axes, spread

_COLUMNS = 4
_ARROWS = 7


def gallery(photos: Collection, count: int = 10) -> Figure:
    """Evenly spaced photos, under their labels."""
    chosen = spread(np.arange(len(photos)), count)
    rows = -(-len(chosen) // 5)
    figure = Figure(1.95 * rows + 0.3)
    figure.suptitle(literal(photos.name, 80), fontsize=11)
    for ax, i in zip(photo_axes(figure, rows, 5), chosen, strict=False):
        draw_photo(ax, photos.paths[i])
        names = [photos.classes[k] for k in np.flatnonzero(photos.labels[i])]
        lines = [literal(", ".join(part), 28) for part in (names[:2], names[2:]) if part]
        ax.set_title("\n".join(lines) or "no label", fontsize=9)
    return figure


def match_arrows(
    taggers: dict[str, Tagger], photos: Collection, index: int, label: str, random_state: int = 0
) -> Figure:
    """The paper's Fig. 1: a sample of real matches, drawn in proportion to their weight.

    An arrow starts at the patch that searches. It is red if its end in the photo is on the object.
    """
    figure = Figure(1.1 + 7.8 / len(taggers))
    mask = photos.regions(index).get(label)
    panels = figure.subfigures(1, len(taggers), squeeze=False)[0]
    for panel, (name, tagger) in zip(panels, taggers.items(), strict=True):
        matches = tagger.explain(photos.paths[index], label).matches
        grid = panel.add_gridspec(2, _ARROWS, height_ratios=[1, 5])
        photo = panel.add_subplot(grid[1, :])
        draw_photo(photo, photos.paths[index], mask)
        if not matches:
            panel.suptitle(f"{name}: no patch was kept", fontsize=10)
            continue
        shares = np.array([match.weight for match in matches])
        shares /= shares.sum()
        on_object = np.array([_on_object(match.box, mask) for match in matches])
        note = "" if mask is None else f": {shares @ on_object:.0%} on “{literal(label)}”"
        panel.suptitle(name + note, fontsize=10)
        rng = np.random.default_rng(random_state)
        sample = rng.choice(len(matches), min(_ARROWS, len(matches)), replace=False, p=shares)
        for column, i in enumerate(sorted(sample, key=lambda i: matches[i].box)):
            crop = panel.add_subplot(grid[0, column])
            colour = RED if on_object[i] else INK
            _draw_match(crop, photo, matches[i], colour, tagger.model_.searches_from_class)
    return figure


def selected_features(tagger: Tagger, train: Collection, test: Collection, label: str) -> Figure:
    """The paper's Fig. 2: kept patches on training photos, and their matches on held-out ones.

    The held-out photos run from the best-ranked that shows the class to the worst-ranked.
    """
    column = class_index(test.classes, label)
    test = test[test.known[:, column]]
    order = np.argsort(-tagger.scores(test)[label].to_numpy(), kind="stable")
    ranks = spread(np.flatnonzero(test.labels[order, column]), _COLUMNS)
    explanations = [tagger.explain(test.paths[order[rank]], label) for rank in ranks]
    if not explanations or not explanations[0].matches:
        raise ValueError(f"{label!r} has no kept patch, or no held-out photo to match")
    matches = explanations[0].matches
    heaviest, total = max(m.weight for m in matches), sum(m.weight for m in matches)
    by_source: dict[Path, list[Match]] = defaultdict(list)
    for match in matches:
        by_source[match.source].append(match)
    shares = {path: sum(m.weight for m in kept) / total for path, kept in by_source.items()}

    figure = Figure(4.9)
    upper, lower = figure.subfigures(2, 1, squeeze=False)[:, 0]
    upper.suptitle(
        f"“{literal(label)}” keeps {len(matches)} patches from {len(shares)} training photos of "
        + literal(train.name),
        fontsize=11,
    )
    lower.suptitle("Their matches in held-out photos of the class, best to worst", fontsize=11)
    sources = sorted(shares, key=shares.__getitem__, reverse=True)
    for ax, path in zip(photo_axes(upper, 1, _COLUMNS), sources, strict=False):
        draw_photo(ax, path, train.regions(train.paths.index(path)).get(label))
        draw_boxes(ax, [(m.source_box, m.weight / heaviest) for m in by_source[path]])
        ax.set_title(f"{shares[path]:.0%} of the weight", fontsize=9)
    for ax, rank, shown in zip(photo_axes(lower, 1, _COLUMNS), ranks, explanations, strict=False):
        draw_photo(ax, shown.path, test.regions(order[rank]).get(label))
        draw_boxes(ax, [(m.box, m.weight / heaviest) for m in shown.matches])
        ax.set_title(f"rank {rank + 1} of {len(test)}", fontsize=9)
    return figure


def heat_maps(explanations: list[Explanation]) -> Figure:
    """Each photo in grey under its contributions, on one colour scale."""
    figure = Figure(3.4)
    maps = [explanation.heatmap for explanation in explanations]
    limit = max(np.abs(heatmap).max() for heatmap in maps) or 1
    axes = photo_axes(figure, 1, len(maps))
    for ax, explanation, heatmap in zip(axes, explanations, maps, strict=True):
        draw_heat(ax, explanation.path, heatmap / limit)
        ax.set_title(
            f"score for “{literal(explanation.label)}”: {explanation.score:.2f}", fontsize=10
        )
    bar = figure.colorbar(axes[-1].images[-1], ax=axes, ticks=[-1, 1], shrink=0.7)
    bar.set_ticklabels(["worse match\nthan usual", "better match\nthan usual"])
    return figure


def _draw_match(crop: Axes, photo: Axes, match: Match, colour: str, from_class: bool) -> None:
    draw_photo(crop, match.source)
    left, top, right, bottom = match.source_box
    crop.set(xlim=(left, right), ylim=(bottom, top))
    draw_boxes(photo, [(match.box, 0.5)], colour)
    arrow = ConnectionPatch(
        (0.5, 0),
        _centre(match.box),
        crop.transAxes,
        photo.transData,
        arrowstyle="-|>" if from_class else "<|-",
        mutation_scale=14,
        color=colour,
        linewidth=1.3,
    )
    arrow.set_path_effects([withStroke(linewidth=2.6, foreground="white")])
    arrow.set_in_layout(False)
    photo.figure.add_artist(arrow)


def _centre(box: Box) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def _on_object(box: Box, mask: np.ndarray | None) -> bool:
    x, y = _centre(box)
    return mask is not None and bool(mask[int(y), int(x)])
