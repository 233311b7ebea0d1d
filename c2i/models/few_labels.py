"""One class's exemplars from a few labelled images, among many that have no label.

The stages are those of `Exemplars`, and so is the last of them. The teacher differs: it needs no
more than one yes, and takes the unlabelled images as weak negatives. All the bags stay projected
in memory, so that a class is learned anew within a second of each answer.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from c2i.models.exemplars import Exemplars, Selection, Shortlist
from c2i.models.kept_patches import (
    ClassPatches,
    Projection,
    exponential_match,
    spherical_projection,
)
from c2i.models.patch_probe import TOP, Probes
from c2i.models.training import evenly
from c2i.runtime.parallel import parallel_map
from c2i_core.arrays import slices
from c2i_core.distance.stack import Stack
from c2i_core.threads import single_threaded_blas, single_threaded_openmp

Rows = Sequence[int] | np.ndarray

BACKGROUND = 300  # The unlabelled images that show what is usual.
# The teacher.
_ROUNDS, _PROBE_L2 = 2, 0.1
# The discriminant's score is one more feature, 2.5 times as large. Its weight is thus hardly
# penalised, and the probe stays near it until the labels say otherwise.
_PRIOR = 2.5
_UNLABELLED_WEIGHT = 12  # Together they weigh as much as 12 labels, and the yeses at least as much.
_LIKELIEST, _UNLIKELIEST = 0.2, 0.1  # These shares of them are never, and always, negatives.
# The candidates.
_CANDIDATES_FOR, _CANDIDATES_AGAINST = 180, 60
_LEAST_PER_IMAGE, _MOST_PER_IMAGE = 2, 30
_FACTOR_WITHOUT_PROBE = 6  # With no probe to propose them, it takes six times the candidates.
# The selection is fitted to 300 labelled images at most, 250 doubtful ones and 250 typical ones.
_MOST_LABELLED, _DOUBTFUL, _TYPICAL = 300, 250, 250
_MOST_UNLABELLED = 2000  # The last two kinds are drawn from a sample of this size.
_LABEL_WEIGHT = 3
_L2_WITHOUT_PROBE = 0.03  # Yeses and noes are fitted more easily than a probe's probabilities.
# The bags in memory.
_SCALE = np.float32(2**15 - 1)  # Unit vectors in 16 bits take half the memory, and lose nothing.
_IMAGES_PER_JOB = 64


class CodedBag(NamedTuple):
    codes: np.ndarray  # The projected patches, as whole numbers.
    mean: np.ndarray  # Of those patches.


class Space(NamedTuple):
    """The projection in which exemplars are matched, and the covariance of the patches there."""

    projection: Projection
    covariance: np.ndarray

    @classmethod
    def of(cls, sample: np.ndarray) -> Self:
        projection = spherical_projection(sample, Exemplars().n_components)
        return cls(projection, np.atleast_2d(np.cov(projection(sample).T, bias=True)))

    @property
    def bytes_per_patch(self) -> int:
        return 2 * len(self.covariance)

    def coded(self, descriptors: np.ndarray) -> CodedBag:
        bag = self.projection(descriptors)
        return CodedBag(np.rint(bag * _SCALE).astype(np.int16), bag.mean(axis=0))


@dataclass(frozen=True, eq=False)
class ProjectedBags:
    """Images in a random order. Index it by a row for that image's patches, of unit length."""

    coded: list[CodedBag]
    space: Space

    @cached_property
    def means(self) -> np.ndarray:
        return np.array([bag.mean for bag in self.coded])

    def map(self, function: Callable[[np.ndarray], object], rows: Rows) -> np.ndarray:
        """Return `function(bag)` for each of these images, computed on all cores."""
        jobs = slices(len(rows), _IMAGES_PER_JOB)
        parts = parallel_map(lambda job: [function(self[row]) for row in rows[job]], jobs)
        return np.array([value for part in parts for value in part])

    def distances(self, patches: np.ndarray, rows: Rows) -> np.ndarray:
        """Return images × patches: the squared distance from each patch to the image's nearest."""
        return self.map(Stack([patches]).distances_to, rows).reshape(len(rows), len(patches))

    def probabilities(self, selection: Selection) -> np.ndarray:
        """Return for each image how likely it is to have the class of these projected exemplars."""
        kept = selection.kept
        fits = exponential_match(self.distances(kept.descriptors, range(len(self))), kept.typical)
        return expit(fits @ kept.weights + selection.bias)

    def __getitem__(self, row: int | np.integer) -> np.ndarray:
        return np.multiply(self.coded[row].codes, 1 / _SCALE, dtype=np.float32)

    def __len__(self) -> int:
        return len(self.coded)


