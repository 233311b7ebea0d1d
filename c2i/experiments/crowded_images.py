"""How I2C and C2I hold up as an image gains other objects."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from c2i.models import I2C
from c2i.models.kept_patches import PatchModel
from c2i.photos.collection import Collection
from c2i.runtime.progress import progress
from c2i.tagger import Tagger
from c2i_core.distance import nearest_distances
from c2i_core.scoring import average_precision

_DRAWS = 10


def crowding(
    taggers: dict[str, Tagger], test: Collection, *, most: int = 4, random_state: int = 0
) -> pd.DataFrame:
    """Return each tagger's MAP after 0 to `most` images are joined to every test image.

    The added images do not show the class that is scored, so the labels stay as they were, and
    chance does too. MAP is averaged over ten random draws, which are the same for every tagger.
    """
    columns = {name: _maps(tagger, test, most, random_state) for name, tagger in taggers.items()}
    return pd.DataFrame(columns).rename_axis("images added")


def joined_scorer(
    model: PatchModel, bags: list[np.ndarray], label: int
) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function that takes rows of bag indices, and scores each row's bags as one.

    No union needs matching anew: I2C averages over its parts, and C2I takes the nearest of them.
    """
    if isinstance(model, I2C):
        sizes = np.array([len(bag) for bag in bags])
        pool = model.class_patches(label).descriptors
        totals = np.array([nearest_distances(bag, [pool]).sum(dtype=float) for bag in bags])
        return lambda rows: -totals[rows].sum(axis=1) / sizes[rows].sum(axis=1)
    kept = model.class_patches(label)
    distances = nearest_distances(kept.descriptors, bags)
    return lambda rows: -distances[rows].min(axis=1) @ kept.weights


def _maps(tagger: Tagger, test: Collection, most: int, seed: int) -> np.ndarray:
    bags = tagger.features_.transform(test)
    rng = np.random.default_rng(seed)
    precisions = []
    for label in progress(range(len(test.classes)), "Crowding"):
        images = np.flatnonzero(test.known[:, label])
        relevant = test.labels[images, label]
        negatives = np.flatnonzero(~relevant)
        if not relevant.any() or len(negatives) <= most or tagger.model_.n_kept_[label] == 0:
            continue
        score = joined_scorer(tagger.model_, [bags[i] for i in images], label)
        for _ in range(_DRAWS):
            added = [
                rng.choice(negatives[negatives != i], most, replace=False)
                for i in range(len(images))
            ]
            rows = np.column_stack([np.arange(len(images)), added])
            precisions.append(
                [average_precision(relevant, score(rows[:, : k + 1])) for k in range(most + 1)]
            )
    if not precisions:
        raise ValueError(f"crowding needs a class with a test image, and {most + 1} without it")
    return np.mean(precisions, axis=0)
