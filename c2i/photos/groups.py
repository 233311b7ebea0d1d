"""Groups of photos that must stay together: by folder, by time, or as near-duplicates.

On both sides of a split, a burst or a resized copy flatters every held-out figure. To find those,
each photo is compared with a few others: those of the likest colours, and its neighbours by name
and by capture time. Two are alike if the edges of their miniatures line up under some small shift.
"""

import warnings
from collections.abc import Sequence
from copy import copy
from pathlib import Path

import numpy as np
from scipy import fft, ndimage
from scipy.cluster.hierarchy import DisjointSet
from sklearn.preprocessing import normalize, scale

from c2i.photos.collection import Collection, photo_names
from c2i.photos.decoding import UnreadableImageError
from c2i.photos.identity import MINIATURE_SIDE, Identity, identify
from c2i.runtime.cache import cached
from c2i.runtime.parallel import parallel_map
from c2i.runtime.wording import counted, listed
from c2i_core.arrays import digest, join_groups, slices
from c2i_core.threads import single_threaded_blas

DEFAULT_GAP = 60.0  # Seconds.
# The likeness from which two photos are nearly the same, and from which they are if they were taken
# within a few seconds of each other.
_ALIKE, _ALIKE_IN_A_BURST, _BURST_SECONDS = 0.45, 0.25, 5
_ALIKE_IN_COLOUR = 0.95  # A cosine.
_COPY = 0.997  # The correlation of two miniatures from which a plain picture is a copy too.
_MOST_SHIFT = 6  # Pixels of the miniature, which is a fifth of it.
_PEAK_RADIUS, _BORDER = 3, 2  # Likewise. Scans and slides share their border.
_FAINT_EDGE = 3.0  # Grey levels.
_LEAST_ENERGY = 0.35  # Fewer edges than this, as of a shape on white, prove less.
_BY_COLOUR, _NEIGHBOURS = 5, 3  # How many others a photo is compared with.
_AT_ONCE = 512
_REVISION = 1  # Raise it when other pairs come to count as alike, to retire the cached ones.
_LOOK_BACK = 20_000  # Photos. Comparing a million with each other would take hours.
# A few large groups would leave nothing to learn from or to test on. So one takes at most a tenth
# of the photos, or else this many, or this many without a capture time.
_MOST_SHARE, _LEAST_ROOM, _LEAST_UNTIMED_ROOM = 0.1, 8, 4


class NearDuplicateWarning(UserWarning):
    """Nearly equal photos lie in separate groups, which flatters any held-out figure."""


def by_folder(names: Sequence[str]) -> list[str]:
    """Group the photos of each subfolder. One that lies in none stays alone."""
    return [name.rpartition("/")[0] or name for name in names]


def by_time(times: np.ndarray, names: Sequence[str], gap: float) -> tuple[np.ndarray, list[str]]:
    """Group photos by capture time, with a new group after `gap` seconds. Also the problems."""
    timed = np.flatnonzero(~np.isnan(times))
    if len(timed) == 0:
        raise ValueError("no photo records when it was taken, so none can be grouped by time")
    timed = timed[np.argsort(times[timed], kind="stable")]
    groups = -1 - np.arange(len(times))
    groups[timed] = np.r_[0, np.cumsum(np.diff(times[timed]) > gap)]
    untimed = [names[i] for i in np.flatnonzero(np.isnan(times)).tolist()]
    problems = [f"No capture time, so not grouped by it: {listed(untimed)}."] if untimed else []
    return groups, problems


def grouped(photos: Collection) -> Collection:
    """Return the photos with near-duplicates in one group, unless their reader has seen to that."""
    if photos.is_grouped:
        return photos
    result = copy(photos)
    result.groups, _, left = with_near_duplicates(
        photos.groups, _identities(photos.paths), photo_names(photos)
    )
    for problem in left:
        warnings.warn(problem, NearDuplicateWarning, stacklevel=4)
    return result


def with_near_duplicates(
    groups: np.ndarray,
    identities: Sequence[Identity],
    names: Sequence[str],
    gap: float = DEFAULT_GAP,
) -> tuple[np.ndarray, list[str], list[str]]:
    """Return the groups with nearly equal photos joined, a remark on those, and one on any others.

    The photos that one group joins span at most `gap` seconds, so a time-lapse stays many groups.
    """
    groups = join_groups(groups, [identity.content for identity in identities])
    times = np.array([identity.taken for identity in identities])
    pairs = _alike_pairs(identities, times)
    sets, share = DisjointSet(range(len(identities))), _MOST_SHARE * len(identities)
    firsts: dict[str, int] = {}
    for i, identity in enumerate(identities):
        sets.merge(i, firsts.setdefault(identity.content, i))
    for first, second in pairs.tolist():
        if not sets.connected(first, second):
            own = times[list(sets.subset(first) | sets.subset(second))]
            timed = own[~np.isnan(own)]
            room = max(share, _LEAST_ROOM if len(timed) == len(own) else _LEAST_UNTIMED_ROOM)
            if len(own) <= room and (len(timed) == 0 or np.ptp(timed) <= gap):
                sets.merge(first, second)
    joined = join_groups(groups, [sets[i] for i in range(len(identities))])

    def named(is_wanted: np.ndarray) -> str:
        return listed(f"{names[a]} ≈ {names[b]}" for a, b in sorted(pairs[is_wanted].tolist()))

    were_apart, are_apart = (own[pairs[:, 0]] != own[pairs[:, 1]] for own in (groups, joined))
    notes, left = [], []
    if (is_new := were_apart & ~are_apart).any():
        count = counted(len(np.unique(pairs[is_new])), "photo")
        notes.append(f"{count} are near-duplicates or bursts, and were grouped: {named(is_new)}.")
    if are_apart.any():
        left.append(
            f"Nearly the same, but too many or too far apart in time for one group: "
            f"{named(are_apart)}. Held-out figures hold only for more photos of these scenes, "
            "unless you group them by a column or by folder."
        )
    return joined, notes, left


