"""The words by which files and folders name the parts of a split."""

import re

_FORMS = {
    "train": "train|training|trainval",
    "validation": "val|valid|validation",
    "test": "test|testing",
}


def part_called(name: str) -> str:
    """For "val" or "seg_train2017", "validation" or "train". Blank if it names none, or several."""
    words = re.findall("[a-z]+", name.lower())
    parts = [part for part, forms in _FORMS.items() if any(re.fullmatch(forms, w) for w in words)]
    return parts[0] if len(parts) == 1 else ""


def part_of(path: str) -> str:
    """That of the first folder which names one."""
    return next(filter(None, map(part_called, path.split("/")[:-1])), "")


def split_by_folder(names: list[str]) -> list[str] | None:
    """A lone folder called train may as well hold trains."""
    parts = list(map(part_of, names))
    return parts if {"train"} < set(parts) - {""} else None
