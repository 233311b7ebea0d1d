"""Figures that draw on photos: galleries, bags, regions, kept patches and heat maps."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from c2i.features.base import Patches, PatchExtractor
from c2i.photos.collection import Collection, class_index
from c2i.plots.drawing import Outline, Picture
from c2i.plots.evidence_maps import EvidenceMap
from c2i.plots.figure import INK, PALETTE, RED, Figure, bare, evenly_spaced, literal, photo_axes
from c2i.tagger import Explanation, Match, Tagger

__all__ = ["bag", "candidates", "gallery", "heat_maps", "ranking", "regions", "selected_features"]

_COLUMNS = 4


def gallery(photos: Collection, count: int = 10) -> Figure:
    """Draw evenly spaced photos, under their labels."""
    chosen = evenly_spaced(np.arange(len(photos)), count)
    rows = -(-len(chosen) // 5)
    figure = Figure(1.95 * rows + 0.3)
    figure.suptitle(literal(photos.name, 80), fontsize=11)
    for ax, i in zip(photo_axes(figure, rows, 5), chosen, strict=False):
        Picture.of_photo(photos.paths[i]).draw(ax)
        names = [photos.classes[k] for k in np.flatnonzero(photos.labels[i])]
        lines = [literal(", ".join(part), 26) for part in (names[:2], names[2:]) if part]
        ax.set_title("\n".join(lines) or "no label", fontsize=9)
    return figure


def bag(path: Path, features: PatchExtractor) -> Figure:
    """Draw a photo with its patches' centres, beside the table of their descriptors.

    Three patches are outlined in the photo, and drawn as curves under the table.
    """
    (image,) = features.patches([path])
    count, dimensions = image.descriptors.shape
    figure = Figure(3.9)
    axes = figure.subplot_mosaic("PT;PC", height_ratios=[2, 1])
    photo, table, curves = bare(axes["P"]), axes["T"], axes["C"]
    height, width = image.shape
    rows = [image.at((share * width, share * height)) for share in (0.2, 0.5, 0.8)]
    marked = dict(zip(rows, PALETTE, strict=False))
    outlines = [Outline(image.boxes[i], colour, 1, image.masks[i]) for i, colour in marked.items()]
    Picture.of_photo(path).outlined(outlines).draw(photo)
    _draw_centres(photo, image.centres, "white", 7)
    photo.set_title(f"The centres of {count} patches", fontsize=10)
    low, high = np.quantile(image.descriptors, [0.01, 0.99])
    table.imshow(image.descriptors, "Greys", aspect="auto", vmin=low, vmax=high)
    for row, colour in marked.items():
        table.axhline(row, color=colour, linewidth=2)
        curves.plot(image.descriptors[row], color=colour, linewidth=1)
    table.set_title(f"The bag: a row of {dimensions} numbers for each patch", fontsize=10)
    table.set(ylabel="patch", xticks=[])
    curves.set(xlabel="dimension", ylabel="value", xlim=table.get_xlim())
    return figure


def candidates(
    photos: Collection, features: PatchExtractor, label: str, drawn: Mapping[int, np.ndarray]
) -> Figure:
    """Draw the first photos of `drawn`, which gives by a photo's index the patches it offers."""
    figure = Figure(2.9)
    figure.suptitle(f"The candidates for “{literal(label)}” are red", fontsize=11)
    for ax, (i, places) in zip(photo_axes(figure, 1, 3), drawn.items(), strict=False):
        (image,) = features.patches([photos.paths[i]])
        Picture.of_photo(photos.paths[i]).with_mask(photos.regions(i).get(label)).draw(ax)
        _draw_centres(ax, image.centres, "white", 5)
        _draw_centres(ax, image.centres[places], RED, 16)
        ax.set_title(f"{len(places)} of {len(image.centres)} patches", fontsize=9)
    return figure


