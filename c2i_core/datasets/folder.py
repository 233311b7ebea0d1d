"""A user's folder of photos."""

from pathlib import Path

import numpy as np

from c2i_core.arrays import join_groups
from c2i_core.datasets.collection import Collection
from c2i_core.datasets.images import PathLike
from c2i_core.datasets.label_table import LabelTable, listed, read_label_table
from c2i_core.datasets.msrc import is_msrc, read_msrc
from c2i_core.datasets.scan import scan_images

_USUAL_TABLES = ("labels.csv", "tags.csv")


def read_collection(folder: PathLike, *, labels: PathLike | None = None) -> Collection:
    """Read the photos under `folder`, and their labels from a CSV file.

    Without `labels`, the folder's own labels.csv or tags.csv is used, or its masks if it has
    MSRC's layout. A photo that no row names is not labelled: all of its labels are unknown.
    """
    folder = Path(folder).expanduser().absolute()
    if not folder.is_dir():
        raise FileNotFoundError(f"there is no folder {folder}")
    if labels is None and is_msrc(folder):
        return read_msrc(folder)

    table_path = _find_table(folder, labels)
    scan = scan_images(folder, root=folder, ignore=table_path)
    names = [path.relative_to(folder).as_posix() for path in scan.paths]
    if table_path:
        table = read_label_table(table_path, names)
    else:
        nothing = np.zeros((len(names), 0), bool)
        table = LabelTable([], nothing, nothing, names, None, ["No label file was found."])
    groups = join_groups(scan.contents, table.groups)
    return Collection(
        scan.paths,
        table.classes,
        table.labels,
        known=table.known,
        groups=groups,
        split=table.split,
        name=folder.resolve().name,
        skipped=scan.skipped,
        problems=scan.problems + table.problems + _split_problems(names, groups, table.split),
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
