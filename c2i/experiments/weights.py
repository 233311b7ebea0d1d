"""A close look at weight learning: one class's problem, the solvers' paths, and a sweep of C."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from c2i.experiments.comparison import compare
from c2i.experiments.splits import quarter_split
from c2i.features import PatchExtractor
from c2i.models import LC2IL1, LC2IL1FS
from c2i.models.kept_patches import ClassPatches
from c2i.models.lc2i import ClassProblem, TrainingProblems
from c2i.models.training import Training
from c2i.photos.collection import Collection, class_index, labelled, with_classes
from c2i.runtime.parallel import parallel_map
from c2i.tagger.choices import build_features
from c2i_core.scoring import average_precision
from c2i_core.solver import Method, Solution, critical_C, solve
from c2i_core.solver.problem import Callback

_MOST_CACHED_DISTANCES = 2**27  # 512 MB.


class ClassInput(NamedTuple):
    """What LC2I-L1 starts from for one class, before any distance is computed."""

    # An entry per photo whose label for the class is known.
    bags: list[np.ndarray]
    relevant: np.ndarray
    groups: np.ndarray
    # An entry per candidate patch.
    patches: np.ndarray
    patch_groups: np.ndarray


def class_input(
    photos: Collection,
    label: str,
    *,
    features: str | PatchExtractor = "sift",
    patches_per_image: int | None = None,
    random_state: int = 0,
) -> ClassInput:
    """Return the photos' bags, and the candidate patches that LC2I-L1 draws for one class.

    The candidates are a seeded sample of the patches of each photo that shows the class. Photos
    with equal bags join one group, as they do in a model's `fit`.
    """
    training = _training(_with_one_class(photos, label), features, patches_per_image, random_state)
    rows, candidates = np.flatnonzero(training.known[:, 0]), training.pool.of_class(0)
    return ClassInput(
        bags=[training.bags[i] for i in rows],
        relevant=training.labels[rows, 0],
        groups=training.groups[rows],
        patches=candidates.descriptors,
        patch_groups=training.groups[candidates.images],
    )


def trace(
    distances: np.ndarray, relevant: np.ndarray, **options: Any
) -> tuple[Solution, pd.DataFrame]:
    """Call `solve`, and also return the objective, patches kept and time at each iteration."""
    steps, started = [], time.perf_counter()

    def record(weights: np.ndarray) -> None:
        steps.append({"kept": np.count_nonzero(weights), "seconds": time.perf_counter() - started})

    solution = solve(distances, relevant, callback=record, **options)
    return solution, pd.DataFrame(steps).assign(objective=solution.history)


def sweep_C(
    train: Collection,
    relative_Cs: Iterable[float],
    *,
    features: str | PatchExtractor = "sift",
    patches_per_image: int | None = None,
    random_state: int = 0,
) -> pd.DataFrame:
    """Score LC2I-L1 and LC2I-L1-FS at each C, on a quarter held out of the training photos.

    Returns a row per C: each method's MAP, the share of the candidates `kept`, and
    `classes_scored`, which counts the classes that a validation photo shows.
    """
    train = labelled(train)
    models = {"LC2I-L1": LC2IL1, "LC2I-L1-FS": LC2IL1FS}
    bags = build_features(features).transform(train)
    splits, rows = [quarter_split(train, random_state)], {}
    for C in relative_Cs:
        methods = {
            name: model(
                relative_C=C, patches_per_image=patches_per_image, random_state=random_state
            )
            for name, model in models.items()
        }
        result = compare(
            methods,
            bags,
            train.labels,
            cv=splits,
            groups=train.groups,
            known=train.known,
            classes=train.classes,
        )
        # Both methods keep the same patches.
        shared = {name: result.runs[name].iloc[0] for name in ("kept", "classes_scored")}
        rows[C] = {**result.summary["map"], **shared}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("relative C")


def _training(
    photos: Collection,
    features: str | PatchExtractor,
    patches_per_image: int | None,
    random_state: int,
) -> Training:
    """Describe the photos, and draw the candidate patches."""
    bags = build_features(features).transform(photos)
    return Training.of(
        bags, photos.labels, photos.groups, photos.known, patches_per_image, random_state
    )


def _with_one_class(photos: Collection, label: str) -> Collection:
    return with_classes(photos, np.array([class_index(photos.classes, label)]))


# Many settings from one table of distances, as the widget tries them.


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
        self,
        train: Collection,
        *,
        features: str | PatchExtractor = "sift",
        patches_per_image: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.photos = labelled(train)
        self.training, self.validation = quarter_split(self.photos, random_state)
        self.boxes = [image.boxes for image in build_features(features).patches(self.photos)]
        training = _training(self.photos, features, patches_per_image, random_state)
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
