"""One short vector per image, as in §4.2 of the contextual-metrics paper."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from c2i.features.base import Images, as_images
from c2i.features.colour import SPACES, ColourHistograms
from c2i.features.components import Components
from c2i.features.gist import Gist
from c2i.features.patches import PatchExtractor
from c2i.features.sift import DenseSIFT
from c2i.features.words import SoftWords
from c2i_core.arrays import check_count
from c2i_core.fitting import all_or_nothing


class ImageVectors(TransformerMixin, BaseEstimator):
    """Extracts one vector per image from its Gist, three colour histograms and 500 visual words.

    Each of these five blocks is reduced by PCA, histograms after a square root. It is then scaled
    to a mean variance of 1 per dimension, so that the five count alike.

    Args:
        patches: the extractor of the words, whose margins serve for all blocks. None is the
            paper's `DenseSIFT()`.
        n_components: dimensions per block; fewer if there are fewer training images.
        random_state: the seed of the vocabulary.
    """

    def __init__(
        self,
        *,
        patches: PatchExtractor | None = None,
        n_components: int = 10,
        random_state: int = 0,
    ) -> None:
        self.patches = patches
        self.n_components = n_components
        self.random_state = random_state

    def fit(self, images: Images, y: object = None) -> Self:
        """Learn the reduction from these images."""
        self.fit_transform(images)
        return self

    @all_or_nothing
    def fit_transform(self, images: Images, y: object = None) -> np.ndarray:
        """Fit, and return these images' vectors."""
        check_count(self.n_components, "n_components")
        images = as_images(images)
        if len(images) < 2:
            raise ValueError("ImageVectors needs at least two training images")
        self.patches_ = DenseSIFT() if self.patches is None else clone(self.patches)
        bags = self.patches_.transform(images)
        self.words_ = SoftWords(random_state=self.random_state).fit(bags)
        blocks = self._blocks(images, bags)
        self.projections_ = [Components.of(block, self.n_components) for block in blocks]
        return self._project(blocks)

    def transform(self, images: Images) -> np.ndarray:
        """Return images × (5 · n_components)."""
        check_is_fitted(self)
        images = as_images(images)
        if not images:
            return np.empty((0, sum(len(pca.axes) for pca in self.projections_)))
        return self._project(self._blocks(images, self.patches_.transform(images)))

    def _blocks(self, images: Images, bags: list[np.ndarray]) -> list[np.ndarray]:
        margins = self.patches_.margins
        colours = np.hsplit(ColourHistograms(margins=margins).transform(images), len(SPACES))
        histograms = map(np.sqrt, [*colours, self.words_.transform(bags)])
        return [
            block.astype(float) for block in (Gist(margins=margins).transform(images), *histograms)
        ]

    def _project(self, blocks: list[np.ndarray]) -> np.ndarray:
        # The floor keeps rounding errors small in a block that does not vary.
        scales = [max(pca.variances.mean(), 1e-8) ** 0.5 for pca in self.projections_]
        parts = zip(self.projections_, blocks, scales, strict=True)
        return np.hstack([pca(block) / scale for pca, block, scale in parts])
