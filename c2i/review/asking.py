"""Choosing the photos whose answers teach a tag the most."""

from typing import Any

import numpy as np

from c2i.review.library import Index
from c2i_core.threads import single_threaded_blas

_FIRST_PAGE = 12  # Until there is a no, or 12 yeses, nothing says where the tag ends.
_FIRST_RANK, _FIRST_SHARE = 3, 0.15
_SPREAD, _LEAST_TAGGED = 2, 10
_SIMILAR = 0.95  # The cosine of two photos' mean patches, from which they show one scene.
_NEIGHBOURS = 200  # The ranks round each wanted one that are searched for a fresh photo.


def wanted_ranks(probabilities: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Return the places to ask at, among the unanswered photos from the likeliest down.

    They run from half to twice the number of photos that seem to have the tag. Asking only at
    the threshold would move it too slowly when it is far off.
    """
    yeses = labels.sum()
    if labels.all() and yeses < _FIRST_PAGE:
        return (
            np.geomspace(_FIRST_RANK, max(_FIRST_SHARE * len(probabilities), 3 * count), count) - 1
        )
    tagged = max(np.sum(probabilities >= 0.5) + yeses, _LEAST_TAGGED)
    return np.geomspace(tagged / _SPREAD, tagged * _SPREAD, 2 * count + 1)[1::2] - yeses


@single_threaded_blas
def fresh_photos(
    index: Index, ranked: np.ndarray, ranks: np.ndarray, answered: np.ndarray
) -> list[int]:
    """Return for each rank the nearest of the `ranked` rows that repeats no answered or chosen one.

    A photo of the same scene as one of those is taken only if there is no other.
    """
    means = index.bags.means
    directions = means / np.linalg.norm(means, axis=1, keepdims=True).clip(1e-9)

    def repeats(rows: np.ndarray) -> tuple[Any, Any]:
        similar = (directions @ directions[rows].T)[ranked] >= _SIMILAR
        return np.any(index.duplicates(rows)[:, ranked], axis=0), np.any(similar, axis=1)

    (is_duplicate, is_similar), places = repeats(answered), []
    for rank in ranks.clip(0, len(ranked) - 1):
        if is_duplicate.all():
            break
        costs = np.abs(np.arange(len(ranked)) - rank) + _NEIGHBOURS * is_similar
        places.append(place := int(np.where(is_duplicate, np.inf, costs).argmin()))
        duplicates, similar = repeats(ranked[[place]])
        is_duplicate, is_similar = is_duplicate | duplicates, is_similar | similar
    return ranked[sorted(places)].tolist()
