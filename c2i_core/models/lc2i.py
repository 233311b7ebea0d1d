"""Class-to-image distance with weights learned under an L1 penalty (Eqs. 3 to 5)."""

from dataclasses import replace
from typing import Any

import numpy as np

from c2i_core.arrays import check_number
from c2i_core.distance import nearest_distances
from c2i_core.folds import Split, inner_folds
from c2i_core.models.class_problem import ClassProblem, TrainingProblems
from c2i_core.models.patch_model import ClassPatches, PatchModel, Pool
from c2i_core.scoring import average_precision
from c2i_core.solver import Method, critical_C, solve
from c2i_core.store.cache import Arrays, cached, digest
from c2i_core.store.progress import parallel

RELATIVE_CS = (10.0, 30.0, 3.0, 100.0)  # A tie goes to the earlier one.
_INNER_FOLDS = 3
_INNER_TOL = 0.03  # Close enough to compare rankings, and several times faster.


class LC2IL1(PatchModel):
    """Keeps the few patches of each class that rank its images first, and weighs them.

    Args:
        C: the paper's absolute C. If given, `relative_C` is not used.
        relative_C: C as a multiple of each class's critical C, at which nothing is kept. None
            takes the best of 3, 10, 30 and 100 over three folds of the training images.
        l2: the weight of an L2 term beside the L1 term, which keeps more patches.
        solver: "exact", or "paper" for Algorithm 1.
        tol: the solver's tolerance.
        patches_per_image: use a seeded sample of each training image's patches, not all.
        random_state: the seed of that sample and of the folds.

    After fitting, `relative_C_` is the multiple used, `C_` holds each class's absolute C, and
    `gaps_` its certified duality gap.
    """

    def __init__(
        self,
        *,
        C: float | None = None,
        relative_C: float | None = None,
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
        for name, value in ("C", self.C), ("relative_C", self.relative_C):
            if value is not None:
                check_number(value, name, above_zero=True)
        check_number(self.l2, "l2")
        problems, classes = TrainingProblems(pool, bags, known, groups), range(known.shape[1])
        self.relative_C_ = None if self.C else self.relative_C
        if self.C is None and self.relative_C is None:
            # LC2I-L1, LC2I-L1-FS and a tagger of the same images all make the same choice.
            settings = RELATIVE_CS, _INNER_FOLDS, _INNER_TOL, self.l2, self.random_state
            key = digest(settings, *pool.bags, *bags, pool.labels, known, groups)
            folds = inner_folds(pool.labels, groups, _INNER_FOLDS, self.random_state)
            totals = cached("validation", key, lambda: self._validate(problems, classes, folds))
            self.relative_C_ = RELATIVE_CS[totals["precision"].argmax()]
        results = parallel(
            lambda label: self._learn_class(*problems.of_class(label)), classes, "Weights"
        )
        self.kept_ = [kept for kept, _, _ in results]
        self.C_, self.gaps_ = np.array([numbers for _, *numbers in results]).T
        return np.array([len(kept.weights) for kept in self.kept_])

    def _validate(self, problems: TrainingProblems, classes: range, folds: list[Split]) -> Arrays:
        totals = parallel(
            lambda label: self._validate_class(problems.of_class(label)[1], folds),
            classes,
            "Choosing C",
        )
        return {"precision": np.sum(totals, axis=0)}

    def _validate_class(self, problem: ClassProblem, folds: list[Split]) -> np.ndarray:
        """One class's held-out average precision under each of RELATIVE_CS, summed over folds."""
        totals = np.zeros(len(RELATIVE_CS))
        for _, held_out in folds:
            rest, distances, relevant = problem.without(held_out)
            critical = _critical_C(rest)
            for i, multiple in enumerate(RELATIVE_CS if relevant.any() else ()):
                weights, _ = _weights(rest, multiple * critical, l2=self.l2, tol=_INNER_TOL)
                kept = np.flatnonzero(weights)
                totals[i] += average_precision(relevant, -distances[:, kept] @ weights[kept])
        return totals

    def _learn_class(
        self, candidates: ClassPatches, problem: ClassProblem
    ) -> tuple[ClassPatches, float, float]:
        C = self.C or (self.relative_C_ or 1) * _critical_C(problem)
        weights, gap = _weights(problem, C, l2=self.l2, tol=self.tol, method=self.solver)
        kept = np.flatnonzero(weights)
        patches = ClassPatches(
            candidates.descriptors[kept],
            candidates.images[kept],
            candidates.patches[kept],
            weights[kept],
            problem.distances[:, kept].sum(axis=0, dtype=float) / max(1, len(problem.images)),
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


def _weights(problem: ClassProblem, C: float, **options: Any) -> tuple[np.ndarray, float]:
    """The weights and their gap."""
    if not (problem.has_triplets and np.isfinite(C)):
        return np.zeros(len(problem.sources)), 0.0
    solution = solve(problem.distances, problem.relevant, C=C, **options)
    return solution.weights, solution.gap


def _critical_C(problem: ClassProblem) -> float:
    return critical_C(problem.distances, problem.relevant) if problem.has_triplets else np.inf
