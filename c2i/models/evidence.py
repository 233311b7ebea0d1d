"""Saturating evidence for and against each class, from a capped pool of candidate patches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from c2i.models.base import Bags, Groups, Known, fit_method
from c2i.models.kept_patches import (
    ClassPatches,
    KeptPatches,
    MatchFunction,
    SaturatingModel,
    can_be_learned,
    exponential_match,
    fit_projection,
    match_scales,
    near_distances,
)
from c2i.models.training import Candidates, Masks, Training
from c2i.runtime.parallel import parallel_map
from c2i.runtime.progress import progress
from c2i.runtime.scratch import empty_table
from c2i.runtime.tables import PatchTable, patch_table
from c2i_core.arrays import check_count, check_number, slices
from c2i_core.solver import solve

_LEAST_DEVIATION = 1e-3
_FOLD_TOL = 0.05  # Close enough for held-out scores, and faster.
# Classes whose candidates exceed both bounds take another pass over the images.
_TABLE_ENTRIES, TABLE_PATCHES = 2**28, 2**17
_ENTRIES_AT_ONCE = 2**17  # The table may lie on disk, and this much stays in the processor's cache.


class Evidence(SaturatingModel):
    """Keeps patches whose presence speaks for a class, and patches whose presence speaks against.

    A class's score is its bias plus, for each kept patch, weight · exp(−d/σ), where d is the
    squared distance to the image's nearest patch and σ is that patch's own scale.

    Args:
        l1: the weight of the L1 term. More keeps fewer patches.
        l2: the weight of the L2 term. More spreads the weight over more patches.
        n_candidates: the most candidates per class on each side, whatever the number of images.
        variance: patches are matched in the principal components that hold this share of it.
            None means 0.85, or all components if fewer would not carry over to new images.
        match_function: f(d, σ) to use in place of exp(−d/σ), in fitting and in scoring. It works
            element by element on two arrays, is finite, and is larger for a closer match.
        tol: the solver's tolerance.
        random_state: the seed of the candidates.

    >>> rng = np.random.default_rng(0)
    >>> labels = np.arange(30)[:, None] % 2 == 0
    >>> bags = [rng.normal([[0, 0], [0, 0], [6 * has, 0]], 0.3) for (has,) in labels]
    >>> model = Evidence(match_function=lambda d, scale: 1 / (1 + d / scale))
    >>> model.fit(bags[:20], labels[:20]).score(bags[20:], labels[20:]) > 0.9
    True
    """

    def __init__(
        self,
        *,
        l1: float = 0.01,
        l2: float = 1.5,
        n_candidates: int = 3000,
        variance: float | None = None,
        match_function: MatchFunction | None = None,
        tol: float = 0.02,
        random_state: int = 0,
    ) -> None:
        self.l1 = l1
        self.l2 = l2
        self.n_candidates = n_candidates
        self.variance = variance
        self.match_function = match_function
        self.tol = tol
        self.random_state = random_state

    @fit_method
    def fit(
        self,
        X: Bags,
        y: ArrayLike,
        *,
        groups: Groups = None,
        known: Known = None,
        struck: Sequence[Masks] | None = None,
        validate: bool = False,
    ) -> Self:
        """Learn from bags `X` and boolean labels `y`, images × classes.

        Args:
            struck: for each image, a dict from a class's column to a mask of the patches that the
                class may not keep.
            validate: also score each image by a fold that left out its group, as
                `held_out_scores_`. The folds share the projection and the distances.
        """
        self._check_parameters()
        training = Training.of(X, y, groups, known, random_state=self.random_state)
        candidates = Candidates(training, struck)
        sample = candidates.sample()
        sample_groups = training.groups[candidates.locate(sample)[0]]
        projection = fit_projection(candidates.descriptors(sample), sample_groups, self.variance)
        tasks = [
            ClassTask.of(candidates, label, self.n_candidates)
            for label in range(training.labels.shape[1])
        ]
        match_function = checked_match_function(self.match_function)

        options = {"l1": self.l1, "l2": self.l2, "tol": self.tol}
        bags, results = [training.bags[i] for i in candidates.images], []
        for batch, patches in _batches(tasks, len(bags)):
            with patch_table(candidates.descriptors(patches), bags, projection) as table:
                learn = partial(_learn_class, table, patches, match_function, validate, options)
                results += parallel_map(learn, batch, "Weights", cluster=True)
        weights, held_out = zip(*results, strict=True)

        kept = [task.kept(candidates, found) for task, found in zip(tasks, weights, strict=True)]
        intercepts = np.array([found.intercept for found in weights])
        self._keep(KeptPatches(kept, intercepts, match_function, projection))
        self.n_candidates_ = np.array([len(task.patches) for task in tasks])
        # A copy of an image has the score of its original.
        rows = np.searchsorted(candidates.images, training.originals)
        self.held_out_scores_ = np.transpose(held_out)[rows] if validate else None
        self._finish_fit(y, training.dimensions, self.n_kept_ > 0)
        return self

    def _check_parameters(self) -> None:
        check_number(self.l1, "l1")
        check_number(self.l2, "l2")
        check_count(self.n_candidates, "n_candidates")
        if self.variance is not None:
            check_number(self.variance, "variance", above_zero=True)
            if self.variance > 1:
                raise ValueError(f"variance is a share, so at most 1, not {self.variance!r}")


def checked_match_function(function: MatchFunction | None) -> MatchFunction:
    """Return the default, or the user's function with a check on all that it returns."""
    if function is None:
        return exponential_match
    if not callable(function):
        raise ValueError(f"match_function must be a function of d and σ, not {function!r}")
    return partial(_checked_match, function)


