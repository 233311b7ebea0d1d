"""The paper's Algorithm 1: projected subgradient descent over an active set of triplets."""

import numpy as np

from c2i_core.solver.problem import Problem, Progress

_FULL_SCAN_EVERY = 10
_PATIENCE = 200


def descend(problem: Problem, progress: Progress, tol: float, step: float | None) -> None:
    """Stop when 200 iterations improve the objective by less than `tol`, relatively.

    The step follows the rule of the paper's reference 16: it grows by 1% when the objective
    falls, and halves otherwise.
    """
    positives, negatives = np.flatnonzero(problem.relevant), np.flatnonzero(~problem.relevant)
    # Centred, so that sums in the table's own precision do not lose the margin.
    table = problem.distances - problem.distances.mean(axis=0)
    weights = np.ones(table.shape[1])
    ever_violated = np.zeros((len(positives), len(negatives)), bool)
    best: list[float] = []
    previous = np.inf
    while not progress.exhausted:
        scores = _scores(table, weights)
        if len(best) % _FULL_SCAN_EVERY == 0:
            ever_violated |= scores[negatives] - scores[positives, None] < 1
            rows, columns = np.nonzero(ever_violated)
            active = positives[rows], negatives[columns]
        violated = scores[active[1]] - scores[active[0]] < 1
        p, n = (np.bincount(images[violated], minlength=len(table)) for images in active)
        slopes = (p - n).astype(float)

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


def _scores(table: np.ndarray, weights: np.ndarray) -> np.ndarray:
    kept = np.flatnonzero(weights)
    if len(kept) < len(weights) / 20:
        return table[:, kept] @ weights[kept]
    return (table @ weights.astype(table.dtype)).astype(float)
