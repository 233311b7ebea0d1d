"""All that fitting gives a tagger, and that its file holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from c2i.datasets.collection import Collection
from c2i.features.patches import PatchExtractor
from c2i.models.patch_model import PatchModel
from c2i.models.training import Training
from c2i.tagger.calibration import calibrate, probabilities
from c2i.tagger.sources import Source
from c2i.tagger.striking import Strike


@dataclass(frozen=True)
class Validation:
    classes: pd.DataFrame  # From `calibrate`.
    scores: np.ndarray  # Out of fold, training photos × classes. NaN where there is none.
    labels: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, photos: Collection, training: Training) -> Self:
        counted = photos.known & np.c_[training.originals == np.arange(len(photos))]
        table = calibrate(scores, photos.labels, counted, training.groups, photos.classes)
        return cls(table, np.where(photos.known, scores, np.nan), photos.labels)

    def doubts(self, paths: Sequence[Path]) -> pd.DataFrame:
        likely = probabilities(self.classes, self.scores)
        thresholds = self.classes["threshold"].to_numpy()
        photos, classes = np.nonzero(
            np.where(self.labels, likely < thresholds, likely >= thresholds)
        )
        given, likely = self.labels[photos, classes], likely[photos, classes]
        table = pd.DataFrame(
            {
                "path": [str(paths[i]) for i in photos.tolist()],
                "class": self.classes.index[classes],
                "doubt": np.where(given, "wrong", "missing"),
                "probability": likely,
            }
        )
        return table.iloc[np.argsort(-np.abs(given - likely), kind="stable")].reset_index(drop=True)


@dataclass(frozen=True)
class Learned:
    features: PatchExtractor
    network: str | None  # A fingerprint of the features' weights, if they have any.
    model: PatchModel
    classes: list[str]
    sources: list[Source]  # One for each training photo.
    validation: Validation | None
    strikes: list[Strike]
