"""The paper's Algorithm 1: projected subgradient descent over an active set of triplets."""

from functools import partial
from itertools import count

import numpy as np

from c2i_core.solver.hinge import hinge_slopes
from c2i_core.solver.problem import Problem, Progress

_FULL_SCAN_EVERY = 10
_PATIENCE = 200
_MOST_TRIPLETS = 2**22  # More are not listed: sorted scores give a full scan at every iteration.


def descend(problem: Problem, progress: Progress, tol: float, step: float | None) -> None:
    """Stop when 200 iterations improve the objective by less than `tol`, relatively.

    The step follows the rule of the paper's reference 16: it grows by 1% when the objective
    falls, and halves otherwise.
    """
    # Centred, so that sums in the table's own precision do not lose the margin.
    table = problem.distances - problem.distances.mean(axis=0)
    weights, relevant = np.ones(table.shape[1]), problem.relevant
    is_large = int(relevant.sum()) * int((~relevant).sum()) > _MOST_TRIPLETS
    slopes_at = (
        partial(hinge_slopes, relevant=relevant) if is_large else _ActiveSet(relevant).slopes
    )
    best: list[float] = []
    previous = np.inf
    while not progress.exhausted:
        scores = _scores(table, weights)
        slopes = slopes_at(scores)
        objective = problem.objective(weights, scores)
        progress.record(weights, objective)
        best.append(min(objective, best[-1]) if best else objective)
        if len(best) > _PATIENCE and best[-1] > (1 - tol) * best[-1 - _PATIENCE]:
            break

        # Eq. 9 as it follows from Eq. 8, without the printed eᵀ: e − C·ΣX.
        gradient = (
            problem.l1 + problem.l2 * weights + problem.C * (slopes.astype(table.dtype) @ table)
        )
        if step is None:
            step = 1 / (np.abs(gradient).max() or 1)
        step *= 1.01 if objective < previous else 0.5
        weights, previous = np.maximum(weights - step * gradient, 0), objective
    progress.raise_bound(problem.lower_bound(slopes, problem.gains(slopes)))


class _ActiveSet:
    """The triplets that any full scan has found violated."""

    def __init__(self, relevant: np.ndarray) -> None:
        self._positives, self._negatives = np.flatnonzero(relevant), np.flatnonzero(~relevant)
        self._ever_violated = np.zeros((len(self._positives), len(self._negatives)), bool)
        self._iterations = count()

    def slopes(self, scores: np.ndarray) -> np.ndarray:
        if next(self._iterations) % _FULL_SCAN_EVERY == 0:
            self._ever_violated |= scores[self._negatives] - scores[self._positives, None] < 1
            rows, columns = np.nonzero(self._ever_violated)
            self._active = self._positives[rows], self._negatives[columns]
        violated = scores[self._active[1]] - scores[self._active[0]] < 1
        p, n = (np.bincount(images[violated], minlength=len(scores)) for images in self._active)
        return (p - n).astype(float)


def _scores(table: np.ndarray, weights: np.ndarray) -> np.ndarray:
    kept = np.flatnonzero(weights)
    if len(kept) < len(weights) / 20:
        return table[:, kept] @ weights[kept]
    return (table @ weights.astype(table.dtype)).astype(float)
