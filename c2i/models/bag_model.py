"""The base of the ten methods of Table 1: one signature, and one way to choose a setting."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from c2i.models.base import EmptyClassWarning, Ranker
from c2i.models.training import Pool, Training
from c2i.runtime.progress import progress
from c2i_core.arrays import as_bags, as_groups, as_labels, column_names, digest, join_groups
from c2i_core.fitting import all_or_nothing
from c2i_core.scoring import average_precision
from c2i_core.threads import single_threaded_blas

Bags = Iterable[ArrayLike]
# Given an inner fold's (train, held out) images: the held-out scores under each value of the grid.
FoldScores = Callable[[np.ndarray, np.ndarray], Sequence[np.ndarray]]

WHAT_A_CLASS_NEEDS = (
    "A class needs two training images with it from separate groups and one without it."
)


class BagModel(Ranker):
    """After fitting, `best_params_` holds the setting that the inner folds chose, if any."""

    patches_per_image: int | None
    random_state: int
    # The setting that is tuned, and its four values. A tie goes to the earlier one.
    _tuned: ClassVar[str]
    _grid: ClassVar[tuple[Any, ...]]

    @all_or_nothing
    def fit(
        self,
        X: Bags,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        known: ArrayLike | None = None,
    ) -> Self:
        """Learn from bags `X` and boolean images × classes labels `y`."""
        self._fit(self._training(X, y, groups, known))
        self._label_columns = column_names(y)
        return self

    def _training(
        self, X: Bags, y: ArrayLike, groups: ArrayLike | None, known: ArrayLike | None
    ) -> Training:
        bags = as_bags(X)
        labels, known = as_labels(y, known, len(bags))
        if not labels.any():
            raise ValueError("no training image has a label")
        groups = join_groups(as_groups(groups, len(bags)), [digest(bag) for bag in bags])
        pool = Pool.draw(bags, labels, self.patches_per_image, self.random_state)
        return Training(pool, bags, known, groups, self.random_state)

    def _fit(self, training: Training) -> None:
        self.best_params_: dict[str, Any] = {}
        with single_threaded_blas:
            learned = self._learn(training)
        self.n_features_in_ = training.bags[0].shape[1]
        self._set_classes(training.labels.shape[1])
        if empty := np.flatnonzero(~learned).tolist():
            warnings.warn(empty_class_message(empty, self), EmptyClassWarning, stacklevel=3)

    @single_threaded_blas
    def decision_function(self, X: Bags) -> np.ndarray:
        """Images × classes; higher is likelier."""
        check_is_fitted(self, "classes_")
        bags = as_bags(X, self.n_features_in_)
        return self._scores(bags) if bags else np.empty((0, len(self.classes_)))

    def _learn(self, training: Training) -> np.ndarray:
        """Fit, and say of each class whether anything was learned."""
        raise NotImplementedError

    def _scores(self, bags: list[np.ndarray]) -> np.ndarray:
        raise NotImplementedError

    def _count_patches(self, kept: ArrayLike, pool: Pool) -> np.ndarray:
        self.n_kept_, self.n_candidates_ = np.asarray(kept), pool.sizes
        return self.n_kept_ > 0

    def _setting(self, training: Training, fold_scores: FoldScores) -> Any:
        """The value that the user gave, or else the grid's best over the inner folds."""
        if (given := getattr(self, self._tuned)) is not None:
            return given
        totals = np.zeros(len(self._grid))
        for train, held_out in progress(training.folds, f"Choosing {self._tuned}"):
            labels, known = training.labels[held_out], training.known[held_out]
            if labels.any() and training.labels[train].any():
                totals += [
                    np.nansum(average_precision(labels, scores, known=known))
                    for scores in fold_scores(train, held_out)
                ]
        return self._choose(totals)

    def _choose(self, total_precisions: np.ndarray) -> Any:
        value = self._grid[total_precisions.argmax()]
        if total_precisions.any():  # Otherwise no fold could be scored, and nothing was chosen.
            self.best_params_ = {self._tuned: value}
        return value

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags


def empty_class_message(classes: list[int] | list[str], model: BagModel) -> str:
    return (
        f"nothing was learned for the classes {classes}, so all images score alike for them. "
        + WHAT_A_CLASS_NEEDS
        + " LC2I-L1 also needs a C above its critical value." * hasattr(model, "C")
    )


def against_other_classes(distances: np.ndarray, learned: np.ndarray) -> np.ndarray:
    """Scores without what an image's distances to all classes share, such as being blurred."""
    distances = np.where(learned, distances, 0)
    count = np.maximum(learned.sum(axis=-1, keepdims=True), 1)
    return (distances.sum(axis=1, keepdims=True) / count - distances) * learned


def require_two_classes(pool: Pool, what: str) -> None:
    if np.count_nonzero(pool.sizes) < 2:
        raise ValueError(f"{what} compares classes, so it needs at least two with images")
