"""What estimators share: a fit that is all or nothing, and scikit-learn's checks and tags."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.validation import validate_data

from c2i_core.arrays import as_matrix, check_column_order, column_names

Fit = TypeVar("Fit", bound=Callable[..., Any])


def all_or_nothing(fit: Fit) -> Fit:
    """Make a fit that fails or is interrupted leave its estimator as it was.

    The fit must set attributes anew, and change none in place.
    """

    @wraps(fit)
    def guarded(self: object, *arguments: Any, **options: Any) -> Any:
        before = dict(vars(self))
        try:
            return fit(self, *arguments, **options)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Fit, guarded)


def as_training_vectors(estimator: Any, X: ArrayLike) -> np.ndarray:
    """Return images × d input as floats, and record its width and columns on the estimator."""
    estimator.input_columns_ = column_names(X)
    return _validated(estimator, X, reset=True)


def as_vectors(estimator: Any, X: ArrayLike) -> np.ndarray:
    """Return images × d input as floats, if it is like what the estimator was fitted on."""
    check_column_order(X, getattr(estimator, "input_columns_", ()), "X")
    return _validated(estimator, X, reset=False)


def _validated(estimator: Any, X: ArrayLike, *, reset: bool) -> np.ndarray:
    # scikit-learn would refuse a DataFrame whose names repeat or are of several types.
    values = np.asarray(X) if column_names(X) else X
    options = {"dtype": np.float64, "order": "C", "ensure_all_finite": False}
    return as_matrix(validate_data(estimator, values, reset=reset, **options), "X", "images × d")


def with_label_matrix(tags: Tags) -> Tags:
    """Tell scikit-learn that an estimator needs a matrix of yes and no, even for one class."""
    tags.classifier_tags = ClassifierTags(multi_class=False, multi_label=True)
    tags.target_tags.required = tags.target_tags.multi_output = True
    tags.target_tags.single_output = False
    return tags
