"""Finding photos that are nearly the same, such as a burst or a resized copy."""

import warnings
from collections.abc import Sequence

import numpy as np

from c2i.datasets.collection import Collection
from c2i.datasets.decoding import UnreadableImageError
from c2i.datasets.looks import look_at
from c2i.datasets.wording import listed
from c2i.runtime.cache import cached
from c2i.runtime.progress import progress
from c2i_core.arrays import digest

MIN_CORRELATION = 0.8  # Of two signatures, from which photos count as nearly the same.
_ROWS_AT_ONCE = 512
_LOOK_BACK = 20_000  # Photos. Comparing a million with each other would take hours.


class NearDuplicateWarning(UserWarning):
    """Nearly equal photos lie in separate groups, which flatters any held-out figure."""


def near_duplicate_problems(
    signatures: Sequence[np.ndarray], groups: np.ndarray, names: Sequence[str]
) -> list[str]:
    """A sentence that names each photo with a near-duplicate in another group, if any has one."""
    table = np.array(signatures)
    key = digest("near-duplicates", MIN_CORRELATION, _LOOK_BACK, table, np.asarray(groups))
    found = cached("scans", key, lambda: {"pairs": _near_pairs(table, groups)}, required=False)
    pairs = [f"{names[first]} ≈ {names[second]}" for first, second in found["pairs"]]
    message = (
        f"Nearly the same, but not in one group: {listed(pairs)}. Held-out figures will be too "
        "good, unless you group them by a column, by folder or by capture time."
    )
    return [message] if pairs else []


def _near_pairs(table: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return each photo that has a near-duplicate before it in another group, after that one."""
    pairs = []
    for start in progress(range(0, len(table), _ROWS_AT_ONCE), "Comparing photos"):
        rows = np.arange(start, min(start + _ROWS_AT_ONCE, len(table)))
        earlier = np.arange(max(0, start - _LOOK_BACK), rows[-1] + 1)
        correlation = table[rows] @ table[earlier[0] : earlier[-1] + 1].T
        correlation[(groups[rows, None] == groups[earlier]) | (rows[:, None] <= earlier)] = 0
        for row in np.flatnonzero(correlation.max(axis=1) >= MIN_CORRELATION):
            pairs.append((earlier[correlation[row].argmax()], rows[row]))
    return np.array(pairs, int)


def warn_of_near_duplicates(photos: Collection) -> None:
    """Give a NearDuplicateWarning if nearly equal photos lie in separate groups."""
    signatures = []
    for look in look_at(photos.paths, "Comparing photos"):
        if isinstance(look, UnreadableImageError):
            raise look
        signatures.append(look.signature)
    names = [f"{path.parent.name}/{path.name}" for path in photos.paths]
    for problem in near_duplicate_problems(signatures, photos.groups, names):
        warnings.warn(problem, NearDuplicateWarning, stacklevel=4)
