"""Local naive Bayes nearest neighbour (McCann and Lowe 2012)."""

from collections.abc import Sequence
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from c2i.models.base import Bags, Grid, Groups, Known, Model, fit_method, scores_bags, tune
from c2i.models.c2i import require_two_classes
from c2i.models.i2c import Batch, PoolSearch
from c2i.models.training import Pool, Training
from c2i_core.arrays import check_count

_VALIDATION_PATCHES = 128  # Per held-out image; enough to compare values of k.


class LocalNBNN(Model):
    """Lets each patch vote only for the classes among its k nearest training patches.

    A class's vote is how much nearer its nearest patch is than neighbour k + 1. A training patch
    stands for all its image's labels. The score is the mean vote over the image's patches.
    An image with no known label is left out. One with some still takes up places among the k.

    Args:
        n_neighbors: k. None chooses it on the inner folds.
        relative: divide by the image's mean score over all classes.
        patches_per_image: use a seeded sample of each training image's patches, not all.
        random_state: the seed of that sample and of the folds.
    """

    grid = Grid("n_neighbors", (10, 3, 30, 1))

    def __init__(
        self,
        *,
        n_neighbors: int | None = None,
        relative: bool = False,
        patches_per_image: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.relative = relative
        self.patches_per_image = patches_per_image
        self.random_state = random_state

    @fit_method
    def fit(self, X: Bags, y: ArrayLike, *, groups: Groups = None, known: Known = None) -> Self:
        """Learn from bags `X` and boolean labels `y`, images × classes."""
        if self.n_neighbors is not None:
            check_count(self.n_neighbors, "n_neighbors")
        training = Training.of(X, y, groups, known, self.patches_per_image, self.random_state)
        labels, known = training.labels, training.known
        if self.relative:
            require_two_classes(training.pool, "relative=True")

        def labelled_pool(images: np.ndarray) -> Pool:
            return training.pool.subset(images[known[images].any(axis=1)])

        def fold_scores(train: np.ndarray, held_out: np.ndarray) -> list[np.ndarray]:
            search = PoolSearch(labelled_pool(train), [training.bags[i] for i in held_out])
            votes = search.map(partial(_votes, self.grid.values), most_patches=_VALIDATION_PATCHES)
            return [self._normalised(scores) for scores in np.swapaxes(votes, 0, 1)]

        self.n_neighbors_, self.best_params_ = tune(
            self, labels, known, training.groups, fold_scores
        )
        self.pool_ = labelled_pool(np.arange(len(training.bags)))
        self.n_kept_ = self.n_candidates_ = self.pool_.sizes
        self._finish_fit(y, training.dimensions, self.n_kept_ > 0)
        return self

    @scores_bags
    def decision_function(self, X: list[np.ndarray]) -> np.ndarray:
        """Return images × classes: the mean vote of an image's patches."""
        votes = PoolSearch(self.pool_, X).map(partial(_votes, [self.n_neighbors_]))
        return self._normalised(np.vstack(votes))

    def _normalised(self, scores: np.ndarray) -> np.ndarray:
        means = scores.mean(axis=1, keepdims=True)
        return scores / np.where(means > 0, means, 1) if self.relative else scores


def _votes(ks: Sequence[int], batch: Batch) -> list[np.ndarray]:
    """For each image, ks × classes. In a pool of k patches or fewer, the farthest is k + 1."""
    last = np.minimum(ks, sum(map(len, batch.pool.bags)) - 1)
    background = batch.neighbour_distances(last.max() + 1)[:, last]
    votes = np.maximum(background[:, :, None] - batch.class_distances()[:, None], 0)
    return [rows.mean(axis=0, dtype=float) for rows in batch.by_image(votes)]
