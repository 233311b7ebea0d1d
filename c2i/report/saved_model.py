"""The report's sections that show the saved model at work."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from c2i.datasets.collection import class_index, photo_names
from c2i.datasets.wording import counted
from c2i.notebook import tagger_text
from c2i.notebook.cards import Card, cards
from c2i.notebook.text import Text, say, table
from c2i.notebook.verdicts import MOST_ROWS
from c2i.plots.photo_grid import evenly_spaced
from c2i.plots.pictures import heat_picture, kept_picture, photo_picture
from c2i.report.findings import Findings
from c2i.tagger import KeptPatch
from c2i.tagger.calibration import tags

_PHOTOS_SHOWN = 8
_MOST_PATCHES, _FOR, _AGAINST = 20, 7, 3
_PHOTO_WIDTH, _PATCH_WIDTH = 225, 79


def unlabelled(findings: Findings) -> Iterator[Text]:
    """Show what the saved model would tag in the photos that have no labels."""
    likely, photos = findings.unlabelled, findings.photos
    total = int((~photos.known.any(axis=1)).sum())
    if likely.empty:
        yield say("Every photo has labels, so there is nothing to show here.")
        return
    thresholds = findings.tagger.quality()["threshold"]
    given = likely >= thresholds
    yield say(
        f"Of {counted(total, 'photo')} without labels,"
        + (f" the saved model was tried on {len(likely)}, and" if len(likely) < total else ""),
        f"{given.any(axis=1).sum()} would get a tag. Nobody has checked these tags.",
    )
    counts = given.sum().sort_values(ascending=False, kind="stable").rename_axis("class")
    shares = pd.DataFrame({"photos tagged": counts, "share": counts / len(likely)})
    yield table(shares.head(MOST_ROWS), {"share": ".0%"})
    names, shown = dict(zip(photos.paths, photo_names(photos), strict=True)), []
    sample = likely.iloc[evenly_spaced(np.arange(len(likely)), _PHOTOS_SHOWN)]
    for (path, row), own in zip(sample.iterrows(), tags(sample, thresholds), strict=True):
        lines = [tagger_text.beside_threshold(tag, row[tag], thresholds[tag]) for tag in own]
        shown.append(tagger_text.photo_card(Path(path), names[Path(path)], lines or ["no tag"]))
    yield cards("Some of them, with the probability of each tag", shown)


def evidence(findings: Findings) -> Iterator[Text]:
    """Show the saved model's patches for each class, and one photo that it explains."""
    yield say(findings.which_classes())
    for label in findings.shown_classes:
        kept = findings.tagger.kept_patches(label)
        explanation = findings.tagger.explain(_example(findings, label, kept), label)
        name, shown = explanation.path.name, _strongest(kept)
        count = counted(len(kept), "patch", "patches")
        outcome = tagger_text.beside_threshold(
            label, explanation.probability or 0, explanation.threshold or np.nan
        )
        pictures = [
            Card(photo_picture(explanation.path), f"The photo {name}", [name], _PHOTO_WIDTH),
            Card(heat_picture(explanation), f"Its evidence for {label}", [outcome], _PHOTO_WIDTH),
        ]
        title = f"{label}: {count}" + (f", {len(shown)} shown" if len(shown) < len(kept) else "")
        yield cards(title, pictures)
        yield cards("", map(_patch_card, shown))


def doubts(findings: Findings) -> Iterator[Text]:
    """Show the labels that the saved model's cross-validation contradicts."""
    return tagger_text.doubtful_labels(findings.tagger, findings.photos)


def _example(findings: Findings, label: str, kept: list[KeptPatch]) -> Path:
    """Return a middling held-out photo of the class, if possible one that gave it no patch."""
    result = findings.held_out
    column = class_index(result.photos.classes, label)
    members = np.flatnonzero(result.photos.labels[:, column])
    paths = [result.photos.paths[i] for i in members[np.argsort(result.scores[members, column])]]
    sources = {patch.source for patch in kept}
    paths = [path for path in paths if path not in sources] or paths
    return paths[(len(paths) - 1) // 2]


def _strongest(kept: list[KeptPatch]) -> list[KeptPatch]:
    """Return all the patches, or of many the strongest, with no photo twice on one side."""
    if len(kept) <= _MOST_PATCHES:
        return kept
    return _one_per_photo(kept, 1)[:_FOR] + _one_per_photo(kept[::-1], -1)[:_AGAINST]


def _one_per_photo(patches: list[KeptPatch], sign: int) -> list[KeptPatch]:
    first: dict[Path, KeptPatch] = {}
    for patch in patches:
        if sign * patch.weight > 0:
            first.setdefault(patch.source, patch)
    return list(first.values())


def _patch_card(patch: KeptPatch) -> Card:
    side = "for" if patch.weight > 0 else "against"
    description = f"A patch of {patch.source.name} that counts {side} {patch.label}"
    return Card(kept_picture(patch), description, width=_PATCH_WIDTH)
