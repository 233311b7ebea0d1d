"""The default solver: Newton's method on a smoothed hinge, until the duality gap closes.

Each round takes the kept columns and the most promising others, improves their weights, and
then prices every column. The slopes of the smoothed hinge are feasible multipliers, so pricing
also yields a lower bound on the true, unsmoothed problem. Part of the gap to that bound is due
to the smoothing; when that part is the larger, the smoothing narrows.
"""

import numpy as np

from c2i_core.solver.hinge import SmoothHinge
from c2i_core.solver.newton import newton_step
from c2i_core.solver.problem import Problem, Progress, slopes_at_zero

_NEW_COLUMNS = 100
_STEPS_PER_ROUND = 30
_NARROWING = 4
_NARROWEST = 2.0**-30
_ROUNDING = 1e-13  # A relative gap this small is no gap.


def solve_exactly(problem: Problem, progress: Progress, tol: float) -> None:
    weights = np.zeros(problem.distances.shape[1])
    progress.record(weights, problem.objective(weights, np.zeros(len(problem.relevant))))
    slopes = slopes_at_zero(problem.relevant)
    gains = problem.gains(slopes)
    progress.raise_bound(problem.lower_bound(slopes, gains))

    # A large C starts with wide smoothing, which acts like a C ten times the critical one.
    stiffness = gains.max() / problem.l1 if problem.l1 else 0
    width = 2.0 ** np.ceil(np.log2(max(1, stiffness / 10)))
    damping, goal = 100.0, 0.3
    wider_weights = None
    while not _is_solved(progress, tol) and not progress.exhausted:
        chosen = _working_set(weights, gains)
        columns = problem.centred(chosen)
        hinge = SmoothHinge(columns @ weights[chosen], problem.relevant, width)
        for _ in range(_STEPS_PER_ROUND):
            weights[chosen], damping = newton_step(
                problem, columns, weights[chosen], hinge, damping
            )
            scores = columns @ weights[chosen]
            hinge = SmoothHinge(scores, problem.relevant, width)
            objective = problem.objective(weights[chosen], scores)
            progress.record(weights, objective)
            error = _stationarity(problem, weights[chosen], -problem.C * hinge.gradient @ columns)
            if error <= goal or progress.exhausted:
                break

        gains = problem.gains(hinge.gradient)
        bound = problem.lower_bound(hinge.gradient, gains)
        progress.raise_bound(bound)
        goal = float(np.clip(0.3 * _stationarity(problem, weights, gains), tol / 10, 0.3))
        multipliers = problem.C * hinge.gradient[problem.relevant].sum()
        lagrangian = problem.penalty(weights) + multipliers - gains @ weights
        if objective - lagrangian >= lagrangian - bound and width > _NARROWEST:
            if wider_weights is not None and not progress.exhausted:
                # Near the end the weights are linear in the width: follow that line to width 0.
                limit = weights + (weights - wider_weights) / (_NARROWING - 1)
                limit = np.where(weights > 0, np.maximum(limit, 0), 0)
                progress.record(limit, problem.objective(limit, columns @ limit[chosen]))
            wider_weights, width = weights.copy(), width / _NARROWING


def _is_solved(progress: Progress, tol: float) -> bool:
    """Just above the critical C, even w = 0 is within `tol` of the optimum. So the gap must also
    be small beside all that there is to gain."""
    return progress.gap <= tol and (progress.gain_left <= tol**0.5 or progress.gap <= _ROUNDING)


def _working_set(weights: np.ndarray, gains: np.ndarray) -> np.ndarray:
    kept = int(np.count_nonzero(weights))
    size = min(len(weights), kept + max(_NEW_COLUMNS, kept // 2))
    priority = np.where(weights > 0, np.inf, gains)
    return np.sort(np.argpartition(-priority, size - 1)[:size])


def _stationarity(problem: Problem, weights: np.ndarray, gains: np.ndarray) -> float:
    """The largest projected gradient, relative to the penalty's own gradient."""
    gradient = problem.l1 + problem.l2 * weights - gains
    projected = np.where(weights > 0, np.abs(gradient), np.maximum(-gradient, 0))
    scale = problem.l1 + problem.l2 * weights.max()
    return float(projected.max() / scale) if scale else np.inf
