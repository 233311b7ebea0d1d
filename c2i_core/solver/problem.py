"""Eq. 5 for one class: its objective, a lower bound on it, and what a solver returns.

    minimise over w ≥ 0    l1·Σw + l2/2·‖w‖² + C · Σ_pn max(0, 1 − w·(D_n − D_p))

Any multipliers 0 ≤ α_pn ≤ C give a lower bound. With g = Σ_pn α_pn (D_n − D_p), it is

    Σα − ‖max(0, g − l1)‖² / (2·l2),    or for l2 = 0:    Σα, provided that g ≤ l1.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from c2i_core.arrays import slices
from c2i_core.solver.hinge import hinge_loss

Callback = Callable[[np.ndarray], object]

_COLUMNS_AT_ONCE = 512
_ENTRIES_AT_ONCE = 2**16


@dataclass(frozen=True)
class Solution:
    """The result of `solve`.

    Attributes:
        weights: the best that the solver met, one per column; a dropped patch has exactly 0.
        objective: the value of Eq. 5 at `weights`.
        gap: no weights at all have an objective below `objective * (1 - gap)`.
        history: the objective at the start and after each iteration.
    """

    weights: np.ndarray
    objective: float
    gap: float
    history: np.ndarray


class Progress:
    """The best weights and the best bound that a solver has found so far."""

    def __init__(self, max_iter: int, callback: Callback | None) -> None:
        self._max_iter, self._callback = max_iter, callback
        self._weights = np.empty(0)
        self._objective, self._bound = np.inf, 0.0
        self._history: list[float] = []

    def record(self, weights: np.ndarray, objective: float) -> None:
        self._history.append(objective)
        if objective < self._objective:
            self._weights, self._objective = weights.copy(), objective
        if self._callback:
            self._callback(weights.copy())

    def raise_bound(self, bound: float) -> None:
        self._bound = max(self._bound, bound)

    @property
    def gap(self) -> float:
        return max(0.0, 1 - self._bound / self._objective)

    @property
    def gain_left(self) -> float:
        """The share of the way from the first objective down to the bound that remains."""
        whole = self._history[0] - self._bound
        return (self._objective - self._bound) / whole if whole > 0 else 0.0

    @property
    def exhausted(self) -> bool:
        return len(self._history) > self._max_iter

    def solution(self) -> Solution:
        return Solution(self._weights, self._objective, self.gap, np.array(self._history))


@dataclass(frozen=True)
class Problem:
    distances: np.ndarray
    relevant: np.ndarray
    C: float
    l1: float
    l2: float

    def objective(self, weights: np.ndarray, scores: np.ndarray) -> float:
        return self.penalty(weights) + self.C * hinge_loss(scores, self.relevant)

    def penalty(self, weights: np.ndarray) -> float:
        return float(self.l1 * weights.sum() + self.l2 / 2 * weights @ weights)

    def centred(self, columns: np.ndarray) -> np.ndarray:
        """Some columns in float64, less their means, which no pair's difference sees."""
        chosen = self.distances[:, columns].astype(float)
        return chosen - chosen.mean(axis=0)

    def gains(self, slopes: np.ndarray) -> np.ndarray:
        """g for every column, given the loss's gradient in the scores."""
        return self.C * column_gains(self.distances, slopes)

    def lower_bound(self, slopes: np.ndarray, gains: np.ndarray) -> float:
        """The bound from the multipliers behind `slopes`, shrunk if that makes it better."""
        total = self.C * slopes[self.relevant].sum()
        largest = gains.max(initial=0)
        bound = total if largest <= self.l1 else total * self.l1 / largest
        if self.l2 > 0:
            excess = np.maximum(gains - self.l1, 0)
            bound = max(bound, total - excess @ excess / (2 * self.l2))
        return float(bound)


def slopes_at_zero(relevant: np.ndarray) -> np.ndarray:
    """The loss's gradient in the scores at w = 0, where every pair violates the margin."""
    return np.where(relevant, (~relevant).sum(), -relevant.sum()).astype(float)


def column_gains(distances: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """−slopes · distances in float64, without a float64 copy of the table."""
    gains, rows = np.empty(distances.shape[1]), np.flatnonzero(slopes)
    if distances.flags.f_contiguous:  # Picking rows out would cost more than it saves.
        for block in slices(len(gains), max(1, _ENTRIES_AT_ONCE // len(slopes))):
            gains[block] = -slopes @ distances[:, block].astype(float, copy=False)
    else:
        for block in slices(len(gains), _COLUMNS_AT_ONCE):
            gains[block] = -slopes[rows] @ distances[rows, block].astype(float, copy=False)
    return gains
