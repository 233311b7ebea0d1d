"""Finding photos that are nearly the same, such as a burst or a resized copy."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from c2i.datasets.collection import Collection
from c2i.datasets.images import load_image
from c2i.datasets.wording import listed
from c2i.runtime.cluster import PHOTOS_PER_TASK, paths_for_workers
from c2i.runtime.parallel import parallel_map
from c2i.runtime.progress import progress

MIN_CORRELATION = 0.8  # Of two signatures, from which photos count as nearly the same.
SCAN_SIDE = 320
_SIDE = 16
_ROWS_AT_ONCE = 512
_LOOK_BACK = 20_000  # Photos. Comparing a million with each other would take hours.


class NearDuplicateWarning(UserWarning):
    """Nearly equal photos lie in separate groups, which flatters any held-out figure."""


def signature(pixels: np.ndarray) -> np.ndarray:
    """The gradients of a tiny grey copy, which size, compression and exposure hardly change."""
    grey = Image.fromarray(pixels).convert("F").resize((_SIDE, _SIDE), Image.Resampling.BOX)
    steps = np.concatenate([np.diff(np.asarray(grey), axis=axis).ravel() for axis in (0, 1)])
    # The root keeps one strong edge, such as a horizon, from deciding alone.
    steps = np.sign(steps) * np.sqrt(np.abs(steps))
    steps -= steps.mean()
    return steps / (np.linalg.norm(steps) or 1)


def near_duplicate_problems(
    signatures: Sequence[np.ndarray], groups: np.ndarray, names: Sequence[str]
) -> list[str]:
    """A sentence that names each photo with a near-duplicate in another group, if any has one."""
    table, pairs = np.array(signatures), []
    for start in progress(range(0, len(table), _ROWS_AT_ONCE), "Comparing photos"):
        rows = np.arange(start, min(start + _ROWS_AT_ONCE, len(table)))
        earlier = np.arange(max(0, start - _LOOK_BACK), rows[-1] + 1)
        correlation = table[rows] @ table[earlier[0] : earlier[-1] + 1].T
        correlation[(groups[rows, None] == groups[earlier]) | (rows[:, None] <= earlier)] = 0
        for row in np.flatnonzero(correlation.max(axis=1) >= MIN_CORRELATION):
            pairs.append(f"{names[earlier[correlation[row].argmax()]]} ≈ {names[rows[row]]}")
    message = (
        f"Nearly the same, but not in one group: {listed(pairs)}. Held-out figures will be too "
        "good, unless you group them by a column, by folder or by capture time."
    )
    return [message] if pairs else []


def warn_of_near_duplicates(photos: Collection) -> None:
    """Give a NearDuplicateWarning if nearly equal photos lie in separate groups."""

    def sign(path: Path) -> np.ndarray:
        return signature(load_image(path, max_side=SCAN_SIDE))

    signatures = parallel_map(
        sign,
        paths_for_workers(photos.paths),
        "Comparing photos",
        per_task=PHOTOS_PER_TASK,
        cluster=True,
    )
    names = [f"{path.parent.name}/{path.name}" for path in photos.paths]
    for problem in near_duplicate_problems(signatures, photos.groups, names):
        warnings.warn(problem, NearDuplicateWarning, stacklevel=4)
