"""LC2I-L1 kept ready to be solved again and again, and scored on validation photos."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from c2i.datasets import Collection
from c2i.datasets.collection import class_index, labelled
from c2i.experiments.splits import quarter_split
from c2i.experiments.weights import sift_training
from c2i.features import DenseSIFT
from c2i.models.parts.class_problem import ClassProblem, TrainingProblems
from c2i.models.parts.kept_patches import ClassPatches
from c2i.runtime.parallel import parallel_map
from c2i_core.scoring import average_precision
from c2i_core.solver import Method, Solution, critical_C, solve
from c2i_core.solver.problem import Callback

_MOST_CACHED_DISTANCES = 2**27  # 512 MB.


class Setting(NamedTuple):
    """LC2I-L1's parameters, as `LC2IL1` names them."""

    relative_C: float
    l2: float
    solver: Method


class Overall(NamedTuple):
    """One setting's result over all classes, by the rule of `compare`.

    A class counts towards the MAP if a validation photo shows it, whether or not it was learned.
    """

    map: float
    kept: float  # The share of all the candidates.
    classes_scored: int
    classes_unlearned: int  # Of those scored. Such a class gives every photo the same score.


@dataclass(frozen=True)
class ValidatedProblem:
    """One class's input to the solver, and its candidates' distances to the validation photos."""

    candidates: ClassPatches
    problem: ClassProblem
    critical_C: float  # Infinite if no C would keep a patch.
    validation_distances: np.ndarray
    validation_relevant: np.ndarray

    @property
    def is_learnable(self) -> bool:
        return bool(np.isfinite(self.critical_C))

    def solve(self, setting: Setting, callback: Callback | None = None) -> Solution:
        return solve(
            self.problem.distances,
            self.problem.relevant,
            C=setting.relative_C * self.critical_C,
            l2=setting.l2,
            method=setting.solver,
            callback=callback,
        )

    def precision(self, kept: np.ndarray, weights: np.ndarray) -> float:
        """Return the validation AP of these columns and weights. NaN if no photo has the class."""
        scores = -self.validation_distances[:, kept] @ weights
        return float(average_precision(self.validation_relevant, scores))


@dataclass(frozen=True)
class SolverPath:
    """One class's objective and weights at each iteration, up to the best."""

    problem: ValidatedProblem
    objectives: np.ndarray
    steps: list[tuple[np.ndarray, np.ndarray]]  # The kept columns, and their weights.

    @property
    def n_kept(self) -> np.ndarray:
        return np.array([len(kept) for kept, _ in self.steps])

    def precision(self, step: int) -> float:
        """Return the validation AP at an iteration."""
        return self.problem.precision(*self.steps[step])


class WeightStudy:
    """Solves LC2I-L1 under many settings, from one table of distances.

    A quarter of `train` is set aside for validation, the same as in `sweep_C`.

    Attributes:
        photos: the labelled photos of `train`.
        training, validation: the indices of the two parts.
        boxes: each photo's patches.
    """

    def __init__(
        self, train: Collection, *, patches_per_image: int | None = None, random_state: int = 0
    ) -> None:
        self.photos = labelled(train)
        self.training, self.validation = quarter_split(self.photos, random_state)
        self.boxes = [image.boxes for image in DenseSIFT().patches(self.photos)]
        training = sift_training(self.photos, patches_per_image, random_state)
        self._problems = TrainingProblems(training)
        distances_per_class = len(self.photos) * training.pool.sizes.mean()
        cached_classes = max(1, int(_MOST_CACHED_DISTANCES / distances_per_class))
        self._cached_problem = lru_cache(cached_classes)(self._problem)
        self._cached_path = lru_cache(2)(self._path)
        self._cached_overall = lru_cache(256)(self._overall)

    def path(self, label: str, setting: Setting) -> SolverPath | None:
        """Solve one class, and return every iteration. None if no C would keep a patch."""
        return self._cached_path(class_index(self.photos.classes, label), setting)

    def overall(self, setting: Setting) -> Overall:
        """Solve all the classes, and score them on the validation photos."""
        return self._cached_overall(setting)

    def _path(self, column: int, setting: Setting) -> SolverPath | None:
        problem = self._cached_problem(column)
        if not problem.is_learnable:
            return None
        steps = []

        def record(weights: np.ndarray) -> None:
            kept = np.flatnonzero(weights).astype(np.int32)
            steps.append((kept, weights[kept]))

        history = problem.solve(setting, callback=record).history
        count = history.argmin() + 1
        return SolverPath(problem, history[:count], steps[:count])

    def _overall(self, setting: Setting) -> Overall:
        def measure(column: int) -> tuple[float, int, int]:
            problem = self._cached_problem(column)
            weights = np.zeros(len(problem.candidates.images))
            if problem.is_learnable:
                weights = problem.solve(setting).weights
            kept = np.flatnonzero(weights)
            return problem.precision(kept, weights[kept]), len(kept), len(weights)

        results = parallel_map(measure, range(len(self.photos.classes)), "Classes")
        precisions, n_kept, n_candidates = np.transpose(results)
        scored = ~np.isnan(precisions)
        return Overall(
            map=float(precisions[scored].mean()) if scored.any() else np.nan,
            kept=float(n_kept.sum() / max(1, n_candidates.sum())),
            classes_scored=int(scored.sum()),
            classes_unlearned=int((n_kept[scored] == 0).sum()),
        )

    def _problem(self, column: int) -> ValidatedProblem:
        candidates, whole = self._problems.of_class(column)
        problem, distances, relevant = whole.without(self.validation)
        critical = np.inf
        if problem.has_triplets:
            critical = critical_C(problem.distances, problem.relevant)
        candidates = candidates[~np.isin(candidates.images, self.validation)]
        return ValidatedProblem(candidates, problem, critical, distances, relevant)
