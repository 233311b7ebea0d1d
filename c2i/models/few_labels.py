"""One class's exemplars from a few labelled images, among many that have no label.

The stages are those of `Exemplars`, and so is the last of them. The teacher differs: it needs no
more than one yes, takes the unlabelled images as weak negatives, and then the surest of them as
yeses. A review calls `learn_class` after each page of answers, and a tagger for its `rare_classes`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from c2i.models.blocks import Block
from c2i.models.exemplars import Exemplars, Selection, Shortlist
from c2i.models.kept_patches import ClassPatches
from c2i.models.patch_probe import Probes
from c2i.models.projected_bags import ProjectedBags
from c2i.models.training import evenly
from c2i_core.solver.greedy import logistic_regression
from c2i_core.threads import single_threaded_blas

# Given two lists of rows, a mask of the pairs of images that are nearly the same.
Duplicates = Callable[[np.ndarray, np.ndarray], np.ndarray]

BACKGROUND = 300  # The unlabelled images that show what is usual.
# The teacher. An image's log odds are the mean of its best 2 of 32 regions, or 10 of 290 patches.
_PATCHES_PER_BEST, _MOST_BEST = 16, 10
_ROUNDS, _PROBE_L2 = 4, 0.03
_SHRINKAGE = 3  # As a multiple of the mean variance.
# The discriminant's score is one more feature. Its weight is thus penalised less, and the probe
# stays near it until the labels say otherwise.
_PRIOR = 1.0
_UNLABELLED_WEIGHT = 12  # Together they weigh as much as 12 labels, and the yeses at least as much.
_LIKELIEST, _UNLIKELIEST = 0.2, 0.1  # These shares of them are never, and always, negatives.
# Unlabelled images that reach this probability top the yeses up to 25, in five more rounds.
_SURE, ENOUGH_YESES, _GUESSING_ROUNDS = 0.87, 25, 5
# Unless five of them reach 0.85, the library may well lack the class. Then no yes is guessed, which
# would teach it the class's look-alikes.
_LEAST_LIKELY, _LIKELY = 5, 0.85
# The candidates.
_CANDIDATES_FOR, _CANDIDATES_AGAINST = 180, 60
_LEAST_PER_IMAGE, _MOST_PER_IMAGE = 2, 30
_FACTOR_WITHOUT_PROBE = 6  # With no probe to propose them, it takes six times the candidates.
# The selection is fitted to 300 labelled images at most, 250 doubtful ones and 250 typical ones.
_MOST_LABELLED, _DOUBTFUL, _TYPICAL = 300, 250, 250
_LABEL_WEIGHT = 3
_L2_WITHOUT_PROBE = 0.03  # Yeses and noes are fitted more easily than a probe's probabilities.


@dataclass(frozen=True)
class Examples:
    """One class's labels. `rows`, `labels` and `usable` have an entry for each labelled image."""

    bags: ProjectedBags
    rows: np.ndarray
    labels: np.ndarray
    usable: list[np.ndarray]  # The places of the patches that may count.
    unlabelled: np.ndarray  # The rows of those in the bags' sample that have no label.

    @classmethod
    def of(
        cls,
        bags: ProjectedBags,
        labels: Mapping[int, bool],
        usable: Mapping[int, np.ndarray],
        left_out: Sequence[int] = (),
    ) -> Self:
        """Take both by row. An image that is `left_out`, or has no usable patch, plays no part."""
        rows = [row for row in sorted(labels.keys() - set(left_out)) if len(usable[row])]
        return cls(
            bags,
            np.array(rows, int),
            np.array([labels[row] for row in rows], bool),
            [usable[row] for row in rows],
            np.setdiff1d(np.arange(bags.sample_size), [*labels, *left_out]),
        )

    @cached_property
    def block(self) -> Block:
        """The usable patches of all the labelled images."""
        return Block.of(list(map(self.bag, range(len(self.rows)))))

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
    examples: Examples,
    duplicates: Duplicates,
    settings: Exemplars,
    *,
    with_probe: bool = True,
    enough_yeses: int = ENOUGH_YESES,
) -> Selection | None:
    """Return a class's exemplars, or None without a yes, or without any image to tell it from.

    Their descriptors are projected, and their images are rows of the bags.

    Args:
        examples: the labels.
        duplicates: which images nearly equal each other.
        settings: its `n_patches` and `l2` are used.
        with_probe: let a probe teach. That needs a network's features, since among others no
            linear rule finds a class.
        enough_yeses: with fewer, the probe takes the surest unlabelled images for the rest.
    """
    if not examples.labels.any() or (examples.labels.all() and len(examples.unlabelled) == 0):
        return None
    task = _task_of_a_probe(examples, enough_yeses) if with_probe else _task_of_the_labels(examples)
    yeses, noes = examples.rows[examples.labels], examples.rows[~examples.labels]
    sources, which = np.unique(task.candidates.images, return_inverse=True)
    shortlist = Shortlist.of(
        task.candidates,
        examples.bags.distances(task.candidates.descriptors, task.rows).T,
        counts_for=np.isin(task.candidates.images, yeses),
        yeses=np.isin(task.rows, yeses),
        noes=np.isin(task.rows, noes),
        is_apart=~duplicates(sources, task.rows)[which],
        is_typical=task.is_typical,
        trusts_lone=True,
    )
    l2 = settings.l2 if with_probe else _L2_WITHOUT_PROBE
    selection = shortlist.select(task.targets, task.weights, settings.n_patches, l2)
    return selection if len(selection.kept.weights) else None