def _identities(paths: Sequence[Path]) -> list[Identity]:
    identities = []
    for identity in identify(paths, "Comparing photos"):
        if isinstance(identity, UnreadableImageError):
            raise identity
        identities.append(identity)
    return identities


# Finding the pairs that are nearly the same.


def _alike_pairs(identities: Sequence[Identity], times: np.ndarray) -> np.ndarray:
    """Return the pairs of photos that are nearly the same, the closest in time and likest first."""
    miniatures = np.array([identity.miniature for identity in identities])
    colours = np.array([identity.colours for identity in identities])

    def find() -> dict[str, np.ndarray]:
        pairs = _candidates(colours, times)
        parts = parallel_map(
            lambda part: _likeness(miniatures[pairs[part, 0]], miniatures[pairs[part, 1]]),
            slices(len(pairs), _AT_ONCE),
            "Comparing photos",
        )
        values = np.concatenate([np.empty(0), *parts])
        pauses = np.abs(times[pairs[:, 0]] - times[pairs[:, 1]])
        is_alike = values >= np.where(pauses <= _BURST_SECONDS, _ALIKE_IN_A_BURST, _ALIKE)
        unit = normalize(colours.astype(np.float32))
        is_alike &= (unit[pairs[:, 0]] * unit[pairs[:, 1]]).sum(axis=1) >= _ALIKE_IN_COLOUR
        order = np.lexsort([-values, np.nan_to_num(pauses, nan=np.inf)])
        return {"pairs": pairs[order[is_alike[order]]]}

    key = digest("near-duplicates", _REVISION, _LOOK_BACK, miniatures, colours, times)
    return cached("scans", key, find, required=False)["pairs"]


@single_threaded_blas
def _candidates(colours: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the pairs that are worth comparing, each with the earlier photo first."""
    by_time = np.argsort(times, kind="stable")[: np.isfinite(times).sum()]
    pairs = [
        np.c_[order[:-step], order[step:]]
        for order in (np.arange(len(times)), by_time)
        for step in range(1, _NEIGHBOURS + 1)
    ]
    table = colours.astype(np.float32)
    table /= np.linalg.norm(table, axis=1, keepdims=True)
    for part in slices(len(table), _AT_ONCE):
        rows, start = np.arange(len(table))[part], max(0, part.start - _LOOK_BACK)
        closeness = table[rows] @ table[start : rows[-1] + 1].T
        closeness[rows[:, None] <= np.arange(start, rows[-1] + 1)] = -1
        best = np.argpartition(-closeness, min(_BY_COLOUR, closeness.shape[1] - 1))[:, :_BY_COLOUR]
        found = np.c_[start + best.ravel(), rows.repeat(best.shape[1])]
        pairs.append(found[found[:, 0] < found[:, 1]])
    return np.unique(np.sort(np.concatenate(pairs)), axis=0)


def _likeness(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return for pairs of miniatures how well their edges line up under the best shift, up to 1."""
    size = (MINIATURE_SIDE - 2 * _BORDER + _MOST_SHIFT + 2,) * 2
    shifts = np.r_[: _MOST_SHIFT + 1, -_MOST_SHIFT:0]

    def summed(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """For each shift, the sum of the products where the two overlap."""
        spectrum = (fft.rfft2(a, size) * fft.rfft2(b, size).conj()).sum(axis=1)
        return fft.irfft2(spectrum, size)[:, shifts][:, :, shifts]

    a, b = _edges(first), _edges(second)
    everywhere = np.ones((1, 1, *a.shape[2:]), np.float32)
    least = _LEAST_ENERGY * summed(everywhere, everywhere)
    energy_a = summed((a**2).sum(axis=1, keepdims=True), everywhere)
    energy_b = summed(everywhere, (b**2).sum(axis=1, keepdims=True))
    correlation = summed(a, b) / np.sqrt(np.maximum(energy_a, least) * np.maximum(energy_b, least))
    # Stripes or a horizon line up under many shifts, and the same scene under only one.
    y, x = np.divmod(correlation.reshape(len(a), -1).argmax(axis=1), len(shifts))
    rows, columns = (np.abs(shifts - shifts[own, None]) > _PEAK_RADIUS for own in (y, x))
    is_far = rows[:, :, None] | columns[:, None]
    values = correlation.max(axis=(1, 2)) - 0.7 * correlation.max((1, 2), where=is_far, initial=0)
    greys = [
        normalize(scale(own.reshape(len(a), -1) / 255, axis=1, with_std=False))
        for own in (first, second)
    ]
    return np.maximum(values, (greys[0] * greys[1]).sum(axis=1) >= _COPY)


def _edges(miniatures: np.ndarray) -> np.ndarray:
    """Return pictures × 2 × side × side: fine gradients, in which faint ones count as much."""
    values = miniatures[:, _BORDER:-_BORDER, _BORDER:-_BORDER].astype(np.float32)
    coarse = ndimage.uniform_filter(values, (0, 7, 7))
    fine = ndimage.gaussian_filter(values, (0, 0.6, 0.6)) - coarse
    steps = np.stack(np.gradient(fine, axis=(1, 2)), axis=1)
    return steps / (np.linalg.norm(steps, axis=1, keepdims=True) + _FAINT_EDGE)
