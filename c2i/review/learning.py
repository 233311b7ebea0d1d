"""One tag's exemplars: a few patches of the answered photos, and their weights."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from c2i.models import Exemplars
from c2i.models.exemplars import MOST_FOR, matches_without_own_group, or_else
from c2i.models.kept_patches import ClassPatches, exponential_match, match_scales, near_distances
from c2i.review.examples import Examples
from c2i.review.lessons import lesson_of_a_probe, lesson_of_the_answers
from c2i.review.library import Index
from c2i_core.solver.greedy import select_columns
from c2i_core.threads import single_threaded_blas

_L2_WITHOUT_PROBE = 0.03  # Yeses and noes are fitted more easily than a probe's probabilities.


@dataclass(frozen=True)
class TagModel:
    """A photo's log odds are bias + Σ weight · exp(−d/σ), as in `Exemplars`."""

    index: Index
    kept: ClassPatches  # Its descriptors are projected, and its images are rows of the index.
    bias: float
    probabilities: np.ndarray  # For each row of the index.

    @single_threaded_blas
    def matches(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        """Return for each kept patch its nearest patch in a photo, and what that contributes."""
        distances = (2 - 2 * self.kept.descriptors @ self.index.bag(row).T).clip(0)
        fits = exponential_match(distances.min(axis=1), self.kept.typical)
        return distances.argmin(axis=1), self.kept.weights * fits


@single_threaded_blas
def learn_tag(index: Index, examples: Examples, *, with_probe: bool) -> TagModel | None:
    """Return a tag's model, or None without a yes, or without any photo to tell it from."""
    if not examples.labels.any() or (examples.labels.all() and len(examples.unanswered) == 0):
        return None
    lesson = (lesson_of_a_probe if with_probe else lesson_of_the_answers)(index, examples)
    candidates, rows = lesson.candidates, lesson.rows
    distances = index.nearest(candidates.descriptors, rows).T
    sources, which = np.unique(candidates.images, return_inverse=True)
    others = or_else(~index.duplicates(sources)[np.ix_(which, rows)], np.ones(len(rows), bool))
    near = near_distances(distances, or_else(others & lesson.is_typical, others))
    if not (scales := match_scales(near, distances.mean())).any():
        return None

    yeses, noes = examples.rows[examples.labels], examples.rows[~examples.labels]
    counts_for = np.isin(candidates.images, yeses)
    has_same_answer = np.where(counts_for[:, None], np.isin(rows, yeses), np.isin(rows, noes))
    matches = exponential_match(distances, scales[:, None])
    # A lone example has no fellow to stand in for it, so there a patch does match its own photo.
    is_lone = ~(others & has_same_answer).any(axis=1, keepdims=True)
    table = matches_without_own_group(matches, others | is_lone, has_same_answer)

    settings = Exemplars()
    found = select_columns(
        table.T,
        lesson.targets,
        settings.n_patches,
        counts_for=counts_for,
        most_for=MOST_FOR,
        l2=settings.l2 if with_probe else _L2_WITHOUT_PROBE,
        sample_weight=lesson.weights,
    )
    if len(found.columns) == 0:
        return None
    chosen, scales = candidates[found.columns], scales[found.columns].astype(float)
    kept = ClassPatches(chosen.descriptors, chosen.images, chosen.patches, found.weights, scales)
    fits = exponential_match(index.nearest(kept.descriptors, range(len(index))), scales)
    return TagModel(index, kept, found.bias, expit(fits @ kept.weights + found.bias))
