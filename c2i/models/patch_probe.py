"""A linear classifier of patches: the strong baseline for a pretrained network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from c2i.models.base import Bags, Groups, Known, Model, fit_method, scores_bags
from c2i.models.training import Candidates, Masks, Training
from c2i.runtime.parallel import parallel_map
from c2i_core.arrays import check_count, slices

TOP = 10
_SHRINKAGE = 0.3  # Added to the diagonal of the patches' correlation matrix.
_BATCH, _EPOCHS = 32, 4
_LEAST_STEPS, _MOST_STEPS = 60, 5000
_RATE, _WARM_UP_STEPS = 3e-3, 10
_BIAS_RATE = 10  # As a multiple. One bias must keep up with hundreds of weights.
_NEGLIGIBLE_ERROR = 1e-3
_PROBES_AT_ONCE = 40


class PatchProbe(Model):
    """Scores each patch linearly. An image's log odds are the mean of its highest patch scores.

    It keeps no training patches, so it cannot show any, and no `Tagger` takes it. After
    fitting, `coef_` holds each class's direction, and `intercept_` its bias.

    Args:
        top: how many of an image's patches count.
        random_state: the seed of the order of the images.

    >>> rng = np.random.default_rng(0)
    >>> labels = np.arange(30)[:, None] % 2 == 0
    >>> bags = [rng.normal([[0, 0], [0, 0], [6 * has, 0]], 0.3) for (has,) in labels]
    >>> PatchProbe(top=1).fit(bags[:20], labels[:20]).score(bags[20:], labels[20:])
    1.0
    """

    def __init__(self, *, top: int = TOP, random_state: int = 0) -> None:
        self.top = top
        self.random_state = random_state

    @fit_method
    def fit(self, X: Bags, y: ArrayLike, *, groups: Groups = None, known: Known = None) -> Self:
        """Learn from bags `X` and boolean labels `y`, images × classes."""
        check_count(self.top, "top")
        training = Training.of(X, y, groups, known, random_state=self.random_state)
        candidates = Candidates(training)
        statistics = PatchStatistics.of(candidates.descriptors(candidates.sample()))
        images = candidates.shuffled[training.known[candidates.shuffled].any(axis=1)]
        labels, known = training.labels[images], training.known[images]
        learned = labels.any(axis=0) & (known & ~labels).any(axis=0)
        problem = ProbeProblem(
            [training.bags[i] for i in images],
            labels,
            known & learned,
            [{}] * len(images),
            statistics,
            self.top,
            _MOST_STEPS,
        )
        self.probes_ = problem.solve(self.random_state)
        self.coef_ = self.probes_.weights
        self.intercept_ = self.probes_.biases - self.coef_ @ self.probes_.origin
        self._finish_fit(y, training.dimensions, learned)
        return self

    @scores_bags
    def decision_function(self, X: list[np.ndarray]) -> np.ndarray:
        """Return images × classes: log odds. 0 for a class that all or none of the images had."""
        return np.array(parallel_map(self.probes_.log_odds, X, "Scoring"))


@dataclass(frozen=True)
class Probes:
    """An image's log odds are a probe's bias plus the mean of its `top` highest patch scores."""

    weights: np.ndarray  # Probes × d.
    biases: np.ndarray
    origin: np.ndarray  # Patches are measured from here, or single precision might lose them.
    top: int

    def centred(self, bag: np.ndarray) -> np.ndarray:
        return (bag - self.origin).astype(np.float32, copy=False)

    def log_odds(self, bag: np.ndarray, struck: Masks | None = None) -> np.ndarray:
        """Return a number for each probe."""
        return self.pooled(self.centred(bag), struck)[0]

    def ranked_patches(self, bag: np.ndarray, probe: int) -> np.ndarray:
        """Return the places of a bag's patches, from the one that a probe scores highest."""
        return np.argsort(-(self.centred(bag) @ self.weights[probe]), kind="stable")

    def pooled(self, bag: np.ndarray, struck: Masks | None) -> tuple[np.ndarray, np.ndarray]:
        """Return each probe's log odds for a centred bag, and the patches that give them."""
        scores, count = self.weights @ bag.T, min(self.top, len(bag))
        for probe, mask in (struck or {}).items():
            scores[probe, mask] = scores[probe].min()
        best = np.argpartition(scores, -count, axis=1)[:, -count:]
        return np.take_along_axis(scores, best, axis=1).mean(axis=1) + self.biases, best


@dataclass(frozen=True)
class PatchStatistics:
    origin: np.ndarray  # The mean, in the patches' own precision.
    mean: np.ndarray  # Measured from the origin.
    deviations: np.ndarray
    precision: np.ndarray  # The inverse of the shrunk correlation matrix.

    @classmethod
    def of(cls, patches: np.ndarray) -> Self:
        mean, deviations = patches.mean(axis=0, dtype=float), patches.std(axis=0, dtype=float)
        deviations = np.maximum(deviations, 1e-3 * deviations.max() or 1)
        standard = (patches - mean) / deviations
        shrunk = standard.T @ standard / len(patches) + _SHRINKAGE * np.eye(len(mean))
        origin = mean.astype(np.result_type(patches, np.float32))
        return cls(origin, mean - origin, deviations, np.linalg.inv(shrunk))

    def probes(self, parameters: np.ndarray, top: int) -> Probes:
        """Return probes of raw patches, from rows of standardised weights that end in a bias."""
        weights = (parameters[:, :-1] / self.deviations).astype(np.float32)
        return Probes(weights, parameters[:, -1] - weights @ self.mean, self.origin, top)


