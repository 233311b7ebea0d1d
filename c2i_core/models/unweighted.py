"""The base of I2C and C2I, which keep every candidate patch and learn nothing."""

from dataclasses import replace

import numpy as np

from c2i_core.models.patch_model import ClassPatches, Matching, PatchModel, Pool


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

    def _learn(
        self, pool: Pool, bags: list[np.ndarray], known: np.ndarray, groups: np.ndarray
    ) -> np.ndarray:
        if self.relative and np.count_nonzero(pool.sizes) < 2:
            raise ValueError("relative=True compares classes, so it needs at least two with images")
        self.pool_ = pool
        return pool.sizes

    def _labelled_pool(self) -> tuple[list[np.ndarray], np.ndarray]:
        """The bags of candidates that belong to some class, and their labels."""
        used = np.flatnonzero(self.pool_.labels.any(axis=1))
        return [self.pool_.bags[i] for i in used], self.pool_.labels[used]

    def _against_other_classes(self, mean_distances: np.ndarray) -> np.ndarray:
        """Take out what an image's distances to all classes share, such as being blurred."""
        learned = self.n_kept_ > 0
        return (mean_distances[:, learned].mean(axis=1, keepdims=True) - mean_distances) * learned
