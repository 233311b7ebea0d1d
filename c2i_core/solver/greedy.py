"""Logistic regression on a few columns of many, chosen one at a time."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from c2i_core.arrays import as_boolean, as_matrix, check_count, check_number
from c2i_core.threads import single_threaded_blas

_NEWTON_STEPS, _HALVINGS = 25, 20
_CONVERGED = 1e-6
_BIAS_RIDGE = 1e-9  # Keeps the Hessian invertible when every probability is 0 or 1.


class Selection(NamedTuple):
    """log odds = bias + table[:, columns] @ weights, with the columns in the order chosen."""

    columns: np.ndarray
    weights: np.ndarray
    bias: float


@single_threaded_blas
def select_columns(
    table: np.ndarray,
    targets: np.ndarray,
    count: int,
    *,
    counts_for: np.ndarray,
    most_for: int | None = None,
    l2: float = 1e-3,
    sample_weight: np.ndarray | None = None,
) -> Selection:
    """Add the column with which a Newton step would lower the loss most, refit, and repeat.

    The loss is the logistic one, summed over the images, plus l2/2 · ‖weights‖².

    Args:
        table: images × candidates.
        targets: for each image a probability, or a label.
        count: the most columns to keep. Fewer are kept if no other one helps.
        counts_for: for each candidate, whether its weight must be above 0, or else below 0. A
            column whose weight changes its sign in a refit is dropped for good.
        most_for: the most columns with a weight above 0.
        l2: the weight of the L2 term.
        sample_weight: how often each image counts.

    >>> table = np.array([[0.9, 0.5], [0.8, 0.4], [0.1, 0.5], [0.2, 0.4]])
    >>> select_columns(table, np.array([1, 1, 0, 0]), 1, counts_for=np.ones(2, bool)).columns
    array([0])
    """
    table = as_matrix(table, "table", "images × candidates")
    targets, counts_for = np.asarray(targets, float), as_boolean(counts_for, "counts_for")
    check_count(count, "count")
    check_number(l2, "l2", above_zero=True)
    if targets.shape != (len(table),) or not ((targets >= 0) & (targets <= 1)).all():
        raise ValueError(f"targets must be {len(table)} numbers from 0 to 1, one for each image")
    if counts_for.shape != table.shape[1:]:
        raise ValueError(f"counts_for must have one entry for each of {table.shape[1]} candidates")
    repeats = np.ones(len(table)) if sample_weight is None else sample_weight
    means = repeats @ table / repeats.sum()
    centred = (table - means).astype(np.float32)
    squares, signs = centred**2, np.where(counts_for, 1, -1)
    columns, is_open = np.empty(0, int), np.ones(len(means), bool)
    # The first coefficient is the bias.
    coefficients = np.array([logit(np.clip(repeats @ targets / repeats.sum(), 1e-9, 1 - 1e-9))])

    def loss_of(columns: np.ndarray) -> _Loss:
        return _Loss(np.c_[np.ones(len(table)), centred[:, columns]], targets, repeats, l2)

    while len(columns) < count:
        slopes, gains = loss_of(columns).newton_gains(coefficients, centred, squares)
        is_allowed = is_open & (slopes * signs < 0) & (gains > _CONVERGED)
        if most_for is not None and counts_for[columns].sum() >= most_for:
            is_allowed &= ~counts_for
        if not is_allowed.any():
            break
        best = np.argmax(np.where(is_allowed, gains, 0))
        columns, is_open[best] = np.r_[columns, best], False
        coefficients = loss_of(columns).minimised(np.r_[coefficients, 0])
        while not (holds := coefficients[1:] * signs[columns] > 0).all():
            columns = columns[holds]
            coefficients = loss_of(columns).minimised(coefficients[np.r_[True, holds]])
    weights = coefficients[1:]
    return Selection(columns, weights, float(coefficients[0] - weights @ means[columns]))


@single_threaded_blas
def logistic_regression(
    table: np.ndarray, targets: np.ndarray, sample_weight: np.ndarray, l2: float, start: np.ndarray
) -> np.ndarray:
    """Return the bias and then a weight for every column, by Newton's method from `start`.

    The loss is that of `select_columns`.
    """
    return _Loss(np.c_[np.ones(len(table)), table], targets, sample_weight, l2).minimised(start)


class _Loss(NamedTuple):
    design: np.ndarray  # Images × coefficients.
    targets: np.ndarray
    repeats: np.ndarray
    l2: float

    @property
    def ridge(self) -> np.ndarray:
        return np.r_[_BIAS_RIDGE, np.full(self.design.shape[1] - 1, self.l2)]

    def value(self, coefficients: np.ndarray) -> float:
        log_odds = self.design @ coefficients
        losses = np.logaddexp(0, log_odds) - self.targets * log_odds
        return self.repeats @ losses + self.ridge @ coefficients**2 / 2

    def derivatives(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the first and second by each image's log odds, and the coefficients' Hessian."""
        likely = expit(self.design @ coefficients)
        errors, curvatures = self.repeats * [likely - self.targets, likely * (1 - likely)]
        return errors, curvatures, self.design.T * curvatures @ self.design + np.diag(self.ridge)

    def minimised(self, coefficients: np.ndarray) -> np.ndarray:
        for _ in range(_NEWTON_STEPS):
            errors, _, hessian = self.derivatives(coefficients)
            gradient = errors @ self.design + self.ridge * coefficients
            step, before = np.linalg.solve(hessian, gradient), self.value(coefficients)
            if gradient @ step < _CONVERGED:
                return coefficients - step
            for _ in range(_HALVINGS):
                if self.value(coefficients - step) < before:
                    break
                step /= 2
            coefficients = coefficients - step
        return coefficients

    def newton_gains(
        self, coefficients: np.ndarray, candidates: np.ndarray, squares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the loss's slope along each candidate, and what a Newton step with it gains."""
        errors, curvatures, hessian = self.derivatives(coefficients)
        slopes = errors.astype(np.float32) @ candidates
        shared = (self.design.T * curvatures).astype(np.float32) @ candidates
        # Only the part of a candidate that the kept columns cannot imitate is new.
        imitated = (shared * np.linalg.solve(hessian, shared)).sum(axis=0)
        new = np.maximum(curvatures.astype(np.float32) @ squares - imitated, 0)
        return slopes, slopes**2 / (2 * (new + self.l2))
