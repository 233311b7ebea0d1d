"""A folder for each class, perhaps inside folders for training and testing."""

import re
from collections import Counter
from pathlib import Path

from c2i.labels.builder import Labels, LabelsBuilder
from c2i.photos.collection import part_called
from c2i.photos.listing import Listing, is_layout_folder

_UNSORTED = {"unlabeled", "unlabelled", "unsorted", "untagged"}
_DATE_OR_CAMERA = re.compile(r"(19|20)\d\d([-_. ]?\d\d.*)?|\d{3}[A-Z_][A-Z_\d]{4}")


def read_folders(listing: Listing, _: list[Path]) -> Labels | None:
    """Label each photo with the first folder of its path that tells it from others."""
    return _labels(listing, _from_class_folders(listing, left_out=set()))


def guess_folders(listing: Listing) -> Labels | None:
    """Read the folders' names if they look like classes: several, and not a layout's or dates."""
    paths = _from_class_folders(listing, left_out=listing.masks)
    paths = {photo: path for photo, path in paths.items() if not is_layout_folder(path[0])}
    names = {path[0].casefold(): path[0] for path in paths.values()}.values()
    if len(names) < 2 or all(map(_DATE_OR_CAMERA.fullmatch, names)):
        return None
    return _labels(listing, paths)


def _from_class_folders(listing: Listing, left_out: set[int]) -> dict[int, list[str]]:
    """Return each photo's folders, from the one that names its class downwards."""
    paths = {i: n.split("/")[:-1] for i, n in enumerate(listing.photo_names) if i not in left_out}
    paths = {i: path for i, path in paths.items() if _UNSORTED.isdisjoint(map(str.casefold, path))}
    while (paths := {i: path for i, path in paths.items() if path}) and _only_wraps(paths):
        paths = {i: path[1:] for i, path in paths.items()}
    return paths


def _labels(listing: Listing, paths: dict[int, list[str]]) -> Labels | None:
    builder = LabelsBuilder(listing)
    builder.withheld.update(range(len(listing.photos)))  # Being unsorted does not mean "no".
    for photo, path in paths.items():
        builder.add(photo, path[:1])
    deeper = ("/".join(path[:2]) for path in paths.values() if len(path) > 1)
    builder.remark("Folders inside a class's folder are no classes", deeper)
    if not builder.tags:
        return None
    labels = builder.build(
        source="the folders' names", why_unlabelled="In no class's folder", no_tags_remark=None
    )
    labels.copies_add_up = True
    return labels


def _only_wraps(paths: dict[int, list[str]]) -> bool:
    """Whether the paths' first folders hold the classes' folders, and are not those themselves."""
    sizes = Counter(path[0] for path in paths.values())
    parts = set(filter(None, map(part_called, sizes)))
    nested = {path[0] for path in paths.values() if len(path) > 1}
    has_only_strays = len(nested) == 1 and all(sizes[name] == 1 for name in sizes.keys() - nested)
    inner = {path[1] for path in paths.values() if len(path) > 1}
    return len(sizes) == 1 or len(parts) > 1 or (has_only_strays and len(inner) > 1)
