"""Learning a model's rare classes anew from its unlabelled images, as a review would.

A few labels include hardly a look-alike, so a class that is rare in a library floods it with false
tags. The library's images are then the negatives that are missing. For a common class they are no
negatives at all, so that one stays as `Exemplars` learned it.
"""

from itertools import product
from typing import NamedTuple, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from c2i.models.base import INNER_FOLDS
from c2i.models.exemplars import Exemplars, Selection
from c2i.models.few_labels import ENOUGH_YESES, Examples, learn_class
from c2i.models.kept_patches import Projection, can_be_learned, spherical_projection
from c2i.models.projected_bags import ProjectedBags, Space, StoredBag
from c2i.models.training import Candidates
from c2i.runtime.parallel import parallel_map
from c2i_core.threads import single_threaded_blas

# A class is common on a quarter of the unlabelled images. Half of that share may be look-alikes, so
# it counts only if the best of them clearly lead the yeses.
_COMMON_SHARE, _CLEAR_LEAD = 0.25, 1.5
# To count a class, scores are scaled from the noes' mean to the yeses', and pass a soft step.
_STEP_PLACE, _STEP_SLOPE = 0.75, 8
# Where a library has the class, its best image in 120 clearly leads a usual yes. With less of a
# lead, the log odds fall. That holds for five yeses, and fades out as they become enough.
_IMAGES_PER_BEST, _LEADS, _SHIFTS, _FEW_YESES = 120, (0, 2), (-2.4, 0), 5
# Among the model's axes lies the direction of the class's own probe, which raises its log odds.
_OWN_AXIS_EXCESS = 1.6


class Presence(NamedTuple):
    """How much of a class the unlabelled images seem to hold."""

    share: float
    lead: float  # Of their best scores over the mean of the yeses.

    @classmethod
    def of(cls, yeses: np.ndarray, noes: np.ndarray, library: np.ndarray) -> Self:
        """Take the held-out scores of labelled images, and the scores of the unlabelled ones.

        The share is Forman's adjusted count, less half a standard error: the labelled images show
        how often a yes and a no are counted.
        """
        if not (len(yeses) and len(noes)) or (high := yeses.mean()) <= (low := noes.mean()):
            return cls(0.0, np.inf)  # The scores tell nothing.
        found, false, counted = (
            expit(_STEP_SLOPE * ((scores - low) / (high - low) - _STEP_PLACE))
            for scores in (yeses, noes, library)
        )
        excess = counted.mean() - false.mean() - false.std() / np.sqrt(len(false)) / 2
        gap, n_best = found.mean() - false.mean(), max(1, len(library) // _IMAGES_PER_BEST)
        return cls(excess / gap if gap > 0 else 0.0, np.sort(library)[-n_best:].mean() - high)

    @property
    def is_common(self) -> bool:
        return self.share >= _COMMON_SHARE / (2 if self.lead >= _CLEAR_LEAD else 1)

    def shift(self, n_yeses: int) -> float:
        """Return what is added to the log odds, lest a class that is lacking be invented."""
        fewness = np.interp(n_yeses, [_FEW_YESES, ENOUGH_YESES], [1, 0])
        return float(fewness * np.interp(self.lead, _LEADS, _SHIFTS))


@single_threaded_blas
def relearn_rare_classes(model: Exemplars, candidates: Candidates, y: ArrayLike) -> np.ndarray:
    """Change a model that was fitted and validated on these candidates.

    Return a mask of the classes that changed. Their scores are then log odds among images like the
    unlabelled ones.
    """
    training, order = candidates.training, candidates.shuffled
    is_labelled = training.known[order].any(axis=1)
    library = model.decision_function([training.bags[i] for i in order[~is_labelled]])
    order = np.r_[order[~is_labelled], order[is_labelled]]  # The first are the bags' sample.
    labels, known, groups = training.labels[order], training.known[order], training.groups[order]
    folds, held_out = training.class_folds[order], np.array(model.held_out_scores_)
    presences = [
        Presence.of(own[has & np.isfinite(own)], own[~has & np.isfinite(own)], others)
        for own, has, others in zip(held_out[order].T, labels.T, library.T, strict=True)
    ]
    sample = candidates.descriptors(candidates.sample())

    def projected(projection: Projection) -> ProjectedBags:
        space = Space.along(projection, sample)
        return ProjectedBags(space.measured([StoredBag(training.bags[i]) for i in order]), space)

    # The model's own axes have seen the labels that a fold leaves out.
    whole = projected(cast(Projection, model.kept_.project))
    of_folds = projected(spherical_projection(sample, model.n_components))

    def learn(job: tuple[int, int | None]) -> Selection | None:
        label, fold = job
        has, is_left_out = labels[:, label], folds[:, label] == fold
        if not can_be_learned(has[used := known[:, label] & ~is_left_out], groups[used]):
            return None
        answers = {row: bool(has[row]) for row in np.flatnonzero(known[:, label]).tolist()}
        usable = {}
        for row in answers:
            struck = candidates.struck(order[row]).get(label, False)
            usable[row] = np.flatnonzero(np.ones(whole.size_of(row), bool) > struck)
        bags, left_out = whole if fold is None else of_folds, np.flatnonzero(is_left_out).tolist()
        examples = Examples.of(bags, answers, usable, left_out)
        found = learn_class(examples, lambda a, b: groups[a, None] == groups[b], model)
        shift = presences[label].shift(has.sum()) - _OWN_AXIS_EXCESS * (fold is None)
        return found and found._replace(bias=found.bias + shift)

    rare = [label for label, own in enumerate(presences) if not own.is_common]
    jobs = list(product(rare, [None, *range(INNER_FOLDS)]))
    learned = dict(zip(jobs, parallel_map(learn, jobs, "Rare classes"), strict=True))
    kept = zip(model.kept_.classes, model.intercepts_, model.n_candidates_, strict=True)
    selections = [Selection(*own, evidence=np.empty(0)) for own in kept]
    is_changed = np.zeros(len(selections), bool)
    for label in rare:
        if final := learned[label, None]:
            selections[label], is_changed[label] = whole.unprojected(final, order), True
            scores = np.full(len(held_out), np.nan)
            for fold in range(INNER_FOLDS):
                rows = np.flatnonzero(known[:, label] & (folds[:, label] == fold))
                if len(rows) and (own := learned[label, fold]):
                    scores[order[rows]] = of_folds.log_odds(own, rows)
            held_out[:, label] = scores[training.originals]
    model.keep_selections(selections, whole.space.projection, y)
    model.held_out_scores_ = held_out
    return is_changed
