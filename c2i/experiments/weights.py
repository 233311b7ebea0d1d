"""A close look at weight learning: one class's problem, the solvers' paths, and a sweep of C."""

import time
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from c2i.datasets import Collection
from c2i.datasets.collection import class_index, with_classes
from c2i.experiments.comparison import compare
from c2i.experiments.splits import labelled, quarter_split
from c2i.features import DenseSIFT
from c2i.models import LC2IL1, LC2IL1FS
from c2i.models.parts.class_problem import TrainingProblems
from c2i.models.parts.training import Training
from c2i_core.solver import Solution, solve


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
    photos: Collection, label: str, *, patches_per_image: int | None = None, random_state: int = 0
) -> ClassInput:
    """Return the photos' SIFT bags, and the candidate patches that LC2I-L1 draws for one class.

    The candidates are a seeded sample of the patches of each photo that shows the class. Photos
    with equal bags join one group, as they do in a model's `fit`.
    """
    training = sift_training(_with_one_class(photos, label), patches_per_image, random_state)
    rows, candidates = np.flatnonzero(training.known[:, 0]), training.pool.of_class(0)
    return ClassInput(
        bags=[training.bags[i] for i in rows],
        relevant=training.labels[rows, 0],
        groups=training.groups[rows],
        patches=candidates.descriptors,
        patch_groups=training.groups[candidates.images],
    )


def sift_training(
    photos: Collection, patches_per_image: int | None = None, random_state: int = 0
) -> Training:
    """Describe the photos with dense SIFT, and draw the candidate patches."""
    bags = DenseSIFT().transform(photos)
    return Training.of(
        bags, photos.labels, photos.groups, photos.known, patches_per_image, random_state
    )


def class_problem(
    photos: Collection, label: str, *, patches_per_image: int | None = None, random_state: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances and labels that LC2I-L1 gives the solver for one class."""
    training = sift_training(_with_one_class(photos, label), patches_per_image, random_state)
    _, problem = TrainingProblems(training).of_class(0)
    return problem.distances, problem.relevant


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
    patches_per_image: int | None = None,
    random_state: int = 0,
) -> pd.DataFrame:
    """Score LC2I-L1 and LC2I-L1-FS at each C, on a quarter held out of the training photos.

    Returns a row per C: each method's MAP, the share of the candidates `kept`, and
    `classes_scored`, which counts the classes that a validation photo shows.
    """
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


def _with_one_class(photos: Collection, label: str) -> Collection:
    return with_classes(photos, np.array([class_index(photos.classes, label)]))
