"""The base of I2C and C2I, which keep every candidate patch and learn nothing."""

from dataclasses import replace

import numpy as np

from c2i.models.bag_model import require_two_classes
from c2i.models.kept_patches import ClassPatches
from c2i.models.patch_model import Matching, PatchModel
from c2i.models.training import Pool, Training
from c2i.runtime.cache import Arrays


class UnweightedModel(PatchModel):
    def __init__(
        self, *, relative: bool = False, patches_per_image: int | None = None, random_state: int = 0
    ) -> None:
        self.relative = relative
        self.patches_per_image = patches_per_image
        self.random_state = random_state

    def class_patches(self, label: int) -> ClassPatches:
        return self.pool_.of_class(label)

    def match(self, bag: np.ndarray, label: int) -> Matching:
        matching = self._match(bag, label)
        if not self.relative or len(matching.distances) == 0:
            return matching
        contributions = -matching.distances.astype(float) / len(matching.distances)
        bias = self.decision_function([bag])[0, label] - contributions.sum()
        return replace(matching, bias=float(bias), contributions=contributions)

    def _match(self, bag: np.ndarray, label: int) -> Matching:
        return super().match(bag, label)

    def _learn(self, training: Training) -> np.ndarray:
        self.pool_ = training.pool
        if self.relative:
            require_two_classes(self.pool_, "relative=True")
        return self._count_patches(self.pool_.sizes, self.pool_)

    def _least_classes(self) -> int:
        return 2 if self.relative else 1

    def _comparable(self, scores: np.ndarray) -> np.ndarray:
        is_sum = self.searches_from_class and not self.relative
        return scores / np.maximum(self.n_kept_, 1) if is_sum else scores

    def _stored(self) -> Arrays:
        return super()._stored() | {
            "descriptors": np.concatenate(self.pool_.bags),
            "patches": np.concatenate(self.pool_.indices),
            "sizes": np.array([len(bag) for bag in self.pool_.bags]),
            "labels": self.pool_.labels,
        }

    def _restore(self, arrays: Arrays) -> None:
        super()._restore(arrays)
        ends = arrays["sizes"].cumsum()[:-1]
        bags, indices = (np.split(arrays[name], ends) for name in ("descriptors", "patches"))
        self.pool_ = Pool(bags, indices, arrays["labels"])
