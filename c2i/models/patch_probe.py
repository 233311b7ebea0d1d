"""A linear classifier of patches: the strong baseline for a pretrained network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from c2i.models.base import Bags, Groups, Known, Model, fit_method, scores_bags
from c2i.models.blocks import Block, by_blocks
from c2i.models.training import Candidates, Masks, Training
from c2i.runtime.parallel import parallel_map
from c2i_core.arrays import check_count, slices

SOFTNESS = 0.5  # In log odds. Patches that lie this near to an image's best still count.
_SHRINKAGE = 0.3  # Added to the diagonal of the patches' correlation matrix.
_FIRST_SPREAD = 0.3  # Of the log odds. A discriminant of mean patches is a poor guide to a lesion.
_FIRST_IMAGES = 1000  # Enough to set that spread, and the bias.
_BATCH, _EPOCHS = 32, 4
_LEAST_STEPS, _MOST_STEPS = 150, 5000
_RATE, _WARM_UP_STEPS = 3e-3, 10
_BIAS_RATE = 10  # As a multiple. One bias must keep up with hundreds of weights.
_PROBES_AT_ONCE = 40


class PatchProbe(Model):
    """Scores each patch linearly. An image's log odds are a soft maximum of its patches' scores.

    It keeps no training patches, so it cannot show any, and no `Tagger` takes it. After
    fitting, `coef_` holds each class's direction, and `intercept_` its bias.

    Args:
        top: take the mean of this many of the highest scores instead. The soft maximum is
            ½ log(mean(exp(2 · score))), which suits a small object as well as a large one.
        random_state: the seed of the order of the images.

    >>> rng = np.random.default_rng(0)
    >>> labels = np.arange(30)[:, None] % 2 == 0
    >>> bags = [rng.normal([[0, 0], [0, 0], [6 * has, 0]], 0.3) for (has,) in labels]
    >>> PatchProbe().fit(bags[:20], labels[:20]).score(bags[20:], labels[20:])
    1.0
    """

    def __init__(self, *, top: int | None = None, random_state: int = 0) -> None:
        self.top = top
        self.random_state = random_state

    @fit_method
    def fit(self, X: Bags, y: ArrayLike, *, groups: Groups = None, known: Known = None) -> Self:
        """Learn from bags `X` and boolean labels `y`, images × classes."""
        if self.top is not None:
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
        return self.probes_.log_odds(X, title="Scoring")


@dataclass(frozen=True)
class Probes:
    """An image's log odds are a probe's bias plus its patches' scores, pooled as `top` says."""

    weights: np.ndarray  # Probes × d.
    biases: np.ndarray
    origin: np.ndarray  # Patches are measured from here, or single precision might lose them.
    top: int | None

    def log_odds(
        self, bags: Sequence[np.ndarray], struck: Sequence[Masks] = (), title: str | None = None
    ) -> np.ndarray:
        """Return images × probes."""

        def of_block(part: slice) -> np.ndarray:
            return self.pooled(Block.of(bags[part], self.origin), struck[part])[0]

        return by_blocks(of_block, len(bags), max(map(len, bags)), title)

    def ranked_patches(self, bag: np.ndarray, probe: int) -> np.ndarray:
        """Return the places of a bag's patches, from the one that a probe scores highest."""
        return np.argsort((self.origin - bag) @ self.weights[probe], kind="stable")

    def pooled(self, block: Block, struck: Sequence[Masks] = ()) -> tuple[np.ndarray, np.ndarray]:
        """Return the log odds of centred bags, and each patch's share: bags × patches × probes."""
        scores = block.times(self.weights.T)
        scores[block.is_padding] = -np.inf
        for own, masks in zip(scores, struck, strict=False):
            for probe, mask in masks.items():
                places = np.flatnonzero(mask)
                if mask.all():  # The worst patch stays, so that the image has a score.
                    places = np.delete(places, own[places, probe].argmin())
                own[places, probe] = -np.inf
        pooled, shares = (
            _soft_maximum(scores, block.sizes) if self.top is None else _top_mean(scores, self.top)
        )
        return pooled + self.biases, shares


def _soft_maximum(scores: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    highest = scores.max(axis=1)
    # The floor keeps out denormal numbers, which are slow.
    shares = np.exp(np.maximum((scores - highest[:, None]) / SOFTNESS, -30))
    totals = shares.sum(axis=1)
    return highest + SOFTNESS * np.log(totals / sizes[:, None]), shares / totals[:, None]


def _top_mean(scores: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    top, shares = min(top, scores.shape[1]), np.zeros_like(scores)
    places = np.argpartition(scores, -top, axis=1)[:, -top:]
    best = np.take_along_axis(scores, places, axis=1)
    is_counted = np.isfinite(best)
    np.put_along_axis(shares, places, is_counted / is_counted.sum(axis=1, keepdims=True), axis=1)
    return best.mean(axis=1, where=is_counted), shares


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

    def probes(self, parameters: np.ndarray, top: int | None) -> Probes:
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
    top: int | None = None
    most_steps: int = 700  # Enough for a teacher.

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
        """Return discriminants of the images' mean patches, with log odds near the labels' own.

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

        # A probe's first yes and its first no are always among the images that are looked at.
        rows = np.unique(np.r_[: min(_FIRST_IMAGES, len(yes)), yes.argmax(0), no.argmax(0)])
        labels, known = self.labels[rows], self.known[rows]

        def log_odds(top: int | None) -> np.ndarray:
            probes = self.statistics.probes(np.c_[weights, np.zeros(len(weights))], top)
            return probes.log_odds([self.bags[i] for i in rows], [self.struck[i] for i in rows])

        spread = log_odds(top=1).std(axis=0, where=known)
        weights *= _FIRST_SPREAD / np.where(spread > 0, spread, 1)[:, None]
        scores = log_odds(self.top)
        biases = -scores.mean(axis=0, where=known)
        for _ in range(30):  # Newton's method, until the mean probability is the labels' share.
            likely = expit(scores + biases)
            excess = (likely - labels).sum(axis=0, where=known)
            biases -= (excess / (likely * (1 - likely)).sum(axis=0, where=known)).clip(-1, 1)
        return np.c_[weights, biases]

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
            # A probe's weights share a step size. With one each, those of noise would grow as fast
            # as any, and a few images would be learned by heart.
            squared = gradient**2
            squared[:, :-1] = squared[:, :-1].mean(axis=1, keepdims=True)
            mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * squared
            move = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
            move[:, -1] *= _BIAS_RATE
            rate = _RATE * min(1, step / _WARM_UP_STEPS) * (1 - step / (steps + 1))
            parameters = parameters - rate * move
        return parameters

    def gradient(self, parameters: np.ndarray, images: np.ndarray) -> np.ndarray:
        """Return the gradient of the mean logistic loss of these images."""
        statistics, probes = self.statistics, self.statistics.probes(parameters, self.top)
        block = Block.of([self.bags[i] for i in images], probes.origin)
        log_odds, shares = probes.pooled(block, [self.struck[i] for i in images])
        errors = (expit(log_odds) - self.labels[images]) * self.known[images]
        shares *= errors[:, None].astype(np.float32)
        weighted = shares.reshape(-1, len(parameters)).T @ block.flat
        total = errors.sum(axis=0)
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
