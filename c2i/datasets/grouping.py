"""Groups from where photos lie, or from when they were taken."""

from collections.abc import Sequence

import numpy as np

from c2i.datasets.wording import listed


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
