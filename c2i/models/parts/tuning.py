"""Choosing a method's one setting on folds of its training images."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from c2i.runtime.parallel import progress
from c2i_core.folds import inner_folds
from c2i_core.scoring import average_precision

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
