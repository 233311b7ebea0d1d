"""LI2C's weights, which put an image nearer to its own classes than to the others.

    minimise over w ≥ 0    ‖w − 1‖²/2 + C · Σ max(0, 1 − (X[far] − X[near])·w)

Unlike Eq. 5 this ties all classes together, but X is sparse. For multipliers 0 ≤ α ≤ C the best
weights are max(0, 1 + Σ α (X[far] − X[near])), so the dual is smooth and has only bounds.
"""

import warnings

import numpy as np
from scipy.optimize import Bounds, OptimizeResult, minimize
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning

from c2i_core.threads import single_threaded_blas

_MAX_ITER = 2000


def triplet_weights(
    rows: csr_array, near: np.ndarray, far: np.ndarray, C: float, tol: float
) -> np.ndarray:
    """`near` and `far` give each triplet's two rows. Stops at a relative duality gap of `tol`."""
    best, objective, bound = np.ones(rows.shape[1]), np.inf, 0.0

    def negated_dual(shares: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal best, objective, bound
        pulls = np.bincount(far, shares, rows.shape[0]) - np.bincount(near, shares, rows.shape[0])
        change = np.maximum(C * pulls @ rows, -1)
        weights = 1 + change
        distances, penalty = rows @ weights, change @ change / (2 * C)
        violations = 1 - distances[far] + distances[near]
        if (primal := penalty + np.maximum(violations, 0).sum()) < objective:
            best, objective = weights, primal
        dual = penalty + shares @ violations
        bound = max(bound, dual)
        return -dual, -violations

    def stop_if_certified(intermediate_result: OptimizeResult) -> None:
        if objective - bound <= tol * objective:
            raise StopIteration

    with single_threaded_blas:
        minimize(
            negated_dual,
            np.zeros(len(near)),
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(0, 1),
            callback=stop_if_certified,
            options={"maxiter": _MAX_ITER, "ftol": 0, "gtol": 0},
        )
    if objective - bound > tol * objective:
        message = f"the gap is {1 - bound / objective:.2g}, above tol={tol:g}"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return best
