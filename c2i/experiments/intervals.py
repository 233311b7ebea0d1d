"""95% intervals for MAP, and paired ones for a difference in it."""

import numpy as np
import pandas as pd
from scipy import stats

_RESAMPLES = 500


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
    rng, groups = np.random.default_rng(0), np.unique(groups, return_inverse=True)[1]
    count = groups.max() + 1
    repeats = rng.multinomial(count, np.full(count, 1 / count), _RESAMPLES)[:, groups]
    repeats = repeats[repeats @ labels.any(axis=1) > 0]
    maps = {}
    for name, values in scores.items():
        classes = zip(labels.T, values.T, known.T, strict=True)
        precisions = [_precisions(y[k], s[k], repeats[:, k]) for y, s, k in classes if y.any()]
        maps[name] = np.nanmean(precisions, axis=0)
    return pd.DataFrame(maps)


def _precisions(relevant: np.ndarray, scores: np.ndarray, repeats: np.ndarray) -> np.ndarray:
    """`average_precision` for each row of `repeats`, which says how often each image counts."""
    order = np.argsort(-scores)
    ties = np.unique(-scores[order], return_index=True)[1]
    hits, images = (np.add.reduceat(x[:, order], ties, 1) for x in (repeats * relevant, repeats))
    precision = hits.cumsum(axis=1) / np.maximum(images.cumsum(axis=1), 1)
    envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
    totals = hits.sum(axis=1)
    return (envelope * hits).sum(axis=1) / np.where(totals > 0, totals, np.nan)


def percentile_interval(resampled: pd.DataFrame) -> pd.DataFrame:
    return resampled.quantile([0.025, 0.975]).set_axis(["low", "high"]).T
