"""Image-to-class distance with a learned weight per training patch (Wang, Hu and Chia 2011)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, vstack

from c2i.models.base import Bags, Grid, Groups, Known, Model, fit_method, scores_bags, tune
from c2i.models.c2i import against_other_classes, require_two_classes
from c2i.models.i2c import Batch, PoolSearch
from c2i.models.training import Training
from c2i.runtime.parallel import parallel_map
from c2i_core.arrays import check_number
from c2i_core.solver.image_triplets import triplet_weights

_INNER_TOL = 0.03


class LI2C(Model):
    """Multiplies each match's distance by the weight of the training patch that it found.

    The weights stay near 1, and put each training image nearer to its own classes than to the
    others by a margin. A training image never searches its own group. The score is how far the
    distance lies below the image's mean distance to all classes.

    Args:
        margin: in standard deviations of an image's I2C distances to the classes. None chooses
            it on the inner folds.
        relative_C: C, times the mean squared length of a distance's terms.
        tol: the solver's relative duality gap.
        patches_per_image: use a seeded sample of each training image's patches, not all.
        random_state: the seed of that sample and of the folds.
    """

    grid = Grid("margin", (3.0, 10.0, 1.0, 30.0))

    def __init__(
        self,
        *,
        margin: float | None = None,
        relative_C: float = 0.3,
        tol: float = 1e-2,
        patches_per_image: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.margin = margin
        self.relative_C = relative_C
        self.tol = tol
        self.patches_per_image = patches_per_image
        self.random_state = random_state

    @fit_method
    def fit(self, X: Bags, y: ArrayLike, *, groups: Groups = None, known: Known = None) -> Self:
        """Learn from bags `X` and boolean labels `y`, images × classes."""
        check_number(self.relative_C, "relative_C", above_zero=True)
        check_number(self.tol, "tol", above_zero=True)
        if self.margin is not None:
            check_number(self.margin, "margin", above_zero=True)
        training = Training.of(X, y, groups, known, self.patches_per_image, self.random_state)
        self.pool_, labels, known = training.pool, training.labels, training.known
        require_two_classes(self.pool_, "LI2C")
        search = PoolSearch(self.pool_, training.bags, training.groups)

        def fold_scores(train: np.ndarray, held_out: np.ndarray) -> list[np.ndarray]:
            inner, outer = (_Terms.of(search, queries=q, among=train) for q in (train, held_out))
            fitted = self._weights(inner, labels[train], known[train], self.grid.values, _INNER_TOL)
            return [outer.scores(weights) for weights in fitted]

        margin, self.best_params_ = tune(self, labels, known, training.groups, fold_scores)
        (self.weights_,) = self._weights(_Terms.of(search), labels, known, [margin], self.tol)
        self.n_kept_ = self.n_candidates_ = self.pool_.sizes
        self._finish_fit(y, training.dimensions, self.n_kept_ > 0)
        return self

    @scores_bags
    def decision_function(self, X: list[np.ndarray]) -> np.ndarray:
        """Return images × classes: how far the weighted distance lies below the mean one."""
        return _Terms.of(PoolSearch(self.pool_, X)).scores(self.weights_)

    def _weights(
        self,
        terms: "_Terms",
        labels: np.ndarray,
        known: np.ndarray,
        margins: Sequence[float],
        tol: float,
    ) -> list[np.ndarray]:
        """For each margin, a weight per candidate, class after class."""
        usable, ones = known & terms.searchable, np.ones(terms.rows.shape[1])
        images, near, far = np.nonzero((labels & usable)[:, :, None] & (~labels & usable)[:, None])
        near, far = (images * labels.shape[1] + classes for classes in (near, far))
        deviation = np.sqrt(np.mean(terms.scores(ones) ** 2))
        if len(images) == 0 or deviation == 0:
            return [ones] * len(margins)

        def solve(margin: float) -> np.ndarray:
            rows = terms.rows / (margin * deviation)
            C = self.relative_C * terms.searchable.sum() / (rows.data @ rows.data)
            return triplet_weights(rows, near, far, C, tol)

        return parallel_map(solve, margins)


@dataclass(frozen=True)
class _Terms:
    """Each I2C distance as a sum over the training patches that were matched."""

    rows: csr_array  # (image, class) × (class, candidate)
    searchable: np.ndarray  # Images × classes.

    @classmethod
    def of(cls, search: PoolSearch, **options: np.ndarray) -> Self:
        rows, searchable = zip(*search.map(_image_terms, **options), strict=True)  # type: ignore[arg-type]
        return cls(vstack(rows, "csr"), np.array(searchable))

    def scores(self, weights: np.ndarray) -> np.ndarray:
        distances = (self.rows @ weights).reshape(self.searchable.shape)
        return against_other_classes(distances, self.searchable)


def _image_terms(batch: Batch) -> list[tuple[csr_array, np.ndarray]]:
    sizes = batch.pool.sizes
    columns = batch.by_image(batch.class_matches() + np.cumsum(sizes) - sizes)
    terms = []
    for matched, distances in zip(columns, batch.by_image(batch.class_distances()), strict=True):
        found = np.isfinite(distances)
        entries = distances[found].astype(float) / len(found), (found.nonzero()[1], matched[found])
        terms.append((csr_array(entries, (len(sizes), sizes.sum())), found[0]))
    return terms
