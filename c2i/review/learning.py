"""One tag's exemplars: a few patches of the answered photos, which imitate its probe."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from c2i.models import Exemplars
from c2i.models.exemplars import MOST_FOR, matches_without_own_group, or_else
from c2i.models.parts.kept_patches import ClassPatches
from c2i.models.parts.saturating import exponential_match, match_scales, near_distances
from c2i.models.parts.training import evenly
from c2i.review.examples import Examples
from c2i.review.index import Index
from c2i.review.teacher import Probe, fit_probe
from c2i_core.solver.greedy import select_columns
from c2i_core.threads import single_threaded_blas

_CANDIDATES_FOR, _CANDIDATES_AGAINST = 180, 60
_LEAST_PER_PHOTO, _MOST_PER_PHOTO = 2, 30
# The weights are fitted on so many answered photos, doubtful ones, and others.
_MOST_ANSWERED, _DOUBTFUL, _TYPICAL = 300, 250, 250
_MOST_UNANSWERED = 2000  # Those two kinds are drawn from a sample of this size.
_ANSWER_WEIGHT = 3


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
def learn_tag(index: Index, examples: Examples) -> TagModel | None:
    """Return a tag's model, or None without a yes, or without any photo to tell it from."""
    if not examples.labels.any() or (examples.labels.all() and len(examples.unanswered) == 0):
        return None
    probe = fit_probe(index, examples)
    candidates, counts_for = _candidates(index, examples, probe)

    unanswered = examples.unanswered[:_MOST_UNANSWERED]
    log_odds = index.map(probe.log_odds, unanswered)
    by_doubt = np.argsort(np.abs(log_odds), kind="stable")
    doubtful, rest = by_doubt[:_DOUBTFUL], np.sort(by_doubt[_DOUBTFUL:])
    sample, answered = np.r_[doubtful, rest[:_TYPICAL]], evenly(len(examples.rows), _MOST_ANSWERED)
    labels = examples.labels[answered]
    rows = np.r_[examples.rows[answered], unanswered[sample]]
    targets = np.r_[labels, expit(log_odds[sample])]
    weights = np.full(len(rows), max(1.0, len(rest) / _TYPICAL))
    weights[: len(labels) + len(doubtful)] = 1
    weights[: len(labels)] = _ANSWER_WEIGHT

    distances = index.nearest(candidates.descriptors, rows).T
    sources, which = np.unique(candidates.images, return_inverse=True)
    others = or_else(~index.duplicates(sources)[np.ix_(which, rows)], np.ones(len(rows), bool))
    # σ comes from photos that stand for the library, if it is large enough to have such.
    is_typical = np.arange(len(rows)) >= len(labels) + len(doubtful)
    near = near_distances(distances, or_else(others & is_typical & (len(rest) > _TYPICAL), others))
    if not (scales := match_scales(near, distances.mean())).any():
        return None
    has_same_answer = np.zeros_like(others)
    has_same_answer[:, : len(labels)] = counts_for[:, None] == labels
    matches = exponential_match(distances, scales[:, None])
    # A lone example has no fellow to stand in for it, so there a patch does match its own photo.
    is_lone = ~(others & has_same_answer).any(axis=1, keepdims=True)
    table = matches_without_own_group(matches, others | is_lone, has_same_answer)

    settings = Exemplars()
    found = select_columns(
        table.T,
        targets,
        settings.n_patches,
        counts_for=counts_for,
        most_for=MOST_FOR,
        l2=settings.l2,
        sample_weight=weights,
    )
    if len(found.columns) == 0:
        return None
    chosen, scales = candidates[found.columns], scales[found.columns].astype(float)
    kept = ClassPatches(chosen.descriptors, chosen.images, chosen.patches, found.weights, scales)
    fits = exponential_match(index.nearest(kept.descriptors, range(len(index))), scales)
    return TagModel(index, kept, found.bias, expit(fits @ kept.weights + found.bias))


def _candidates(index: Index, examples: Examples, probe: Probe) -> tuple[ClassPatches, np.ndarray]:
    """Return the best patches of the yeses and of the likeliest noes, and which are of yeses."""
    yeses, noes = np.flatnonzero(examples.labels), np.flatnonzero(~examples.labels)
    yeses = yeses[evenly(len(yeses), _CANDIDATES_FOR // _LEAST_PER_PHOTO)]
    doubts = [-probe.log_odds(examples.bag(index, i)) for i in noes]
    noes = noes[np.argsort(doubts, kind="stable")[:_CANDIDATES_AGAINST]]
    per_yes, parts = min(_CANDIDATES_FOR // len(yeses), _MOST_PER_PHOTO), []
    for i in (*yeses, *noes):
        bag = examples.bag(index, i)
        best = np.argsort(-(bag @ probe.weights), kind="stable")
        best = best[: per_yes if examples.labels[i] else 1]
        rows, unset = np.full(len(best), examples.rows[i]), np.zeros(len(best))
        parts.append(ClassPatches(bag[best], rows, examples.usable[i][best], unset, unset))
    candidates = ClassPatches.joined(parts)
    return candidates, np.isin(candidates.images, examples.rows[yeses])
