"""Annotation by weighted nearest neighbours, under a metric per class (Eqs. 23 and 24)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from c2i.models.base import Groups, Known, Model, fit_method
from c2i.runtime.parallel import parallel_map
from c2i_core.arrays import as_groups, as_labels, as_matrix, check_count, join_groups
from c2i_core.fitting import as_training_vectors, as_vectors
from c2i_core.metric.voting import best_decay, vote_log_odds, vote_probabilities, vote_weights
from c2i_core.scoring import top_tags
from c2i_core.threads import single_threaded_blas

_MOST_QUERIES = 1000  # A decay is fitted on at most this many positives, and as many negatives.
_BLOCK = 2**20  # Distances held at once.


@dataclass
class Voters:
    """The training images, and each class's way to measure the distance to them."""

    origin: np.ndarray
    vectors: np.ndarray  # Less the origin.
    labels: np.ndarray
    known: np.ndarray
    metrics: np.ndarray  # Classes × d × d.

    @classmethod
    def of(
        cls, vectors: np.ndarray, labels: np.ndarray, known: np.ndarray, metrics: np.ndarray
    ) -> Self:
        origin = vectors.mean(axis=0)
        return cls(origin, vectors - origin, labels, known, metrics)

    def __post_init__(self) -> None:
        self.factors = np.array([_factor(metric, i) for i, metric in enumerate(self.metrics)])

    def nearest(
        self,
        queries: np.ndarray,
        label: int,
        n_neighbors: int | None,
        groups: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield (training images, distances) for a block of queries at a time, in no order.

        Only images whose label is known can vote. `groups` numbers the queries and the training
        images, and puts those of one group infinitely far apart.
        """
        voters = np.flatnonzero(self.known[:, label])
        points, queries = (x @ self.factors[label] for x in (self.vectors[voters], queries))
        lengths, count = (points**2).sum(axis=1), min(n_neighbors or len(voters), len(voters))
        step = max(1, _BLOCK // max(1, len(voters)))
        for rows in (slice(start, start + step) for start in range(0, len(queries), step)):
            # A query's own length does not change its ranking, so it is added last.
            partial = -2 * queries[rows] @ points.T
            partial += lengths
            if groups:
                partial[groups[0][rows, None] == groups[1][voters]] = np.inf
            nearest = np.argpartition(partial, count - 1, axis=1)[:, :count]
            squared = np.take_along_axis(partial, nearest, 1) + (queries[rows, None] ** 2).sum(-1)
            yield voters[nearest], np.sqrt(np.maximum(squared, 0))


class Annotator(Model):
    """Gives an image the tags of its nearest training images, with nearer ones counting more.

    Args:
        metric: None for Euclidean distance; a learner such as `ContextualMetric`, whose
            `fit(X, Y)` sets `metrics_`; or Mahalanobis matrices, d × d or classes × d × d.
        n_neighbors: how many training images vote. None means all.
        n_tags: how many tags `predict` gives each image.
        random_state: the seed of the images on which the decays are fitted.

    After fitting, `metric_` is the fitted learner, `metrics_` the matrices, and `decays_` holds
    each class's w of Eq. 24.

    >>> vectors, labels = [[0], [1], [8], [9]], [[1, 0], [1, 0], [0, 1], [0, 1]]
    >>> Annotator(n_tags=1).fit(vectors, labels).predict([[2], [7]]).tolist()
    [[True, False], [False, True]]
    """

    takes_bags = False

    def __init__(
        self,
        *,
        metric: Any = None,
        n_neighbors: int | None = 50,
        n_tags: int = 5,
        random_state: int = 0,
    ) -> None:
        self.metric = metric
        self.n_neighbors = n_neighbors
        self.n_tags = n_tags
        self.random_state = random_state

    @fit_method
    def fit(
        self, X: ArrayLike, y: ArrayLike, *, groups: Groups = None, known: Known = None
    ) -> Self:
        """Learn from images × d vectors `X` and boolean images × classes labels `y`."""
        vectors = as_training_vectors(self, X)
        labels, known = as_labels(y, known, len(vectors))
        if not labels.any():
            raise ValueError("no training image has a label")
        if self.n_neighbors is not None:
            check_count(self.n_neighbors, "n_neighbors")
        check_count(self.n_tags, "n_tags")
        copies = np.unique(vectors, axis=0, return_inverse=True)[1].ravel()
        joined = join_groups(as_groups(groups, len(vectors)), copies)

        self.metric_ = _fitted(self.metric, vectors, y, known)
        self.metrics_ = _as_metrics(self.metric_, labels.shape[1], vectors.shape[1])
        self.voters_ = Voters.of(vectors, labels, known, self.metrics_)
        self._finish_fit(y, vectors.shape[1])
        decays = parallel_map(
            lambda i: self._fit_decay(i, joined), range(labels.shape[1]), "Decays"
        )
        self.decays_ = np.array(decays)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return each class's probability (Eq. 23): images × classes."""
        return vote_probabilities(self.decision_function(X))

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return images × classes: the log odds of the vote, or ±1e30 if it is unanimous.

        They rank images as Eq. 23 does in exact arithmetic. The probabilities themselves come so
        close to ε and to 1 − ε that rounding would rank them.
        """
        queries = self._centred(X)

        def log_odds(label: int) -> np.ndarray:
            blocks = [
                vote_log_odds(distances, self.voters_.labels[images, label], self.decays_[label])
                for images, distances in self.voters_.nearest(queries, label, self.n_neighbors)
            ]
            return np.concatenate(blocks)

        return np.transpose(parallel_map(log_odds, range(len(self.classes_)), "Voting"))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return booleans, images × classes: each image's `n_tags` likeliest classes."""
        return top_tags(self.decision_function(X), self.n_tags)

    @single_threaded_blas
    def neighbors(self, x: ArrayLike, label: int) -> tuple[np.ndarray, np.ndarray]:
        """Return a vector's nearest training images under a class's metric, and their weights π."""
        row = pd.DataFrame([x]) if isinstance(x, pd.Series) else np.reshape(x, (1, -1))
        query = self._centred(row)
        if label not in range(len(self.classes_)):
            raise ValueError(
                f"label must be a class's column, below {len(self.classes_)}: {label!r}"
            )
        ((images, distances),) = self.voters_.nearest(query, label, self.n_neighbors)
        order = np.lexsort([images[0], distances[0]])
        return images[0, order], vote_weights(distances, self.decays_[label])[0, order]

    def voters(self, x: ArrayLike, label: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the `neighbors` with the class, whose weights add up to its probability ± 1e-5."""
        images, weights = self.neighbors(x, label)
        voted = self.voters_.labels[images, label]
        return images[voted], weights[voted]

    def _centred(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return as_vectors(self, X) - self.voters_.origin

    def _fit_decay(self, label: int, groups: np.ndarray) -> float:
        """Maximise the likelihood of the training labels, each predicted without its own group."""
        relevant, known = self.voters_.labels[:, label], self.voters_.known[:, label]
        if not relevant.any() or relevant[known].all() or np.ptp(groups[known]) == 0:
            return 0.0
        order = np.random.default_rng(self.random_state).permutation(np.flatnonzero(known))
        queries = np.r_[
            order[relevant[order]][:_MOST_QUERIES], order[~relevant[order]][:_MOST_QUERIES]
        ]
        blocks = self.voters_.nearest(
            self.voters_.vectors[queries], label, self.n_neighbors, (groups[queries], groups)
        )
        images, distances = map(np.vstack, zip(*blocks, strict=True))
        return best_decay(distances, relevant[images], relevant[queries])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # Each image gets `n_tags` tags, right or wrong.
        return tags


def _fitted(metric: Any, vectors: np.ndarray, y: ArrayLike, known: np.ndarray) -> Any:
    if not hasattr(metric, "fit"):
        return metric
    if not (known.all() or has_fit_parameter(metric, "known")):
        raise ValueError("the metric takes no `known`, so it would treat unknown labels as absent")
    learner = clone(metric, safe=False)
    learner.fit(vectors, y, **({} if known.all() else {"known": known}))
    return learner


def _as_metrics(metric: Any, n_classes: int, d: int) -> np.ndarray:
    matrices = np.eye(d) if metric is None else np.asarray(getattr(metric, "metrics_", metric))
    if matrices.shape not in ((d, d), (n_classes, d, d)):
        raise ValueError(
            f"metric must be None, a learner that sets metrics_, or an array of shape {(d, d)} "
            f"or {(n_classes, d, d)}; it gave the shape {matrices.shape}"
        )
    return np.broadcast_to(matrices, (n_classes, d, d))


def _factor(metric: np.ndarray, label: int) -> np.ndarray:
    """L with L·Lᵀ = M, so that Euclidean distances between rows of X·L are those of M."""
    metric = as_matrix(metric, f"the metric of class {label}", "d × d")
    values, axes = np.linalg.eigh((metric + metric.T) / 2)
    if values[0] < -1e-6 * values[-1]:
        raise ValueError(f"the metric of class {label} is not positive semi-definite")
    return axes * np.sqrt(np.maximum(values, 0))
