"""A close look at weight learning: one class's problem, the solvers' paths, and a sweep of C."""

import time
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from c2i.datasets import Collection
from c2i.datasets.collection import class_index, with_classes
from c2i.experiments.comparison import compare
from c2i.experiments.splits import labelled, quarter_split
from c2i.features import DenseSIFT
from c2i.models import LC2IL1, LC2IL1FS
from c2i.models.class_problem import TrainingProblems
from c2i.models.training import Training
from c2i_core.solver import Solution, solve


def sift_training(
    photos: Collection, patches_per_image: int | None = None, random_state: int = 0
) -> Training:
    """What LC2I-L1 learns from."""
    bags = DenseSIFT().transform(photos)
    return Training.of(
        bags, photos.labels, photos.groups, photos.known, patches_per_image, random_state
    )


def class_problem(
    photos: Collection, label: str, *, patches_per_image: int | None = None, random_state: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The distances and labels that LC2I-L1 gives the solver for one class."""
    alone = with_classes(photos, np.array([class_index(photos.classes, label)]))
    _, problem = TrainingProblems(sift_training(alone, patches_per_image, random_state)).of_class(0)
    return problem.distances, problem.relevant


def trace(
    distances: np.ndarray, relevant: np.ndarray, **options: Any
) -> tuple[Solution, pd.DataFrame]:
    """`solve`, with the objective, the patches kept and the time at each iteration."""
    steps, started = [], time.perf_counter()

    def note(weights: np.ndarray) -> None:
        steps.append({"kept": np.count_nonzero(weights), "seconds": time.perf_counter() - started})

    solution = solve(distances, relevant, callback=note, **options)
    return solution, pd.DataFrame(steps).assign(objective=solution.history)


def sweep_C(
    train: Collection,
    relative_Cs: Iterable[float],
    *,
    patches_per_image: int | None = None,
    random_state: int = 0,
) -> pd.DataFrame:
    """Validation MAP and sparsity for each C, on a quarter held out of the training photos."""
    train = labelled(train)
    models = {"LC2I-L1": LC2IL1, "LC2I-L1-FS": LC2IL1FS}
    bags, splits, rows = DenseSIFT().transform(train), [quarter_split(train, random_state)], {}
    for C in relative_Cs:
        methods = {
            name: model(
                relative_C=C, patches_per_image=patches_per_image, random_state=random_state
            )
            for name, model in models.items()
        }
        summary = compare(
            methods, bags, train.labels, cv=splits, groups=train.groups, known=train.known
        ).summary
        rows[C] = {**summary["map"], "kept": summary["kept"].iloc[0]}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("relative C")
