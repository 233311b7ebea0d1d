"""A file that only lists the classes, perhaps with their numbers, and so labels no photo."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from c2i.labels.builder import Labels
from c2i.labels.choices import Choices
from c2i.labels.tables.cells import cell_meaning, column_role
from c2i.labels.tables.reading import small_table
from c2i.labels.tags import tidy_tag
from c2i.photos.listing import Listing
from c2i.photos.names import has_image_suffix

_OF_PHOTOS = re.compile(r"image|img|photo|file|picture|^(tags|labels|keywords)$", re.IGNORECASE)
_OF_CLASSES = re.compile(r"label|tag|class|categor|attribute|species", re.IGNORECASE)
_LEAST_DISTINCT = 0.9  # ImageNet has two cranes.


def listed_classes(path: Path, listing: Listing, choices: Choices) -> dict[str, str] | None:
    """Return the names in a list of classes by their numbers, or None if it is no such list.

    Numbered photos would fit those numbers too. But in a table of labels, the classes recur.
    """
    rows = [] if choices.image_column else small_table(path)
    if len(rows) < 2 or any(has_image_suffix(cell) for row in rows for cell in row):
        return None
    if all(len(row) == 1 for row in rows):
        words = (word for row in rows for word in row[0].split())
        return None if any(map(listing.lookup.find, words)) else {}
    # Without titles, and with whole numbers as a spreadsheet may write them.
    rows = [[re.sub(r"^(\d+)[.,]0+$", r"\1", cell) for cell in row] for row in rows if len(row) > 1]
    header = [] if any(map(str.isdecimal, rows[0])) else rows.pop(0)
    is_chosen = (choices.tags_column or "?").casefold() in map(str.casefold, header)
    if len(rows) < 2 or is_chosen or any(map(_is_of_photos, header)):
        return None

    columns = list(zip_longest(*rows, fillvalue=""))
    texts = [i for i, own in enumerate(columns) if 2 * sum(map(_is_name, own)) > len(own)]
    if any(listing.lookup.find(cell) for i in texts for cell in columns[i] if _is_name(cell)):
        return None
    keys = [own for own in columns[:2] if all(map(str.isdecimal, own)) and _are_distinct(own)]
    headed = [i for i in texts if i < len(header) and header[i].casefold().endswith("name")]
    # Beside a column of names, another may say what kind each class is.
    named = headed[:1] or texts
    of_tags = [i for i, name in enumerate(header[: len(columns)]) if column_role(name) == "tags"]
    is_list = all(_are_distinct(_tags_in(columns[i], choices.separator)) for i in named + of_tags)
    has_flags = any(all(map(cell_meaning, own)) and not _are_distinct(own) for own in columns)
    if not (keys and named and is_list) or (has_flags and not headed):
        return None
    return dict(zip(keys[-1], map(tidy_tag, columns[named[-1]]), strict=True))


def _is_of_photos(heading: str) -> bool:
    return column_role(heading) == "image" or _OF_PHOTOS.search(heading) is not None


def _is_name(cell: str) -> bool:
    return re.search(r"[^\W\d]", cell) is not None and not cell_meaning(cell)


def _tags_in(cells: Sequence[str], separator: str | None) -> list[str]:
    parts = (re.split(re.escape(separator) if separator else "[,;|]", cell) for cell in cells)
    return [tidy_tag(part).casefold() for own in parts for part in own]


def _are_distinct(values: Sequence[str]) -> bool:
    return len(set(values)) >= _LEAST_DISTINCT * len(values)


def with_class_names(labels: Labels, listing: Listing, lists: dict[Path, dict[str, str]]) -> Labels:
    """Name the classes, if they are all numbers that exactly one of these lists explains."""
    meant = (path for path in lists if _OF_CLASSES.search(path.stem))
    fitting = [path for path in meant if lists[path].keys() >= set(labels.classes)]
    if len(fitting) != 1 or not labels.classes:
        return labels
    names = {number: lists[fitting[0]][number] for number in labels.classes}
    counts = Counter(map(str.casefold, names.values()))
    return replace(
        labels,
        source=f"{labels.source}, with the classes' names from {listing.name(fitting[0])}",
        classes=[n if n and counts[n.casefold()] == 1 else f"{n} ({k})" for k, n in names.items()],
        used_files=labels.used_files | set(fitting),
    )
