"""A user's folder of photos."""

from pathlib import Path

import numpy as np

from c2i_core.arrays import check_number, join_groups
from c2i_core.datasets.collection import Collection
from c2i_core.datasets.grouping import by_folder, by_time
from c2i_core.datasets.images import PathLike
from c2i_core.datasets.label_table import LabelTable, read_label_table
from c2i_core.datasets.msrc import is_msrc, read_msrc
from c2i_core.datasets.near_duplicates import near_duplicate_problems
from c2i_core.datasets.scan import scan_images
from c2i_core.datasets.wording import listed

_USUAL_TABLES = ("labels.csv", "tags.csv")


def read_collection(
    folder: PathLike,
    *,
    labels: PathLike | None = None,
    group_by: str | None = None,
    gap: float = 60.0,
) -> Collection:
    """Read the photos under `folder`, and their labels from a CSV file.

    A photo that no row names is not labelled: all of its labels are unknown.

    Args:
        folder: searched with its subfolders.
        labels: the table. By default the folder's own labels.csv or tags.csv is used, or its
            masks if it has MSRC's layout.
        group_by: "folder", "time", or a column of the table. Exact copies, and photos with the
            same value in a column called group, are always grouped.
        gap: for "time", the seconds between two photos beyond which a new group starts.
    """
    check_number(gap, "gap")
    folder = Path(folder).expanduser().absolute()
    if not folder.is_dir():
        raise FileNotFoundError(f"there is no folder {folder}")
    if labels is None and group_by is None and is_msrc(folder):
        photos = read_msrc(folder)
    else:
        photos = _read_folder(folder, labels, group_by, gap)
    photos._root = folder
    return photos


def _read_folder(
    folder: Path, labels: PathLike | None, group_by: str | None, gap: float
) -> Collection:
    table_path = _find_table(folder, labels)
    scan = scan_images(folder, root=folder, ignore=table_path)
    names = [path.relative_to(folder).as_posix() for path in scan.paths]
    column = None if group_by in ("folder", "time") else group_by
    if table_path:
        table = read_label_table(table_path, names, column)
    elif column is not None:
        raise ValueError(f"there is no label file, and so no column {column!r} to group by")
    else:
        nothing, alone = np.zeros((len(names), 0), bool), np.arange(len(names))
        table = LabelTable([], nothing, nothing, alone, None, ["No label file was found."])

    groups, problems = join_groups(scan.contents, table.groups), scan.problems + table.problems
    if group_by == "folder":
        groups = join_groups(groups, by_folder(names))
    elif group_by == "time":
        bursts, untimed = by_time(scan.paths, names, gap)
        groups, problems = join_groups(groups, bursts), problems + untimed
    problems += near_duplicate_problems(scan.signatures, groups, names)
    return Collection(
        scan.paths,
        table.classes,
        table.labels,
        known=table.known,
        groups=groups,
        split=table.split,
        name=folder.resolve().name,
        skipped=scan.skipped,
        problems=problems + _split_problems(names, groups, table.split),
    )


def _split_problems(names: list[str], groups: np.ndarray, split: list[str] | None) -> list[str]:
    is_test = np.array(split or [""] * len(names)) == "test"
    leaks = [names[i] for i in np.flatnonzero(is_test & np.isin(groups, groups[~is_test]))]
    message = (
        f"Marked test, but grouped with a photo that is not, so never tested: {listed(leaks)}."
    )
    return [message] if leaks else []


def _find_table(folder: Path, labels: PathLike | None) -> Path | None:
    if labels is None:
        found = [folder / name for name in _USUAL_TABLES if (folder / name).is_file()]
        if len(found) > 1:
            raise ValueError(f"{folder} holds both {' and '.join(_USUAL_TABLES)}: name one")
        return found[0] if found else None
    for path in Path(labels).expanduser().absolute(), folder / labels:
        if path.is_file():
            return path
    raise FileNotFoundError(f"there is no label file {labels}, neither here nor in {folder}")
