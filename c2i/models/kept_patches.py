"""Kept patches."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class ClassPatches:
    """The training patches that stand for one class. Each field has an entry per patch."""

    descriptors: np.ndarray
    images: np.ndarray  # The training image that it comes from.
    patches: np.ndarray  # Its index in that image's bag.
    weights: np.ndarray
    # The paper's models: a match at this distance contributes 0, and the bias makes up for it.
    # Evidence: σ, the distance at which a match counts 1/e of a perfect one.
    typical: np.ndarray

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(
            *(np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0]))
        )

    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each different patch first stands, and which of those each entry is."""
        origins = self.images << 32 | self.patches
        return np.unique(origins, return_index=True, return_inverse=True)[1:]

    def __getitem__(self, chosen: np.ndarray) -> "ClassPatches":
        return ClassPatches(*(values[chosen] for values in vars(self).values()))
