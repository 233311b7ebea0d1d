"""Paired 95% intervals for a difference in MAP."""

import numpy as np
import pandas as pd
from scipy import stats

from c2i_core.scoring import mean_average_precision

_RESAMPLES = 500


def across_splits(differences: pd.DataFrame, test_per_train: float) -> pd.DataFrame:
    """From splits × methods, by the corrected t interval of Nadeau and Bengio (2003).

    Splits share images, so their results vary less than independent ones would. The correction
    adds the ratio of test to training images to the usual 1 / splits.
    """
    count = differences.count()
    half = stats.t.ppf(0.975, count - 1) * differences.std() * np.sqrt(1 / count + test_per_train)
    return pd.DataFrame({"low": differences.mean() - half, "high": differences.mean() + half})


def across_images(
    scores: dict[str, np.ndarray],
    baseline: str,
    labels: np.ndarray,
    known: np.ndarray,
    groups: np.ndarray,
) -> pd.DataFrame:
    """From one split, by resampling its test groups."""
    rng, groups = np.random.default_rng(0), np.unique(groups, return_inverse=True)[1]
    count, rows = groups.max() + 1, []
    for repeats in rng.multinomial(count, np.full(count, 1 / count), _RESAMPLES)[:, groups]:
        drawn = np.repeat(np.arange(len(groups)), repeats)
        if labels[drawn].any():
            truth, usable = labels[drawn], known[drawn]
            rows.append(
                [mean_average_precision(truth, s[drawn], known=usable) for s in scores.values()]
            )
    resampled = pd.DataFrame(rows, columns=list(scores))
    return percentile_interval(resampled.sub(resampled[baseline], axis=0))


def percentile_interval(resampled: pd.DataFrame) -> pd.DataFrame:
    return resampled.quantile([0.025, 0.975]).set_axis(["low", "high"]).T
