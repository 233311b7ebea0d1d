"""The base of the models that keep some of each class's patches, and match only those."""

import numpy as np

from c2i_core.distance import Stack
from c2i_core.models.patch_model import PatchModel
from c2i_core.models.training import ClassPatches
from c2i_core.store.progress import parallel


class SelectionModel(PatchModel):
    kept_: list[ClassPatches]

    def class_patches(self, label: int) -> ClassPatches:
        return self.kept_[label]

    def _scores(self, bags: list[np.ndarray]) -> np.ndarray:
        classes = [self.class_patches(label) for label in self.classes_.tolist()]
        weights = np.concatenate([kept.weights for kept in classes])
        if len(weights) == 0:
            return np.zeros((len(bags), len(classes)))
        labels = np.repeat(self.classes_, self.n_kept_)
        # A patch that several classes keep is matched once.
        origins = np.concatenate([kept.images << 32 | kept.patches for kept in classes])
        _, first, repeated = np.unique(origins, return_index=True, return_inverse=True)
        stack = Stack([np.concatenate([kept.descriptors for kept in classes])[first]])

        def score(bag: np.ndarray) -> np.ndarray:
            return -np.bincount(labels, weights * stack.distances_to(bag)[repeated], len(classes))

        return np.array(parallel(score, bags, "Matching"))
