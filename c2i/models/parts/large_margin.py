"""Solving Eq. 5 for every class, as LC2I-L1 and LC2I-L2 do under their two penalties."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from c2i.models.parts.class_problem import ClassProblem, TrainingProblems
from c2i.models.parts.kept_patches import ClassPatches, KeptPatches
from c2i.models.parts.tuning import INNER_FOLDS, FoldScores
from c2i.runtime.parallel import parallel_map
from c2i.runtime.tables import cached
from c2i_core.arrays import check_number, digest
from c2i_core.solver import solve

_INNER_TOL = 0.03  # Close enough to compare rankings, and several times faster.
_REVISION = 3  # Raise it when validation or the solver changes, to retire cached scores.


@dataclass(frozen=True)
class Penalty:
    """l1·Σw + l2/2·‖w‖², and the C in multiples of which a class's C is given under it."""

    l1: float
    l2: float
    unit_C: Callable[[np.ndarray, np.ndarray], float]  # Infinite if no patch is of any use.

    def unit(self, problem: ClassProblem) -> float:
        return self.unit_C(problem.distances, problem.relevant) if problem.has_triplets else np.inf

    def solve(self, problem: ClassProblem, C: float, **options: Any) -> tuple[np.ndarray, float]:
        """Return the weights and their duality gap."""
        if not (problem.has_triplets and np.isfinite(C)):
            return np.zeros(len(problem.sources)), 0.0
        found = solve(problem.distances, problem.relevant, C=C, l1=self.l1, l2=self.l2, **options)
        return found.weights, found.gap


def check_C(C: float | None, relative_C: float | None) -> None:
    for name, value in ("C", C), ("relative_C", relative_C):
        if value is not None:
            check_number(value, name, above_zero=True)


def learn_weights(
    problems: TrainingProblems,
    penalty: Penalty,
    C: float | None,
    relative_C: float | None,
    **options: Any,
) -> tuple[KeptPatches, np.ndarray, np.ndarray]:
    """Return the patches with a weight above 0, and each class's absolute C and duality gap."""

    def learn(label: int) -> tuple[ClassPatches, float, float]:
        candidates, problem = problems.of_class(label)
        own_C = C or (relative_C or 1) * penalty.unit(problem)
        weights, gap = penalty.solve(problem, own_C, **options)
        kept = np.flatnonzero(weights)
        typical = problem.distances[:, kept].sum(axis=0, dtype=float) / max(1, len(problem.images))
        return replace(candidates[kept], weights=weights[kept], typical=typical), own_C, gap

    classes, Cs, gaps = zip(
        *parallel_map(learn, problems.classes, "Weights", cluster=True), strict=True
    )
    return KeptPatches.weighted_c2i(list(classes)), np.array(Cs, float), np.array(gaps)


def scores_by_C(
    problems: TrainingProblems,
    penalty: Penalty,
    relative_Cs: Sequence[float],
    most_patches: int | None = None,
) -> FoldScores:
    """Return the function that `tune` needs. It uses at most so many patches of a class.

    All folds of a class are solved together, so that its distances are read only once.
    """
    training = problems.training

    def class_scores(label: int) -> np.ndarray:
        problem = problems.of_class(label)[1].thinned(most_patches)
        scores = np.zeros((len(relative_Cs), len(training.bags)))
        for _, held_out in training.folds:
            rest, distances, relevant = problem.without(held_out)
            if not relevant.any():
                continue
            images, unit = problem.images[np.isin(problem.images, held_out)], penalty.unit(rest)
            for row, multiple in zip(scores, relative_Cs, strict=True):
                weights, _ = penalty.solve(rest, multiple * unit, tol=_INNER_TOL)
                kept = np.flatnonzero(weights)
                row[images] = -distances[:, kept] @ weights[kept]
        return scores

    def compute() -> dict[str, np.ndarray]:
        classes = parallel_map(class_scores, problems.classes, "Choosing C", cluster=True)
        return {"scores": np.stack(classes, axis=-1)}

    @cache
    def all_scores() -> np.ndarray:
        # LC2I-L1, LC2I-L1-FS and a tagger of the same images all make the same choice.
        settings = relative_Cs, most_patches, penalty.l1, penalty.l2, _INNER_TOL
        folds = INNER_FOLDS, training.random_state
        labelling = training.labels, training.known, training.groups
        key = digest(_REVISION, settings, folds, *training.pool.bags, *training.bags, *labelling)
        return cached("validation", key, compute)["scores"]

    return lambda train, held_out: all_scores()[:, held_out]
