"""The images and splits of §4.1 of the class-to-image paper."""

from dataclasses import dataclass

import numpy as np

from c2i.datasets.collection import Collection, labelled
from c2i.datasets.wording import counted, listed
from c2i_core.arrays import check_count
from c2i_core.folds import Split, stratified_folds

PER_CLASS = 100
_LARGEST_SUBSET = 2000  # A VOC folder up to this size is taken to be a subset already.


@dataclass(frozen=True)
class Protocol:
    """The photos of an experiment, their (train, test) indices, and those in words."""

    photos: Collection  # Those in some split.
    splits: list[Split]
    description: str


def paper_protocol(photos: Collection, n_splits: int | None = None, seed: int = 0) -> Protocol:
    """Split a collection as the paper does.

    MSRC is cut into ten folds, and any other set gets five random 50/50 splits. VOC and MIRFlickr
    are subsampled first. `n_splits` replaces the ten or the five.
    """
    check_count(seed, "random_state", least=0)
    if n_splits is not None:
        check_count(n_splits, "n_splits")
    photos = labelled(photos)
    if photos.dataset == "msrc":
        folds = stratified_folds(photos.labels, 10, groups=photos.groups, random_state=seed)
        folds = folds[:n_splits]
        return Protocol(
            photos, folds, "10 folds" if len(folds) == 10 else f"{len(folds)} of 10 folds"
        )

    # Drawn one after another, so that fewer splits are the first of more.
    seeds = np.random.default_rng(seed).integers(2**31, size=n_splits or 5).tolist()
    rule = f"with {PER_CLASS} images of each class"
    if photos.dataset in ("voc2007", "voc2011") and len(photos) > _LARGEST_SUBSET:
        subsets = [draw_subset(photos, PER_CLASS, s, multi_label_first=True) for s in seeds]
        description = f"of a random subset each, {rule}"
    elif photos.dataset == "mirflickr":
        subsets = [draw_subset(photos, PER_CLASS, seed)] * len(seeds)
        description = f"of one subset, {rule}"
    else:
        subsets, description = [np.arange(len(photos))] * len(seeds), "of all the images"
    used = np.unique(np.concatenate(subsets))
    splits = []
    for subset, split_seed in zip(subsets, seeds, strict=True):
        part, places = photos[subset], np.searchsorted(used, subset)
        halves = stratified_folds(part.labels, 2, groups=part.groups, random_state=split_seed)
        train, test = halves[0]
        splits.append((places[train], places[test]))
    count = counted(len(splits), "random 50/50 split")
    return Protocol(photos[used], splits, f"{count} {description}")


def missing_classes(train: Collection, test: Collection) -> list[str]:
    """Return sentences that name the classes that either side of a split lacks, if any."""
    consequences = [
        (train, "No training photo has {}. Such a class cannot be learned: all photos tie for it."),
        (test, "No held-out photo has {}. Such a class cannot be scored, and the means omit it."),
    ]
    sentences = []
    for part, sentence in consequences:
        if names := [f"“{part.classes[i]}”" for i in np.flatnonzero(~part.labels.any(axis=0))]:
            sentences.append(sentence.format(listed(names, 12)))
    return sentences


def draw_subset(
    photos: Collection, per_class: int, seed: int, *, multi_label_first: bool = False
) -> np.ndarray:
    """Return the indices of a random subset with `per_class` images of each class, if it has them.

    The rarest class draws first, since its images count towards the commoner classes too.
    """
    labels, chosen = photos.labels, np.zeros(len(photos), bool)
    order = np.random.default_rng(seed).permutation(len(photos))
    if multi_label_first:
        order = order[np.argsort(labels[order].sum(axis=1) < 2, kind="stable")]
    for label in np.argsort(labels.sum(axis=0), kind="stable"):
        lacking = max(0, per_class - labels[chosen, label].sum())
        chosen[order[labels[order, label] & ~chosen[order]][:lacking]] = True
    return np.flatnonzero(chosen)
