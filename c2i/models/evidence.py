"""Saturating evidence for and against each class, from a capped pool of candidate patches."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from c2i.models.candidates import Candidates
from c2i.models.evidence_class import ClassLearner, ClassTask
from c2i.models.evidence_problem import similarity
from c2i.models.kept_patches import ClassPatches
from c2i.models.patch_model import Matching
from c2i.models.projection import fit_projection
from c2i.models.selection import SelectionModel
from c2i.models.training import Training
from c2i.runtime.block_table import Block, BlockTable, Shelf, shelf_for
from c2i.runtime.cache import Arrays
from c2i.runtime.cluster import PHOTOS_PER_TASK
from c2i.runtime.parallel import in_batches, parallel_map
from c2i.runtime.progress import progress
from c2i_core.arrays import check_count, check_number, slices
from c2i_core.distance import nearest_patches
from c2i_core.distance.stack import Stack
from c2i_core.threads import single_threaded_blas

_PROJECTION_SAMPLE = 20_000
# Classes whose candidates exceed both bounds take another pass over the images.
_TABLE_ENTRIES, _TABLE_PATCHES = 2**28, 2**17
_BLOCKS, _MOST_BAGS_PER_BLOCK = 200, 512  # Few blocks are read faster, but each must fit in memory.


class Evidence(SelectionModel):
    """Keeps patches whose presence speaks for a class, and patches whose presence speaks against.

    A class's score is its bias plus, for each kept patch, weight · exp(−d/σ), where d is the
    squared distance to the image's nearest patch and σ is that patch's own scale.

    Args:
        l1: the weight of the L1 term. More keeps fewer patches.
        l2: the weight of the L2 term. More spreads the weight over more patches.
        n_candidates: the most candidates per class on each side, whatever the number of images.
        variance: patches are matched in the principal components that hold this share of it.
            None means 0.85, or all components if fewer would not carry over to new images.
        tol: the solver's tolerance.
        random_state: the seed of the candidates.
    """

    patches_per_image = None

    def __init__(
        self,
        *,
        l1: float = 0.01,
        l2: float = 1.5,
        n_candidates: int = 3000,
        variance: float | None = None,
        tol: float = 0.02,
        random_state: int = 0,
    ) -> None:
        self.l1 = l1
        self.l2 = l2
        self.n_candidates = n_candidates
        self.variance = variance
        self.tol = tol
        self.random_state = random_state

    @single_threaded_blas
    def match(self, bag: np.ndarray, label: int) -> Matching:
        kept = self.kept_[label]
        if len(kept.weights) == 0:
            return super().match(bag, label)
        nearest, distances = nearest_patches(self._project(kept.descriptors), self._project(bag))
        bias, contributions = float(self.intercepts_[label]), self._terms(kept, distances)
        return Matching(bias, np.arange(len(nearest)), nearest, distances, contributions)

    def _scores(self, bags: list[np.ndarray]) -> np.ndarray:
        return super()._scores(bags) + self.intercepts_

    def _terms(self, kept: ClassPatches, distances: np.ndarray) -> np.ndarray:
        return kept.weights * similarity(distances, kept.typical)

    def _project(self, patches: np.ndarray) -> np.ndarray:
        return _projected(patches, self.origin_, self.axes_)

    def _fit_and_validate(self, training: Training) -> np.ndarray:
        """By default the projection has no preference for the training images, so the folds can
        share it and its table of distances. With a given `variance`, each fold fits its own."""
        if self.variance is not None:
            return super()._fit_and_validate(training)
        scores = np.full(training.labels.shape, np.nan)
        self._fit(replace(training, out_of_fold=scores))
        return scores

    def _comparable(self, scores: np.ndarray) -> np.ndarray:
        return scores  # The margin sets their scale, and the training images' mean is 0.

    def _learn(self, training: Training) -> np.ndarray:
        check_count(self.n_candidates, "n_candidates")
        if self.variance is not None:
            check_number(self.variance, "variance", above_zero=True)
            if self.variance > 1:
                raise ValueError(f"variance is a share, so at most 1, not {self.variance!r}")
        check_number(self.l1, "l1")
        check_number(self.l2, "l2")
        originals = training.originals
        distinct = np.unique(originals)
        candidates = Candidates(training, distinct)
        everywhere = np.ones(len(originals), bool)
        sample = candidates.draw(None, everywhere, _PROJECTION_SAMPLE)
        self.origin_, self.axes_ = fit_projection(
            candidates.descriptors(sample),
            training.groups[candidates.locate(sample)[0]],
            self.variance,
        )
        pools = [
            np.concatenate(
                [candidates.draw(label, side, self.n_candidates) for side in (has, known & ~has)]
            )
            for label, (has, known) in enumerate(
                zip(training.labels.T, training.known.T, strict=True)
            )
        ]
        results = []
        for labels, union in _batches(pools, len(distinct)):
            results += self._learn_classes(
                training, candidates, distinct, union, {label: pools[label] for label in labels}
            )
        if training.out_of_fold is not None:
            training.out_of_fold[:] = training.out_of_fold[originals]
        self.kept_ = [kept for kept, _ in results]
        self.intercepts_ = np.array([intercept for _, intercept in results])
        self.n_kept_ = np.array([len(kept.weights) for kept in self.kept_])
        self.n_candidates_ = np.array([len(pool) for pool in pools])
        return self.n_kept_ > 0

    def _learn_classes(
        self,
        training: Training,
        candidates: Candidates,
        images: np.ndarray,
        union: np.ndarray,
        pools: dict[int, np.ndarray],
    ) -> list[tuple[ClassPatches, float]]:
        """Each class's kept patches and intercept, from one table of `union` × `images`."""
        folds = [] if training.out_of_fold is None else training.folds
        held_out = [np.unique(training.groups[part]) for _, part in folds]
        groups, tasks = training.groups[images], []
        for label, patches in pools.items():
            sources, _ = candidates.locate(patches)
            rows = np.searchsorted(union, patches)
            labels, known = training.labels[:, label], training.known[images, label]
            tasks.append(
                ClassTask(rows, training.groups[sources], labels[sources], labels[images], known)
            )
        with shelf_for(len(union) * len(images), f"Learning from {len(images):,} images") as shelf:
            table = self._distances(candidates, union, [training.bags[i] for i in images], shelf)
            learner = ClassLearner(table, groups, held_out, self.l1, self.l2, self.tol)
            learned = parallel_map(learner.learn, tasks, "Weights", cluster=True)

        results = []
        for (label, pool), (found, scores) in zip(pools.items(), learned, strict=True):
            if training.out_of_fold is not None:
                training.out_of_fold[images, label] = scores
            patches = pool[found.patches]
            kept = ClassPatches(
                candidates.descriptors(patches),
                *candidates.locate(patches),
                found.weights,
                found.scales,
            )
            results.append((kept, found.intercept))
        return results

    def _distances(
        self, candidates: Candidates, patches: np.ndarray, bags: list[np.ndarray], shelf: Shelf
    ) -> BlockTable:
        """Patches × bags."""
        if len(patches) == 0:
            return BlockTable([np.empty((0, len(bags)), np.float32)])
        stack = Stack([self._project(candidates.descriptors(patches))])
        project = partial(_projected, origin=self.origin_, axes=self.axes_)

        def match(batch: list[np.ndarray]) -> Block:
            rows = parallel_map(lambda bag: stack.distances_to(project(bag)), batch)
            return shelf.put(np.array(rows).T.copy())

        size = min(max(PHOTOS_PER_TASK, len(bags) // _BLOCKS), _MOST_BAGS_PER_BLOCK)
        batches = [bags[part] for part in slices(len(bags), size)]
        return BlockTable(list(progress(in_batches(match, batches), "Matching", len(batches))))

    def _stored(self) -> Arrays:
        own = {"intercepts": self.intercepts_, "origin": self.origin_, "axes": self.axes_}
        return super()._stored() | own

    def _restore(self, arrays: Arrays) -> None:
        super()._restore(arrays)
        self.intercepts_, self.origin_, self.axes_ = (
            arrays[name] for name in ("intercepts", "origin", "axes")
        )


def _projected(patches: np.ndarray, origin: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return (patches - origin).astype(np.float32) @ axes


def _batches(pools: list[np.ndarray], n_images: int) -> Iterator[tuple[list[int], np.ndarray]]:
    """Runs of classes whose candidates fit in one table, and the union of those candidates."""
    labels: list[int] = []
    taken = np.zeros(max(pool.max(initial=0) for pool in pools) + 1, bool)
    for label, pool in enumerate(progress(pools, "Classes")):
        with_pool = np.count_nonzero(taken) + np.count_nonzero(~taken[pool])
        if labels and with_pool > max(_TABLE_ENTRIES // n_images, _TABLE_PATCHES):
            yield labels, np.flatnonzero(taken)
            labels, taken[:] = [], False
        labels.append(label)
        taken[pool] = True
    yield labels, np.flatnonzero(taken)
