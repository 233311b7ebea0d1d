"""A bag of visual words under histogram-intersection SVMs."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.cluster import KMeans

from c2i.models.base import Bags, Grid, Groups, Known, Model, fit_method, scores_bags, tune
from c2i.models.intersection_svm import RELATIVE_CS, fit_svms
from c2i.models.training import Training
from c2i.runtime.parallel import parallel_map
from c2i_core.arrays import check_count
from c2i_core.distance import nearest_patches
from c2i_core.threads import single_threaded_openmp

_SAMPLE_PER_WORD = 100
_ITERATIONS = 20

_PATCHES_AT_ONCE = 8192
_FAR = 100  # From the origin, in units of the patches' own extent.


class BagOfWords(Model):
    """Counts each image's patches by their nearest word, and learns an SVM per class.

    The vocabulary sees no labels, so the inner folds share it. More than 5000 images are split
    into parts, whose SVMs are averaged.

    Args:
        n_words: the size of the vocabulary.
        relative_C: the SVMs' C, times the kernel's variance. None chooses it on the inner folds.
        patches_per_image: draw the vocabulary from this many patches of each training image.
        random_state: the seed of the samples, the clustering and the folds.
    """

    grid = Grid("relative_C", RELATIVE_CS)

    def __init__(
        self,
        *,
        n_words: int = 1000,
        relative_C: float | None = None,
        patches_per_image: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.n_words = n_words
        self.relative_C = relative_C
        self.patches_per_image = patches_per_image
        self.random_state = random_state

    @fit_method
    def fit(self, X: Bags, y: ArrayLike, *, groups: Groups = None, known: Known = None) -> Self:
        """Learn from bags `X` and boolean labels `y`, images × classes."""
        check_count(self.n_words, "n_words")
        training = Training.of(X, y, groups, known, self.patches_per_image, self.random_state)
        seed, labels, known = self.random_state, training.labels, training.known
        sample = sample_patches(training.pool.bags, _SAMPLE_PER_WORD * self.n_words, seed)
        self.words_ = cluster(sample, self.n_words, _ITERATIONS, seed)
        histograms = self._histograms(training.bags)

        def fold_scores(train: np.ndarray, held_out: np.ndarray) -> list[np.ndarray]:
            fitted = fit_svms(histograms[train], labels[train], known[train], self.grid.values)
            return [svms.scores(histograms[held_out]) for svms in fitted]

        relative_C, self.best_params_ = tune(self, labels, known, training.groups, fold_scores)
        (self.svms_,) = fit_svms(histograms, labels, known, [relative_C])
        self._finish_fit(y, training.dimensions, self.svms_.learned)
        return self

    @scores_bags
    def decision_function(self, X: list[np.ndarray]) -> np.ndarray:
        """Return images × classes: the SVMs' scores."""
        return self.svms_.scores(self._histograms(X))

    def _histograms(self, bags: list[np.ndarray]) -> np.ndarray:
        def shares(bag: np.ndarray) -> np.ndarray:
            counts = np.bincount(nearest_words(bag, self.words_), minlength=len(self.words_))
            return (counts / len(bag)).astype(np.float32)

        return np.array(parallel_map(shares, bags, "Words"))


# Visual words by k-means, which C2I-DVW-FS uses too.


def sample_patches(bags: Sequence[np.ndarray], count: int, seed: int) -> np.ndarray:
    """About `count` patches, as many from each bag."""
    rng, per_bag = np.random.default_rng(seed), -(-count // len(bags))
    return np.vstack([bag[rng.permutation(len(bag))[:per_bag]] for bag in bags])


def cluster(patches: np.ndarray, n_words: int, iterations: int, seed: int) -> np.ndarray:
    """Words × d. With too few different patches, each is a word."""
    patches = patches.astype(np.result_type(patches, np.float32), copy=False)
    if np.abs(patches).max() > _FAR * np.ptp(patches, axis=0).max():
        patches = patches.astype(float)  # Or the words would be rounded to the patches' own grid.
    if len(distinct := np.unique(patches, axis=0)) <= n_words:
        return distinct
    start = np.random.default_rng(seed).choice(distinct, n_words, replace=False)
    means = KMeans(n_words, init=start, n_init=1, max_iter=iterations, random_state=seed)
    with single_threaded_openmp():
        return means.fit(patches).cluster_centers_


def nearest_words(patches: np.ndarray, words: np.ndarray) -> np.ndarray:
    parts = np.array_split(patches, -(-len(patches) // _PATCHES_AT_ONCE))
    return np.concatenate(parallel_map(lambda part: nearest_patches(part, words)[0], parts))
