"""One short vector per image, from colour, Gist and visual words, as in §4.2 of the CML paper."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from scipy import fft
from skimage.color import rgb2hsv, rgb2lab
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.cluster import MiniBatchKMeans
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted

from c2i.features.base import Images, PatchExtractor, VectorExtractor, as_images
from c2i.features.sift import DenseSIFT
from c2i.runtime.cache import Arrays, cached
from c2i.runtime.parallel import parallel_map
from c2i_core.arrays import as_bags, check_count, digest
from c2i_core.fitting import all_or_nothing
from c2i_core.threads import single_threaded_blas, single_threaded_openmp

_COLOUR_SPACES = ("RGB", "Lab", "HSV")
_COLOUR_BINS = 8
# The least and the greatest L, a and b that an sRGB pixel can have.
_LAB_LOW, _LAB_HIGH = np.array([0, -86.2, -107.9]), np.array([100, 98.3, 94.5])

_GIST_SIDE = 128
_SCALES, _ORIENTATIONS, _GRID = 4, 8, 4
_MARGIN = 16  # Mirrored pixels that keep the filters from wrapping round.
_PADDED = _GIST_SIDE + 2 * _MARGIN
_LIGHTING_CYCLES = 4  # Slower changes, in cycles per image, count as lighting.

_PATCHES_PER_WORD = 200  # The size of the sample that is clustered.
_NEAREST_WORDS = 4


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
        colour, gist = (kind(margins=self.patches_.margins) for kind in (ColourHistograms, Gist))
        colour.applies_profiles = gist.applies_profiles = self.patches_.applies_profiles
        colours = np.hsplit(colour.transform(images), len(_COLOUR_SPACES))
        histograms = map(np.sqrt, [*colours, self.words_.transform(bags)])
        return [block.astype(float) for block in (gist.transform(images), *histograms)]

    def _project(self, blocks: list[np.ndarray]) -> np.ndarray:
        # The floor keeps rounding errors small in a block that does not vary.
        scales = [max(pca.variances.mean(), 1e-8) ** 0.5 for pca in self.projections_]
        parts = zip(self.projections_, blocks, scales, strict=True)
        return np.hstack([pca(block) / scale for pca, block, scale in parts])


@dataclass(frozen=True)
class Components:
    """Principal components. Called with images × d, it gives their coordinates along the axes."""

    mean: np.ndarray
    axes: np.ndarray  # components × d
    variances: np.ndarray

    @classmethod
    def of(cls, vectors: np.ndarray, most: int) -> Self:
        # Vectors that are all the same have no shares of variance to report.
        with np.errstate(invalid="ignore"), single_threaded_blas:
            pca = PCA(min(most, *vectors.shape), svd_solver="covariance_eigh").fit(vectors)
        return cls(pca.mean_, pca.components_, pca.explained_variance_)

    @single_threaded_blas
    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return vectors @ self.axes.T - self.mean[None] @ self.axes.T

    def half_whitened(self, vectors: np.ndarray) -> np.ndarray:
        """Return the coordinates over the roots of their standard deviations, at length 1."""
        # Whitening in full would put a small set's images all equally far apart.
        scales = np.maximum(self.variances, 1e-3 * self.variances.mean() or 1) ** 0.25
        return normalize(self(vectors) / scales)


class ColourHistograms(VectorExtractor):
    """RGB, Lab and HSV histograms, end to end. Each has 8 × 8 × 8 bins and sums to 1."""

    max_side = 192

    def _describe(self, pixels: np.ndarray) -> Arrays:
        rgb = pixels.reshape(-1, 3) / np.float32(255)
        lab = (rgb2lab(rgb) - _LAB_LOW) / (_LAB_HIGH - _LAB_LOW)
        return {"vector": np.concatenate([_histogram(c) for c in (rgb, lab, rgb2hsv(rgb))])}


def _histogram(colours: np.ndarray) -> np.ndarray:
    """Return the share of the pixels in each bin. Each channel runs from 0 to 1."""
    levels = (colours * _COLOUR_BINS).astype(int).clip(0, _COLOUR_BINS - 1)
    bins = levels @ [_COLOUR_BINS**2, _COLOUR_BINS, 1]
    return (np.bincount(bins, minlength=_COLOUR_BINS**3) / len(bins)).astype(np.float32)


class Gist(VectorExtractor):
    """512 values: 4 scales, fine to coarse, × 8 orientations × a 4 × 4 grid, of the grey image."""

    max_side = 2 * _GIST_SIDE

    def _describe(self, pixels: np.ndarray) -> Arrays:
        size = _GIST_SIDE, _GIST_SIDE
        grey = Image.fromarray(pixels).convert("F").resize(size, Image.Resampling.BILINEAR)
        spectrum = fft.fft2(_even_contrast(np.pad(np.asarray(grey), _MARGIN, "symmetric")))
        inner = slice(_MARGIN, -_MARGIN)
        energy = np.abs(fft.ifft2(spectrum * _gabor_bank(), overwrite_x=True)[:, inner, inner])
        cells = energy.reshape(-1, _GRID, _GIST_SIDE // _GRID, _GRID, _GIST_SIDE // _GRID)
        return {"vector": cells.mean(axis=2).mean(axis=3).ravel()}


def _even_contrast(grey: np.ndarray) -> np.ndarray:
    """Take out the lighting, and divide by the local contrast."""
    radius, _ = _frequencies()
    low_pass = 0.5 ** ((radius * _GIST_SIDE / _LIGHTING_CYCLES) ** 2)

    def blur(values: np.ndarray) -> np.ndarray:
        return fft.ifft2(fft.fft2(values) * low_pass).real

    logarithm = np.log1p(grey)
    detail = logarithm - blur(logarithm)
    return detail / (0.2 + np.sqrt(np.abs(blur(detail**2))))


@cache
def _frequencies() -> tuple[np.ndarray, np.ndarray]:
    """Each Fourier coefficient's radius, in cycles per pixel, and angle."""
    x, y = np.meshgrid(*[fft.fftfreq(_PADDED).astype(np.float32)] * 2)
    return np.hypot(x, y), np.arctan2(y, x)


