"""Saturating evidence for and against each class, from a capped pool of candidate patches."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from c2i_core.arrays import check_count, check_number
from c2i_core.distance import Stack, nearest_patches
from c2i_core.models.candidates import Candidates
from c2i_core.models.evidence_problem import EvidenceProblem, Weighted, similarity
from c2i_core.models.patch_model import Matching
from c2i_core.models.selection import SelectionModel
from c2i_core.models.training import ClassPatches, Training
from c2i_core.store.cache import Arrays
from c2i_core.store.memory import require_memory
from c2i_core.store.progress import parallel, progress
from c2i_core.threads import workers

_PROJECTION_SAMPLE = 20_000
_LEAST_COMPONENTS = 16  # In plain images, a few colours alone hold most of the variance.
_TABLE_ENTRIES = 2**28  # Distances held at once: 1 GB. Classes beyond that take another pass.
_COPIES_IN_SOLVING = 6  # Of one class's table.
_FOLD_TOL = 0.05  # Close enough for held-out scores, and faster.


class Evidence(SelectionModel):
    """Keeps patches whose presence speaks for a class, and patches whose presence speaks against.

    A class's score is its bias plus, for each kept patch, weight · exp(−d/σ), where d is the
    squared distance to the image's nearest patch and σ is that patch's own scale.

    Args:
        l1: the weight of the L1 term. More keeps fewer patches.
        l2: the weight of the L2 term. More spreads the weight over more patches.
        n_candidates: the most candidates per class on each side, whatever the number of images.
        variance: patches are matched in the principal components that hold this share of it.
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
        variance: float = 0.85,
        tol: float = 0.02,
        random_state: int = 0,
    ) -> None:
        self.l1 = l1
        self.l2 = l2
        self.n_candidates = n_candidates
        self.variance = variance
        self.tol = tol
        self.random_state = random_state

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
        return (patches - self.origin_).astype(np.float32) @ self.axes_

    def _fit_and_validate(self, training: Training) -> np.ndarray:
        """The folds read the same table of distances as the final fit."""
        scores = np.full(training.labels.shape, np.nan)
        self._fit(replace(training, out_of_fold=scores))
        return scores

    def _comparable(self, scores: np.ndarray) -> np.ndarray:
        return scores  # The margin sets their scale, and the training images' mean is 0.

    def _learn(self, training: Training) -> np.ndarray:
        check_count(self.n_candidates, "n_candidates")
        check_number(self.variance, "variance", above_zero=True)
        if self.variance > 1:
            raise ValueError(f"variance is a share, so at most 1, not {self.variance!r}")
        check_number(self.l1, "l1")
        check_number(self.l2, "l2")
        originals = training.originals
        distinct = np.unique(originals)
        candidates = Candidates(training, distinct)
        everywhere = np.ones(len(originals), bool)
        self._fit_projection(
            candidates.descriptors(candidates.draw(None, everywhere, _PROJECTION_SAMPLE))
        )
        pools = [
            np.concatenate(
                [candidates.draw(label, side, self.n_candidates) for side in (has, known & ~has)]
            )
            for label, (has, known) in enumerate(
                zip(training.labels.T, training.known.T, strict=True)
            )
        ]
        _require_memory(pools, len(distinct))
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

    def _fit_projection(self, sample: np.ndarray) -> None:
        """PCA sees no labels, so the folds share it."""
        self.origin_ = sample.mean(axis=0, dtype=float).astype(np.result_type(sample, np.float32))
        centred = (sample - self.origin_).astype(float)
        values, axes = np.linalg.eigh(centred.T @ centred)
        totals = values[::-1].clip(0).cumsum()
        count = max(np.searchsorted(totals, self.variance * totals[-1]) + 1, _LEAST_COMPONENTS)
        self.axes_ = np.ascontiguousarray(axes[:, ::-1][:, :count], np.float32)

    def _learn_classes(
        self,
        training: Training,
        candidates: Candidates,
        images: np.ndarray,
        union: np.ndarray,
        pools: dict[int, np.ndarray],
    ) -> list[tuple[ClassPatches, float]]:
        """Each class's kept patches and intercept, from one table of `images` × `union`."""
        table = self._distances(candidates, union, [training.bags[i] for i in images])
        folds = [] if training.out_of_fold is None else training.folds

        def learn(label: int) -> tuple[ClassPatches, float]:
            patches, rows = pools[label], training.known[images, label]
            sources, places = candidates.locate(patches)
            problem = EvidenceProblem(
                table.take(np.searchsorted(union, patches), axis=1)[rows],
                training.labels[images[rows], label],
                training.groups[images[rows]],
                training.groups[sources],
                training.labels[sources, label],
            )
            for _, held_out in folds:
                rest, columns = problem.without(training.groups[held_out])
                found = self._solve(rest, max(self.tol, _FOLD_TOL))
                if len(found.columns) and training.out_of_fold is not None:
                    tested = np.isin(images[rows], held_out)
                    scores = found.scores(problem.distances[tested].take(columns, axis=1))
                    training.out_of_fold[images[rows][tested], label] = scores
            found = self._solve(problem, self.tol)
            k = found.columns
            descriptors = candidates.descriptors(patches[k])
            kept = ClassPatches(descriptors, sources[k], places[k], found.weights, found.scales)
            return kept, found.intercept

        return parallel(learn, list(pools), "Weights")

    def _distances(
        self, candidates: Candidates, patches: np.ndarray, bags: list[np.ndarray]
    ) -> np.ndarray:
        """Bags × patches."""
        table = np.empty((len(bags), len(patches)), np.float32)
        if len(patches):
            stack = Stack([self._project(candidates.descriptors(patches))])

            def fill(row: int) -> None:
                table[row] = stack.distances_to(self._project(bags[row]))

            parallel(fill, range(len(bags)), "Matching")
        return table

    def _solve(self, problem: EvidenceProblem, tol: float) -> Weighted:
        return problem.solve(l1=self.l1, l2=self.l2, tol=tol)

    def _stored(self) -> Arrays:
        own = {"intercepts": self.intercepts_, "origin": self.origin_, "axes": self.axes_}
        return super()._stored() | own

    def _restore(self, arrays: Arrays) -> None:
        super()._restore(arrays)
        self.intercepts_, self.origin_, self.axes_ = (
            arrays[name] for name in ("intercepts", "origin", "axes")
        )


def _require_memory(pools: list[np.ndarray], n_images: int) -> None:
    one_class = n_images * max(map(len, pools))
    table = min(n_images * len(np.unique(np.concatenate(pools))), max(_TABLE_ENTRIES, one_class))
    require_memory(
        4 * (table + _COPIES_IN_SOLVING * one_class * min(workers(), len(pools))),
        f"Learning from {n_images:,} images",
        "Use fewer, or Evidence with a lower n_candidates.",
    )


def _batches(pools: list[np.ndarray], n_images: int) -> Iterator[tuple[list[int], np.ndarray]]:
    """Runs of classes whose candidates fit in one table, and the union of those candidates."""
    labels: list[int] = []
    taken = np.zeros(max(pool.max(initial=0) for pool in pools) + 1, bool)
    for label, pool in enumerate(progress(pools, "Classes")):
        with_pool = np.count_nonzero(taken) + np.count_nonzero(~taken[pool])
        if labels and with_pool * n_images > _TABLE_ENTRIES:
            yield labels, np.flatnonzero(taken)
            labels, taken[:] = [], False
        labels.append(label)
        taken[pool] = True
    yield labels, np.flatnonzero(taken)
