"""Which photos, classes and splits a study of the claims uses, and what bounds its cost."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from c2i.experiments.annotation import with_common_classes
from c2i.experiments.splits import (
    Protocol,
    halves,
    measurable_classes,
    own_split,
    paper_protocol,
    thinned,
)
from c2i.photos.collection import Collection, held_out_part, labelled, with_classes
from c2i.runtime.wording import listed
from c2i_core.folds import Split


class _Limits(NamedTuple):
    """The most that a protocol uses. The first paper's methods match each photo with each."""

    matched: int  # Training photos for those methods, and test photos for all.
    patches: int | None  # Of a photo.


_LIMITS = {"quick": _Limits(600, 300), "paper": _Limits(2000, None)}
_OWN = "the data's own split"
IGNORED_SPLIT = (
    "These splits take no notice of the one that the data comes with. If that keeps related photos "
    "apart, name their groups, or use the protocol “quick”."
)
_MOST_VOTERS = 5000  # Training photos for the second paper's methods.
_MOST_DENSE = 100  # Training photos, and test photos, for the denser grid.


@dataclass(frozen=True)
class Plan:
    """The same splits for every method. Where a set is large, some learn from a part of each."""

    voting: Protocol  # For the second paper.
    matching: Protocol  # For the first.
    dense: Protocol  # For its claim about a denser grid.
    max_patches: int | None
    single: set[Path]  # The photos with exactly one label, before any class is left out.
    notes: list[str]

    @classmethod
    def of(
        cls,
        photos: Collection,
        protocol: str,
        n_splits: int | None,
        n_classes: int,
        max_patches: int | None,
        seed: int,
    ) -> Self:
        if protocol not in _LIMITS:
            raise ValueError(f"protocol must be quick or paper, not {protocol!r}")
        limits, notes = _LIMITS[protocol], []
        common = labelled(with_common_classes(photos, n_classes)[1])
        if len(common.classes) < len(photos.classes):
            notes.append(
                f"Only the {n_classes} commonest of {len(photos.classes)} classes are used."
            )
        whole = _protocol(common, protocol, n_splits, seed)
        if photos.dataset is None and whole.description != _OWN and held_out_part(common.split):
            notes.append(IGNORED_SPLIT)
        voting = _thinned(whole, _MOST_VOTERS, limits.matched, seed)
        for side, name in enumerate(["training", "test"]):
            if (used := len(voting.splits[0][side])) < (total := len(whole.splits[0][side])):
                notes.append(f"To save time, only {used} of the {total} {name} photos are used.")

        matching = _thinned(voting, limits.matched, limits.matched, seed)
        if (used := len(matching.splits[0][0])) < (total := len(voting.splits[0][0])):
            notes.append(
                f"The first paper's methods learn from {used} of the {total} training photos."
            )
        usable = np.array([measurable_classes(matching.photos, own) for own in matching.splits])
        if not usable.any(axis=1).all():
            raise ValueError(
                "too few photos to measure anything: a class needs photos with it and without it, "
                "both among the training photos and among the test photos"
            )
        if others := np.compress(~usable.any(axis=0), common.classes).tolist():
            notes.append(f"These classes have too few photos to be tested: {listed(others, 20)}.")
        columns = np.flatnonzero(usable.any(axis=0))
        voting, matching = (
            Protocol(with_classes(own.photos, columns), own.splits, own.description)
            for own in (voting, matching)
        )
        first = Protocol(matching.photos, matching.splits[:1], "a part of the first split")
        dense = _thinned(first, _MOST_DENSE, _MOST_DENSE, seed)
        single = photos[photos.known.all(axis=1) & (photos.labels.sum(axis=1) == 1)].paths
        return cls(voting, matching, dense, max_patches or limits.patches, set(single), notes)


def _protocol(photos: Collection, protocol: str, n_splits: int | None, seed: int) -> Protocol:
    # Corel5k's own split is the second paper's protocol.
    is_papers = n_splits or (protocol == "paper" and photos.dataset != "corel5k")
    if not is_papers and (split := own_split(photos)):
        return Protocol(photos, [split], _OWN)
    if len(set(photos.groups)) < 4:
        raise ValueError("the claims need at least 4 labelled photos in separate groups")
    if is_papers:
        return paper_protocol(photos, n_splits, seed)
    return Protocol(photos, [halves(photos, seed)], "one random 50/50 split")


def _thinned(protocol: Protocol, most_train: int, most_test: int, seed: int) -> Protocol:
    def part(rows: np.ndarray, most: int) -> np.ndarray:
        return rows[thinned(protocol.photos.labels[rows], most, seed)]

    splits: list[Split] = [
        (part(train, most_train), part(test, most_test)) for train, test in protocol.splits
    ]
    return Protocol.of(protocol.photos, splits, protocol.description)
