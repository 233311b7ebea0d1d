"""What every model shares: multi-label conventions for scikit-learn, and MAP as its score."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from c2i_core.scoring import mean_average_precision


class EmptyClassWarning(UserWarning):
    """A model learned nothing about a class, and gives every image the same score for it."""


class Ranker(ClassifierMixin, BaseEstimator):
    # With metadata routing on, pipelines and searches pass these along unasked.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True, "known": True}
    __metadata_request__score: ClassVar[dict[str, bool]] = {"known": True}

    def decision_function(self, X: Any) -> np.ndarray:
        """Images × classes; higher is likelier."""
        raise NotImplementedError

    def score(self, X: Any, y: ArrayLike, *, known: ArrayLike | None = None) -> float:
        """Mean average precision."""
        return mean_average_precision(y, self.decision_function(X), known=known)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
