"""One class of the evidence model: from a table of distances to signed weights."""

from dataclasses import dataclass

import numpy as np

from c2i_core.solver import solve

# A patch's σ is this share of this quantile of its distances to the training images.
_SHARE, _QUANTILE = 0.6, 0.1
_LEAST_SCALE = 0.05  # As a share of the median scale. Flat patches would otherwise get 0.
_LEAST_SPREAD = 1e-3


@dataclass(frozen=True)
class Weighted:
    """score = intercept + Σ weights · exp(−distances[columns] / scales)."""

    columns: np.ndarray
    weights: np.ndarray
    scales: np.ndarray
    intercept: float

    def scores(self, distances: np.ndarray) -> np.ndarray:
        return self.intercept + similarity(distances[:, self.columns], self.scales) @ self.weights


def similarity(distances: np.ndarray, scales: np.ndarray) -> np.ndarray:
    return np.exp(-distances / scales)


@dataclass(frozen=True)
class EvidenceProblem:
    """A row per image whose label is known, and a column per candidate patch."""

    distances: np.ndarray
    relevant: np.ndarray
    row_groups: np.ndarray
    column_groups: np.ndarray
    counts_for: np.ndarray  # The other columns count against the class.

    def without(self, groups: np.ndarray) -> tuple["EvidenceProblem", np.ndarray]:
        """The problem as if these groups were absent, and the columns that it still has."""
        rows, columns = ~np.isin(self.row_groups, groups), ~np.isin(self.column_groups, groups)
        rest = EvidenceProblem(
            self.distances[rows].compress(columns, axis=1),
            self.relevant[rows],
            self.row_groups[rows],
            self.column_groups[columns],
            self.counts_for[columns],
        )
        return rest, np.flatnonzero(columns)

    def solve(self, *, l1: float, l2: float, tol: float) -> Weighted:
        """Minimise l1·Σw + l2/2·‖w‖² + the mean hinge loss over pairs, on standardised columns."""
        relevant = self.relevant
        nothing = Weighted(np.empty(0, int), np.empty(0), np.empty(0), 0.0)
        # A patch says nothing about its own group, so one group alone cannot support a class.
        if len(np.unique(self.row_groups[relevant])) < 2 or relevant.all():
            return nothing
        if not self.distances.any():
            return nothing
        # A patch finds itself in its own image, and nearly so in the rest of its group.
        others = self.row_groups[:, None] != self.column_groups
        counts = others.sum(axis=0)
        ranked = np.sort(np.where(others, self.distances, np.inf), axis=0)
        scales = ranked[(_QUANTILE * counts).astype(int), np.arange(len(counts))]
        scales = _SHARE * np.maximum(
            scales, _LEAST_SCALE * (np.median(scales) or self.distances.mean())
        )

        values = similarity(self.distances, scales) * others
        means = values.sum(axis=0, dtype=float) / counts
        values -= means.astype(np.float32)
        values *= others
        spreads = np.sqrt(np.einsum("ij,ij->j", values, values) / counts)
        # A constant column gets the factor 0, and so no weight.
        factors = np.where(self.counts_for, 1, -1) / np.where(
            spreads > _LEAST_SPREAD, spreads, np.inf
        )
        values *= -factors.astype(np.float32)  # The solver ranks small values first.

        pairs = int(relevant.sum()) * int((~relevant).sum())
        weights = solve(values, relevant, C=1 / pairs, l1=l1, l2=l2, tol=tol).weights * factors
        kept = np.flatnonzero(weights)
        return Weighted(kept, weights[kept], scales[kept].astype(float), -float(weights @ means))
