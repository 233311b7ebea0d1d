"""Class-to-image distance with weights learned under an L1 penalty (Eqs. 3 to 5)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from c2i.models.base import (
    INNER_FOLDS,
    Bags,
    FoldScores,
    Grid,
    Groups,
    Known,
    fit_method,
    tune,
)
from c2i.models.kept_patches import (
    ClassPatches,
    DistanceTransform,
    KeptPatches,
    KeptPatchesModel,
    transformed,
)
from c2i.models.training import Training, evenly
from c2i.runtime.cache import cached
from c2i.runtime.memory import require_memory
from c2i.runtime.parallel import parallel_map
from c2i.runtime.tables import distance_table
from c2i_core.arrays import check_number, digest
from c2i_core.distance import mask_own_group
from c2i_core.solver import Method, critical_C, solve
from c2i_core.threads import workers

_COPIES_IN_SOLVING = 3  # Of one class's table.

_INNER_TOL = 0.03  # Close enough to compare rankings, and several times faster.
_REVISION = 3  # Raise it when validation or the solver changes, to retire cached scores.


class LC2IL1(KeptPatchesModel):
    """Keeps the few patches of each class that rank its images first, and weighs them.

    Args:
        C: the paper's absolute C. If given, `relative_C` is not used.
        relative_C: C as a multiple of each class's critical C, at which nothing is kept. None
            takes the best of 3, 10, 30 and 100 over three folds of the training images.
        l2: the weight of an L2 term beside the L1 term, which keeps more patches.
        solver: "exact", or "paper" for Algorithm 1.
        tol: the solver's tolerance.
        distance_transform: a function such as `np.sqrt`, whose values replace the squared distances
            to the nearest patches: in the search for C, the weights, the scores and the
            explanations. It works on arrays, entry by entry.
        patches_per_image: use a seeded sample of each training image's patches, not all.
        random_state: the seed of that sample and of the folds.

    After fitting, `relative_C_` is the multiple used, `C_` holds each class's absolute C, and
    `gaps_` its certified duality gap.

    Here the class is known by a patch at 5, and every image has one at 0, which is dropped.

    >>> bags = [[[0], [5]], [[0], [5.1]], [[0], [-4]], [[0], [9]]]
    >>> model = LC2IL1(relative_C=3).fit(bags, [[True], [True], [False], [False]])
    >>> np.unique(model.class_patches(0).descriptors.round()).tolist()
    [5.0]
    """

    grid = Grid("relative_C", (10.0, 30.0, 3.0, 100.0))

    def __init__(
        self,
        *,
        C: float | None = None,
        relative_C: float | None = None,
        l2: float = 0.0,
        solver: Method = "exact",
        tol: float = 1e-3,
        distance_transform: DistanceTransform | None = None,
        patches_per_image: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.C = C
        self.relative_C = relative_C
        self.l2 = l2
        self.solver = solver
        self.tol = tol
        self.distance_transform = distance_transform
        self.patches_per_image = patches_per_image
        self.random_state = random_state

    @fit_method
    def fit(self, X: Bags, y: ArrayLike, *, groups: Groups = None, known: Known = None) -> Self:
        """Learn from bags `X` and boolean labels `y`, images × classes."""
        check_C(self.C, self.relative_C)
        check_number(self.l2, "l2")
        training = Training.of(X, y, groups, known, self.patches_per_image, self.random_state)
        problems = TrainingProblems(training, self.distance_transform)
        penalty = Penalty(1.0, self.l2, critical_C)
        self.relative_C_, self.best_params_ = None, dict[str, float]()
        if self.C is None:
            fold_scores = scores_by_C(problems, penalty, self.grid.values)
            self.relative_C_, self.best_params_ = tune(
                self, training.labels, training.known, training.groups, fold_scores
            )
        self.kept_, self.C_, self.gaps_ = learn_weights(
            problems, penalty, self.C, self.relative_C_, tol=self.tol, method=self.solver
        )
        self.n_kept_, self.n_candidates_ = self.kept_.counts, training.pool.sizes
        self._finish_fit(y, training.dimensions, self.n_kept_ > 0)
        return self


class LC2IL1FS(LC2IL1):
    """Feature selection alone: the patches that `LC2IL1` keeps, each with weight 1."""

    def fit(self, X: Bags, y: ArrayLike, *, groups: Groups = None, known: Known = None) -> Self:
        """Select patches as `LC2IL1` does, and drop their weights."""
        super().fit(X, y, groups=groups, known=known)
        self.kept_ = unweighted(self.kept_, self.distance_transform)
        return self


def unweighted(kept: KeptPatches, transform: DistanceTransform | None) -> KeptPatches:
    """Return the same patches, each with weight 1."""
    classes = [replace(own, weights=np.ones_like(own.weights)) for own in kept.classes]
    return KeptPatches.weighted_c2i(classes, transform)


# Each class's input to the solver, read from the table of distances.


@dataclass(frozen=True)
class ClassProblem:
    """A row per image whose label is known, and a column per candidate patch.

    Making one masks each patch's own group in `distances`, in place.
    """

    distances: np.ndarray
    relevant: np.ndarray
    images: np.ndarray  # The training image of each row.
    sources: np.ndarray  # The training image of each column, in ascending order.
    groups: np.ndarray  # The group of every training image.

    def __post_init__(self) -> None:
        mask_own_group(
            self.distances, self.groups[self.images], self.groups[self.sources], copy=False
        )

    @property
    def has_triplets(self) -> bool:
        return bool(self.relevant.any() and not self.relevant.all())

    def thinned(self, most: int | None) -> "ClassProblem":
        """Return the problem with no more than `most` columns, evenly spaced."""
        columns = evenly(len(self.sources), most)
        if isinstance(columns, slice):
            return self
        return replace(self, distances=self.distances[:, columns], sources=self.sources[columns])

    def without(self, held_out: np.ndarray) -> tuple["ClassProblem", np.ndarray, np.ndarray]:
        """The problem as if these whole groups were absent, and their distances and labels."""
        rows, columns = np.isin(self.images, held_out), ~np.isin(self.sources, held_out)
        table = self.distances.compress(columns, axis=1)
        rest = ClassProblem(
            table[~rows],
            self.relevant[~rows],
            self.images[~rows],
            self.sources[columns],
            self.groups,
        )
        return rest, table[rows], self.relevant[rows]


class TrainingProblems:
    """The table of distances among the training images, from which each class's problem is cut."""

    def __init__(self, training: Training, transform: DistanceTransform | None = None) -> None:
        self.training, self.transform = training, transform
        self._pool, self._known, self._groups = training.pool, training.known, training.groups
        self.classes = range(training.labels.shape[1])
        self._sources = np.flatnonzero(training.labels.any(axis=1))
        self._targets = np.flatnonzero(training.known.any(axis=1))
        largest = np.sort(self._pool.sizes)[-workers() :].sum()
        require_memory(
            4 * _COPIES_IN_SOLVING * largest * len(self._targets),
            f"Weighing {self._pool.sizes.max():,} patches against {len(self._targets):,} images",
            "Set patches_per_image lower.",
        )
        self._table = distance_table(
            [self._pool.bags[i] for i in self._sources], [training.bags[i] for i in self._targets]
        )

    def of_class(self, label: int) -> tuple[ClassPatches, ClassProblem]:
        candidates = self._pool.of_class(label)
        rows = self._known[self._targets, label]
        images = self._targets[rows]
        distances = np.empty((len(images), len(candidates.images)), np.float32)
        start = 0
        for source in np.flatnonzero(self._pool.labels[self._sources, label]).tolist():
            block = transformed(self._table.from_source(source)[rows], self.transform)
            distances[:, start : start + block.shape[1]] = block
            start += block.shape[1]
        relevant = self._pool.labels[images, label]
        return candidates, ClassProblem(
            distances, relevant, images, candidates.images, self._groups
        )


# Solving Eq. 5 for every class. LC2I-L2 does the same under another penalty.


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
    kept = KeptPatches.weighted_c2i(list(classes), problems.transform)
    return kept, np.array(Cs, float), np.array(gaps)


def scores_by_C(
    problems: TrainingProblems,
    penalty: Penalty,
    relative_Cs: Sequence[float],
    most_patches: int | None = None,
) -> FoldScores:
    """Return the function that `tune` needs. It uses up to `most_patches` of a class.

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
        if problems.transform is not None:  # The cache could not tell when a function is edited.
            return compute()["scores"]
        # LC2I-L1, LC2I-L1-FS and a tagger of the same images all make the same choice.
        settings = relative_Cs, most_patches, penalty.l1, penalty.l2, _INNER_TOL
        folds = INNER_FOLDS, training.random_state
        labelling = training.labels, training.known, training.groups
        key = digest(_REVISION, settings, folds, *training.pool.bags, *training.bags, *labelling)
        return cached("validation", key, compute)["scores"]

    return lambda train, held_out: all_scores()[:, held_out]
