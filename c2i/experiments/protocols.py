"""The images and splits of §4.1 of the class-to-image paper."""

from dataclasses import dataclass

import numpy as np

from c2i.datasets.collection import Collection, labelled
from c2i_core.arrays import check_count
from c2i_core.folds import Split, stratified_folds

PER_CLASS = 100
_LARGEST_SUBSET = 2000  # A VOC folder up to this size is taken to be a subset already.


@dataclass(frozen=True)
class Protocol:
    photos: Collection  # Those in some split.
    splits: list[Split]
    description: str


def paper_protocol(photos: Collection, n_splits: int | None = None, seed: int = 0) -> Protocol:
    """Ten folds of MSRC; five halvings of anything else, or of subsets if the paper draws them."""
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
        train, test = stratified_folds(part.labels, 2, groups=part.groups, random_state=split_seed)[
            0
        ]
        splits.append((places[train], places[test]))
    return Protocol(
        photos[used], splits, f"{len(splits)} random halving{'s' * (len(splits) > 1)} {description}"
    )


def draw_subset(
    photos: Collection, per_class: int, seed: int, *, multi_label_first: bool = False
) -> np.ndarray:
    """Indices of random images, until each class has so many, or all that there are.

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
