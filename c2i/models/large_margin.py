"""The base of LC2I-L1 and LC2I-L2, which solve Eq. 5 for each class under different penalties."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from c2i.models.class_problem import ClassProblem, TrainingProblems
from c2i.models.kept_patches import ClassPatches
from c2i.models.selection import SelectionModel
from c2i.models.training import INNER_FOLDS, Training
from c2i.runtime.cache import Arrays, cached, is_cacheable
from c2i.runtime.parallel import parallel_map
from c2i_core.arrays import check_number, digest
from c2i_core.folds import Split
from c2i_core.scoring import average_precision
from c2i_core.solver import Method, solve

_INNER_TOL = 0.03  # Close enough to compare rankings, and several times faster.
_REVISION = 2  # Raise it when validation or the solver changes, to retire cached choices.


class LargeMarginModel(SelectionModel):
    C: float | None
    relative_C: float | None
    tol: float
    solver: Method = "exact"
    _tuned = "relative_C"
    _most_validation_patches: ClassVar[int | None] = None

    def _penalty(self) -> dict[str, Any]:
        """`solve`'s l1 and l2."""
        raise NotImplementedError

    def _unit_C(self, distances: np.ndarray, relevant: np.ndarray) -> float:
        """The C of which `relative_C` is a multiple. Infinite if no patch is of any use."""
        raise NotImplementedError

    def _learn(self, training: Training) -> np.ndarray:
        for name, value in ("C", self.C), ("relative_C", self.relative_C):
            if value is not None:
                check_number(value, name, above_zero=True)
        for name, value in self._penalty().items():
            check_number(value, name)
        problems = TrainingProblems(training)
        self.relative_C_ = None if self.C else self.relative_C or self._search(training, problems)
        results = parallel_map(
            lambda label: self._learn_class(*problems.of_class(label)),
            problems.classes,
            "Weights",
            cluster=True,
        )
        self.kept_ = [kept for kept, _, _ in results]
        self.C_, self.gaps_ = np.array([numbers for _, *numbers in results]).T
        return self._count_patches([len(kept.weights) for kept in self.kept_], training.pool)

    def _search(self, training: Training, problems: TrainingProblems) -> float:
        """`_setting`, but class by class, so that each class's distances are read once."""
        folds = training.folds

        def validate() -> Arrays:
            totals = parallel_map(
                lambda label: self._validate_class(problems.of_class(label)[1], folds),
                problems.classes,
                "Choosing C",
                cluster=True,
            )
            return {"precision": np.sum(totals, axis=0)}

        if not is_cacheable(self):
            return self._choose(validate()["precision"])
        # LC2I-L1, LC2I-L1-FS and a tagger of the same images all make the same choice.
        settings = self._grid, INNER_FOLDS, _INNER_TOL, self._penalty(), self.random_state
        labelling = training.labels, training.known, training.groups
        key = digest(_REVISION, settings, *training.pool.bags, *training.bags, *labelling)
        return self._choose(cached("validation", key, validate)["precision"])

    def _validate_class(self, problem: ClassProblem, folds: list[Split]) -> np.ndarray:
        """One class's held-out average precision under each value, summed over folds."""
        totals, problem = np.zeros(len(self._grid)), problem.thinned(self._most_validation_patches)
        for _, held_out in folds:
            rest, distances, relevant = problem.without(held_out)
            unit = self._unit(rest)
            for i, multiple in enumerate(self._grid if relevant.any() else ()):
                weights, _ = self._weights(rest, multiple * unit, tol=_INNER_TOL)
                kept = np.flatnonzero(weights)
                totals[i] += average_precision(relevant, -distances[:, kept] @ weights[kept])
        return totals

    def _learn_class(
        self, candidates: ClassPatches, problem: ClassProblem
    ) -> tuple[ClassPatches, float, float]:
        C = self.C or (self.relative_C_ or 1) * self._unit(problem)
        weights, gap = self._weights(problem, C, tol=self.tol, method=self.solver)
        kept = np.flatnonzero(weights)
        typical = problem.distances[:, kept].sum(axis=0, dtype=float) / max(1, len(problem.images))
        return replace(candidates[kept], weights=weights[kept], typical=typical), C, gap

    def _unit(self, problem: ClassProblem) -> float:
        return self._unit_C(problem.distances, problem.relevant) if problem.has_triplets else np.inf

    def _weights(self, problem: ClassProblem, C: float, **options: Any) -> tuple[np.ndarray, float]:
        """The weights and their gap."""
        if not (problem.has_triplets and np.isfinite(C)):
            return np.zeros(len(problem.sources)), 0.0
        solution = solve(problem.distances, problem.relevant, C=C, **self._penalty(), **options)
        return solution.weights, solution.gap

    def _stored(self) -> Arrays:
        own = {"C": self.C_, "gaps": self.gaps_, "relative_C": np.array(self.relative_C_ or 0.0)}
        return super()._stored() | own

    def _restore(self, arrays: Arrays) -> None:
        super()._restore(arrays)
        self.C_, self.gaps_ = arrays["C"], arrays["gaps"]
        self.relative_C_ = float(arrays["relative_C"]) or None
