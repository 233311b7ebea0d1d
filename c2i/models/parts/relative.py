"""Scores that set an image's distance to a class against its distances to the other classes."""

from dataclasses import replace

import numpy as np

from c2i.models.parts.kept_patches import Matching
from c2i.models.parts.training import Pool


def against_other_classes(distances: np.ndarray, learned: np.ndarray) -> np.ndarray:
    """Return scores without what an image's distances to all classes share, such as its blur."""
    distances = np.where(learned, distances, 0)
    count = np.maximum(learned.sum(axis=-1, keepdims=True), 1)
    return (distances.sum(axis=1, keepdims=True) / count - distances) * learned


def relative_matching(matching: Matching, score: float) -> Matching:
    """Explain a relative score: each match costs its share of the mean, and the rest is bias."""
    if len(matching.distances) == 0:
        return matching
    contributions = -matching.distances.astype(float) / len(matching.distances)
    return replace(matching, bias=float(score - contributions.sum()), contributions=contributions)


def require_two_classes(pool: Pool, what: str) -> None:
    if np.count_nonzero(pool.sizes) < 2:
        raise ValueError(f"{what} compares classes, so it needs at least two with images")
