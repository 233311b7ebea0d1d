"""A tagger on photos that it has not seen."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from c2i.datasets import Collection
from c2i.tagger import Tagger
from c2i_core.scoring import average_precision


@dataclass(frozen=True)
class HeldOut:
    tagger: Tagger
    photos: Collection

    @cached_property
    def scores(self) -> np.ndarray:
        return self.tagger.scores(self.photos).to_numpy()

    @cached_property
    def tags(self) -> np.ndarray:
        """Boolean, photos × classes. A tag whose truth is unknown is left out."""
        thresholds = self.tagger.quality()["threshold"].to_numpy()
        return (self.tagger._calibrated(self.scores) >= thresholds) & self.photos.known

    @cached_property
    def per_class(self) -> pd.DataFrame:
        """AP, and the tags' precision and recall. NaN where there is nothing to measure."""
        labels, known = self.photos.labels, self.photos.known
        counts = pd.DataFrame(
            {"true": labels.sum(0), "given": self.tags.sum(0), "right": (self.tags & labels).sum(0)}
        )
        ranked = (known & ~labels).any(axis=0)
        columns = {
            "AP": np.where(ranked, average_precision(labels, self.scores, known=known), np.nan),
            "precision": counts["right"] / counts["given"],
            "recall": counts["right"] / counts["true"],
        }
        return pd.DataFrame(columns).set_axis(pd.Index(self.photos.classes, name="class"))

    @property
    def tag_counts(self) -> tuple[int, int, int]:
        """Over all classes: the right tags, the tags given, and the true labels."""
        labels = self.photos.labels
        return int((self.tags & labels).sum()), int(self.tags.sum()), int(labels.sum())

    @cached_property
    def errors(self) -> pd.DataFrame:
        """The disagreements with the labels, the surest first, as `doubtful_labels` lists them."""
        scores = np.where(self.photos.known, self.tagger.model_._comparable(self.scores), np.nan)
        judged = replace(self.tagger._validation(), scores=scores, labels=self.photos.labels)
        return judged.doubts(self.photos.paths)

    def typical_photo(self, column: int) -> int:
        """Of the photos with a class, the one with the middle score."""
        members = np.flatnonzero(self.photos.labels[:, column])
        return int(members[np.argsort(self.scores[members, column])[(len(members) - 1) // 2]])
