"""Class-to-image distance with weights learned under an L1 penalty (Eqs. 3 to 5)."""

from dataclasses import replace

import numpy as np

from c2i_core.arrays import check_number
from c2i_core.distance import nearest_distances
from c2i_core.models.patch_model import ClassPatches, PatchModel, Pool
from c2i_core.solver import Method, critical_C, solve
from c2i_core.store.progress import parallel
from c2i_core.store.table import DistanceTable

RELATIVE_C = 10.0  # The best on Corel5k's training images: see docs/results.md.


class LC2IL1(PatchModel):
    """Keeps the few patches of each class that rank its images first, and weighs them.

    Args:
        C: the paper's absolute C. If given, `relative_C` is not used.
        relative_C: C as a multiple of each class's critical C, at which nothing is kept.
        l2: the weight of an L2 term beside the L1 term, which keeps more patches.
        solver: "exact", or "paper" for Algorithm 1.
        tol: the solver's tolerance.
        patches_per_image: use a seeded sample of each training image's patches, not all.
        random_state: the seed of that sample.

    After fitting, `C_` holds each class's absolute C and `gaps_` its certified duality gap.
    """

    def __init__(
        self,
        *,
        C: float | None = None,
        relative_C: float = RELATIVE_C,
        l2: float = 0.0,
        solver: Method = "exact",
        tol: float = 1e-3,
        patches_per_image: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.C = C
        self.relative_C = relative_C
        self.l2 = l2
        self.solver = solver
        self.tol = tol
        self.patches_per_image = patches_per_image
        self.random_state = random_state

    def class_patches(self, label: int) -> ClassPatches:
        return self.kept_[label]

    def _learn(
        self, pool: Pool, bags: list[np.ndarray], known: np.ndarray, groups: np.ndarray
    ) -> np.ndarray:
        check_number(self.relative_C if self.C is None else self.C, "C", above_zero=True)
        check_number(self.l2, "l2")
        problems = TrainingProblems(pool, bags, known, groups)
        results = parallel(
            lambda label: self._learn_class(*problems.of_class(label)),
            range(known.shape[1]),
            "Weights",
        )
        self.kept_ = [kept for kept, _, _ in results]
        self.C_, self.gaps_ = np.array([numbers for _, *numbers in results]).T
        return np.array([len(kept.weights) for kept in self.kept_])

    def _learn_class(
        self, candidates: ClassPatches, distances: np.ndarray, relevant: np.ndarray
    ) -> tuple[ClassPatches, float, float]:
        weights, C, gap = np.zeros(distances.shape[1]), np.nan, 0.0
        if relevant.any() and not relevant.all():
            C = self.C or self.relative_C * critical_C(distances, relevant)
        if np.isfinite(C):
            solution = solve(distances, relevant, C=C, l2=self.l2, tol=self.tol, method=self.solver)
            weights, gap = solution.weights, solution.gap
        kept = np.flatnonzero(weights)
        patches = ClassPatches(
            candidates.descriptors[kept],
            candidates.images[kept],
            candidates.patches[kept],
            weights[kept],
            distances[:, kept].sum(axis=0, dtype=float) / max(1, len(distances)),
        )
        return patches, C, gap

    def _scores(self, bags: list[np.ndarray]) -> np.ndarray:
        classes = [self.class_patches(label) for label in self.classes_.tolist()]
        descriptors = np.concatenate([kept.descriptors for kept in classes])
        weights = np.concatenate([kept.weights for kept in classes])
        labels = np.repeat(self.classes_, self.n_kept_)
        if len(weights) == 0:
            return np.zeros((len(bags), len(classes)))

        def score(bag: np.ndarray) -> np.ndarray:
            distances = nearest_distances(descriptors, [bag])[0]
            return -np.bincount(labels, weights * distances, len(classes))

        return np.array(parallel(score, bags, "Matching"))


class LC2IL1FS(LC2IL1):
    """Feature selection alone: the patches that `LC2IL1` keeps, each with weight 1."""

    def class_patches(self, label: int) -> ClassPatches:
        return replace(self.kept_[label], weights=np.ones(self.n_kept_[label]))


class TrainingProblems:
    """Each class's input to the solver."""

    def __init__(
        self, pool: Pool, bags: list[np.ndarray], known: np.ndarray, groups: np.ndarray
    ) -> None:
        self._pool, self._known, self._groups = pool, known, groups
        self._sources = np.flatnonzero(pool.labels.any(axis=1))
        self._targets = np.flatnonzero(known.any(axis=1))
        self._table = DistanceTable(
            [pool.bags[i] for i in self._sources], [bags[i] for i in self._targets]
        )

    def of_class(self, label: int) -> tuple[ClassPatches, np.ndarray, np.ndarray]:
        """The candidates, their distances to the images whose label is known, and those labels."""
        candidates = self._pool.of_class(label)
        rows = self._known[self._targets, label]
        images = self._targets[rows]
        distances = np.empty((len(images), len(candidates.images)), np.float32)
        start = 0
        for source in np.flatnonzero(self._pool.labels[self._sources, label]).tolist():
            block = self._table.from_source(source)[rows]
            # A patch finds itself in its own image, and nearly so in a near-duplicate. No new
            # image will be that close, so those entries become its mean distance to the others.
            own = self._groups[images] == self._groups[self._sources[source]]
            block[own] = 0 if own.all() else block[~own].mean(axis=0, dtype=float)
            distances[:, start : start + block.shape[1]] = block
            start += block.shape[1]
        return candidates, distances, self._pool.labels[images, label]
