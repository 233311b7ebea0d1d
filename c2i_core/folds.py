"""Seeded folds that balance every label, and seeded resamples. Both keep groups together."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from c2i_core.arrays import as_groups, check_count, digest

Split = tuple[np.ndarray, np.ndarray]


def stratified_folds(
    labels: np.ndarray, n_folds: int, *, groups: ArrayLike | None = None, random_state: int = 0
) -> list[Split]:
    """(train, test) indices for each fold, by iterative stratification of whole groups.

    The class with the fewest groups left goes first, since it has the least room for error.
    Each of its groups joins the fold that has the least of that class, then the fewest images.
    """
    check_count(n_folds, "the number of folds", least=2)
    groups = as_groups(groups, len(labels))
    sizes = np.bincount(groups)
    if len(sizes) < n_folds:
        raise ValueError(
            f"{n_folds} folds need as many separate images or groups, not {len(sizes)}"
        )
    counts = np.zeros((len(sizes), labels.shape[1] + 1), int)
    np.add.at(counts[:, :-1], groups, labels)
    counts[:, -1] = sizes * ~counts.any(axis=1)  # Having no label is balanced like a class.

    rng = np.random.default_rng(random_state)
    fold_of = np.full(len(sizes), -1)
    fold_counts, fold_sizes = np.zeros((n_folds, counts.shape[1])), np.zeros(n_folds)
    while (left := (counts[fold_of < 0] > 0).sum(axis=0)).any():
        label = np.where(left > 0, left, np.inf).argmin()
        waiting = rng.permutation(np.flatnonzero((fold_of < 0) & (counts[:, label] > 0)))
        for group in waiting[np.argsort(-sizes[waiting], kind="stable")]:
            fold = np.lexsort([rng.random(n_folds), fold_sizes, fold_counts[:, label]])[0]
            fold_of[group] = fold
            fold_counts[fold] += counts[group]
            fold_sizes[fold] += sizes[group]
    in_fold = [fold_of[groups] == fold for fold in range(n_folds)]
    return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in in_fold]


def inner_folds(labels: np.ndarray, groups: np.ndarray, most: int, seed: int) -> list[Split]:
    """Folds for choosing a setting: fewer if the groups are few, and none if there is only one."""
    check_count(seed, "random_state", least=0)
    n_folds = min(most, len(np.unique(groups)))
    return (
        stratified_folds(labels, n_folds, groups=groups, random_state=seed) if n_folds > 1 else []
    )


def content_folds(
    contents: Sequence[str], groups: np.ndarray, relevant: np.ndarray, n_folds: int, seed: int
) -> np.ndarray:
    """Return each image's fold, by a digest of its group's content.

    The groups with a `relevant` image are spread evenly over the folds, and so are the others. A
    group takes the fold that its digest prefers while that has room, so one more image, or one
    changed label, moves only a few others.

    >>> folds = content_folds("abcdef", np.arange(6), np.arange(6) < 3, 3, seed=0)
    >>> sorted(folds[:3].tolist())
    [0, 1, 2]
    """
    keys: dict[int, str] = {}
    for group, content in zip(groups.tolist(), contents, strict=True):
        keys[group] = min(keys.get(group, content), content)
    has_relevant, fold_of = set(groups[relevant].tolist()), {}
    for side in has_relevant, keys.keys() - has_relevant:
        (size, spare), counts = divmod(len(side), n_folds), [0] * n_folds
        for group in sorted(side, key=lambda own: _draws(int(seed), keys[own], n_folds)[-1]):
            free = [fold for fold in range(n_folds) if counts[fold] < size + (spare > 0)]
            fold_of[group] = fold = min(
                free, key=_draws(int(seed), keys[group], n_folds).__getitem__
            )
            counts[fold] += 1
            spare -= counts[fold] > size
    return np.array([fold_of[group] for group in groups.tolist()], int)


@lru_cache(maxsize=2**15)  # Every class asks about the same images.
def _draws(seed: int, content: str, n_folds: int) -> list[str]:
    """Return a random key for each fold, and last one for the content's turn."""
    return [*(digest(seed, content, fold) for fold in range(n_folds)), digest(seed, content)]


def bootstrap(groups: np.ndarray, labels: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Resample whole groups, and return how often each image counts: resamples × images.

    A resample in which no image has a label is left out.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    n_groups, rng = groups.max() + 1, np.random.default_rng(seed)
    repeats = rng.multinomial(n_groups, np.full(n_groups, 1 / n_groups), count)[:, groups]
    return repeats[repeats @ labels.any(axis=1) > 0]
