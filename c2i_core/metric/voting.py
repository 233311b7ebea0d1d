"""The vote of an image's nearest training images (Eqs. 23 and 24), for one class.

Each function takes a row per image and a column per neighbour.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from scipy.special import expit

from c2i_core.arrays import as_boolean, check_number

EPSILON = 1e-5  # A neighbour votes 1 − ε for a class that it has, and ε for one that it lacks.
UNANIMOUS = 1e30  # The log odds of a vote without dissent. scikit-learn's scores refuse infinity.
# Where the nearest image always votes rightly, the loss only levels off as the decay grows. This
# cost per unit of decay gives it a lowest point, which rounding would otherwise choose.
_DECAY_COST = 1e-9


def vote(distances: ArrayLike, has_class: ArrayLike, decay: float) -> np.ndarray:
    """Return the probability of a class for each image (Eq. 23).

    It is the share of the neighbours' weight, exp(−decay · distance), that lies on those with
    the class, kept 1e-5 away from 0 and 1.

    Args:
        distances: images × neighbours, not squared.
        has_class: whether each neighbour has the class; the same shape, or one row for all.
        decay: w of Eq. 24. At 0, all neighbours count alike.

    >>> vote([[1, 2, 2]], [True, False, False], decay=np.log(2)).round(3).tolist()
    [0.5]
    """
    check_number(decay, "decay")
    distances, has_class = np.asarray(distances, float), as_boolean(has_class, "has_class")
    if distances.ndim != 2 or has_class.shape not in (distances.shape, distances.shape[1:]):
        raise ValueError(
            f"distances must be images × neighbours, with an answer in has_class for each "
            f"neighbour, but their shapes are {distances.shape} and {has_class.shape}"
        )
    if not (np.isfinite(distances).any(axis=1) & ~np.isnan(distances).any(axis=1)).all():
        raise ValueError("each image needs a neighbour at a finite distance, and none at NaN")
    return _smoothed((vote_weights(distances, decay) * has_class).sum(axis=1))


def vote_weights(distances: np.ndarray, decay: float) -> np.ndarray:
    """Return π of Eq. 24. An infinitely distant image gets no weight, even at a decay of 0."""
    nearest = distances.min(axis=1, keepdims=True, initial=np.inf)
    weights = np.exp((nearest - distances) * decay) if decay else 1.0 * np.isfinite(distances)
    return weights / weights.sum(axis=1, keepdims=True)


def vote_log_odds(distances: np.ndarray, has_class: np.ndarray, decay: float) -> np.ndarray:
    """Return the logarithm of the weight of the votes for, over that of the votes against."""

    def log_weight(side: np.ndarray) -> np.ndarray:
        exponents = np.where(side, -decay * distances, -UNANIMOUS)
        return np.logaddexp.reduce(exponents, axis=1, initial=-UNANIMOUS)

    if has_class.shape[1] == 0:  # No label of the class is known.
        return np.full(len(has_class), -UNANIMOUS)
    return log_weight(has_class) - log_weight(~has_class)


def vote_probabilities(log_odds: np.ndarray) -> np.ndarray:
    """Return Eq. 23, given the result of `vote_log_odds`."""
    return _smoothed(expit(log_odds))


def best_decay(distances: np.ndarray, has_class: np.ndarray, truth: np.ndarray) -> float:
    """Fit w ≥ 0 to the `truth` as TagProp does: positives weigh 1/n⁺ and negatives 1/n⁻."""
    gaps = distances - distances.min(axis=1, keepdims=True)
    unit = gaps[np.isfinite(gaps)].mean()
    if unit == 0:
        return 0.0

    def loss(decay: float) -> float:
        p = _smoothed(np.einsum("ij,ij->i", vote_weights(gaps, decay / unit), has_class))
        return -np.log(p[truth]).mean() - np.log1p(-p[~truth]).mean() + _DECAY_COST * decay

    # The loss need not be convex, so a coarse search finds the valley first.
    grid = np.r_[0, np.geomspace(0.25, 256, 6)]
    losses = [loss(decay) for decay in grid]
    best = int(np.argmin(losses))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    found = minimize_scalar(loss, bounds=bounds, options={"xatol": bounds[1] * 1e-3})
    return float((found.x if found.fun < losses[best] else grid[best]) / unit)


def _smoothed(shares: np.ndarray) -> np.ndarray:
    return EPSILON + (1 - 2 * EPSILON) * shares
