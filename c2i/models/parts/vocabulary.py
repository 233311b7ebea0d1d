"""Visual words by k-means."""

from collections.abc import Sequence

import numpy as np
from sklearn.cluster import KMeans

from c2i.runtime.parallel import parallel_map
from c2i_core.distance import nearest_patches
from c2i_core.threads import single_threaded_openmp

_PATCHES_AT_ONCE = 8192
_FAR = 100  # From the origin, in units of the patches' own extent.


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
