"""The parts of a collection's own split: train, validation and test."""

import re
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

PARTS = ("train", "validation", "test")
_FORMS = {
    "train": "train|training|trainval",
    "validation": "val|valid|validation",
    "test": "test|testing",
}


@lru_cache(maxsize=1024)  # Thousands of photos lie in the same few folders.
def part_called(name: str) -> str:
    """Return the part that a word such as "val" or "seg_train2017" names. Blank if not one."""
    words = re.findall("[a-z]+", name.lower())
    parts = [part for part, forms in _FORMS.items() if any(re.fullmatch(forms, w) for w in words)]
    return parts[0] if len(parts) == 1 else ""


def part_of(path: str) -> str:
    """Return the part that the first such folder of a path names, or else a blank."""
    return next(filter(None, map(part_called, path.split("/")[:-1])), "")


def split_by_folder(names: list[str]) -> list[str] | None:
    """Return each photo's part by its folder, or None if the folders make no split.

    A lone folder called train is no split: it may as well hold trains.
    """
    parts = list(map(part_of, names))
    return parts if {"train"} < set(parts) - {""} else None


def held_out_part(split: ArrayLike | None) -> str | None:
    """The part to measure on: test, or else validation. None if nothing would be left to train."""
    parts = set() if split is None else set(part_of_each(split).tolist())
    if len(parts) < 2:
        return None
    return next((part for part in ("test", "validation") if part in parts), None)


def part_of_each(split: ArrayLike) -> np.ndarray:
    """The split in the words of `PARTS`. A photo that it does not place trains."""
    words, places = np.unique(np.asarray(split, str), return_inverse=True)
    return np.array([part_called(word) or "train" for word in words], str)[places]


def parts_named(words: Iterable[str]) -> list[str]:
    """The parts that a user means by words such as "val", "trainval" or "train,val"."""
    parts = []
    for text in words:
        for word in text.lower().replace("trainval", "train,val").split(","):
            if not (part := part_called(word)):
                raise ValueError(f"a split has the parts train, validation and test, not {word!r}")
            parts.append(part)
    return parts
