"""Bags of descriptors with their labels, from a .npz file, for features that c2i does not have."""

import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

from c2i.datasets.vector_files import read_arrays
from c2i.photos.collection import Collection, part_called
from c2i.photos.decoding import PathLike
from c2i.runtime.wording import remark
from c2i_core.arrays import as_bags, as_groups, digest, join_groups

_NAMES = {"bags", "descriptors", "x", "sizes", "labels", "y"}
_NAMES |= {"classes", "known", "groups", "split"}
_ONE_BAG = r"(?:arr|bag)_?(\d+)"
_LAYOUTS = (
    "Save them as bags (images × patches × d), as descriptors (all patches × d) with sizes "
    "(patches per image), or one by one with np.savez(path, *bags, labels=labels)"
)


class StoredBags(Collection):
    """A collection whose images are not at hand, but only their `bags`. Its paths are numbers."""

    def __init__(
        self, bags: list[np.ndarray], classes: list[str], labels: np.ndarray, **options: Any
    ) -> None:
        super().__init__(map(str, range(len(bags))), classes, labels, **options)
        self._all_bags = bags

    @property
    def bags(self) -> list[np.ndarray]:
        """Each image's descriptors, patches × d."""
        return [self._all_bags[int(path.name)] for path in self.paths]


def read_bags(path: PathLike) -> StoredBags:
    """Read a .npz file of bags and their labels.

    The bags are one array `bags`, images × patches × d; or `descriptors` end to end with the
    `sizes` of the bags; or an array for each image, as `np.savez(path, *bags)` names them. `labels`
    is images × classes of 0 and 1, or one class for each image. The file may also hold `classes`,
    `known`, `groups` and `split`, as in `Collection`. Equal bags join one group.

    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "mine.npz")
    ...     np.savez(path, np.ones((3, 2)), np.zeros((5, 2)), labels=["sea", "sky"])
    ...     images = read_bags(path)
    >>> images.classes, [len(bag) for bag in images.bags]
    (['sea', 'sky'], [3, 5])
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {path}")
    arrays = read_arrays(path, advice=f"Bags of several sizes need no objects. {_LAYOUTS}.")
    try:
        bags = as_bags(_bags(arrays))
        classes, labels = _labels(arrays, len(bags))
        if odd := [own for own in map(str, arrays.get("split", ())) if not part_called(own)]:
            raise ValueError(f"split must say train, validation or test, not {odd[0]!r}")
        groups = as_groups(arrays.get("groups"), len(bags))
        return StoredBags(
            bags,
            classes,
            labels,
            known=arrays.get("known"),
            groups=join_groups(groups, list(map(digest, bags))),
            split=arrays.get("split"),
            name=path.name,
            problems=remark("These arrays were not read", _unread(arrays)),
        )
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from error


def _unread(arrays: dict[str, np.ndarray]) -> list[str]:
    """Return the names of the other arrays, unless one is likely a slip for a name of ours."""
    others = [name for name in arrays if name not in _NAMES and not re.fullmatch(_ONE_BAG, name)]
    for name in others:
        if meant := get_close_matches(name, _NAMES - arrays.keys(), 1, 0.8):
            raise ValueError(f"it has an array {name}: did you mean {meant[0]}?")
    return others


def _bags(arrays: dict[str, np.ndarray]) -> list[np.ndarray]:
    values = arrays.get("bags", arrays.get("descriptors", arrays.get("x")))
    if values is None:
        found = (re.fullmatch(_ONE_BAG, name) for name in arrays)
        if not (names := {int(match[1]): match[0] for match in found if match}):
            raise ValueError(f"it holds no bags, only {', '.join(arrays) or 'nothing'}. {_LAYOUTS}")
        return [arrays[names[number]] for number in sorted(names)]
    if (sizes := arrays.get("sizes")) is None:
        if values.ndim != 3:
            raise ValueError(f"the shape {values.shape} does not tell the bags apart. {_LAYOUTS}")
        return list(values)
    is_counts = sizes.ndim == 1 and sizes.dtype.kind in "iu" and (sizes > 0).all()
    if is_counts and values.ndim == 2 and sizes.sum() == len(values):
        return np.split(values, sizes.cumsum()[:-1].astype(int))
    if (
        is_counts
        and values.ndim == 3
        and len(sizes) == len(values)
        and sizes.max() <= values.shape[1]
    ):
        return [bag[:size] for bag, size in zip(values, sizes, strict=True)]
    raise ValueError(f"sizes must count each bag's patches in an array of the shape {values.shape}")


def _labels(arrays: dict[str, np.ndarray], n_images: int) -> tuple[list[str], np.ndarray]:
    labels, classes = arrays.get("labels", arrays.get("y")), arrays.get("classes")
    if labels is None or labels.ndim not in (1, 2) or len(labels) != n_images:
        found = "none" if labels is None else f"the shape {labels.shape}"
        raise ValueError(f"labels needs a row for each of {n_images} bags, but has {found}")
    if classes is not None and classes.ndim != 1:
        raise ValueError(f"classes must be a list of names, but has the shape {classes.shape}")
    if labels.ndim == 1 and labels.dtype == bool:
        labels = labels[:, None]
    if labels.ndim == 2:
        names = np.arange(labels.shape[1]) if classes is None else classes
        return names.astype(str).tolist(), labels
    # One class for each image, by its name or by its place among the classes.
    is_text = labels.dtype.kind in "SU"
    if is_text:
        labels = labels.astype(str)
        if lists := [name for name in labels.tolist() if re.search("[;,|]", name)]:
            raise ValueError(f"{lists[0]!r} may be several tags: save labels as images × classes")
    elif not (np.isfinite(labels) & (labels == labels.round()) & (labels >= 0)).all():
        raise ValueError("labels must be names, numbers from 0, or images × classes of 0 and 1")
    if classes is None:
        values = np.unique(labels[labels != ""] if is_text else labels.astype(int))
        return values.astype(str).tolist(), labels[:, None] == values
    values = classes.astype(str) if is_text else np.arange(len(classes))
    if len(others := labels[~np.isin(labels, values)]):
        raise ValueError(f"the label {others[0].item()!r} is none of the {len(classes)} classes")
    return classes.astype(str).tolist(), labels[:, None] == values
