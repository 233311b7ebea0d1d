"""A few real training patches for each class, chosen to imitate a patch probe.

`Exemplars.fit` has three stages. A probe learns each class, and is its teacher. The patches that it
scores highest become the candidates, which are matched along the principal components and along the
probes' own directions. A `Shortlist` then selects the few whose matches best give the probe's
probabilities. `few_labels` has another teacher, and ends in the same selection.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from c2i.models.base import INNER_FOLDS, Bags, Groups, Known, fit_method
from c2i.models.blocks import Block, by_blocks, unit_distances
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
from c2i.models.patch_probe import PatchStatistics, ProbeProblem
from c2i.models.training import Candidates, Masks, Training
from c2i.runtime.parallel import parallel_map
from c2i_core.arrays import check_count, check_number
from c2i_core.scoring import average_precision
from c2i_core.solver.greedy import select_columns

_TEMPERATURE = 2.0  # Softer probabilities say more about the probe's ranking.
_SHARE_AGAINST = 0.3  # Of the candidates.
_LEAST_PER_IMAGE = 2  # Of the candidates for a class, where there are images enough.
_FOLDS_SAVING = 3  # A fold has a third of the candidates, which costs it about 0.001 of MAP.
# A class learns from at most 500 images that its probe is least sure of, and half as many more.
MOST_DOUBTFUL = 500
_TRIAL_PATCHES, _CLEAR_LEAD = 3, 0.05
# A probe's direction gets this share of the components' variance, and all together at most that.
_DIRECTION_SHARE, _ALL_DIRECTIONS_SHARE = 0.02, 0.5
_MOST_FOR = 11  # Or just over half of the patches, if that is more.


class Exemplars(SaturatingModel):
    """Keeps at most `n_patches` real training patches for each class.

    A class's score is its bias plus, for each kept patch, weight · exp(−d/σ), where d is the
    squared distance to the image's nearest patch and σ is that patch's own scale. A `PatchProbe`
    proposes the patches, and their weights imitate its probabilities. Where no linear rule
    describes a class, the weights are fitted to the labels instead.

    Args:
        n_patches: the most patches that a class keeps, for it and against it together.
        n_candidates: about how many patches a class chooses them from.
        n_components: patches are matched at unit length, in this many principal components and in
            the direction of each class's probe.
        l2: the weight of the L2 term. More spreads the weight more evenly.
        random_state: the seed of the samples and of the folds.

    Attributes:
        n_kept_: for each class, how many patches it keeps. `class_patches` returns them.
        n_candidates_: how many it chose them from.
        intercepts_: its bias.
        held_out_scores_: images × classes if `fit` was told to validate, and otherwise None.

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
        struck: Sequence[Masks] | None = None,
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
        teacher = _Teacher(candidates, sample, INNER_FOLDS if validate else 0)
        axes = _Axes(sample, self.n_components, teacher.directions)

        def learn(label: int) -> list[Selection]:
            return self._learn_class(candidates, axes, teacher.proposals(label, self.n_candidates))

        learned = parallel_map(learn, range(training.labels.shape[1]), "Classes")
        final, *folds = zip(*learned, strict=True)
        self.keep_selections(final, axes.projection, y)
        self.held_out_scores_ = _held_out(training, folds, axes) if validate else None
        return self

    def keep_selections(
        self, selections: Sequence["Selection"], projection: Projection, y: ArrayLike
    ) -> None:
        """Become a fitted model with a class for each selection, whose patches are unprojected.

        Internal: a review selects each class's patches on its own. `y` names the classes.
        """
        biases = np.array([found.bias for found in selections])
        classes = [found.kept for found in selections]
        self._keep(KeptPatches(classes, biases, exponential_match, projection))
        self.n_candidates_ = np.array([found.n_candidates for found in selections])
        self._finish_fit(y, len(projection.origin), self.n_kept_ > 0)

    def _learn_class(
        self, candidates: Candidates, axes: "_Axes", proposals: list["_Proposal"]
    ) -> list["Selection"]:
        """Select a class's patches from each of its proposals, in one pass over the images."""
        images, repeats = _sampled_images(candidates.shuffled, proposals[0].log_odds)
        tables = axes.distances(
            {(own.label, own.fold): candidates.descriptors(own.patches) for own in proposals},
            [candidates.training.bags[i] for i in images],
        )

        def select(proposal: _Proposal) -> Selection:
            used, table = ~proposal.is_left_out[images], tables[proposal.label, proposal.fold]
            return self._select(candidates, proposal, images[used], repeats[used], table[used].T)

        return parallel_map(select, proposals)

    def _select(
        self,
        candidates: Candidates,
        proposal: "_Proposal",
        images: np.ndarray,
        repeats: np.ndarray,
        distances: np.ndarray,
    ) -> "Selection":
        """Fit a few of the proposed patches to these images, which count `repeats` times."""
        training, patches = candidates.training, candidates.patches(proposal.patches)
        has, known = training.labels[:, proposal.label], training.known[:, proposal.label]
        is_apart = training.groups[patches.images, None] != training.groups[images]
        if not (is_apart.size and is_apart.any(axis=1).all()):
            return Selection.empty(patches)
        shortlist = Shortlist.of(
            patches,
            distances,
            counts_for=has[patches.images],
            yeses=has[images] & known[images],
            noes=~has[images] & known[images],
            is_apart=is_apart,
            is_typical=repeats == repeats.max(),
        )
        labels, labelled, log_odds = has[images], repeats * known[images], proposal.log_odds[images]

        def label_ap(scores: np.ndarray) -> float:
            return float(average_precision(labels, scores, sample_weight=labelled))

        # A probe that a few patches clearly outdo on its own training images is a poor teacher.
        trial = shortlist.select(labels, labelled, _TRIAL_PATCHES, self.l2)
        if label_ap(trial.evidence) > label_ap(log_odds) + _CLEAR_LEAD:
            return shortlist.select(labels, labelled, self.n_patches, self.l2)
        return shortlist.select(expit(log_odds / _TEMPERATURE), repeats, self.n_patches, self.l2)


