"""The context graph: which classes tend to come with which (Eq. 9)."""

import numpy as np
from numpy.typing import ArrayLike

from c2i_core.arrays import as_labels, check_number


def co_occurrence(labels: ArrayLike, known: ArrayLike | None = None) -> np.ndarray:
    """[i, j] is P(j | i): the share of class i's images that have j, among those where j is known.

    The diagonal is 0, since a class is not its own context.
    """
    labels, known = as_labels(labels, known, len(np.asarray(labels)))
    members = labels.astype(np.float32)  # Its counts are exact up to 16 million.
    totals = members.sum(axis=0)[:, None] if known.all() else members.T @ known
    shares = (members.T @ members).astype(float) / np.maximum(totals, 1)
    np.fill_diagonal(shares, 0)
    return shares


def context_graph(
    labels: ArrayLike, *, threshold: float = 0.1, known: ArrayLike | None = None
) -> np.ndarray:
    """Return a matrix whose [i, j] says that j is a neighbour of i: P(j | i) ≥ `threshold`.

    Here every jet has sky, but only a quarter of the skies have a jet.

    >>> context_graph([[1, 1], [0, 1], [0, 1], [0, 1]], threshold=0.5).tolist()
    [[False, True], [False, False]]
    """
    check_number(threshold, "threshold")
    if threshold > 1:
        raise ValueError(f"threshold is a probability, so it cannot be {threshold!r}")
    labels, known = as_labels(labels, known, len(np.asarray(labels)))
    seen = labels.any(axis=0)
    edges = (co_occurrence(labels, known) >= threshold) & np.outer(seen, seen)
    return edges & ~np.eye(len(edges), dtype=bool)
