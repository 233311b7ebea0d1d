"""Choosing the photos whose answers teach a tag the most."""

import numpy as np
from sklearn.preprocessing import normalize

from c2i.models.training import evenly
from c2i.review.library import Snapshot
from c2i_core.threads import single_threaded_blas

_FIRST_PAGE = 12  # Until there is a no, or 12 yeses, nothing says where the tag ends.
_FIRST_RANK, _FIRST_SHARE = 3, 0.15
_SPREAD, _LEAST_TAGGED = 2, 10
_SIMILAR = 0.95  # The cosine of two photos' mean patches, from which they show one scene.
_NEIGHBOURS = 200  # The ranks round each wanted one that are searched for a fresh photo.
_LEAST_ANSWERS, _DOUBT, _LEAST_DOUBTFUL, _DOUBTFUL_SHARE = 24, 0.2, 3, 0.1
_SPARE = 1000  # Further ranks, evenly spaced, in case all of those repeat other photos.


def wanted_ranks(
    probabilities: np.ndarray, labels: np.ndarray, count: int, *, has_guesses: bool = False
) -> np.ndarray:
    """Return the places to ask at, among the unanswered photos from the likeliest down.

    They run from half to twice the number of photos that seem to have the tag. Asking only at
    the threshold would move it too slowly when it is far off.
    """
    yeses = labels.sum()
    if labels.all() and yeses < _FIRST_PAGE and not has_guesses:
        return (
            np.geomspace(_FIRST_RANK, max(_FIRST_SHARE * len(probabilities), 3 * count), count) - 1
        )
    tagged = max(np.sum(probabilities >= 0.5) + yeses, _LEAST_TAGGED)
    return np.geomspace(tagged / _SPREAD, tagged * _SPREAD, 2 * count + 1)[1::2] - yeses


def has_open_questions(probabilities: np.ndarray, labels: np.ndarray) -> bool:
    """Tell by the unanswered photos' probabilities whether another page is likely to help."""
    if len(labels) < _LEAST_ANSWERS or labels.all():  # So far the model may be sure, but wrong.
        return len(probabilities) > 0
    doubtful = np.sum(np.minimum(probabilities, 1 - probabilities) >= _DOUBT)
    tagged = np.sum(probabilities >= 0.5) + labels.sum()
    return bool(doubtful >= max(_LEAST_DOUBTFUL, _DOUBTFUL_SHARE * tagged))


@single_threaded_blas
def fresh_photos(
    photos: Snapshot, ranked: np.ndarray, ranks: np.ndarray, answered: np.ndarray
) -> list[int]:
    """Return for each rank the nearest of the `ranked` rows that repeats no answered or chosen one.

    A photo of the same scene as one of those is taken only if there is no other.
    """
    if len(ranked) == 0:
        return []
    ranks = ranks.clip(0, len(ranked) - 1)
    near = ranks.astype(int)[:, None] + np.arange(-_NEIGHBOURS, _NEIGHBOURS + 1)
    places = np.union1d(
        near.clip(0, len(ranked) - 1), np.arange(len(ranked))[evenly(len(ranked), _SPARE)]
    )
    rows = ranked[places]
    looks, scenes = photos.looks(rows), normalize(photos.bags.means(rows))
    is_duplicate = photos.looks(answered).repeat(looks).any(axis=0)
    is_similar = np.zeros(len(rows), bool)
    if len(answered):
        is_similar = (normalize(photos.bags.means(answered)) @ scenes.T >= _SIMILAR).any(axis=0)
    chosen = []
    for rank in ranks:
        if is_duplicate.all():
            break
        costs = np.abs(places - rank) + _NEIGHBOURS * is_similar
        chosen.append(best := int(np.where(is_duplicate, np.inf, costs).argmin()))
        is_duplicate |= photos.looks(rows[[best]]).repeat(looks)[0]
        is_similar |= scenes @ scenes[best] >= _SIMILAR
    return rows[sorted(chosen)].tolist()
