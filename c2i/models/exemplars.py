"""A few real training patches for each class, chosen to imitate a patch probe."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from c2i.models.base import INNER_FOLDS, Bags, Groups, Known, fit_method
from c2i.models.kept_patches import (
    ClassPatches,
    KeptPatches,
    Projection,
    SaturatingModel,
    can_be_learned,
    exponential_match,
    match_scales,
    near_distances,
    spherical_projection,
)
from c2i.models.patch_probe import TOP, PatchStatistics, ProbeProblem, Probes
from c2i.models.training import Candidates, Struck, Training
from c2i.runtime.parallel import parallel_map
from c2i.runtime.progress import progress
from c2i.runtime.tables import patch_table
from c2i_core.arrays import check_count, check_number
from c2i_core.scoring import average_precision
from c2i_core.solver.greedy import select_columns

_TEMPERATURE = 2.0  # Softer probabilities say more about the probe's ranking.
# A class learns from at most this many images that its probe is least sure of, and as many others.
MOST_DOUBTFUL = 500
_TRIAL_PATCHES, _CLEAR_LEAD = 3, 0.05
MOST_FOR = 11  # Or just over half of the patches, if that is more.


@dataclass(frozen=True)
class Lesson:
    """All that one class is learned from, on all the training images or without a fold."""

    label: int
    is_left_out: np.ndarray  # For each training image.
    log_odds: np.ndarray  # The probe's, likewise.
    patches: np.ndarray  # The candidates. There are none if the class cannot be learned.


class Exemplars(SaturatingModel):
    """Keeps at most `n_patches` real training patches for each class.

    A class's score is its bias plus, for each kept patch, weight · exp(−d/σ), where d is the
    squared distance to the image's nearest patch and σ is that patch's own scale. A `PatchProbe`
    proposes the patches, and their weights imitate its probabilities. It has no part in the score.
    Where no linear rule describes a class, the weights are fitted to the labels instead.

    Args:
        n_patches: the most patches that a class keeps, for it and against it together.
        n_candidates: about how many patches a class chooses them from.
        n_components: patches are matched in this many principal components, at unit length.
        l2: the weight of the L2 term. More spreads the weight more evenly.
        random_state: the seed of the samples and of the folds.

    >>> rng = np.random.default_rng(0)
    >>> labels = np.arange(30)[:, None] % 2 == 0
    >>> bags = [rng.normal(np.eye(5)[[0, 1, 2 + has]], 0.1) for (has,) in labels]
    >>> model = Exemplars(n_patches=1).fit(bags[:20], labels[:20])
    >>> model.class_patches(0).patches, model.score(bags[20:], labels[20:])
    (array([2]), 1.0)
    """

    def __init__(
        self,
        *,
        n_patches: int = 20,
        n_candidates: int = 500,
        n_components: int = 256,
        l2: float = 1e-3,
        random_state: int = 0,
    ) -> None:
        self.n_patches = n_patches
        self.n_candidates = n_candidates
        self.n_components = n_components
        self.l2 = l2
        self.random_state = random_state

    @fit_method
    def fit(
        self,
        X: Bags,
        y: ArrayLike,
        *,
        groups: Groups = None,
        known: Known = None,
        struck: Struck | None = None,
        validate: bool = False,
    ) -> Self:
        """Learn from bags `X` and boolean labels `y`, images × classes.

        An image whose label is unknown gives no patch and is no negative. It helps to estimate the
        projection and each σ, and the probe's probability for it is imitated like any other.

        Args:
            struck: for each image, a dict from a class's column to a mask of the patches that the
                class may not keep. Its probe does not see them either.
            validate: also score each image by a fold that left out its group, as
                `held_out_scores_`. Each fold has its own probe, candidates and weights.
        """
        for name in "n_patches", "n_candidates", "n_components":
            check_count(getattr(self, name), name)
        check_number(self.l2, "l2", above_zero=True)
        training = Training.of(X, y, groups, known, random_state=self.random_state)
        candidates = Candidates(training, struck)
        sample = candidates.descriptors(candidates.sample())
        projection = spherical_projection(sample, self.n_components)

        by_class = lessons(candidates, sample, INNER_FOLDS if validate else 0, self.n_candidates)
        learned = [
            self._learn_class(candidates, projection, own)
            for own in progress(by_class, "Classes", training.labels.shape[1])
        ]
        final, *folds = zip(*learned, strict=True)
        self._keep(*_patches_and_biases(final), exponential_match, projection)
        self.n_candidates_ = np.array([found.n_candidates for found in final])
        self.held_out_scores_ = _held_out(training, folds, projection) if validate else None
        self._finish_fit(y, training.dimensions, self.n_kept_ > 0)
        return self

    def _learn_class(
        self, candidates: Candidates, projection: Projection, own: list[Lesson]
    ) -> list["_Learned"]:
        """Learn a class from each of its lessons, which share one table of distances."""
        patches = np.unique(np.concatenate([lesson.patches for lesson in own]))
        images, repeats = _sampled_images(candidates.shuffled, own[0].log_odds)
        bags = [candidates.training.bags[i] for i in images]
        with patch_table(candidates.descriptors(patches), bags, projection) as table:
            distances = table.take(np.arange(len(patches)), np.ones(len(bags), bool))
        problem = _Problem(candidates, patches, images, repeats, distances)
        return parallel_map(partial(problem.solve, self.n_patches, self.l2), own)


class _Learned(NamedTuple):
    kept: ClassPatches
    bias: float
    n_candidates: int


@dataclass(frozen=True)
class _Problem:
    """One class's way from distances to a few weighted patches."""

    candidates: Candidates
    patches: np.ndarray
    images: np.ndarray
    repeats: np.ndarray  # How many training images each of the `images` stands for.
    distances: np.ndarray  # Patches × images.

    def solve(self, n_patches: int, l2: float, lesson: Lesson) -> _Learned:
        training, columns = self.candidates.training, ~lesson.is_left_out[self.images]
        images, repeats, patches = self.images[columns], self.repeats[columns], lesson.patches
        nothing = _Learned(self._kept(patches[:0], np.empty(0), np.empty(0)), 0.0, len(patches))
        sources, _ = self.candidates.locate(patches)
        # A patch finds itself in its own image, and nearly so in the rest of its group.
        others = training.groups[sources, None] != training.groups[images]
        if len(patches) == 0 or not others.any(axis=1).all():
            return nothing
        distances = self.distances[np.searchsorted(self.patches, patches)][:, columns]
        is_typical = or_else(others & (repeats == repeats.max()), others)
        scales = match_scales(near_distances(distances, is_typical), distances.mean())
        if not scales.any():
            return nothing

        has, known = training.labels[:, lesson.label], training.known[:, lesson.label]
        matches = exponential_match(distances, scales[:, None])
        has_same_label = known[images] & (has[sources, None] == has[images])
        table = matches_without_own_group(matches, others, has_same_label).T
        log_odds = lesson.log_odds[images]
        most_for = max(MOST_FOR, n_patches // 2 + 1)
        select = partial(select_columns, table, counts_for=has[sources], most_for=most_for, l2=l2)

        def label_ap(scores: np.ndarray) -> float:
            return float(average_precision(has[images], scores, sample_weight=labelled))

        # A probe that a few patches clearly outdo on its own training images is a poor teacher.
        labelled = repeats * known[images]
        trial = select(has[images], _TRIAL_PATCHES, sample_weight=labelled)
        if label_ap(table[:, trial.columns] @ trial.weights) > label_ap(log_odds) + _CLEAR_LEAD:
            found = select(has[images], n_patches, sample_weight=labelled)
        else:
            found = select(expit(log_odds / _TEMPERATURE), n_patches, sample_weight=repeats)
        if len(found.columns) == 0:
            return nothing
        kept = self._kept(patches[found.columns], found.weights, scales[found.columns])
        return _Learned(kept, found.bias, len(patches))

    def _kept(self, patches: np.ndarray, weights: np.ndarray, scales: np.ndarray) -> ClassPatches:
        images, places = self.candidates.locate(patches)
        descriptors = self.candidates.descriptors(patches)
        return ClassPatches(descriptors, images, places, weights, scales.astype(float))


def matches_without_own_group(
    matches: np.ndarray, others: np.ndarray, has_same_label: np.ndarray
) -> np.ndarray:
    """Return patches × images. In its own group, a patch gets its mean match in the `others` that
    have the same label as its image."""
    alike = or_else(others & has_same_label, others)
    usual = (matches * alike).sum(axis=1) / alike.sum(axis=1)
    return np.where(others, matches, usual[:, None])


def or_else(preferred: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """Return each row of the preferred mask, or of the other where that row is empty."""
    return np.where(preferred.any(axis=1, keepdims=True), preferred, otherwise)


def _sampled_images(shuffled: np.ndarray, log_odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the images that a class learns from, and how many images each stands for."""
    if len(shuffled) <= 2 * MOST_DOUBTFUL:
        return shuffled, np.ones(len(shuffled))
    is_doubtful = np.zeros(len(shuffled), bool)
    is_doubtful[np.argsort(np.abs(log_odds[shuffled]), kind="stable")[:MOST_DOUBTFUL]] = True
    doubtful, rest = shuffled[is_doubtful], shuffled[~is_doubtful]
    repeats = np.repeat([1, len(rest) / MOST_DOUBTFUL], MOST_DOUBTFUL)
    return np.r_[doubtful, rest[:MOST_DOUBTFUL]], repeats


def _patches_and_biases(classes: tuple[_Learned, ...]) -> tuple[list[ClassPatches], np.ndarray]:
    return [found.kept for found in classes], np.array([found.bias for found in classes])


def _held_out(
    training: Training,
    folds: list[tuple[_Learned, ...]],
    projection: Projection,
) -> np.ndarray:
    """Return images × classes, with NaN where a label is unknown or its fold learned nothing."""
    rows, scores = (
        np.flatnonzero(training.known.any(axis=1)),
        np.full(training.labels.shape, np.nan),
    )
    kept = KeptPatches(*_patches_and_biases(sum(folds, ())), exponential_match, projection)
    found = np.where(kept.counts > 0, kept.scores([training.bags[i] for i in rows]), np.nan)
    by_fold = found.reshape(len(rows), len(folds), -1)
    scores[rows] = np.take_along_axis(by_fold, training.class_folds[rows, None], axis=1)[:, 0]
    return np.where(training.known, scores, np.nan)


_SHARE_AGAINST = 0.3  # Of the candidates.
_FOLDS_SAVING = 3  # A fold has so many times fewer candidates, which costs it about 0.001 of MAP.
_LEAST_PER_IMAGE = 2  # Of the candidates for a class, where there are images enough.


def lessons(
    candidates: Candidates, sample: np.ndarray, n_folds: int, n_candidates: int
) -> Iterator[list[Lesson]]:
    """Yield for each class its lesson on all the images, and then one without each fold.

    `sample` holds descriptors of all the images. The folds are the `class_folds`, or none.
    """
    training = candidates.training
    n_images, n_classes = training.labels.shape
    # Images × classes, for the lesson on all the images and then for each fold.
    left_out = [np.zeros(training.labels.shape, bool)]
    left_out += [training.class_folds == fold for fold in range(n_folds)]
    # Each class and fold has a probe of its own, and all are fitted in one pass over the images.
    labels = np.repeat(training.labels, len(left_out), axis=1)
    known = np.stack([training.known & ~out for out in left_out], axis=2).reshape(n_images, -1)
    for has, counted in zip(labels.T, known.T, strict=True):
        counted &= can_be_learned(has[counted], training.groups[counted])
    hidden = [
        {
            label * len(left_out) + fold: mask
            for (label, mask), fold in product(candidates.struck(i).items(), range(len(left_out)))
        }
        for i in range(n_images)
    ]
    images = candidates.shuffled[known[candidates.shuffled].any(axis=1)]
    problem = ProbeProblem(
        [training.bags[i] for i in images],
        labels[images],
        known[images],
        [hidden[i] for i in images],
        PatchStatistics.of(sample),
        TOP,
    )
    probes = problem.solve(training.random_state)
    log_odds = np.array(
        parallel_map(lambda i: probes.log_odds(training.bags[i], hidden[i]), range(n_images))
    )

    def lesson(probe: int) -> Lesson:
        label, fold = divmod(probe, len(left_out))
        own = candidates.shuffled[known[candidates.shuffled, probe]]
        negatives = own[~labels[own, probe]]
        negatives = negatives[np.argsort(-log_odds[negatives, probe], kind="stable")]
        count = -(-n_candidates // _FOLDS_SAVING) if fold else n_candidates
        n_against = round(_SHARE_AGAINST * count)
        sides = [
            (own[labels[own, probe]], count - n_against, _LEAST_PER_IMAGE),
            (negatives, min(n_against, len(negatives)), 1),
        ]
        best = [_best_patches(candidates, label, probes, probe, *side) for side in sides]
        return Lesson(label, left_out[fold][:, label], log_odds[:, probe], np.concatenate(best))

    for label in range(n_classes):
        yield parallel_map(lesson, range(label * len(left_out), (label + 1) * len(left_out)))


def _best_patches(
    candidates: Candidates,
    label: int,
    probes: Probes,
    probe: int,
    images: np.ndarray,
    count: int,
    least_per_image: int,
) -> np.ndarray:
    """Return about `count` patches that one probe scores highest, from the first `images`.

    Images are taken round-robin across groups, so that a burst does not crowd out the others.
    """
    by_turn = np.argsort(candidates.places_in_groups(images), kind="stable")
    images, patches = images[by_turn[: -(-count // least_per_image)]], [np.empty(0, int)]
    for i in images:
        scores = probes.centred(candidates.training.bags[i]) @ probes.weights[probe]
        ranked = np.argsort(-scores, kind="stable")
        if (struck := candidates.struck(i).get(label)) is not None:
            ranked = ranked[~struck[ranked]]
        patches.append(candidates.starts[i] + ranked[: count // len(images)])
    return np.concatenate(patches)
