"""What a user should know of a folder's labels before training, whatever their format."""

import unicodedata
from collections import defaultdict

import numpy as np

from c2i.labels.builder import Labels
from c2i.photos.collection import held_out_part
from c2i.runtime.wording import listed, remark


def on_coverage(result: Labels, names: list[str], readable: np.ndarray) -> list[str]:
    """Name the labels without a readable photo, and the photos without labels."""
    lost = [names[i] for i in sorted(result.mentioned.difference(readable.tolist()))]
    unlabelled = [names[i] for i in readable.tolist() if i not in result.mentioned]
    return [
        *remark("Labelled, but not a readable photo", lost if result.classes else []),
        *remark(
            f"{result.why_unlabelled}, so not labelled", [] if result.is_reviewed else unlabelled
        ),
    ]


def on_gaps(classes: list[str], known: np.ndarray, names: list[str]) -> list[str]:
    """Name the labelled photos for which some classes are unknown."""
    partly = np.flatnonzero(known.any(axis=1) & ~known.all(axis=1))
    gaps = (f"{names[i]} ({listed(classes[k] for k in np.flatnonzero(~known[i]))})" for i in partly)
    return remark("Labelled, but with some classes unknown", gaps)


def on_classes(classes: list[str], labels: np.ndarray, known: np.ndarray) -> list[str]:
    """Name the classes that cannot be learned, and those that may be one class."""
    bare = [unicodedata.normalize("NFKC", name).casefold().rstrip(".") for name in classes]
    twins = (" ≈ ".join(classes[i] for i in own) for own in _copies(bare))
    counts, negatives = labels.sum(axis=0), (known & ~labels).sum(axis=0)
    kinds = {
        "On no photo, so it cannot be learned": counts == 0,
        "On one photo only, which is too few to learn from": counts == 1,
        "On every labelled photo, so there is nothing to tell it from": (counts > 1)
        & (negatives == 0),
    }
    return remark("Nearly the same name, but read as separate classes", twins) + [
        sentence
        for opening, chosen in kinds.items()
        for sentence in remark(opening, (classes[i] for i in np.flatnonzero(chosen)))
    ]


def on_copies(
    labels: np.ndarray, known: np.ndarray, contents: list[str], names: list[str]
) -> list[str]:
    """Name identical pictures whose labels disagree."""
    differing = [
        " ≠ ".join(names[i] for i in copies[:3])
        for copies in _copies(contents)
        if (labels[copies].any(axis=0) & (known[copies] & ~labels[copies]).any(axis=0)).any()
    ]
    return remark("The same picture has different labels", differing)


def add_up_copies(
    labels: np.ndarray, known: np.ndarray, contents: list[str], names: list[str]
) -> list[str]:
    """Give each copy of a picture the labels of all, in place."""
    changed = []
    for copies in _copies(contents):
        copies = [i for i in copies if known[i].any()]
        if (labels[copies] != (joint := labels[copies].any(axis=0))).any():
            labels[copies] = joint
            changed.append(" = ".join(names[i] for i in copies[:3]))
    return remark("In the folders of several classes, so with all of them", changed)


def on_split(
    names: list[str], groups: np.ndarray, split: list[str] | None, known: np.ndarray
) -> list[str]:
    """Name the held-out photos that share a group with a training photo."""
    labelled = known.any(axis=1)
    if split is None or (part := held_out_part(np.array(split)[labelled])) is None:
        return []
    held_out = np.array(split) == part
    leaks = [names[i] for i in np.flatnonzero(held_out & np.isin(groups, groups[~held_out]))]
    return remark(f"Marked {part}, but grouped with a photo that is not, so never tested", leaks)


def _copies(contents: list[str]) -> list[list[int]]:
    by_content = defaultdict(list)
    for i, content in enumerate(contents):
        by_content[content].append(i)
    return [copies for copies in by_content.values() if len(copies) > 1]
