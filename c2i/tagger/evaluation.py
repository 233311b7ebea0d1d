"""A tagger's scores and tags on labelled photos, measured against the labels."""

import warnings
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from c2i.datasets.collection import Collection, labelled
from c2i.datasets.wording import listed
from c2i.tagger.validation import disagreements
from c2i_core.scoring import average_precision

if TYPE_CHECKING:
    from c2i.tagger.tagger import Tagger


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """What `Tagger.evaluate` measured. A label that is unknown plays no part in any figure.

    Attributes:
        tagger: the tagger.
        photos: the labelled photos, with the tagger's classes in its order.
        scores: photos × classes.
        probabilities: likewise, or None for a tagger with `calibrate=False`. Only `map` and the
            AP of each class are measured then.
        thresholds: the probability from which each class is given.
    """

    tagger: "Tagger"
    photos: Collection
    scores: np.ndarray
    probabilities: np.ndarray | None
    thresholds: pd.Series

    @property
    def map(self) -> float:
        """The mean AP of the classes that have photos with them and without them."""
        return float(self.per_class["AP"].mean())

    @property
    def precision(self) -> float:
        """The share of all the tags that is right. NaN if none was given."""
        right, given, _ = self.tag_counts
        return right / given if given else np.nan

    @property
    def recall(self) -> float:
        """The share of all the labels that was given as a tag."""
        right, _, true = self.tag_counts
        return right / true if self.probabilities is not None else np.nan

    @cached_property
    def per_class(self) -> pd.DataFrame:
        """A row per class: `AP`, and the tags' `precision` and `recall`. NaN where undefined."""
        labels, known = self.photos.labels, self.photos.known
        right = pd.Series((self.tags & labels).sum(axis=0))
        has_negatives = (known & ~labels).any(axis=0)
        columns = {
            "AP": np.where(
                has_negatives, average_precision(labels, self.scores, known=known), np.nan
            ),
            "precision": right / self.tags.sum(axis=0),
            "recall": np.nan if self.probabilities is None else right / labels.sum(axis=0),
        }
        return pd.DataFrame(columns).set_axis(pd.Index(self.photos.classes, name="class"))

    @cached_property
    def tags(self) -> np.ndarray:
        """Boolean, photos × classes: the tags that were given where the truth is known."""
        return self._known_probabilities >= self.thresholds.to_numpy()

    @property
    def tag_counts(self) -> tuple[int, int, int]:
        """Over all classes: the right tags, the tags given, and the true labels."""
        labels = self.photos.labels
        return int((self.tags & labels).sum()), int(self.tags.sum()), int(labels.sum())

    @cached_property
    def errors(self) -> pd.DataFrame:
        """The disagreements with the labels, the surest first, as `doubtful_labels` lists them."""
        photos = self.photos
        return disagreements(
            photos.paths, photos.labels, self._known_probabilities, self.thresholds
        )

    def typical_photo(self, column: int) -> int:
        """Return the index of the photo with the middle score, of those with a class."""
        members = np.flatnonzero(self.photos.labels[:, column])
        return int(members[np.argsort(self.scores[members, column])[(len(members) - 1) // 2]])

    @property
    def _known_probabilities(self) -> np.ndarray:
        values = np.nan if self.probabilities is None else self.probabilities
        return np.where(self.photos.known, values, np.nan)

    def __repr__(self) -> str:
        text = (
            f"MAP {self.map:.3f} over {self.per_class['AP'].count()} of "
            f"{len(self.photos.classes)} classes, on {len(self.photos)} photos."
        )
        if self.probabilities is None:
            return text
        if np.isnan(self.precision):
            return f"{text} No tag was given."
        return f"{text} The tags have precision {self.precision:.2f} and recall {self.recall:.2f}."


def with_classes_of(photos: Collection, classes: list[str]) -> Collection:
    """Return the labelled photos under these classes, matched by name in any letter case."""
    photos = labelled(photos)
    spare = {name.casefold(): name for name in photos.classes if name not in classes}
    names = [n if n in photos.classes else spare.pop(n.casefold(), None) for n in classes]
    shared = [i for i, name in enumerate(names) if name is not None]
    columns = [photos.classes.index(name) for name in names if name is not None]
    if not photos.labels[:, columns].any():
        raise ValueError(
            f"no photo in {photos.name} has any of the tagger's classes: {listed(classes)}"
        )
    if unseen := [name for name in photos.classes if name not in names]:
        warnings.warn(f"the tagger does not know these classes: {listed(unseen)}", stacklevel=3)
    if absent := [own for own, name in zip(classes, names, strict=True) if name is None]:
        message = f"the labels say nothing of these classes, so they are left out: {listed(absent)}"
        warnings.warn(message, stacklevel=3)
    aligned = copy(photos)
    aligned.classes = list(classes)
    aligned.labels, aligned.known = np.zeros((2, len(photos), len(classes)), bool)
    aligned.labels[:, shared], aligned.known[:, shared] = (
        photos.labels[:, columns],
        photos.known[:, columns],
    )
    return labelled(aligned)