@dataclass(frozen=True)
class ProbeProblem:
    """Images, and for each probe a column of labels. Each has a yes and a no, or nothing known."""

    bags: Sequence[np.ndarray]
    labels: np.ndarray
    known: np.ndarray
    struck: Sequence[Masks]
    statistics: PatchStatistics
    top: int
    most_steps: int = 300  # Enough for a teacher. Four epochs of a large set gain 0.001 of MAP.

    def solve(self, seed: int) -> Probes:
        """Start from linear discriminants, and go on with Adam on the logistic loss.

        A probe with no known label scores all images 0.
        """
        means = np.array([bag.mean(axis=0, dtype=float) for bag in self.bags])
        parameters = np.zeros((self.labels.shape[1], len(self.statistics.mean) + 1))
        learned = np.flatnonzero(self.known.any(axis=0))

        def solve_part(run: slice) -> None:
            part = self._part(learned[run])
            parameters[learned[run]] = part.descend(part.start(means), seed)

        parallel_map(solve_part, slices(len(learned), _PROBES_AT_ONCE), "Probes")
        return self.statistics.probes(parameters, self.top)

    def start(self, means: np.ndarray) -> np.ndarray:
        """Return discriminants of the images' mean patches, with log odds of variance 1.

        They use the covariance of single patches, which even a few images estimate well.
        """
        yes, no = self.labels & self.known, ~self.labels & self.known
        contrast = yes / yes.sum(axis=0) - no / no.sum(axis=0)
        gaps = contrast.T @ (means - self.statistics.origin)
        for i, struck in enumerate(self.struck):
            for probe, mask in struck.items():
                if not mask.all():
                    gaps[probe] += contrast[i, probe] * (
                        self.bags[i][~mask].mean(axis=0, dtype=float) - means[i]
                    )
        weights = gaps / self.statistics.deviations @ self.statistics.precision

        probes = self.statistics.probes(np.c_[weights, np.zeros(len(weights))], self.top)
        scores = np.array(list(map(probes.log_odds, self.bags, self.struck)))
        spread = scores.std(axis=0, where=self.known)
        spread[spread == 0] = 1
        biases = -(scores / spread).mean(axis=0, where=self.known)
        for _ in range(30):  # Newton's method, until the mean probability is the labels' share.
            likely = expit(scores / spread + biases)
            excess = (likely - self.labels).sum(axis=0, where=self.known)
            slope = (likely * (1 - likely)).sum(axis=0, where=self.known)
            biases -= (excess / slope).clip(-1, 1)
        return np.c_[weights / spread[:, None], biases]

    def descend(self, parameters: np.ndarray, seed: int) -> np.ndarray:
        """Take a bounded number of steps. Stopping early is the only regularisation."""
        n_images, rng = len(self.bags), np.random.default_rng(seed)
        size = min(_BATCH, n_images)
        steps = min(max(_EPOCHS * n_images // size, _LEAST_STEPS), self.most_steps)
        epochs = [rng.permutation(n_images) for _ in range(-(-steps * size // n_images))]
        batches = np.concatenate(epochs)[: steps * size].reshape(steps, size)
        mean, square = np.zeros((2, *parameters.shape))
        for step, batch in enumerate(batches, 1):
            gradient = self.gradient(parameters, batch)
            mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
            move = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
            move[:, -1] *= _BIAS_RATE
            rate = _RATE * min(1, step / _WARM_UP_STEPS) * (1 - step / (steps + 1))
            parameters = parameters - rate * move
        return parameters

    def gradient(self, parameters: np.ndarray, images: np.ndarray) -> np.ndarray:
        """Return the gradient of the mean logistic loss of these images."""
        statistics, probes = self.statistics, self.statistics.probes(parameters, self.top)
        weighted, total = np.zeros_like(probes.weights), np.zeros(len(parameters))
        for i in images:
            bag = probes.centred(self.bags[i])
            log_odds, best = probes.pooled(bag, self.struck[i])
            errors = (expit(log_odds) - self.labels[i]) * self.known[i]
            wrong = np.flatnonzero(np.abs(errors) > _NEGLIGIBLE_ERROR)
            weighted[wrong] += errors[wrong, None] * bag[best[wrong]].mean(axis=1)
            total[wrong] += errors[wrong]
        standardised = (weighted - total[:, None] * statistics.mean) / statistics.deviations
        return np.c_[standardised, total] / len(images)

    def _part(self, columns: np.ndarray) -> "ProbeProblem":
        numbers = {probe: i for i, probe in enumerate(columns.tolist())}
        struck = [
            {numbers[probe]: mask for probe, mask in masks.items() if probe in numbers}
            for masks in self.struck
        ]
        labels, known = self.labels[:, columns], self.known[:, columns]
        return replace(self, labels=labels, known=known, struck=struck)
