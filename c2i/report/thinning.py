"""Keeping the methods whose cost is quadratic in the photos within bounds."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from c2i.notebook.settings import Settings
from c2i.runtime.context import uncached
from c2i.runtime.progress import progress
from c2i_core.arrays import slices
from c2i_core.folds import stratified_folds

MOST_MATCHED = 1500  # Training photos for the paper's methods, which match each with each.
MOST_CANDIDATES = 50_000  # Their patches, each of which is matched with every photo.
MOST_VOTERS = 5000  # Training photos for the annotator, which compares each test photo with each.
MOST_CACHED = 500  # Test photos whose distances are kept for the next method and the next run.
_PHOTOS_AT_ONCE = 64


def thinned(labels: np.ndarray, most: int, seed: int) -> np.ndarray:
    """All the rows, or else a half, a third and so on, with each class in proportion."""
    if len(labels) <= most:
        return np.arange(len(labels))
    return stratified_folds(labels, -(-len(labels) // most), random_state=seed)[0][1][:most]


def paper_sample(settings: Settings, labels: np.ndarray) -> tuple[int, int | None]:
    """How many training photos the paper's methods take, and how many patches of each."""
    if settings.protocol == "paper":
        return len(labels), None
    n_photos = len(thinned(labels, MOST_MATCHED, settings.random_state))
    return n_photos, min(settings.patches_per_image or MOST_CANDIDATES, MOST_CANDIDATES // n_photos)


class Thinned(BaseEstimator):
    """Features and a model, as a pipeline whose cost grows only with the number of test photos."""

    def __init__(self, features: Any, model: Any) -> None:
        self.features, self.model = features, model

    def fit(self, paths: list, labels: np.ndarray, groups: np.ndarray, known: np.ndarray) -> Self:
        rows = thinned(labels, MOST_MATCHED, self.model.random_state)
        bags = self.features.transform([paths[i] for i in rows])
        model = clone(self.model).fit(bags, labels[rows], groups=groups[rows], known=known[rows])
        self.model_, self.n_kept_, self.n_candidates_ = model, model.n_kept_, model.n_candidates_
        return self

    def decision_function(self, paths: list) -> np.ndarray:
        if len(paths) <= MOST_CACHED:
            return self._scores(paths)
        with uncached():
            parts = progress(slices(len(paths), _PHOTOS_AT_ONCE), "Photos")
            return np.vstack([self._scores(paths[part]) for part in parts])

    def _scores(self, paths: list) -> np.ndarray:
        return self.model_.decision_function(self.features.transform(paths))
