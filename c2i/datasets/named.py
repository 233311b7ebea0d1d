"""The data sets that go by a name."""

import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from c2i.datasets.bags import read_bags
from c2i.datasets.corel import read_corel
from c2i.datasets.download import locate
from c2i.datasets.folder import read_collection
from c2i.datasets.mirflickr import read_mirflickr
from c2i.datasets.msrc import read_msrc
from c2i.datasets.scenes import make_scenes
from c2i.datasets.voc import read_voc
from c2i.labels.choices import class_columns, class_names
from c2i.photos.collection import Collection, with_classes


def _msrc(*, download: bool = True) -> Collection:
    return read_msrc(locate("msrc", download=download))


def _voc(year: int, *, download: bool = True) -> Collection:
    return read_voc(locate(f"voc{year}", download=download), f"VOC {year}")


def _mirflickr(*, labels: str = "concepts", download: bool = True) -> Collection:
    if labels not in ("concepts", "tags"):
        raise ValueError(f"the labels of mirflickr are 'concepts' or 'tags', not {labels!r}")
    return read_mirflickr(locate("mirflickr", download=download), user_tags=labels == "tags")


def _corel(*, words: int | None = None) -> Collection:
    return read_corel(locate("corel5k", download=False), words)


LOADERS: dict[str, Callable[..., Collection]] = {
    "scenes": make_scenes,
    "msrc": _msrc,
    "voc2007": partial(_voc, 2007),
    "voc2011": partial(_voc, 2011),
    "mirflickr": _mirflickr,
    "corel5k": _corel,
}


def load_dataset(name: str, **options: Any) -> Collection:
    """Load a named data set from $C2I_DATA. A public one that is not there is downloaded.

    Args:
        name: "scenes" (synthetic, built in), "msrc", "voc2007", "voc2011", "mirflickr" or
            "corel5k".
        options: `download=False` for the public sets, `labels="tags"` for mirflickr, `words` for
            corel5k, and `n_images` and `random_state` for scenes.

    >>> photos = load_dataset("scenes", n_images=12)
    >>> photos
    <Collection scenes (synthetic): 12 images, 10 classes>
    >>> photos.classes[:3]
    ['brick', 'grass', 'gravel']
    """
    if name not in LOADERS:
        raise ValueError(f"there is no data set {name!r}; choose from {', '.join(LOADERS)}")
    accepted = inspect.signature(LOADERS[name]).parameters
    if unknown := [option for option in options if option not in accepted]:
        raise ValueError(f"{name} has no option {unknown[0]!r}; it takes {', '.join(accepted)}")
    photos = LOADERS[name](**options)
    photos.dataset = name
    return photos


def open_source(
    source: str, labels: Any = None, *, or_bags: bool = False, **grouping: Any
) -> Collection:
    """Load the data set called `source`, or else read the folder of that name.

    This is how the commands and notebooks open their input. `labels` and the other options are
    passed to `read_collection`. For a folder that is called like a data set, write "./msrc".
    With `or_bags`, the source may also be a .npz file for `read_bags`.
    """
    path = Path(source).expanduser()
    is_bags = path.suffix.lower() == ".npz" and not path.is_dir()
    if is_bags and not or_bags:
        raise ValueError(f"this needs photos. A file such as {path.name} serves c2i claims")
    if source not in LOADERS and not is_bags:
        return read_collection(source, labels=labels, **grouping)
    name = path.name if is_bags else f"the data set {source}"
    advice = "" if is_bags else f"; for a folder, write ./{source}"
    if grouping.get("group_by"):
        raise ValueError(f"{name} has its own groups{advice}")
    options = {}
    if source == "mirflickr" and isinstance(labels, str) and labels:
        options["labels"], labels = labels, None
    reading = (
        grouping.get(name) for name in ("image_column", "tags_column", "separator", "missing")
    )
    if any(value is not None and str(value) for value in (labels, *reading)):
        raise ValueError(f"{name} has its own labels{advice}")
    photos = read_bags(path) if is_bags else load_dataset(source, **options)
    if (classes := class_names(grouping.get("classes"))) is None:
        return photos
    return with_classes(photos, np.array(class_columns(photos.classes, classes)))
