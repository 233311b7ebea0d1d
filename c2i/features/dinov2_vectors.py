"""One DINOv2 vector per image."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted

from c2i.features.base import Images, descriptors_of
from c2i.features.dinov2 import DINOv2
from c2i.features.image_vectors import Components
from c2i.features.network import NetworkExtractor
from c2i.runtime.cache import Arrays
from c2i_core.arrays import check_count
from c2i_core.fitting import all_or_nothing


class DINOv2Vectors(TransformerMixin, BaseEstimator):
    """Extracts one vector per image: the class token and the mean patch token, at length 1.

    Args:
        patches: a configured `DINOv2`, or a `Backbone`. None takes the defaults of `DINOv2`.
        n_components: the dimensions that PCA keeps, at most one for each training image. They
            are whitened halfway. None keeps the vectors as they are.
    """

    def __init__(
        self, *, patches: NetworkExtractor | None = None, n_components: int | None = 256
    ) -> None:
        self.patches = patches
        self.n_components = n_components

    def fit(self, images: Images, y: object = None) -> Self:
        """Learn the reduction from these images."""
        self.fit_transform(images)
        return self

    @all_or_nothing
    def fit_transform(self, images: Images, y: object = None) -> np.ndarray:
        """Fit, and return these images' vectors."""
        if self.n_components is not None:
            check_count(self.n_components, "n_components")
        self.patches_ = DINOv2() if self.patches is None else clone(self.patches)
        vectors = self._vectors(images)
        if len(vectors) < 2:
            raise ValueError("DINOv2Vectors needs at least two training images")
        self.projection_: Components | None = None
        self.n_features_out_ = vectors.shape[1]
        if self.n_components is not None:
            self.projection_ = Components.of(vectors, self.n_components)
            self.n_features_out_ = len(self.projection_.axes)
        return self._project(vectors)

    def transform(self, images: Images) -> np.ndarray:
        """Return images × d."""
        check_is_fitted(self)
        vectors = self._vectors(images)
        return self._project(vectors) if len(vectors) else np.empty((0, self.n_features_out_))

    def _vectors(self, images: Images) -> np.ndarray:
        return np.array(list(map(_vector, self.patches_.entries(images))))

    def _project(self, vectors: np.ndarray) -> np.ndarray:
        if self.projection_ is None:
            return normalize(vectors)
        return self.projection_.half_whitened(vectors)


def _vector(entry: Arrays) -> np.ndarray:
    sizes = np.bincount(entry["cells"].ravel()) if "cells" in entry else None
    mean = np.average(descriptors_of(entry).astype(float), axis=0, weights=sizes)
    return np.r_[entry.get("class_token", []), mean]
