"""One class of the evidence model: from a table of distances to signed weights."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from c2i.runtime.scratch import empty_table
from c2i_core.arrays import slices
from c2i_core.solver import solve

# A patch's σ is this share of this quantile of its distances to the training images.
_SHARE, _QUANTILE = 0.6, 0.1
_LEAST_SCALE = 0.05  # As a share of the median scale. Flat patches would otherwise get 0.
_LEAST_SPREAD = 1e-3
_ENTRIES_AT_ONCE = 2**17  # The table may lie on disk, and this much stays in the processor's cache.


@dataclass(frozen=True)
class Weighted:
    """score = intercept + Σ weights · exp(−distances[patches] / scales)."""

    patches: np.ndarray
    weights: np.ndarray
    scales: np.ndarray
    intercept: float


def similarity(distances: np.ndarray, scales: np.ndarray) -> np.ndarray:
    return np.exp(-distances / scales)


@dataclass(frozen=True)
class EvidenceProblem:
    """A row per candidate patch, and a column per image whose label is known."""

    distances: np.ndarray
    relevant: np.ndarray
    image_groups: np.ndarray
    patch_groups: np.ndarray
    counts_for: np.ndarray  # The other patches count against the class.

    def solve(
        self, *, l1: float, l2: float, tol: float, without: Sequence[int] | np.ndarray = ()
    ) -> Weighted:
        """Minimise l1·Σw + l2/2·‖w‖² + the mean hinge loss over pairs, on standardised rows.

        The groups in `without` give neither images nor patches.
        """
        images = np.flatnonzero(~np.isin(self.image_groups, without))
        patches = np.flatnonzero(~np.isin(self.patch_groups, without))
        relevant = self.relevant[images]
        nothing = Weighted(np.empty(0, int), np.empty(0), np.empty(0), 0.0)
        # A patch says nothing about its own group, so one group alone cannot support a class.
        if len(np.unique(self.image_groups[images][relevant])) < 2 or relevant.all():
            return nothing
        if len(patches) == 0 or not (scales := self._scales(patches, images)).any():
            return nothing

        table, (means, factors) = (
            empty_table(len(patches), len(images)),
            np.empty((2, len(patches))),
        )
        for rows, distances, others in self._blocks(patches, images):
            values, counts = similarity(distances, scales[rows, None]) * others, others.sum(axis=1)
            means[rows] = values.sum(axis=1, dtype=float) / counts
            values -= means[rows, None].astype(np.float32)
            values *= others
            spreads = np.sqrt(np.einsum("ij,ij->i", values, values) / counts)
            # A constant row gets the factor 0, and so no weight.
            spreads[spreads <= _LEAST_SPREAD] = np.inf
            factors[rows] = np.where(self.counts_for[patches[rows]], 1, -1) / spreads
            # The solver ranks small values first.
            np.multiply(values, -factors[rows, None].astype(np.float32), out=table[rows])

        pairs = int(relevant.sum()) * int((~relevant).sum())
        weights = solve(table.T, relevant, C=1 / pairs, l1=l1, l2=l2, tol=tol).weights * factors
        kept = np.flatnonzero(weights)
        intercept = -float(weights @ means)
        return Weighted(patches[kept], weights[kept], scales[kept].astype(float), intercept)

    def scores(self, found: Weighted, images: np.ndarray) -> np.ndarray:
        total = np.full(len(images), found.intercept)
        for rows, distances, _ in self._blocks(found.patches, images):
            total += found.weights[rows] @ similarity(distances, found.scales[rows, None])
        return total

    def _scales(self, patches: np.ndarray, images: np.ndarray) -> np.ndarray:
        """All 0 if no distance is above 0."""
        quantiles, means = np.empty((2, len(patches)), np.float32)
        for rows, distances, others in self._blocks(patches, images):
            places = (_QUANTILE * others.sum(axis=1)).astype(int)
            nearest = np.partition(np.where(others, distances, np.inf), places.max(), axis=1)
            ranked = np.sort(nearest[:, : places.max() + 1], axis=1)
            quantiles[rows] = ranked[np.arange(len(ranked)), places]
            means[rows] = distances.mean(axis=1)
        return _SHARE * np.maximum(quantiles, _LEAST_SCALE * (np.median(quantiles) or means.mean()))

    def _blocks(
        self, patches: np.ndarray, images: np.ndarray
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """A few rows at a time, with a mask of the images outside each patch's own group.

        A patch finds itself in its own image, and nearly so in the rest of its group.
        """
        groups = self.image_groups[images]
        for rows in slices(len(patches), max(1, _ENTRIES_AT_ONCE // max(1, len(images)))):
            distances = self.distances[patches[rows]].take(images, axis=1)
            yield rows, distances, self.patch_groups[patches[rows], None] != groups
