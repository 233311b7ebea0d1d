"""An annotator whose settings are chosen by F1, on folds of the training images."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from c2i.models.annotator import Annotator
from c2i.models.base import INNER_FOLDS, Groups, Known, Model, fit_method
from c2i.runtime.progress import progress
from c2i_core.arrays import as_groups, as_labels, digest
from c2i_core.fitting import as_training_vectors
from c2i_core.folds import inner_folds
from c2i_core.metric import distance_from_identity
from c2i_core.metric.contextual import IndefiniteMetricError
from c2i_core.scoring import annotation_scores

SCALES = (1.0, 0.2, 0.04, 5.0)  # For `ContextualMetric`. The paper's vectors have 1.
_VOTERS = "n_neighbors"
_ENOUGH_FOR_ONE_FOLD = 700  # Training images.


class TunedAnnotator(Model):
    """Chooses the settings of a metric and the number of voters, and then fits an `Annotator`.

    The settings are searched one after another, each with the best values of those before it and
    the first values of those after it. A tie goes to the earlier value. The search uses three
    folds of the training images, or from 700 images on only the first.

    Args:
        metric: a learner such as `ContextualMetric`, or None for Euclidean distance.
        grids: the values to try, by the name of a parameter of the metric, or "n_neighbors".
        n_tags: how many tags an image gets, for the F1.
        random_state: the seed of the folds and of the annotator.

    After fitting, `best_params_` holds the choice, and `annotator_` the annotator. `measures_` has
    the metrics' median distance `from_identity`, and the processor's `learning_seconds` for them.

    >>> from c2i_core.metric import ContextualMetric
    >>> X = np.random.default_rng(0).normal(size=(60, 3))
    >>> model = TunedAnnotator(metric=ContextualMetric(), grids={"scale": [0.1, 10]}, n_tags=1)
    >>> list(model.fit(X, X[:, :2] > 0).best_params_)
    ['scale']
    """

    takes_bags = False

    def __init__(
        self,
        *,
        metric: Any = None,
        grids: Mapping[str, Sequence[Any]] | None = None,
        n_tags: int = 5,
        random_state: int = 0,
    ) -> None:
        self.metric = metric
        self.grids = grids
        self.n_tags = n_tags
        self.random_state = random_state

    @fit_method
    def fit(
        self, X: ArrayLike, y: ArrayLike, *, groups: Groups = None, known: Known = None
    ) -> Self:
        """Learn from images × d vectors `X` and boolean images × classes labels `y`."""
        vectors = as_training_vectors(self, X)
        labels, known = as_labels(y, known, len(vectors))
        groups = as_groups(groups, len(vectors))
        self.best_params_ = self._search(vectors, labels, known, groups)
        started = time.process_time()
        matrices = self._matrices(self.best_params_, vectors, y, known)
        seconds = time.process_time() - started
        self.annotator_ = self._annotator(self.best_params_, matrices)
        self.annotator_.fit(vectors, y, groups=groups, known=known)
        distance = float(np.median(distance_from_identity(self.annotator_.metrics_)))
        self.measures_ = {"from_identity": distance, "learning_seconds": seconds}
        self._finish_fit(y, vectors.shape[1])
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return images × classes: the log odds of the vote."""
        check_is_fitted(self)
        return self.annotator_.decision_function(X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return booleans, images × classes: each image's `n_tags` likeliest classes."""
        check_is_fitted(self)
        return self.annotator_.predict(X)

    def _search(
        self, vectors: np.ndarray, labels: np.ndarray, known: np.ndarray, groups: np.ndarray
    ) -> dict[str, Any]:
        folds = inner_folds(labels, groups, INNER_FOLDS, self.random_state)
        folds = [fold for fold in folds if all(labels[part].any() for part in fold)]
        folds = folds[:1] if len(vectors) >= _ENOUGH_FOR_ONE_FOLD else folds
        learned: dict[str, np.ndarray | None] = {}  # The number of voters changes no metric.
        totals: dict[str, float] = {}

        def f1(setting: dict[str, Any], train: np.ndarray, held_out: np.ndarray) -> float:
            if (key := digest(setting | {_VOTERS: None}, train)) not in learned:
                learned[key] = self._matrices(setting, vectors[train], labels[train], known[train])
            annotator = self._annotator(setting, learned[key])
            annotator.fit(vectors[train], labels[train], groups=groups[train], known=known[train])
            tags = annotator.predict(vectors[held_out])
            return annotation_scores(labels[held_out], tags, known=known[held_out]).f1

        def total(setting: dict[str, Any]) -> float:
            if (key := digest(setting)) not in totals:
                try:
                    totals[key] = sum(f1(setting, *fold) for fold in folds)
                except IndefiniteMetricError:
                    totals[key] = -1
            return totals[key]

        best = {name: values[0] for name, values in (self.grids or {}).items()}
        for name, values in (self.grids or {}).items():
            options = [best | {name: value} for value in values]
            best = max(progress(options, f"Choosing {name}"), key=total)
        return best

    def _matrices(
        self, setting: dict[str, Any], vectors: np.ndarray, y: ArrayLike, known: np.ndarray
    ) -> np.ndarray | None:
        if self.metric is None:
            return None
        own = {name: value for name, value in setting.items() if name != _VOTERS}
        return clone(self.metric).set_params(**own).fit(vectors, y, known=known).metrics_

    def _annotator(self, setting: dict[str, Any], matrices: np.ndarray | None) -> Annotator:
        voters = {name: value for name, value in setting.items() if name == _VOTERS}
        return Annotator(
            metric=matrices, n_tags=self.n_tags, random_state=self.random_state, **voters
        )
