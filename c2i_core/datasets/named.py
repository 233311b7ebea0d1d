"""The data sets that go by a name."""

import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from c2i_core.datasets import msrc
from c2i_core.datasets.collection import Collection
from c2i_core.datasets.corel import read_corel
from c2i_core.datasets.folder import read_collection
from c2i_core.datasets.mirflickr import read_mirflickr
from c2i_core.datasets.scenes import make_scenes


def _find(name: str, folders: tuple[str, ...]) -> Path:
    root = Path(os.environ.get("C2I_DATA") or "data").expanduser().absolute()
    for folder in folders:
        if (root / folder).is_dir():
            return root / folder
    raise FileNotFoundError(
        f"{name} is not in {root}. Unpack it there as {' or '.join(folders)}, "
        "or set C2I_DATA to the folder that holds it."
    )


def _msrc() -> Collection:
    return msrc.read_msrc(_find("MSRC", msrc.FOLDERS))


def _corel(*, words: int | None = None) -> Collection:
    return read_corel(_find("Corel5k", ("corel5k",)), words)


def _mirflickr() -> Collection:
    return read_mirflickr(_find("MIRFlickr", ("mirflickr",)))


LOADERS: dict[str, Callable[..., Collection]] = {
    "scenes": make_scenes,
    "msrc": _msrc,
    "corel5k": _corel,
    "mirflickr": _mirflickr,
}


def load_dataset(name: str, **options: Any) -> Collection:
    """Load a named data set. All but the synthetic "scenes" are looked for in $C2I_DATA."""
    if name not in LOADERS:
        raise ValueError(f"there is no data set {name!r}; choose from {', '.join(LOADERS)}")
    accepted = inspect.signature(LOADERS[name]).parameters
    if unknown := [option for option in options if option not in accepted]:
        raise ValueError(
            f"{name} has no option {unknown[0]!r}; it takes {list(accepted) or 'none'}"
        )
    return LOADERS[name](**options)


def open_source(source: str, labels: str | None = None) -> Collection:
    """A bare name of a data set means that set; anything else is a folder."""
    if source not in LOADERS:
        return read_collection(source, labels=labels)
    if labels:
        raise ValueError(
            f"the data set {source} has its own labels; for a folder, write ./{source}"
        )
    return load_dataset(source)
