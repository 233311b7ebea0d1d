"""95% intervals for MAP and F1, and paired ones for a difference in them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from c2i_core.folds import Split, bootstrap
from c2i_core.scoring import scores_from_counts, weighted_ap

_RESAMPLES, _RESAMPLES_OF_TAGS = 500, 2000


@dataclass(frozen=True)
class Estimates:
    """One measure of several methods on the same splits, from which their intervals follow."""

    values: pd.DataFrame  # Splits × methods.
    splits: list[Split]
    resample: Callable[[], pd.DataFrame]  # Resamples × methods, if there is only one split.

    def gains(self, baseline: str) -> pd.DataFrame:
        """Return each other method's mean gain over the baseline, with its paired interval."""
        gains = self.values.sub(self.values[baseline], axis=0).mean().to_frame("gain")
        return gains.join(self.intervals(baseline)).drop(baseline)

    def intervals(self, baseline: str | None = None) -> pd.DataFrame:
        """Return the interval, low to high, of each method's mean or of its gain."""
        several = len(self.splits) > 1
        values = self.values if several else self._resampled
        if baseline is not None:
            values = values.sub(values[baseline], axis=0)
        ratio = float(np.mean([len(test) / len(train) for train, test in self.splits]))
        return across_splits(values, ratio) if several else percentile_interval(values)

    @cached_property
    def _resampled(self) -> pd.DataFrame:
        # Resampling raises interpolated AP, and more for a weak method than for a strong one.
        resampled = self.resample()
        return resampled - resampled.mean() + self.values.mean()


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
) -> pd.DataFrame:
    """Resamples × (precision, recall, f1 or n_plus; method), likewise from the given tags."""
    repeats = bootstrap(groups, labels, _RESAMPLES_OF_TAGS, seed).astype(np.float32)
    scores = {}
    for name, given in tags.items():
        counts = zip(repeats @ (labels & given), repeats @ given, repeats @ labels, strict=True)
        scores[name] = pd.DataFrame([scores_from_counts(*words) for words in counts])
    return pd.concat(scores, axis=1).swaplevel(axis=1)


def percentile_interval(resampled: pd.DataFrame) -> pd.DataFrame:
    return resampled.quantile([0.025, 0.975]).set_axis(["low", "high"]).T
