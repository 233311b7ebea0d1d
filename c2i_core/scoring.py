"""Scores for rankings of images."""

import numpy as np
from numpy.typing import ArrayLike

from c2i_core.arrays import as_labels

__all__ = ["average_precision", "mean_average_precision"]


def average_precision(
    labels: ArrayLike, scores: ArrayLike, *, known: ArrayLike | None = None
) -> np.ndarray:
    """VOC 2011 average precision: the area under the monotone precision envelope.

    Takes one class as vectors and returns a number, or images × classes and returns one number
    per class. Images whose label is unknown are left out. A class with no positive gets NaN.
    """
    scores = np.asarray(scores, float)
    if np.shape(labels) != scores.shape:
        raise ValueError(f"labels has shape {np.shape(labels)}, but scores has {scores.shape}")
    if scores.ndim == 1:
        column = None if known is None else np.asarray(known)[:, None]
        return average_precision(np.asarray(labels)[:, None], scores[:, None], known=column)[0]
    labels, known = as_labels(labels, known, len(scores))
    if np.isnan(scores[known]).any():
        raise ValueError("scores holds NaN, which has no place in a ranking")
    return np.array(
        [_area(y[k], s[k]) for y, s, k in zip(labels.T, scores.T, known.T, strict=True)]
    )


def mean_average_precision(
    labels: ArrayLike, scores: ArrayLike, *, known: ArrayLike | None = None
) -> float:
    """The mean of `average_precision` over the classes that have a positive."""
    precisions = average_precision(labels, scores, known=known)
    if np.isnan(precisions).all():
        raise ValueError("no class has a positive image, so MAP is undefined")
    return float(np.nanmean(precisions))


def _area(relevant: np.ndarray, scores: np.ndarray) -> float:
    if not relevant.any():
        return np.nan
    # Tied images pass a threshold together, so their order cannot matter.
    _, rank = np.unique(-scores, return_inverse=True)
    hits = np.bincount(rank, weights=relevant)
    precision = np.cumsum(hits) / np.cumsum(np.bincount(rank))
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return float(envelope @ hits / hits.sum())
