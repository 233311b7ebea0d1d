"""Eq. 17, its closed-form approximation, and its true minimiser.

With the targets Ỹ of Eq. 20 and a coupling matrix G = (λ/2) · graph, Eq. 17 is

    Σ_i [tr(M_i Ỹ_i) − log det M_i − d] + Σ_ij G_ij · D_ld(M_i, M_j).
"""

import numpy as np
from scipy.linalg import solve_triangular

from c2i_core.metric.base import symmetric_inverse


def objective(
    metrics: np.ndarray, inverses: np.ndarray, targets: np.ndarray, coupling: np.ndarray
) -> float:
    d, log_dets = metrics.shape[1], np.linalg.slogdet(metrics)[1]
    traces = metrics.reshape(-1, d * d) @ inverses.reshape(-1, d * d).T
    divergences = traces - log_dets[:, None] + log_dets - d
    return float(np.vdot(metrics, targets) - np.sum(log_dets + d) + np.vdot(coupling, divergences))


def mixed(targets: np.ndarray, coupling: np.ndarray) -> np.ndarray:
    """Σ_j H̃_ij Ỹ_j (Eq. 21), whose inverse is Eq. 22. Each row of H̃ is an average."""
    system = np.diag(1 + coupling.sum(axis=1)) - coupling
    return np.tensordot(np.linalg.inv(system), targets, 1)


def sweep(metrics: np.ndarray, targets: np.ndarray, coupling: np.ndarray) -> np.ndarray:
    """Minimise over each metric in turn, with the others fixed.

    Unlike Eq. 18, this keeps the terms in which M is another class's neighbour. The gradient is
    then A − c·M⁻¹ − M⁻¹·B·M⁻¹, so M·A·M − c·M = B. With A = L·Lᵀ and Z = Lᵀ·M·L that reads
    Z² − c·Z = Lᵀ·B·L: one quadratic equation per eigenvalue.
    """
    metrics, inverses = metrics.copy(), symmetric_inverse(metrics)
    for i, (outgoing, incoming) in enumerate(zip(coupling, coupling.T, strict=True)):
        factor = np.linalg.cholesky(targets[i] + np.tensordot(outgoing, inverses, 1))
        c = 1 + outgoing.sum() - incoming.sum()
        values, axes = np.linalg.eigh(factor.T @ np.tensordot(incoming, metrics, 1) @ factor)
        roots = (c + np.sqrt(c**2 + 4 * np.maximum(values, 0))) / 2
        half = solve_triangular(factor.T, axes * np.sqrt(roots))
        metrics[i] = half @ half.T
        inverses[i] = symmetric_inverse(metrics[i])
    return metrics
