"""A patch probe from very few answers, with the unanswered photos as weak negatives."""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from c2i.models.patch_probe import TOP
from c2i.review.examples import BACKGROUND, Examples
from c2i.review.library import Index
from c2i_core.threads import single_threaded_openmp

_ROUNDS, _L2 = 2, 0.1
# The discriminant's score is one more feature, so many times as large. Its weight is thus hardly
# penalised, and the probe stays near it until the answers say otherwise.
_PRIOR = 2.5
# Together the unanswered photos weigh as much as so many answers, and the yeses at least as much.
_LIBRARY_WEIGHT = 12
_LIKELIEST, _UNLIKELIEST = 0.2, 0.1  # These shares of them are never, and always, negatives.


class Probe(NamedTuple):
    """A photo's log odds are the bias plus the mean of its highest patch scores."""

    weights: np.ndarray
    bias: float

    def log_odds(self, bag: np.ndarray) -> float:
        return float(self.pooled(bag) @ self.weights + self.bias)

    def pooled(self, bag: np.ndarray) -> np.ndarray:
        """Return the mean of the patches that score highest."""
        count = min(TOP, len(bag))
        return bag[np.argpartition(bag @ self.weights, -count)[-count:]].mean(axis=0)


def fit_probe(index: Index, examples: Examples) -> Probe:
    """Start from a linear discriminant, and then take turns to pick patches and to fit weights."""
    labels, background = examples.labels, examples.unanswered[:BACKGROUND]
    answered = range(len(labels))
    means = [examples.bag(index, i).mean(axis=0) for i in np.flatnonzero(labels)]
    size, gap = len(index.covariance), np.mean(means, axis=0) - index.means.mean(axis=0)
    shrunk = index.covariance + (np.trace(index.covariance) / size or 1) * np.eye(size)
    discriminant = np.linalg.solve(shrunk, gap)
    prior = _PRIOR * discriminant / (np.linalg.norm(discriminant) or 1)
    probe = Probe(prior.astype(np.float32), 0.0)

    own_weights, other_weights = sample_weights(labels, len(background))
    for turn in range(_ROUNDS):
        own = np.array([probe.pooled(examples.bag(index, i)) for i in answered])
        others = index.map(probe.pooled, background).reshape(-1, size)
        if turn:
            cut = -probe.bias
        else:  # The discriminant has no threshold, but nearly all yeses should lie above one.
            cut = np.quantile(own[labels] @ probe.weights, 0.1) if labels.sum() > 5 else np.inf
        negatives = others[_negatives(others @ probe.weights, cut)]
        probe = _logistic_regression(
            np.r_[own, negatives],
            np.r_[labels, np.zeros(len(negatives))],
            np.r_[own_weights, other_weights[: len(negatives)]],
            prior,
        )
    return probe


def sample_weights(labels: np.ndarray, n_unanswered: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the weight of each answer, and of each unanswered photo as a negative."""
    # Yeses without noes, as from keywords, must not outweigh the library.
    total = max(_LIBRARY_WEIGHT, labels.sum() - 2 * (~labels).sum())
    answers = np.where(labels, max(1, _LIBRARY_WEIGHT / max(labels.sum(), 1)), 1)
    return answers, np.full(n_unanswered, min(1, total / max(n_unanswered, 1)))


def _negatives(scores: np.ndarray, cut: float) -> np.ndarray:
    """Return a mask of the unanswered photos that probably lack the tag."""
    if len(scores) == 0:
        return np.zeros(0, bool)
    return scores <= np.clip(cut, *np.quantile(scores, [_UNLIKELIEST, 1 - _LIKELIEST]))


def _logistic_regression(
    vectors: np.ndarray, labels: np.ndarray, weights: np.ndarray, prior: np.ndarray
) -> Probe:
    model = LogisticRegression(C=1 / _L2, solver="newton-cholesky")
    with single_threaded_openmp():
        model.fit(np.c_[vectors, vectors @ prior], labels, weights)
    direction = model.coef_[0, :-1] + model.coef_[0, -1] * prior
    return Probe(direction.astype(np.float32), float(model.intercept_[0]))
