"""What a tag's exemplars are chosen from, and what they are fitted to."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from c2i.models.kept_patches import ClassPatches
from c2i.models.training import evenly
from c2i.review.examples import BACKGROUND, Examples
from c2i.review.library import Index
from c2i.review.teacher import fit_probe, sample_weights

_CANDIDATES_FOR, _CANDIDATES_AGAINST = 180, 60
_LEAST_PER_PHOTO, _MOST_PER_PHOTO = 2, 30
_BLIND_FACTOR = 6  # Without a probe to propose them, it takes so many times more candidates.
# The weights are fitted on so many answered photos, doubtful ones, and others.
_MOST_ANSWERED, _DOUBTFUL, _TYPICAL = 300, 250, 250
_MOST_UNANSWERED = 2000  # The last two kinds are drawn from a sample of this size.
_ANSWER_WEIGHT = 3


@dataclass(frozen=True)
class Lesson:
    """`rows`, `targets`, `weights` and `is_typical` have an entry for each photo to learn from."""

    candidates: ClassPatches  # Their images are rows of the index.
    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    is_typical: np.ndarray  # Whether it is from a random sample of the library.


def lesson_of_a_probe(index: Index, examples: Examples) -> Lesson:
    """Let a probe propose the candidates, and say how likely the unanswered photos are."""
    probe = fit_probe(index, examples)
    yeses, noes = _sources(examples)
    doubts = [-probe.log_odds(examples.bag(index, i)) for i in noes]
    noes = noes[np.argsort(doubts, kind="stable")[:_CANDIDATES_AGAINST]]
    per_yes, best = min(_CANDIDATES_FOR // len(yeses), _MOST_PER_PHOTO), {}
    for i in (*yeses, *noes):
        ranked = np.argsort(-(examples.bag(index, i) @ probe.weights), kind="stable")
        best[i] = ranked[: per_yes if examples.labels[i] else 1]

    unanswered = examples.unanswered[:_MOST_UNANSWERED]
    log_odds = index.map(probe.log_odds, unanswered)
    by_doubt = np.argsort(np.abs(log_odds), kind="stable")
    doubtful, rest = by_doubt[:_DOUBTFUL], np.sort(by_doubt[_DOUBTFUL:])
    sample, answered = np.r_[doubtful, rest[:_TYPICAL]], evenly(len(examples.rows), _MOST_ANSWERED)
    counts = [len(examples.rows[answered]), len(doubtful), len(rest[:_TYPICAL])]
    return Lesson(
        _candidates(index, examples, best),
        np.r_[examples.rows[answered], unanswered[sample]],
        np.r_[examples.labels[answered], expit(log_odds[sample])],
        np.repeat([_ANSWER_WEIGHT, 1, max(1.0, len(rest) / _TYPICAL)], counts),
        np.repeat([False, False, len(rest) > _TYPICAL], counts),
    )


def lesson_of_the_answers(index: Index, examples: Examples) -> Lesson:
    """Take patches from all over the photos, and the unanswered photos as weak negatives.

    This is for features that are not a network's, among which no linear rule finds a tag.
    """
    yeses, noes = _sources(examples)
    noes, spread = noes[evenly(len(noes), _CANDIDATES_AGAINST)], {}
    for side, total in (yeses, _CANDIDATES_FOR), (noes, _CANDIDATES_AGAINST):
        for i in side:
            places = np.arange(len(examples.usable[i]))
            spread[i] = places[evenly(len(places), _BLIND_FACTOR * total // len(side))]
    answered = evenly(len(examples.rows), _MOST_ANSWERED)
    labels, background = examples.labels[answered], examples.unanswered[:BACKGROUND]
    return Lesson(
        _candidates(index, examples, spread),
        np.r_[examples.rows[answered], background],
        np.r_[labels, np.zeros(len(background))],
        np.concatenate(sample_weights(labels, len(background))),
        np.repeat([False, True], [len(labels), len(background)]),
    )


def _sources(examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """Return the places of the yeses that give candidates, and of all the noes."""
    yeses, noes = np.flatnonzero(examples.labels), np.flatnonzero(~examples.labels)
    return yeses[evenly(len(yeses), _CANDIDATES_FOR // _LEAST_PER_PHOTO)], noes


def _candidates(index: Index, examples: Examples, chosen: dict[int, np.ndarray]) -> ClassPatches:
    """Gather patches, given for some examples the places among their usable ones."""
    parts = []
    for i, places in chosen.items():
        rows, unset = np.full(len(places), examples.rows[i]), np.zeros(len(places))
        descriptors = examples.bag(index, i)[places]
        parts.append(ClassPatches(descriptors, rows, examples.usable[i][places], unset, unset))
    return ClassPatches.joined(parts)