# The teacher, and the candidates that it proposes.


class _Proposal(NamedTuple):
    """What a probe says of one class, on all the training images or without a fold."""

    label: int
    fold: int  # 0 stands for all the images.
    is_left_out: np.ndarray  # For each training image.
    log_odds: np.ndarray  # The probe's, likewise.
    patches: np.ndarray  # The candidates. There are none if the class cannot be learned.


class _Teacher:
    """A probe for each class on all the images, and one more without each of its `class_folds`.

    All are fitted in one pass over the images. `sample` holds descriptors from all of those.
    """

    def __init__(self, candidates: Candidates, sample: np.ndarray, n_folds: int) -> None:
        training, n_images, per_class = (
            candidates.training,
            len(candidates.training.bags),
            n_folds + 1,
        )
        self._candidates, self._per_class = candidates, per_class
        # These three are images × probes, and a class's probes stand side by side.
        left_out = [np.zeros(training.labels.shape, bool)]
        left_out += [training.class_folds == fold for fold in range(n_folds)]
        self._is_left_out = np.stack(left_out, axis=2).reshape(n_images, -1)
        self._labels = np.repeat(training.labels, per_class, axis=1)
        self._known = np.repeat(training.known, per_class, axis=1) & ~self._is_left_out
        for has, counted in zip(self._labels.T, self._known.T, strict=True):
            counted &= can_be_learned(has[counted], training.groups[counted])
        struck = [
            {
                label * per_class + fold: mask
                for (label, mask), fold in product(candidates.struck(i).items(), range(per_class))
            }
            for i in range(n_images)
        ]
        images = candidates.shuffled[self._known[candidates.shuffled].any(axis=1)]
        problem = ProbeProblem(
            [training.bags[i] for i in images],
            self._labels[images],
            self._known[images],
            [struck[i] for i in images],
            PatchStatistics.of(sample),
        )
        self._probes = problem.solve(training.random_state)
        self._log_odds = self._probes.log_odds(training.bags, struck)

    @property
    def directions(self) -> np.ndarray:
        """Classes × (all the images, and then each fold) × d."""
        weights = self._probes.weights
        return weights.reshape(-1, self._per_class, weights.shape[1])

    def proposals(self, label: int, n_candidates: int) -> list[_Proposal]:
        """Return a class's proposal on all the images, and then one without each fold."""
        probes = range(label * self._per_class, (label + 1) * self._per_class)
        return parallel_map(partial(self._proposal, n_candidates), probes)

    def _proposal(self, n_candidates: int, probe: int) -> _Proposal:
        """Take patches from the images with the class, and from the likeliest ones without it."""
        (label, fold), shuffled = divmod(probe, self._per_class), self._candidates.shuffled
        images, log_odds = shuffled[self._known[shuffled, probe]], self._log_odds[:, probe]
        yeses, noes = (images[self._labels[images, probe] == side] for side in (True, False))
        noes = noes[np.argsort(-log_odds[noes], kind="stable")]
        count = -(-n_candidates // _FOLDS_SAVING) if fold else n_candidates
        n_against = round(_SHARE_AGAINST * count)
        patches = [
            *self._best_patches(probe, yeses, count - n_against, _LEAST_PER_IMAGE),
            *self._best_patches(probe, noes, min(n_against, len(noes)), 1),
        ]
        is_left_out = self._is_left_out[:, probe]
        return _Proposal(label, fold, is_left_out, log_odds, np.array(patches, int))

    def _best_patches(
        self, probe: int, images: np.ndarray, count: int, least_per_image: int
    ) -> Iterator[int]:
        """Yield about `count` patches that a probe scores highest, from the first `images`.

        Images are taken round-robin across groups, so that a burst does not crowd out the others.
        """
        candidates, probes, label = self._candidates, self._probes, probe // self._per_class
        by_turn = np.argsort(candidates.places_in_groups(images), kind="stable")
        images = images[by_turn[: -(-count // least_per_image)]]
        for i in images:
            ranked = probes.ranked_patches(candidates.training.bags[i], probe)
            if (struck := candidates.struck(i).get(label)) is not None:
                ranked = ranked[~struck[ranked]]
            yield from candidates.starts[i] + ranked[: count // len(images)]


def _sampled_images(shuffled: np.ndarray, log_odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the images that a class learns from, and how many images each stands for."""
    n_typical = MOST_DOUBTFUL // 2
    if len(shuffled) <= MOST_DOUBTFUL + n_typical:
        return shuffled, np.ones(len(shuffled))
    is_doubtful = np.zeros(len(shuffled), bool)
    is_doubtful[np.argsort(np.abs(log_odds[shuffled]), kind="stable")[:MOST_DOUBTFUL]] = True
    doubtful, rest = shuffled[is_doubtful], shuffled[~is_doubtful]
    repeats = np.repeat([1, len(rest) / n_typical], [MOST_DOUBTFUL, n_typical])
    return np.r_[doubtful, rest[:n_typical]], repeats


# The axes along which patches are matched.


class _Axes:
    """The principal components of a sample of patches, and each probe's direction.

    What tells a class apart, such as the kind of a small lesion, may hold little of the variance.
    The model therefore adds the direction of every class. A fold adds only that of its own probe,
    since the other classes' have seen the images that it leaves out.
    """

    def __init__(self, sample: np.ndarray, n_components: int, directions: np.ndarray) -> None:
        principal = spherical_projection(sample, n_components)
        self._origin, self._components = principal.origin, principal.axes
        centred = Block.of([sample], principal.origin).flat
        variance = (centred @ principal.axes).var(axis=0).sum()
        spreads = (centred @ np.concatenate(directions).T).std(axis=0).reshape(len(directions), -1)
        share = min(_DIRECTION_SHARE, _ALL_DIRECTIONS_SHARE / len(directions))
        scales = np.sqrt(share * variance) / np.where(spreads > 0, spreads, 1)
        self._directions = (directions * scales[..., None]).astype(np.float32)

    @property
    def projection(self) -> Projection:
        """That of the model itself."""
        axes = np.c_[self._components, self._directions[:, 0].T]
        return Projection(self._origin, np.ascontiguousarray(axes), unit_length=True)

    def distances(
        self, patches: dict[tuple[int, int], np.ndarray], bags: Sequence[np.ndarray]
    ) -> dict[tuple[int, int], np.ndarray]:
        """Return bags × patches, for some patches of each class and fold, along their own axes."""
        added = [
            self._directions[[label], fold] if fold else self._directions[:, 0]
            for label, fold in patches
        ]
        axes = np.c_[self._components, np.concatenate(added).T]
        owners = np.repeat(np.arange(-1, len(added)), [self._components.shape[1], *map(len, added)])
        is_used = (owners == -1) | (owners == np.arange(len(added))[:, None])
        units = np.vstack(
            [
                Projection(self._origin, axes * used, unit_length=True)(own)
                for own, used in zip(patches.values(), is_used, strict=True)
            ]
        )
        ends = np.cumsum([len(own) for own in patches.values()])

        def of_block(part: slice) -> np.ndarray:
            block = Block.of(bags[part], self._origin)
            block = block._replace(patches=block.times(axes))
            lengths = np.sqrt(np.square(block.patches) @ is_used.T.astype(np.float32))
            lengths[lengths == 0] = 1
            products = block.times(units.T)
            for i, own in enumerate(np.split(products, ends[:-1], axis=2)):
                own /= lengths[..., i, None]
            return unit_distances(products)

        table = by_blocks(of_block, len(bags), max(map(len, bags)))
        return dict(zip(patches, np.split(table, ends[:-1], axis=1), strict=True))


# The selection.


class Selection(NamedTuple):
    """One class's exemplars. An image's log odds are bias + Σ weight · exp(−d/σ)."""

    kept: ClassPatches
    bias: float
    n_candidates: int
    evidence: np.ndarray  # That sum, for each image that the weights were fitted to.

    @classmethod
    def empty(cls, candidates: ClassPatches, n_images: int = 0) -> Self:
        return cls(candidates[np.empty(0, int)], 0.0, len(candidates.images), np.zeros(n_images))

    def log_odds(self, distances: np.ndarray) -> np.ndarray:
        """Return a number for each row of images × kept patches."""
        return exponential_match(distances, self.kept.typical) @ self.kept.weights + self.bias


@dataclass(frozen=True)
class Shortlist:
    """A class's candidate patches, and how well each matches the images to learn from."""

    candidates: ClassPatches  # With their σ.
    counts_for: np.ndarray  # For each candidate. The others count against the class.
    matches: np.ndarray  # Candidates × images.

    @classmethod
    def of(
        cls,
        candidates: ClassPatches,
        distances: np.ndarray,
        *,
        counts_for: np.ndarray,
        yeses: np.ndarray,
        noes: np.ndarray,
        is_apart: np.ndarray,
        is_typical: np.ndarray,
        trusts_lone: bool = False,
    ) -> Self:
        """Give each candidate its σ, and turn its distances into matches.

        A patch finds itself in its own image, and nearly so in the rest of its group. There it
        gets its mean match in the other images that have the same label.

        Args:
            candidates: the patches.
            distances: candidates × images.
            counts_for: for each candidate, whether its own image has the class.
            yeses: a mask of the images that are known to have the class.
            noes: likewise, to lack it.
            is_apart: candidates × images, and False within a candidate's own group.
            is_typical: a mask of the images that are a random sample. They decide each σ.
            trusts_lone: where no other image has the same label, let a patch match itself, as the
                only example of a class must. Otherwise all the other images stand in.
        """
        is_apart = _unless_empty(is_apart, np.ones_like(is_apart))
        near = near_distances(distances, _unless_empty(is_apart & is_typical, is_apart))
        scales = match_scales(near, distances.mean())
        candidates = replace(candidates, typical=scales.astype(float))
        if not scales.any():  # All the images are alike.
            return cls(candidates, counts_for, np.zeros_like(distances))

        matches = exponential_match(distances, scales[:, None])
        fellows = is_apart & np.where(counts_for[:, None], yeses, noes)
        is_counted = is_apart | (trusts_lone & ~fellows.any(axis=1, keepdims=True))
        fellows = _unless_empty(fellows, is_apart)
        usual = (matches * fellows).sum(axis=1, keepdims=True) / fellows.sum(axis=1, keepdims=True)
        return cls(candidates, counts_for, np.where(is_counted, matches, usual))

    def select(
        self, targets: np.ndarray, sample_weight: np.ndarray, n_patches: int, l2: float
    ) -> Selection:
        """Choose and weigh the patches that best give these probabilities, or labels."""
        found = select_columns(
            self.matches.T,
            targets,
            n_patches,
            counts_for=self.counts_for,
            most_for=max(_MOST_FOR, n_patches // 2 + 1),
            l2=l2,
            sample_weight=sample_weight,
        )
        if len(found.columns) == 0:
            return Selection.empty(self.candidates, len(targets))
        kept = replace(self.candidates[found.columns], weights=found.weights)
        evidence = found.weights @ self.matches[found.columns]
        return Selection(kept, found.bias, len(self.counts_for), evidence)


def _unless_empty(preferred: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """Return each row of the preferred mask, or of the other where that row is empty."""
    return np.where(preferred.any(axis=1, keepdims=True), preferred, otherwise)


def _held_out(training: Training, folds: list[tuple[Selection, ...]], axes: _Axes) -> np.ndarray:
    """Return images × classes, with NaN where a label is unknown or its fold learned nothing."""
    rows, scores = np.flatnonzero(training.known.any(axis=1)), np.full(training.known.shape, np.nan)
    kept = {
        (label, fold): own.kept.descriptors
        for fold, selections in enumerate(folds, 1)
        for label, own in enumerate(selections)
    }
    for (label, fold), table in axes.distances(kept, [training.bags[i] for i in rows]).items():
        if table.size:
            is_left_out = training.class_folds[rows, label] == fold - 1
            scores[rows[is_left_out], label] = folds[fold - 1][label].log_odds(table[is_left_out])
    return np.where(training.known, scores, np.nan)
