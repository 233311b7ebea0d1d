"""LC2I-L1 kept ready to be solved again and again, and scored on validation photos."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from c2i.datasets import Collection
from c2i.datasets.collection import class_index
from c2i.experiments.splits import quarter_split
from c2i.experiments.weights import sift_training
from c2i.features import DenseSIFT
from c2i.models.class_problem import ClassProblem, TrainingProblems
from c2i.models.kept_patches import ClassPatches
from c2i.runtime.parallel import parallel_map
from c2i_core.scoring import average_precision
from c2i_core.solver import Method, Solution, critical_C, solve
from c2i_core.solver.problem import Callback

_HELD_DISTANCES = 2**27  # 512 MB.


class Setting(NamedTuple):
    relative_C: float
    l2: float
    solver: Method


class _Prepared(NamedTuple):
    candidates: ClassPatches
    problem: ClassProblem
    unit: float  # The critical C.
    distances: np.ndarray  # Those of the validation photos.
    relevant: np.ndarray

    def precision(self, kept: np.ndarray, weights: np.ndarray) -> float:
        return float(average_precision(self.relevant, -self.distances[:, kept] @ weights))


@dataclass(frozen=True)
class SolverPath:
    """One class's weights at each iteration, up to the best."""

    objectives: np.ndarray
    _prepared: _Prepared
    _steps: list[tuple[np.ndarray, np.ndarray]]  # The kept columns, and their weights.

    @property
    def candidates(self) -> ClassPatches:
        return self._prepared.candidates

    @property
    def n_kept(self) -> np.ndarray:
        return np.array([len(kept) for kept, _ in self._steps])

    def at(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        return self._steps[step]

    def precision(self, step: int) -> float:
        """Average precision on the validation photos. NaN if none has the class."""
        return self._prepared.precision(*self._steps[step])


class WeightStudy:
    """A quarter of `train` is set aside for validation. No test photo is ever passed in."""

    def __init__(
        self, train: Collection, *, patches_per_image: int | None = None, random_state: int = 0
    ) -> None:
        self.photos, self.validation = train, quarter_split(train, random_state)[1]
        self.boxes = [image.boxes for image in DenseSIFT().patches(train)]
        training = sift_training(train, patches_per_image, random_state)
        self._problems = TrainingProblems(training)
        held = max(1, int(_HELD_DISTANCES / (len(train) * training.pool.sizes.mean())))
        self._prepared = lru_cache(held)(self._prepare)
        self.path = lru_cache(2)(self._path)
        self.overall = lru_cache(256)(self._overall)

    def _path(self, label: str, setting: Setting) -> SolverPath:
        prepared = self._prepared(class_index(self.photos.classes, label))
        if not np.isfinite(prepared.unit):
            raise ValueError(f"“{label}” has too few training photos with it or without it")
        steps = []

        def note(weights: np.ndarray) -> None:
            kept = np.flatnonzero(weights).astype(np.int32)
            steps.append((kept, weights[kept]))

        history = self._solve(prepared, setting, callback=note).history
        count = history.argmin() + 1
        return SolverPath(history[:count], prepared, steps[:count])

    def _overall(self, setting: Setting) -> tuple[float, float]:
        """Over all classes: validation MAP, and the share of the candidates that is kept."""

        def measure(label: int) -> tuple[float, int, int]:
            prepared = self._prepared(label)
            if not np.isfinite(prepared.unit):  # Too few photos with the class, or without it.
                return np.nan, 0, 0
            weights = self._solve(prepared, setting).weights
            kept = np.flatnonzero(weights)
            return prepared.precision(kept, weights[kept]), len(kept), len(weights)

        precisions, kept, offered = np.array(
            parallel_map(measure, self._problems.classes, "Classes")
        ).T
        return float(np.nanmean(precisions)), kept.sum() / offered.sum()

    def _prepare(self, label: int) -> _Prepared:
        candidates, whole = self._problems.of_class(label)
        problem, distances, relevant = whole.without(self.validation)
        unit = critical_C(problem.distances, problem.relevant) if problem.has_triplets else np.inf
        candidates = candidates[~np.isin(candidates.images, self.validation)]
        return _Prepared(candidates, problem, unit, distances, relevant)

    @staticmethod
    def _solve(prepared: _Prepared, setting: Setting, callback: Callback | None = None) -> Solution:
        problem, (relative_C, l2, method) = prepared.problem, setting
        C = relative_C * prepared.unit
        return solve(
            problem.distances, problem.relevant, C=C, l2=l2, method=method, callback=callback
        )
