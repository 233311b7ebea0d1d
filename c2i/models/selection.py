"""The base of the models that keep some of each class's patches, and match only those."""

import numpy as np

from c2i.models.kept_patches import ClassPatches
from c2i.models.patch_model import PatchModel
from c2i.runtime.cache import Arrays
from c2i.runtime.parallel import parallel_map
from c2i_core.distance.stack import Stack


class SelectionModel(PatchModel):
    kept_: list[ClassPatches]

    def class_patches(self, label: int) -> ClassPatches:
        return self.kept_[label]

    def _scores(self, bags: list[np.ndarray]) -> np.ndarray:
        n_classes = len(self.classes_)
        if not self.n_kept_.any():
            return np.zeros((len(bags), n_classes))
        kept = ClassPatches.joined([self.class_patches(label) for label in range(n_classes)])
        labels = np.repeat(np.arange(n_classes), self.n_kept_)
        first, rows = kept.distinct()  # A patch that several classes keep is matched once.
        stack = Stack([self._project(kept.descriptors[first])])

        def score(bag: np.ndarray) -> np.ndarray:
            distances = stack.distances_to(self._project(bag))[rows]
            return np.bincount(labels, self._terms(kept, distances), n_classes)

        return np.array(parallel_map(score, bags, "Matching"))

    def _terms(self, kept: ClassPatches, distances: np.ndarray) -> np.ndarray:
        """What each kept patch adds to its class's score."""
        return -kept.weights * distances

    def _project(self, patches: np.ndarray) -> np.ndarray:
        """Descriptors in the space in which they are matched."""
        return patches

    def _stored(self) -> Arrays:
        kept = ClassPatches.joined(self.kept_)
        first, rows = kept.distinct()
        patches = {
            name: getattr(kept, name)[first] for name in ("descriptors", "images", "patches")
        }
        uses = {"rows": rows, "weights": kept.weights, "typical": kept.typical}
        return super()._stored() | patches | uses

    def _restore(self, arrays: Arrays) -> None:
        super()._restore(arrays)
        descriptors, images, patches = (
            arrays[name][arrays["rows"]] for name in ("descriptors", "images", "patches")
        )
        kept = ClassPatches(descriptors, images, patches, arrays["weights"], arrays["typical"])
        parts = np.split(np.arange(len(images)), self.n_kept_.cumsum()[:-1])
        self.kept_ = [kept[part] for part in parts]
