"""What a patch probe teaches `Exemplars`: its log odds, and patches to choose from."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from c2i.models.parts.candidates import Candidates
from c2i.models.parts.probes import TOP, PatchStatistics, ProbeProblem, Probes
from c2i.models.parts.saturating import can_be_learned
from c2i.runtime.parallel import parallel_map

_SHARE_AGAINST = 0.3  # Of the candidates.
_FOLDS_SAVING = 3  # A fold has so many times fewer candidates, which costs it about 0.001 of MAP.
_LEAST_PER_IMAGE = 2  # Of the candidates for a class, where there are images enough.


@dataclass(frozen=True)
class Lesson:
    """All that one class is learned from, on all the training images or without a fold."""

    label: int
    is_left_out: np.ndarray  # For each training image.
    log_odds: np.ndarray  # The probe's, likewise.
    patches: np.ndarray  # The candidates. There are none if the class cannot be learned.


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
