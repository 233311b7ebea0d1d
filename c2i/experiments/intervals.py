"""95% intervals for MAP and F1, and paired ones for a difference in them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from c2i_core.folds import Split, bootstrap
from c2i_core.scoring import AnnotationScores, scores_from_counts, weighted_ap

_RESAMPLES, _RESAMPLES_OF_TAGS = 500, 2000
_TAIL, _ROUNDING = 0.025, 1e-9
_LEAST_GROUPS = 1.5  # Below that, one group decides every resample.


@dataclass(frozen=True)
class Estimates:
    """One measure of several methods on the same splits, from which their intervals follow."""

    values: pd.DataFrame  # Splits × methods.
    splits: list[Split]  # Needed only if there are several.
    # For a single split: its resamples × methods, and the groups of its test images.
    resample: Callable[[], pd.DataFrame]
    groups: np.ndarray

    def gains(self, baseline: str) -> pd.DataFrame:
        """Return each other method's mean gain over the baseline, with its paired interval."""
        gains = _less(self.values, baseline).mean().to_frame("gain")
        return gains.join(self.intervals(baseline)).drop(baseline)

    def intervals(self, baseline: str | None = None) -> pd.DataFrame:
        """Return the interval, low to high, of each method's mean or of its gain."""
        if len(self.values) > 1:
            ratio = float(np.mean([len(test) / len(train) for train, test in self.splits]))
            return across_splits(_less(self.values, baseline), ratio)
        resampled = _less(self._resampled, baseline)
        # Resampling raises interpolated AP, and more for a weak method than for a strong one.
        shift = _less(self.values, baseline).mean() - resampled.mean()
        bounds = percentile_interval(resampled + shift, self.groups)
        # Methods that differ on only a photo or two often tie. That shift must not hide the ties.
        ties = (resampled.abs() < _ROUNDING).mean() >= _TAIL
        low, high = bounds["low"], bounds["high"]
        return bounds.assign(
            low=low.mask(ties & (low > 0), 0), high=high.mask(ties & (high < 0), 0)
        )

    @cached_property
    def _resampled(self) -> pd.DataFrame:
        return self.resample()


def _less(values: pd.DataFrame, baseline: str | None) -> pd.DataFrame:
    return values if baseline is None else values.sub(values[baseline], axis=0)


def across_splits(differences: pd.DataFrame, test_per_train: float) -> pd.DataFrame:
    """From splits × methods, by the corrected t interval of Nadeau and Bengio (2003).

    Splits share images, so their results vary less than independent ones would. The correction
    adds the ratio of test to training images to the usual 1 / splits.
    """
    count = differences.count()
    half = stats.t.ppf(0.975, count - 1) * differences.std() * np.sqrt(1 / count + test_per_train)
    return pd.DataFrame({"low": differences.mean() - half, "high": differences.mean() + half})


def resampled_maps(
    scores: dict[str, np.ndarray], labels: np.ndarray, known: np.ndarray, groups: np.ndarray
) -> pd.DataFrame:
    """Resamples × methods, from one split. Every method meets the same resamples of its groups."""
    repeats, maps = bootstrap(groups, labels, _RESAMPLES, seed=0), {}
    for name, values in scores.items():
        classes = zip(labels.T, values.T, known.T, strict=True)
        precisions = [weighted_ap(y[k], s[k], repeats[:, k]) for y, s, k in classes if y.any()]
        maps[name] = np.nanmean(precisions, axis=0)
    return pd.DataFrame(maps)


def resampled_annotation(
    tags: dict[str, np.ndarray], labels: np.ndarray, groups: np.ndarray, seed: int
) -> dict[str, pd.DataFrame]:
    """For precision, recall, f1 and n_plus: resamples × methods, likewise from the given tags."""
    repeats = bootstrap(groups, labels, _RESAMPLES_OF_TAGS, seed).astype(np.float32)
    scores = {}
    for name, given in tags.items():
        counts = zip(repeats @ (labels & given), repeats @ given, repeats @ labels, strict=True)
        scores[name] = pd.DataFrame([scores_from_counts(*words) for words in counts])
    return {
        measure: pd.DataFrame({name: own[measure] for name, own in scores.items()})
        for measure in AnnotationScores._fields
    }


def percentile_interval(resampled: pd.DataFrame, groups: np.ndarray) -> pd.DataFrame:
    """Return the middle 95% of each column, widened if the resampled groups are few.

    Resamples of a few groups vary less than new groups would. The factor is that between Student's
    interval and the normal one (Hesterberg 2015). No score, or difference of two, passes ±1.
    """
    bounds = resampled.quantile([_TAIL, 1 - _TAIL]).set_axis(["low", "high"])
    if (count := effective_count(groups)) < _LEAST_GROUPS:
        return bounds.T.assign(low=-1.0, high=1.0)
    factor = stats.t.isf(_TAIL, count - 1) / stats.norm.isf(_TAIL) * np.sqrt(count / (count - 1))
    return (resampled.mean() + factor * (bounds - resampled.mean())).clip(-1, 1).T


def effective_count(groups: np.ndarray) -> float:
    """Return how many groups of equal size would say as much as these."""
    sizes = np.unique(groups, return_counts=True)[1]
    return float(sizes.sum() ** 2 / (sizes**2).sum())
