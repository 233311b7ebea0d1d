"""A folder for each class, perhaps inside folders for training and testing."""

import re
from itertools import takewhile
from pathlib import Path

from c2i_core.datasets.labels.found import Gathering, Labels, part_called
from c2i_core.datasets.listing import Listing

_UNSORTED = {"unlabeled", "unlabelled", "unsorted", "untagged"}
_DATE_OR_CAMERA = re.compile(r"(19|20)\d\d([-_. ]?\d\d.*)?|\d{3}[A-Z_][A-Z_\d]{4}")


def read_folders(listing: Listing, _: list[Path]) -> Labels | None:
    """A photo's class is the first folder of its path that tells it from others."""
    found = Gathering(listing)
    paths = [[p for p in name.split("/")[:-1] if not part_called(p)] for name in found.names]
    levels = zip(*filter(None, paths), strict=False)
    depth = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    for photo, path in enumerate(paths):
        if len(path) > depth and path[depth].casefold() not in _UNSORTED:
            found.add(photo, [path[depth]])
    if not found.tags:
        return None
    labels = found.finish(origin="the folders' names", absence="In no class's folder", blank="")
    labels.copies_add_up = True
    return labels


def look_like_classes(names: list[str]) -> bool:
    return len(names) > 1 and not all(map(_DATE_OR_CAMERA.fullmatch, names))