@dataclass(frozen=True)
class Examples:
    """One class's labels. `rows`, `labels` and `usable` have an entry for each labelled image."""

    bags: ProjectedBags
    rows: np.ndarray
    labels: np.ndarray
    usable: list[np.ndarray]  # The places of the patches that may count.
    unlabelled: np.ndarray  # The rows of the images without a label.

    @classmethod
    def of(
        cls, bags: ProjectedBags, labels: Mapping[int, bool], usable: Mapping[int, np.ndarray]
    ) -> Self:
        """Take both by row. An image with no usable patch plays no part."""
        rows = [row for row in sorted(labels) if len(usable[row])]
        return cls(
            bags,
            np.array(rows, int),
            np.array([labels[row] for row in rows], bool),
            [usable[row] for row in rows],
            np.setdiff1d(np.arange(len(bags)), list(labels)),
        )

    def bag(self, example: int | np.integer) -> np.ndarray:
        """Return the usable patches of the labelled image at this place."""
        return self.bags[self.rows[example]][self.usable[example]]

    def sources(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the places of the yeses that give candidates, and of all the noes."""
        yeses, noes = np.flatnonzero(self.labels), np.flatnonzero(~self.labels)
        return yeses[evenly(len(yeses), _CANDIDATES_FOR // _LEAST_PER_IMAGE)], noes

    def patches(self, chosen: Mapping[int, np.ndarray]) -> ClassPatches:
        """Gather patches, given for some examples the places among their usable ones."""
        parts = []
        for i, places in chosen.items():
            rows, unset = np.full(len(places), self.rows[i]), np.zeros(len(places))
            parts.append(
                ClassPatches(self.bag(i)[places], rows, self.usable[i][places], unset, unset)
            )
        return ClassPatches.joined(parts)


@single_threaded_blas
def learn_class(
    examples: Examples, duplicates: Callable[[np.ndarray], np.ndarray], *, with_probe: bool
) -> Selection | None:
    """Return a class's exemplars, or None without a yes, or without any image to tell it from.

    Their descriptors are projected, and their images are rows of the bags.

    Args:
        examples: the labels.
        duplicates: given some rows, it returns a mask of the images that nearly equal each.
        with_probe: let a probe teach. That needs a network's features, since among others no
            linear rule finds a class.
    """
    if not examples.labels.any() or (examples.labels.all() and len(examples.unlabelled) == 0):
        return None
    task = _task_of_a_probe(examples) if with_probe else _task_of_the_labels(examples)
    yeses, noes = examples.rows[examples.labels], examples.rows[~examples.labels]
    sources, which = np.unique(task.candidates.images, return_inverse=True)
    shortlist = Shortlist.of(
        task.candidates,
        examples.bags.distances(task.candidates.descriptors, task.rows).T,
        counts_for=np.isin(task.candidates.images, yeses),
        yeses=np.isin(task.rows, yeses),
        noes=np.isin(task.rows, noes),
        is_apart=~duplicates(sources)[np.ix_(which, task.rows)],
        is_typical=task.is_typical,
        trusts_lone=True,
    )
    defaults = Exemplars()
    l2 = defaults.l2 if with_probe else _L2_WITHOUT_PROBE
    selection = shortlist.select(task.targets, task.weights, defaults.n_patches, l2)
    return selection if len(selection.kept.weights) else None


# The candidates, and what they are fitted to.


class _Task(NamedTuple):
    """All but `candidates` have an entry for each image to learn from."""

    candidates: ClassPatches
    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    is_typical: np.ndarray  # Whether it is from a random sample.


def _task_of_a_probe(examples: Examples) -> _Task:
    """Let a probe propose the candidates, and say how likely the unlabelled images are."""
    probe, (yeses, noes) = _fit_probe(examples), examples.sources()
    doubts = [-probe.log_odds(examples.bag(i)).item() for i in noes]
    noes = noes[np.argsort(doubts, kind="stable")[:_CANDIDATES_AGAINST]]
    per_yes = min(_CANDIDATES_FOR // len(yeses), _MOST_PER_IMAGE)
    best = {
        i: probe.ranked_patches(examples.bag(i), 0)[: per_yes if examples.labels[i] else 1]
        for i in (*yeses, *noes)
    }

    unlabelled = examples.unlabelled[:_MOST_UNLABELLED]
    log_odds = examples.bags.map(probe.log_odds, unlabelled).ravel()
    by_doubt = np.argsort(np.abs(log_odds), kind="stable")
    doubtful, rest = by_doubt[:_DOUBTFUL], np.sort(by_doubt[_DOUBTFUL:])
    sample, labelled = np.r_[doubtful, rest[:_TYPICAL]], evenly(len(examples.rows), _MOST_LABELLED)
    counts = [len(examples.rows[labelled]), len(doubtful), len(rest[:_TYPICAL])]
    return _Task(
        examples.patches(best),
        np.r_[examples.rows[labelled], unlabelled[sample]],
        np.r_[examples.labels[labelled], expit(log_odds[sample])],
        np.repeat([_LABEL_WEIGHT, 1, max(1.0, len(rest) / _TYPICAL)], counts),
        np.repeat([False, False, len(rest) > _TYPICAL], counts),
    )


def _task_of_the_labels(examples: Examples) -> _Task:
    """Take patches from all over the images, and the unlabelled images as weak negatives."""
    yeses, noes = examples.sources()
    noes, spread = noes[evenly(len(noes), _CANDIDATES_AGAINST)], {}
    for side, total in (yeses, _CANDIDATES_FOR), (noes, _CANDIDATES_AGAINST):
        for i in side:
            places = np.arange(len(examples.usable[i]))
            spread[i] = places[evenly(len(places), _FACTOR_WITHOUT_PROBE * total // len(side))]
    labelled = evenly(len(examples.rows), _MOST_LABELLED)
    labels, background = examples.labels[labelled], examples.unlabelled[:BACKGROUND]
    return _Task(
        examples.patches(spread),
        np.r_[examples.rows[labelled], background],
        np.r_[labels, np.zeros(len(background))],
        np.concatenate(_sample_weights(labels, len(background))),
        np.repeat([False, True], [len(labels), len(background)]),
    )


# The teacher.


def _fit_probe(examples: Examples) -> Probes:
    """Start from a linear discriminant, and then take turns to pick patches and to fit weights."""
    bags, labels, background = examples.bags, examples.labels, examples.unlabelled[:BACKGROUND]
    means = [examples.bag(i).mean(axis=0) for i in np.flatnonzero(labels)]
    covariance, gap = bags.space.covariance, np.mean(means, axis=0) - bags.means.mean(axis=0)
    size = len(covariance)
    shrunk = covariance + (np.trace(covariance) / size or 1) * np.eye(size)
    discriminant = np.linalg.solve(shrunk, gap)
    prior = _PRIOR * discriminant / (np.linalg.norm(discriminant) or 1)
    probe = _as_probe(prior, 0.0)

    def top_mean(bag: np.ndarray) -> np.ndarray:
        return bag[probe.pooled(bag, None)[1][0]].mean(axis=0)

    own_weights, other_weights = _sample_weights(labels, len(background))
    for turn in range(_ROUNDS):
        own = np.array([top_mean(examples.bag(i)) for i in range(len(labels))])
        others, (direction,) = bags.map(top_mean, background).reshape(-1, size), probe.weights
        if turn:
            cut = -probe.biases.item()
        else:  # The discriminant has no threshold, but nearly all yeses should lie above one.
            cut = np.quantile(own[labels] @ direction, 0.1) if labels.sum() > 5 else np.inf
        negatives = others[_probable_negatives(others @ direction, cut)]
        probe = _logistic_regression(
            np.r_[own, negatives],
            np.r_[labels, np.zeros(len(negatives))],
            np.r_[own_weights, other_weights[: len(negatives)]],
            prior,
        )
    return probe


def _sample_weights(labels: np.ndarray, n_unlabelled: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the weight of each label, and of each unlabelled image as a negative."""
    # Yeses without noes, as from keywords, must not outweigh the unlabelled images.
    total = max(_UNLABELLED_WEIGHT, labels.sum() - 2 * (~labels).sum())
    of_labels = np.where(labels, max(1, _UNLABELLED_WEIGHT / max(labels.sum(), 1)), 1)
    return of_labels, np.full(n_unlabelled, min(1, total / max(n_unlabelled, 1)))


def _probable_negatives(scores: np.ndarray, cut: float) -> np.ndarray:
    """Return a mask of the unlabelled images that probably lack the class."""
    if len(scores) == 0:
        return np.zeros(0, bool)
    return scores <= np.clip(cut, *np.quantile(scores, [_UNLIKELIEST, 1 - _LIKELIEST]))


def _logistic_regression(
    vectors: np.ndarray, labels: np.ndarray, weights: np.ndarray, prior: np.ndarray
) -> Probes:
    model = LogisticRegression(C=1 / _PROBE_L2, solver="newton-cholesky")
    with single_threaded_openmp():
        model.fit(np.c_[vectors, vectors @ prior], labels, weights)
    return _as_probe(model.coef_[0, :-1] + model.coef_[0, -1] * prior, model.intercept_.item())


def _as_probe(direction: np.ndarray, bias: float) -> Probes:
    origin = np.zeros(len(direction), np.float32)
    return Probes(direction[None].astype(np.float32), np.array([bias]), origin, TOP)
