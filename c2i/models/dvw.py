"""Class-to-image distance over the patches of discriminative visual words."""

from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from c2i.models.bag_of_words import cluster, nearest_words, sample_patches
from c2i.models.base import Bags, Grid, Groups, Known, fit_method, tune
from c2i.models.kept_patches import KeptPatches, KeptPatchesModel
from c2i.models.training import Training
from c2i.runtime.parallel import parallel_map
from c2i.runtime.tables import distance_table
from c2i_core.arrays import check_count

_SAMPLE_PER_WORD = 10
_OTHERS_PER_WORD = 30
_ITERATIONS = 5


class C2IDVWFS(KeptPatchesModel):
    """Clusters each class's patches, and keeps those of the words that other images lack most.

    A word's merit is its count among the class's patches, over one more than its count in a
    sample of the other images' patches. Every kept patch has weight 1.

    Args:
        n_words: words per class.
        n_selected: how many of them to keep; the paper keeps 64. None chooses on the inner folds.
        patches_per_image: use a seeded sample of each training image's patches, not all.
        random_state: the seed of the samples, the clustering and the folds.
    """

    grid = Grid("n_selected", (64, 256, 16, 512))

    def __init__(
        self,
        *,
        n_words: int = 1000,
        n_selected: int | None = None,
        patches_per_image: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.n_words = n_words
        self.n_selected = n_selected
        self.patches_per_image = patches_per_image
        self.random_state = random_state

    @fit_method
    def fit(self, X: Bags, y: ArrayLike, *, groups: Groups = None, known: Known = None) -> Self:
        """Learn from bags `X` and boolean labels `y`, images × classes."""
        check_count(self.n_words, "n_words")
        if self.n_selected is not None:
            check_count(self.n_selected, "n_selected")
        training = Training.of(X, y, groups, known, self.patches_per_image, self.random_state)
        count, self.best_params_ = tune(
            self,
            training.labels,
            training.known,
            training.groups,
            partial(self._fold_scores, training),
        )
        ranks = self._ranks(training, np.arange(len(training.bags)))
        self.kept_ = KeptPatches.weighted_c2i(
            [training.pool.of_class(label)[rank < count] for label, rank in enumerate(ranks)]
        )
        self.n_kept_, self.n_candidates_ = self.kept_.counts, training.pool.sizes
        self._finish_fit(y, training.dimensions, self.n_kept_ > 0)
        return self

    def _ranks(self, training: Training, images: np.ndarray) -> list[np.ndarray]:
        """For each class's candidates in these images, the rank of their word; 0 is the best."""

        def ranks(label: int) -> np.ndarray:
            relevant, known = training.labels[images, label], training.known[images, label]
            own, others = (
                [training.pool.bags[i] for i in images[part]]
                for part in (relevant, known & ~relevant)
            )
            return self._class_ranks(own, others)

        return parallel_map(ranks, range(training.labels.shape[1]), "Words")

    def _class_ranks(self, own: list[np.ndarray], others: list[np.ndarray]) -> np.ndarray:
        if not (own and others):
            return np.full(sum(map(len, own)), np.inf)
        seed = self.random_state
        sample = sample_patches(own, _SAMPLE_PER_WORD * self.n_words, seed)
        words = cluster(sample, self.n_words, _ITERATIONS, seed)
        of_own = nearest_words(np.vstack(own), words)
        of_others = nearest_words(
            sample_patches(others, _OTHERS_PER_WORD * self.n_words, seed), words
        )
        inside, outside = (np.bincount(w, minlength=len(words)) for w in (of_own, of_others))
        return np.argsort(-inside / (outside + 1), kind="stable").argsort()[of_own]

    def _fold_scores(
        self, training: Training, train: np.ndarray, held_out: np.ndarray
    ) -> list[np.ndarray]:
        """The distances come from the table, where the other methods need them too."""
        pool, ranks = training.pool.subset(train), self._ranks(training, train)
        table = distance_table(pool.bags, [training.bags[i] for i in held_out])
        labels, starts = pool.labels, pool.starts

        def from_source(i: int) -> np.ndarray:
            distances = table.from_source(i)
            kept = np.zeros(
                (len(self.grid.values), distances.shape[1], labels.shape[1]), np.float32
            )
            for label in np.flatnonzero(labels[i]):
                own = ranks[label][starts[i, label] :][: distances.shape[1]]
                kept[:, :, label] = own < np.c_[list(self.grid.values)]
            return distances @ kept

        def from_sources(sources: np.ndarray) -> np.ndarray:
            return sum(map(from_source, sources.tolist()), np.zeros(1))

        parts = np.array_split(np.arange(len(train)), 16)  # Few sums are held at once.
        return list(-sum(parallel_map(from_sources, parts), np.zeros(1)))
