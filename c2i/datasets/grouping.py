"""Groups from where photos lie, or from when they were taken."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from c2i.datasets.images import capture_time
from c2i.datasets.wording import listed
from c2i.runtime.parallel import parallel_map


def by_folder(names: Sequence[str]) -> list[str]:
    """Group the photos of each subfolder. One that lies in none stays alone."""
    return [name.rpartition("/")[0] or name for name in names]


def by_time(
    paths: Sequence[Path], names: Sequence[str], gap: float
) -> tuple[np.ndarray, list[str]]:
    """Group photos by capture time, with a new group after `gap` seconds. Also the problems."""
    times = np.array(parallel_map(capture_time, paths, "Reading times"), "datetime64[s]")
    timed = np.flatnonzero(~np.isnat(times))
    if len(timed) == 0:
        raise ValueError("no photo records when it was taken, so none can be grouped by time")
    timed = timed[np.argsort(times[timed], kind="stable")]
    groups = -1 - np.arange(len(paths))
    groups[timed] = np.r_[0, np.cumsum(np.diff(times[timed]).astype(int) > gap)]
    untimed = [names[i] for i in np.flatnonzero(np.isnat(times)).tolist()]
    problems = [f"No capture time, so not grouped by it: {listed(untimed)}."] if untimed else []
    return groups, problems
