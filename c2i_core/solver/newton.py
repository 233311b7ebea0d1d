"""Damped Newton steps on the smoothed Eq. 5, over a working set of columns."""

import numpy as np
from scipy.linalg import lapack

from c2i_core.solver.hinge import SmoothHinge
from c2i_core.solver.problem import Problem

_MAX_PIVOTS = 12
_MAX_TRIALS = 30


def newton_step(
    problem: Problem,
    columns: np.ndarray,
    weights: np.ndarray,
    hinge: SmoothHinge,
    damping: float,
) -> tuple[np.ndarray, float]:
    """Return better weights, and the damping for the next step."""
    gradient = problem.l1 + problem.l2 * weights + problem.C * (hinge.gradient @ columns)
    left, right = hinge.curvature(columns)
    right *= problem.C
    # The curvature of a single pair, which sets the scale of the damping.
    unit = problem.C / hinge.width * np.mean(columns**2)
    for _ in range(_MAX_TRIALS):
        target = _bounded_minimum(left, right, problem.l2 + damping * unit, gradient, weights)
        if target is not None:
            break
        damping *= 4
    else:
        return weights, 1.0
    length = _step_length(problem, columns, weights, target - weights, gradient, hinge.width)
    if length == 1:
        return target, max(damping / 4, 1e-12)
    return weights + length * (target - weights), damping * (3 if length < 0.3 else 1)


def _bounded_minimum(
    left: np.ndarray, right: np.ndarray, ridge: float, gradient: np.ndarray, weights: np.ndarray
) -> np.ndarray | None:
    """Minimise the quadratic model over w ≥ 0 by block pivoting. None if the pivots cycle."""
    free = weights > 0
    for _ in range(_MAX_PIVOTS):
        step = np.where(free, 0, -weights)
        residual = gradient + (right @ step) @ left
        step[free] = _solve(left[:, free], right[:, free], ridge, -residual[free])
        target = weights + step
        if not np.isfinite(target).all():
            return None
        slope = gradient + (right @ step) @ left + ridge * step
        wrong = np.where(free, target < 0, slope < 0)
        if not wrong.any():
            return target
        free = free ^ wrong
    return None


def _solve(left: np.ndarray, right: np.ndarray, ridge: float, vector: np.ndarray) -> np.ndarray:
    """Solve (leftᵀ·right + ridge·I) x = vector through the smaller side. NaN if that fails."""
    rows, size = left.shape
    if min(rows, size) == 0:
        return vector / ridge
    if size <= 2 * rows:
        _, solution, failed = lapack.dposv(left.T @ right + ridge * np.eye(size), vector)
    else:
        *_, inner, failed = lapack.dgesv(right @ left.T + ridge * np.eye(rows), right @ vector)
        solution = (vector - inner @ left) / ridge
    return np.full(size, np.nan) if failed else solution


def _step_length(
    problem: Problem,
    columns: np.ndarray,
    weights: np.ndarray,
    step: np.ndarray,
    gradient: np.ndarray,
    width: float,
) -> float:
    """How much of the step to take: all of it, or up to about where the objective turns."""
    scores, change = columns @ weights, columns @ step

    def slope(length: float) -> float:
        hinge = SmoothHinge(scores + length * change, problem.relevant, width)
        penalty = (problem.l1 + problem.l2 * (weights + length * step)) @ step
        return float(penalty + problem.C * hinge.gradient @ change)

    first = float(gradient @ step)
    if first >= 0:
        return 0.0
    low, high, low_slope, high_slope = 0.0, 1.0, first, slope(1)
    if high_slope <= -0.1 * first:
        return 1.0
    for _ in range(_MAX_TRIALS):
        share = np.clip(low_slope / (low_slope - high_slope), 0.1, 0.9)
        length = low + share * (high - low)
        here = slope(length)
        if abs(here) <= -0.1 * first:
            return length
        if here < 0:
            low, low_slope = length, here
        else:
            high, high_slope = length, here
    return low
