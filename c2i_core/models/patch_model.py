"""The base of the models whose score can be taken apart into matches with training patches."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from c2i_core.distance import nearest_patches
from c2i_core.models.bag_model import BagModel
from c2i_core.models.training import ClassPatches


@dataclass(frozen=True)
class Matching:
    """One score taken apart: bias + contributions.sum(). The arrays have an entry per match."""

    bias: float
    class_patches: np.ndarray  # Indices into the class's ClassPatches.
    image_patches: np.ndarray
    distances: np.ndarray
    contributions: np.ndarray


class PatchModel(BagModel):
    """After fitting, `n_candidates_` and `n_kept_` count each class's patches."""

    searches_from_class: ClassVar[bool] = True

    def class_patches(self, label: int) -> ClassPatches:
        raise NotImplementedError

    def match(self, bag: np.ndarray, label: int) -> Matching:
        """Match each of the class's patches with its nearest in the bag."""
        kept = self.class_patches(label)
        if len(kept.weights) == 0:
            return Matching(0.0, kept.patches, kept.patches, kept.weights, kept.weights)
        nearest, distances = nearest_patches(kept.descriptors, bag)
        bias, gains = -float(kept.weights @ kept.typical), kept.weights * (kept.typical - distances)
        return Matching(bias, np.arange(len(nearest)), nearest, distances, gains)
