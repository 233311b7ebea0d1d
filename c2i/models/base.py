"""The base class of the methods, with scikit-learn's conventions, and the tuning of a setting."""

import traceback
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from c2i.runtime.progress import progress
from c2i_core.arrays import as_bags, check_column_order, column_names
from c2i_core.fitting import Fit, all_or_nothing, with_label_matrix
from c2i_core.folds import inner_folds
from c2i_core.scoring import average_precision, mean_average_precision
from c2i_core.threads import single_threaded_blas

Bags = Iterable[ArrayLike]  # For each image, patches × d.
Groups = ArrayLike | None  # For each image. Those that share one are never scored on each other.
Known = ArrayLike | None  # Images × classes; False where a label is unknown.

WHAT_A_CLASS_NEEDS = (
    "A class needs two training images with it from separate groups and one without it."
)


class EmptyClassWarning(UserWarning):
    """A model learned nothing about a class, and gives every image the same score for it."""


class Model(ClassifierMixin, BaseEstimator):
    """A method that scores images for each class. It defines `fit` and `decision_function`.

    After fitting, `classes_` numbers the classes; for a single class it is `[[0, 1]]`.
    `best_params_` holds the setting that the inner folds chose, if the method has one.
    """

    takes_bags: ClassVar[bool] = True  # Or else one vector for each image.
    searches_from_class: ClassVar[bool] = True  # In `match`; or else from the image, as in I2C.
    # With metadata routing on, pipelines and searches pass these along unasked.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True, "known": True}
    __metadata_request__score: ClassVar[dict[str, bool]] = {"known": True}
    _label_columns: Sequence[Any] = ()

    def score(
        self,
        X: Any,
        y: ArrayLike,
        *,
        known: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """Return the mean average precision of the scores for `X`."""
        check_column_order(y, self._label_columns, "y")
        scores = self.decision_function(X)
        return mean_average_precision(y, scores, known=known, sample_weight=sample_weight)

    def _finish_fit(self, y: ArrayLike, dimensions: int, learned: np.ndarray | None = None) -> None:
        """Record the data's shape, and warn of each class that is not among the `learned`."""
        self.n_features_in_, self.classes_ = dimensions, numbered_classes(np.shape(y)[1])
        self._label_columns = column_names(y)
        if learned is None or learned.all():
            return
        names = self._label_columns or range(len(learned))
        message = (
            f"nothing was learned for the classes {[names[i] for i in np.flatnonzero(~learned)]}, "
            f"so all images score alike for them. {WHAT_A_CLASS_NEEDS}"
        )
        if hasattr(self, "C"):
            message += " LC2I-L1 also needs a C above its critical value."
        warnings.warn(message, EmptyClassWarning, stacklevel=6)

    def __sklearn_tags__(self) -> Tags:
        tags = with_label_matrix(super().__sklearn_tags__())
        if self.takes_bags:
            tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags


def numbered_classes(count: int) -> np.ndarray:
    """Return a model's `classes_`."""
    # scikit-learn takes [0] for a binary task whose one label is "no", and negates the scores.
    # A row of answers for each class is its other way to write a multi-label task.
    return np.arange(count) if count > 1 else np.array([[0, 1]])


def fit_method(fit: Fit) -> Fit:
    """Make a `fit` independent of the number of threads, and undo it if it fails."""

    @wraps(fit)
    def checked_fit(self: Any, *arguments: Any, **options: Any) -> Any:
        if (known := options.get("known")) is not None and not np.all(known):
            _refuse_blind_search()
        return fit(self, *arguments, **options)

    return all_or_nothing(single_threaded_blas(cast(Fit, checked_fit)))


def _refuse_blind_search() -> None:
    """Stop a cross-validation of scikit-learn's whose scorer will not be given `known`.

    Only the stack tells. An error in `score` would not do, since the search turns it into NaN.
    """
    for frame, _ in traceback.walk_stack(None):
        is_theirs = frame.f_globals.get("__name__", "").startswith("sklearn.")
        is_search = is_theirs and frame.f_code.co_name == "_fit_and_score"
        if is_search and "known" not in (frame.f_locals.get("score_params") or {}):
            raise ValueError(
                "this search would score unknown labels as absent. Call "
                "sklearn.set_config(enable_metadata_routing=True) first, and leave `scoring` unset"
            )


def scores_bags(decide: Callable[[Any, list[np.ndarray]], np.ndarray]) -> Callable[..., np.ndarray]:
    """Give a `decision_function` a checked list of at least one bag, and one thread of BLAS."""

    @wraps(decide)
    def decision_function(self: Model, X: Bags) -> np.ndarray:
        check_is_fitted(self, "classes_")
        bags = as_bags(X, self.n_features_in_)
        with single_threaded_blas:
            return decide(self, bags) if bags else np.empty((0, len(self.classes_)))

    return decision_function


INNER_FOLDS = 3
# Given a fold's training and held-out images: the latter's scores under each value of the grid.
FoldScores = Callable[[np.ndarray, np.ndarray], Iterable[np.ndarray]]


class Grid(NamedTuple):
    """The parameter that a method tunes, and the values that it tries. A tie goes to the first."""

    name: str
    values: tuple[Any, ...]


def tune(
    model: Any, labels: np.ndarray, known: np.ndarray, groups: np.ndarray, fold_scores: FoldScores
) -> tuple[Any, dict[str, Any]]:
    """Return the value of `model.grid` with the best held-out MAP, and the `best_params_` to match.

    A value that the user gave is returned as it is. So is the grid's first, if no fold can be
    scored. Nothing was chosen then, and `best_params_` is empty.
    """
    name, values = model.grid
    if (given := getattr(model, name)) is not None:
        return given, {}
    totals, folds = (
        np.zeros(len(values)),
        inner_folds(labels, groups, INNER_FOLDS, model.random_state),
    )
    for train, held_out in progress(folds, f"Choosing {name}"):
        if labels[train].any() and labels[held_out].any():
            totals += [
                np.nansum(average_precision(labels[held_out], scores, known=known[held_out]))
                for scores in fold_scores(train, held_out)
            ]
    best = values[totals.argmax()]
    return best, ({name: best} if totals.any() else {})
