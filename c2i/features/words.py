"""A bag of visual words."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.cluster import MiniBatchKMeans
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted

from c2i.runtime.cache import Arrays, cached
from c2i.runtime.parallel import parallel_map
from c2i_core.arrays import as_bags, check_count, digest
from c2i_core.threads import single_threaded_openmp

_PATCHES_PER_WORD = 200  # The size of the sample that is clustered.
_NEAREST_WORDS = 4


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
