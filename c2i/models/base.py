"""What every model shares: multi-label conventions for scikit-learn, and MAP as its score."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from c2i_core.arrays import check_column_order, with_label_matrix
from c2i_core.scoring import mean_average_precision


class EmptyClassWarning(UserWarning):
    """A model learned nothing about a class, and gives every image the same score for it."""


class Ranker(ClassifierMixin, BaseEstimator):
    """After fitting, `classes_` numbers the classes. For a single class it is `[[0, 1]]`."""

    # With metadata routing on, pipelines and searches pass these along unasked.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True, "known": True}
    __metadata_request__score: ClassVar[dict[str, bool]] = {"known": True}

    _label_columns: Sequence[Any] = ()

    def decision_function(self, X: Any) -> np.ndarray:
        """Images × classes; higher is likelier."""
        raise NotImplementedError

    def score(
        self,
        X: Any,
        y: ArrayLike,
        *,
        known: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """Mean average precision."""
        check_column_order(y, self._label_columns, "y")
        scores = self.decision_function(X)
        return mean_average_precision(y, scores, known=known, sample_weight=sample_weight)

    def _set_classes(self, count: int) -> None:
        # scikit-learn takes [0] for a binary task whose one label is "no", and negates the scores.
        # A row of answers for each class is its other way to write a multi-label task.
        self.classes_ = np.arange(count) if count > 1 else np.array([[0, 1]])

    def __sklearn_tags__(self) -> Tags:
        return with_label_matrix(super().__sklearn_tags__())
