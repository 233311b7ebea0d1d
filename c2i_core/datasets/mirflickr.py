"""MIRFlickr-25000 or its first images, with the 24 concept lists of Huiskes and Lew (2008)."""

import re
from pathlib import Path

import numpy as np

from c2i_core.datasets.collection import Collection
from c2i_core.store.cache import digest


def read_mirflickr(folder: Path) -> Collection:
    """`folder` holds mirflickr/imN.jpg, and annotations/CONCEPT.txt with an N on each line."""
    images = {
        int(match[1]): path
        for path in (folder / "mirflickr").glob("im*.jpg")
        if (match := re.fullmatch(r"im(\d+)", path.stem))
    }
    # The lists that end in _r1 are a stricter second labelling of some concepts.
    lists = [
        path
        for path in sorted((folder / "annotations").glob("[!.]*.txt"))
        if path.stem != "README" and not path.stem.endswith("_r1")
    ]
    if not images or not lists:
        raise FileNotFoundError(f"{folder} must hold mirflickr/imN.jpg and annotations/CONCEPT.txt")
    numbers = sorted(images)
    paths = [images[number] for number in numbers]
    return Collection(
        paths,
        [path.stem for path in lists],
        np.transpose([np.isin(numbers, _numbers(path)) for path in lists]),
        groups=[digest(path.read_bytes()) for path in paths],
        name="MIRFlickr",
    )


def _numbers(path: Path) -> list[int]:
    words = path.read_text(encoding="utf-8-sig").split()
    if odd := [word for word in words if not word.isdecimal()]:
        raise ValueError(f"{path.name} must list image numbers, but holds {odd[0]!r}")
    return [int(word) for word in words]
