"""What a tagger needs of a model in order to show the patches behind its scores."""

from typing import Any, Protocol

import numpy as np

from c2i.models.parts.kept_patches import ClassPatches, Matching


class PatchModel(Protocol):
    """An estimator on bags whose score is a bias plus a term for each match of two patches."""

    def class_patches(self, label: int) -> ClassPatches:
        """Return the training patches that stand for the class in this column."""

    def match(self, bag: np.ndarray, label: int) -> Matching:
        """Take a bag's score for the class in this column apart into matches."""

    def __getattr__(self, name: str) -> Any:
        """The rest is as for any `Model`, with `n_kept_` patches for each class."""