# The candidates, and what they are fitted to.


class _Task(NamedTuple):
    """All but `candidates` have an entry for each image to learn from."""

    candidates: ClassPatches
    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    is_typical: np.ndarray  # Whether it is from a random sample.


def _task_of_a_probe(examples: Examples, enough_yeses: int) -> _Task:
    """Let a probe propose the candidates, and say how likely the unlabelled images are."""
    probe, (yeses, noes) = _fit_probe(examples, enough_yeses), examples.sources()
    doubts = -probe.pooled(examples.block)[0][noes, 0]
    noes = noes[np.argsort(doubts, kind="stable")[:_CANDIDATES_AGAINST]]
    per_yes = min(_CANDIDATES_FOR // len(yeses), _MOST_PER_IMAGE, 4 * _n_best(examples.bags))
    best = {
        i: probe.ranked_patches(examples.bag(i), 0)[: per_yes if examples.labels[i] else 1]
        for i in (*yeses, *noes)
    }

    unlabelled = examples.unlabelled
    log_odds = probe.pooled(examples.bags.sample)[0][unlabelled, 0]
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


def _fit_probe(examples: Examples, enough_yeses: int) -> Probes:
    """Start from a linear discriminant, and then take turns to pick patches and to fit weights."""
    bags, labels, unlabelled = examples.bags, examples.labels, examples.unlabelled
    prior, top, origin = _discriminant(examples), _n_best(bags), np.zeros(1, np.float32)
    probe, coefficients = Probes(prior[None], np.zeros(1), origin, top), np.zeros(len(prior) + 2)
    background, room = bags.sample.take(unlabelled[:BACKGROUND]), enough_yeses - labels.sum()
    own_weights, other_weights = _sample_weights(labels, len(background.sizes))

    def best_mean(block: Block) -> np.ndarray:
        return (probe.pooled(block)[1].swapaxes(1, 2) @ block.patches)[:, 0]

    for turn in range(_ROUNDS + _GUESSING_ROUNDS):
        guessed = unlabelled[:0]
        if turn >= _ROUNDS:
            log_odds = probe.pooled(bags.sample)[0][unlabelled, 0]
            if room > 0 and turn == _ROUNDS and np.sum(log_odds >= logit(_LIKELY)) < _LEAST_LIKELY:
                break
            likeliest = np.argsort(-log_odds, kind="stable")[: max(room, 0)]
            guessed = unlabelled[likeliest[log_odds[likeliest] >= logit(_SURE)]]
            if len(guessed) == 0:
                break
        own, others, (direction,) = best_mean(examples.block), best_mean(background), probe.weights
        if turn:
            cut = -probe.biases.item()
        else:  # The discriminant has no threshold, but nearly all yeses should lie above one.
            cut = np.quantile(own[labels] @ direction, 0.1) if labels.sum() > 5 else np.inf
        negatives = others[_probable_negatives(others @ direction, cut)]
        vectors = np.r_[own, best_mean(bags.sample.take(guessed)), negatives]
        coefficients = logistic_regression(
            np.c_[vectors @ prior, vectors],
            np.r_[labels, np.ones(len(guessed)), np.zeros(len(negatives))],
            np.r_[own_weights, np.ones(len(guessed)), other_weights[: len(negatives)]],
            _PROBE_L2,
            start=coefficients,
        )
        direction = (coefficients[1] * prior + coefficients[2:]).astype(np.float32)
        probe = replace(probe, weights=direction[None], biases=coefficients[:1])
    return probe


def _discriminant(examples: Examples) -> np.ndarray:
    """Return the direction from the images' mean patch to that of the yeses, partly whitened."""
    means = [examples.bag(i).mean(axis=0) for i in np.flatnonzero(examples.labels)]
    space, size = examples.bags.space, len(means[0])
    ridge = _SHRINKAGE * (np.trace(space.covariance) / size or 1) * np.eye(size)
    direction = np.linalg.solve(space.covariance + ridge, np.mean(means, axis=0) - space.mean)
    return (_PRIOR * direction / (np.linalg.norm(direction) or 1)).astype(np.float32)


def _n_best(bags: ProjectedBags) -> int:
    return min(_MOST_BEST, -(-bags.usual_size // _PATCHES_PER_BEST))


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