@cache
def _gabor_bank() -> np.ndarray:
    """Gaussians in radius and angle. Each covers one half-plane, so its response has no phase."""
    radius, angle = _frequencies()
    peaks = 0.3 / 1.85 ** np.arange(_SCALES)[:, None, None, None]
    directions = np.pi * np.arange(_ORIENTATIONS)[:, None, None] / _ORIENTATIONS
    turn = (angle - directions + np.pi) % (2 * np.pi) - np.pi
    bank = np.exp(-3.5 * (radius / peaks - 1) ** 2 - 2 * np.pi * turn**2)
    return bank.reshape(-1, _PADDED, _PADDED).astype(np.float32)


class SoftWords(TransformerMixin, BaseEstimator):
    """Turns each bag into a histogram that sums to 1, by the soft weighting of Jiang et al. (2007).

    A patch votes for its four most similar words, with its cosine similarity to each times
    1, 1/2, 1/4 and 1/8.
    """

    def __init__(self, *, n_words: int = 500, random_state: int = 0) -> None:
        self.n_words = n_words
        self.random_state = random_state

    def fit(self, X: Iterable[ArrayLike], y: object = None) -> Self:
        check_count(self.n_words, "n_words")
        bags, rng = as_bags(X), np.random.default_rng(self.random_state)
        per_bag = -(-self.n_words * _PATCHES_PER_WORD // len(bags))
        sample = np.vstack([bag[rng.permutation(len(bag))[:per_bag]] for bag in bags])

        def cluster() -> Arrays:
            n_words = min(self.n_words, len(sample))
            means = MiniBatchKMeans(
                n_words, init="random", n_init=1, batch_size=4096, random_state=self.random_state
            )
            with single_threaded_openmp():
                return {"words": normalize(means.fit(sample).cluster_centers_)}

        self.words_ = cached("words", digest(self.get_params(), sample), cluster)["words"]
        return self

    def transform(self, X: Iterable[ArrayLike]) -> np.ndarray:
        check_is_fitted(self)
        return np.array(parallel_map(self._histogram, as_bags(X, self.words_.shape[1]), "Words"))

    def _histogram(self, bag: np.ndarray) -> np.ndarray:
        lengths = np.linalg.norm(bag, axis=1, keepdims=True)
        similarity = (bag / np.where(lengths > 0, lengths, 1)) @ self.words_.T
        patches, histogram = np.arange(len(bag)), np.zeros(len(self.words_))
        for rank in range(_NEAREST_WORDS):
            best = similarity.argmax(axis=1)
            votes = np.maximum(similarity[patches, best], 0) / 2**rank
            histogram += np.bincount(best, votes, len(histogram))
            similarity[patches, best] = -1
        return (histogram / (histogram.sum() or 1)).astype(np.float32)
