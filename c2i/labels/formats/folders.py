"""A folder for each class, perhaps inside folders for training and testing."""

import calendar
import re
from collections import Counter
from pathlib import Path

from c2i.labels.builder import Labels, LabelsBuilder
from c2i.photos.collection import part_called, split_by_folder
from c2i.photos.listing import PREVIEW, VIDEO, Listing
from c2i.photos.roles import is_layout_folder
from c2i.runtime.files import is_package

_UNSORTED = {"unlabeled", "unlabelled", "unsorted", "untagged"}
_DATE = re.compile(r"(?<![^\W_])((19|20)\d\d([01]\d([0-3]\d)?)?|\d\d[-.]\d\d[-.]\d\d)(?![^\W_])")
_CAMERAS = re.compile(r"DCIM|\d{3}[A-Z_][A-Z_\d]{4}")
# Any one of these may be a class. Together they say where or when files were kept.
_STORAGE = re.compile(
    r"photos|pictures|camera( roll)?|screenshots|downloads?|uploads?|library|resources|profile|"
    r"originals?|edit(s|ed)|exports?|backups?|thumbs|thumbnails|previews|raws?|jpe?gs?|"
    + "|".join(calendar.month_name[1:]),
    re.IGNORECASE,
)
_OF_PROGRAMS = re.compile(r"(?!readme|licen).*\.(aae|\w*db|sqlite|lrcat|html)", re.IGNORECASE)


def read_folders(listing: Listing, _: list[Path]) -> Labels | None:
    """Label each photo with the first folder of its path that tells it from others."""
    return _labels(listing, _from_class_folders(listing, left_out=set()))


def guess_folders(listing: Listing) -> Labels | None:
    """Read the folders' names if there are several, and they are not those of a layout."""
    paths = _candidates(listing)
    names = {own[0].casefold() for own in paths.values()}
    return _labels(listing, paths) if len(names) > 1 else None


def doubt_about_folders(listing: Listing) -> str:
    """Say why the folders of `guess_folders` may be no classes, or return a blank.

    A data set has its photos directly in sibling folders, and little else. A library nests them,
    names them by date, and holds what programs leave beside photos.
    """
    paths = _candidates(listing)
    names = {own[0].casefold() for own in paths.values()}
    direct = [own[0].casefold() for own in paths.values() if len(own) == 1]
    if names != set(direct) or 2 * len(direct) < len(paths):
        return "the photos lie in folders within them"
    if split_by_folder(listing.photo_names):  # No library has train and test.
        return ""
    above = {part for i in paths for part in listing.photo_names[i].split("/")[:-1]}
    odd = [own[0] for own in paths.values() if _DATE.search(own[0])]
    odd += (n for n in (*above, listing.root.name) if _DATE.fullmatch(n) or _CAMERAS.fullmatch(n))
    odd += filter(is_package, (*above, *listing.root.parts))
    if odd:
        return f"{min(odd)} is named by date, or by a camera or a program"
    if 2 * sum(map(bool, map(_STORAGE.fullmatch, names))) >= max(4, len(names)):
        return "their names say where or when files were kept"
    folders = {listing.photos[i].parent for i in paths}
    signs = (
        file
        for file, why in listing.left_out().items()
        if why == PREVIEW
        or (why == VIDEO and file.parent != listing.root)
        or _OF_PROGRAMS.fullmatch(file.name)
        or (file.suffix.lower() == ".json" and file.parent in folders)
    )
    return f"{listing.name(sign)} is a sign of an export" if (sign := next(signs, None)) else ""


def _candidates(listing: Listing) -> dict[int, list[str]]:
    paths = _from_class_folders(listing, left_out=listing.masks)
    return {photo: path for photo, path in paths.items() if not is_layout_folder(path[0])}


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