def _checked_match(
    function: MatchFunction, distances: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    # A function that works in place must not change the model.
    values = np.asarray(function(distances.copy(), scales.copy()))
    if values.shape != distances.shape or not np.isfinite(values).all():
        raise ValueError(
            "match_function must return a finite number for each distance, also for one of 0"
        )
    return values.astype(np.result_type(distances, scales))


@dataclass(frozen=True)
class ClassWeights:
    """score = intercept + Σ weights · match_function(distances[patches], scales)."""

    patches: np.ndarray  # Among the class's candidates.
    weights: np.ndarray
    scales: np.ndarray
    intercept: float


@dataclass(frozen=True)
class ClassTask:
    """All that one class is learned from, but for the distances."""

    # An entry per candidate.
    patches: np.ndarray
    patch_groups: np.ndarray
    counts_for: np.ndarray  # The other patches count against the class.
    # A mask of the candidates' `images` whose label is known, and an entry for each of those.
    known: np.ndarray
    relevant: np.ndarray
    image_groups: np.ndarray
    folds: np.ndarray

    @classmethod
    def of(cls, candidates: Candidates, label: int, n_candidates: int) -> Self:
        training, patches = candidates.training, candidates.of_class(label, n_candidates)
        has, groups = training.labels[:, label], training.groups
        sources, _ = candidates.locate(patches)
        known = training.known[candidates.images, label]
        images = candidates.images[known]
        of_images = has[images], groups[images], training.class_folds[images, label]
        return cls(patches, groups[sources], has[sources], known, *of_images)

    def kept(self, candidates: Candidates, found: ClassWeights) -> ClassPatches:
        chosen = candidates.patches(self.patches[found.patches])
        return replace(chosen, weights=found.weights, typical=found.scales)


@dataclass(frozen=True)
class EvidenceProblem:
    """One class's way from distances to signed weights."""

    task: ClassTask
    distances: np.ndarray  # A row per candidate, and a column per image whose label is known.
    match_function: MatchFunction

    def solve(
        self, *, l1: float, l2: float, tol: float, without: Sequence[int] | np.ndarray = ()
    ) -> ClassWeights:
        """Minimise l1·Σw + l2/2·‖w‖² + the mean hinge loss over pairs, on standardised rows.

        The groups in `without` give neither images nor patches.
        """
        images = np.flatnonzero(~np.isin(self.task.image_groups, without))
        patches = np.flatnonzero(~np.isin(self.task.patch_groups, without))
        relevant = self.task.relevant[images]
        nothing = ClassWeights(np.empty(0, int), np.empty(0), np.empty(0), 0.0)
        if not can_be_learned(relevant, self.task.image_groups[images]):
            return nothing
        if len(patches) == 0 or not (scales := self._scales(patches, images)).any():
            return nothing

        table = empty_table(len(patches), len(images))
        means, factors = np.empty((2, len(patches)))
        for rows, distances, others in self._blocks(patches, images):
            values, counts = (
                self.match_function(distances, scales[rows, None]) * others,
                others.sum(axis=1),
            )
            means[rows] = values.sum(axis=1, dtype=float) / counts
            values -= means[rows, None].astype(np.float32)
            values *= others
            deviations = np.sqrt(np.einsum("ij,ij->i", values, values) / counts)
            # A constant row gets the factor 0, and so no weight.
            deviations[deviations <= _LEAST_DEVIATION] = np.inf
            factors[rows] = np.where(self.task.counts_for[patches[rows]], 1, -1) / deviations
            # The solver ranks small values first.
            np.multiply(values, -factors[rows, None].astype(np.float32), out=table[rows])

        pairs = int(relevant.sum()) * int((~relevant).sum())
        weights = solve(table.T, relevant, C=1 / pairs, l1=l1, l2=l2, tol=tol).weights * factors
        kept = np.flatnonzero(weights)
        intercept = -float(weights @ means)
        return ClassWeights(patches[kept], weights[kept], scales[kept].astype(float), intercept)

    def held_out_scores(self, **options: Any) -> np.ndarray:
        """Score the groups of each fold by weights that were learned without them, or else NaN."""
        scores = np.full(len(self.task.relevant), np.nan)
        for fold in np.unique(self.task.folds):
            tested = np.flatnonzero(self.task.folds == fold)
            found = self.solve(without=self.task.image_groups[tested], **options)
            if len(found.patches):
                scores[tested] = self._scores(found, tested)
        return scores

    def _scores(self, found: ClassWeights, images: np.ndarray) -> np.ndarray:
        total = np.full(len(images), found.intercept)
        for rows, distances, _ in self._blocks(found.patches, images):
            total += found.weights[rows] @ self.match_function(distances, found.scales[rows, None])
        return total

    def _scales(self, patches: np.ndarray, images: np.ndarray) -> np.ndarray:
        """Return each patch's σ. All are 0 if no distance is above 0."""
        near, means = np.empty((2, len(patches)), np.float32)
        for rows, distances, others in self._blocks(patches, images):
            near[rows] = near_distances(distances, others)
            means[rows] = distances.mean(axis=1)
        return match_scales(near, means.mean())

    def _blocks(
        self, patches: np.ndarray, images: np.ndarray
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Yield a few rows at a time, with a mask of the images outside each patch's own group.

        A patch finds itself in its own image, and nearly so in the rest of its group.
        """
        groups = self.task.image_groups[images]
        for rows in slices(len(patches), max(1, _ENTRIES_AT_ONCE // max(1, len(images)))):
            distances = self.distances[patches[rows]].take(images, axis=1)
            yield rows, distances, self.task.patch_groups[patches[rows], None] != groups


def _learn_class(
    table: PatchTable,
    table_patches: np.ndarray,
    match_function: MatchFunction,
    validate: bool,
    options: dict[str, Any],
    task: ClassTask,
) -> tuple[ClassWeights, np.ndarray]:
    """Return a class's weights, and each image's held-out score or NaN."""
    distances = table.take(np.searchsorted(table_patches, task.patches), task.known)
    problem, scores = (
        EvidenceProblem(task, distances, match_function),
        np.full(len(task.known), np.nan),
    )
    rough = options | {"tol": max(options["tol"], _FOLD_TOL)}
    if validate:
        scores[task.known] = problem.held_out_scores(**rough)
    return problem.solve(**options), scores


def _batches(tasks: list[ClassTask], n_images: int) -> Iterator[tuple[list[ClassTask], np.ndarray]]:
    """Yield runs of classes whose candidates fit in one table, and the union of those."""
    batch: list[ClassTask] = []
    taken = np.zeros(max(task.patches.max(initial=0) for task in tasks) + 1, bool)
    for task in progress(tasks, "Classes"):
        with_task = np.count_nonzero(taken) + np.count_nonzero(~taken[task.patches])
        if batch and with_task > max(_TABLE_ENTRIES // n_images, TABLE_PATCHES):
            yield batch, np.flatnonzero(taken)
            batch, taken[:] = [], False
        batch.append(task)
        taken[task.patches] = True
    yield batch, np.flatnonzero(taken)