def regions(path: Path, image: Patches, cells: np.ndarray) -> Figure:
    """Draw a photo with its grid of patches, and with the regions that `cells` numbers in it."""
    first, last = image.centres.min(axis=0), image.centres.max(axis=0)
    half = (last - first) / np.maximum(np.subtract(cells.shape[::-1], 1), 1) / 2
    (x0, y0), (x1, y1) = first - half, last + half
    figure, photo = Figure(3.9), Picture.of_photo(path)
    left, right = photo_axes(figure, 1, 2)
    photo.draw(left)
    _draw_centres(left, image.centres, "white", 7)
    left.set_title(f"The centres of {cells.size} patches", fontsize=10)
    photo.draw(right)
    tints = np.vstack([colormaps[name](np.arange(20)) for name in ("tab20", "tab20b")])
    # Neighbours have near numbers, so a stride gives them unlike tints.
    right.imshow(tints[7 * cells.astype(int) % len(tints)], extent=(x0, x1, y1, y0), alpha=0.65)
    right.set_title(f"{len(np.unique(cells))} regions, each in its own tint", fontsize=10)
    return figure


def _draw_centres(ax: Axes, centres: np.ndarray, colour: str, area: float) -> None:
    edge = INK if colour == "white" else "white"
    ax.scatter(centres[:, 0], centres[:, 1], area, colour, edgecolors=edge, linewidths=0.4)


def ranking(photos: Collection, scores: np.ndarray, label: str) -> Figure:
    """Draw the ten photos with the highest scores for a class, and say which have it."""
    column = class_index(photos.classes, label)
    known = np.flatnonzero(photos.known[:, column])
    best = known[np.argsort(-scores[known], kind="stable")[:10]]
    figure = Figure(3.8)
    share = f"{photos.labels[:, column].sum()} of {len(known)} photos have"
    figure.suptitle(f"The highest scores for “{literal(label)}”, which {share}", fontsize=11)
    for rank, (ax, i) in enumerate(zip(photo_axes(figure, 2, 5), best, strict=False), 1):
        Picture.of_photo(photos.paths[i]).draw(ax)
        verdict, colour = ("✓ has it", INK) if photos.labels[i, column] else ("✗ lacks it", RED)
        ax.set_title(f"{rank}: {verdict}", fontsize=9, color=colour)
    return figure


def selected_features(tagger: Tagger, train: Collection, test: Collection, label: str) -> Figure:
    """Draw the paper's Fig. 2: kept patches in training photos, and their held-out matches.

    The held-out photos run from the best-ranked that shows the class to the worst-ranked.
    """
    column = class_index(test.classes, label)
    test = test[test.known[:, column]]
    order = np.argsort(-tagger.scores(test)[label].to_numpy(), kind="stable")
    ranks = evenly_spaced(np.flatnonzero(test.labels[order, column]), _COLUMNS)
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
        photo = Picture.of_photo(path).with_mask(train.regions(train.paths.index(path)).get(label))
        outlines = [
            Outline(m.source_box, RED, m.weight / heaviest, m.source_mask) for m in by_source[path]
        ]
        photo.outlined(outlines).draw(ax)
        ax.set_title(f"{shares[path]:.0%} of the weight", fontsize=9)
    for ax, rank, shown in zip(photo_axes(lower, 1, _COLUMNS), ranks, explanations, strict=False):
        photo = Picture.of_photo(shown.path).with_mask(test.regions(order[rank]).get(label))
        outlines = [Outline(m.box, RED, m.weight / heaviest, m.mask) for m in shown.matches]
        photo.outlined(outlines).draw(ax)
        ax.set_title(f"rank {rank + 1} of {len(test)}", fontsize=9)
    return figure


def heat_maps(explanations: list[Explanation]) -> Figure:
    """Draw each photo with a map of its contributions, on one colour scale."""
    figure = Figure(3.4)
    maps = EvidenceMap.on_one_scale([EvidenceMap.of(own) for own in explanations])
    axes = photo_axes(figure, 1, len(maps))
    for ax, explanation, shown in zip(axes, explanations, maps, strict=True):
        shown.on(Picture.of_photo(explanation.path)).draw(ax)
        ax.set_title(
            f"score for “{literal(explanation.label)}”: {explanation.score:.2f}", fontsize=10
        )
    maps[-1].add_bar(axes[-1])
    return figure
