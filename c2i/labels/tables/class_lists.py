"""A file that only lists the classes, perhaps with their numbers, and so labels no photo."""

import re
from dataclasses import replace
from pathlib import Path

from c2i.labels.builder import Labels
from c2i.labels.tables.cells import cell_meaning, column_role
from c2i.labels.tables.reading import small_table
from c2i.labels.tags import tidy_tag
from c2i.photos.listing import Listing
from c2i.photos.names import has_image_suffix

_OF_PHOTOS = re.compile(r"image|img|photo|file|picture", re.IGNORECASE)


def listed_classes(path: Path, listing: Listing) -> dict[str, str] | None:
    """Return the names in a list of classes by their numbers, or None if it is no such list.

    Numbered photos would fit those numbers too. But in a table of labels, some class recurs.
    """
    rows = small_table(path)
    if len(rows) < 2 or any(has_image_suffix(cell) for row in rows for cell in row):
        return None
    if all(len(row) == 1 for row in rows):
        words = (word for row in rows for word in row[0].split())
        return None if any(map(listing.lookup.find, words)) else {}
    header = [] if any(map(str.isdecimal, rows[0][:2])) else rows.pop(0)
    if any(column_role(name) == "image" or _OF_PHOTOS.search(name) for name in header):
        return None
    if len(rows) < 2 or any(len(row) < 2 for row in rows):
        return None
    if len(rows[0]) > 2 and not any(name.casefold().endswith("name") for name in header[:2]):
        return None
    pairs = [row[:2] if rows[0][0].isdecimal() else row[1::-1] for row in rows]
    names = {number: tidy_tag(name) for number, name in pairs}
    parts = [part.strip().casefold() for name in names.values() for part in re.split("[;|]", name)]
    are_names = all(re.search(r"[^\W\d]", name) and not cell_meaning(name) for name in parts)
    is_list = len(names) == len(rows) and len(set(parts)) == len(parts) == len(rows)
    return names if is_list and are_names and all(map(str.isdecimal, names)) else None


def with_class_names(labels: Labels, listing: Listing, lists: dict[Path, dict[str, str]]) -> Labels:
    """Name the classes, if they are all numbers that exactly one of these lists explains."""
    fitting = [path for path, names in lists.items() if names.keys() >= set(labels.classes)]
    if len(fitting) != 1 or not labels.classes:
        return labels
    return replace(
        labels,
        source=f"{labels.source}, and the classes' names from {listing.name(fitting[0])}",
        classes=[lists[fitting[0]][number] for number in labels.classes],
        used_files=labels.used_files | set(fitting),
    )
