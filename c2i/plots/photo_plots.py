"""Figures that draw on photos: galleries, kept patches and heat maps."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from c2i.photos.collection import Collection, class_index
from c2i.plots.drawing import Outline, Picture
from c2i.plots.evidence_maps import EvidenceMap
from c2i.plots.figure import INK, RED, Figure, evenly_spaced, literal, photo_axes
from c2i.tagger import Explanation, Match, Tagger

__all__ = ["gallery", "heat_maps", "ranking", "selected_features"]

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
