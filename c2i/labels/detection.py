"""Finding a folder's labels, and the reader for them."""

from pathlib import Path

import numpy as np

from c2i.datasets.decoding import PathLike
from c2i.datasets.listing import Listing, list_files
from c2i.datasets.wording import listed
from c2i.labels.builder import Labels
from c2i.labels.formats.coco import read_coco
from c2i.labels.formats.folders import look_like_classes, read_folders
from c2i.labels.formats.table import read_table, read_tables
from c2i.labels.formats.voc import read_voc_xml
from c2i.labels.formats.xmp import read_keywords
from c2i.labels.formats.yolo import is_class_list, read_yolo
from c2i.labels.tables.columns import TABLE_SUFFIXES, is_label_table

# Each takes the photos and some files, and returns None if the files are not of its format.
READERS = {
    "coco": read_coco,
    "voc": read_voc_xml,
    "yolo": read_yolo,
    "xmp": read_keywords,
    "folders": read_folders,
}
LABEL_SUFFIXES = {*TABLE_SUFFIXES, ".json", ".xml", ".xmp", ".xls", ".ods"}
_USUAL_STEMS = ("labels", "tags")
_TABLES_OF_SUBFOLDERS = ("labels.csv", "tags.csv", "_classes.csv", "_annotations.csv")
_KEYWORDS_BEFORE_FOLDERS = 0.25  # Photos from the web often carry a stranger's keywords.


def read_labels(listing: Listing, labels: PathLike | None, group_by: str | None) -> Labels:
    """`group_by` is "folder", "time", or a column of the table."""
    column = None if group_by in ("folder", "time") else group_by
    path = _own_table(listing) if labels is None else _located(listing, labels)
    if path and _is_table(listing, path):
        found = read_table(listing, path, column)
        if labels is None and path.stem.lower() not in _USUAL_STEMS:
            found.problems.insert(0, _origin(found))
        return found
    if column is not None:
        raise ValueError(f"there is no label table, and so no column {column!r} to group by")
    if labels is None:
        return _detected(listing, folders_are_groups=group_by == "folder")
    return _from_path(listing, path) if path else _from_format(listing, str(labels))


def _located(listing: Listing, labels: PathLike) -> Path | None:
    """None for the name of a format."""
    for path in Path(labels).expanduser().absolute(), listing.root / labels:
        if path.exists():
            return path
    if labels in READERS:
        return None
    raise FileNotFoundError(
        f"there is no label file {labels}, neither here nor in {listing.root}. "
        f"Give a file, a folder, or one of {', '.join(READERS)}"
    )


def _own_table(listing: Listing) -> Path | None:
    tables = [
        path
        for path in listing.others
        if path.parent == listing.root and path.suffix.lower() in TABLE_SUFFIXES - {".txt"}
    ]
    found = [path for path in tables if path.stem.lower() in _USUAL_STEMS]
    found = found or [path for path in tables if is_label_table(path, listing)]
    if len(found) > 1:
        names = " and ".join(path.name for path in found)
        raise ValueError(f"{listing.root} holds {names}: name one as the labels")
    return found[0] if found else None


def _is_table(listing: Listing, path: Path) -> bool:
    if path.is_dir() or path.suffix.lower() in (".json", ".xml", ".xmp"):
        return False
    if path.name.lower() == "labels.txt":
        return is_label_table(path, listing)
    return not is_class_list(path)


def _from_format(listing: Listing, name: str) -> Labels:
    if found := READERS[name](listing, listing.others):
        return found
    raise ValueError(f"{listing.root} holds no labels in the format {name}")


def _from_path(listing: Listing, path: Path) -> Labels:
    if path.is_dir():
        files = list_files(path).others
        for above in path.parents[: 1 + (path.parent.name == "labels")]:
            if not any(map(is_class_list, files)):  # YOLO keeps its names above the labels.
                files += filter(is_class_list, sorted(above.iterdir()))
        readers = [read_coco, read_voc_xml, read_yolo, read_keywords]
    elif is_class_list(path):
        nearby = dict.fromkeys([*listing.others, *list_files(path.parent).others])
        files, readers = [path, *(f for f in nearby if not is_class_list(f))], [read_yolo]
    else:
        by_suffix = {".json": read_coco, ".xml": read_voc_xml, ".xmp": read_keywords}
        files, readers = [path], [by_suffix[path.suffix.lower()]]
    for read in readers:
        if (found := read(listing, files)) and found.used:
            return found
    raise ValueError(
        f"{path} holds no labels as COCO JSON, VOC XML, YOLO text or XMP. A table is a CSV, TSV "
        "or xlsx file"
    )


def _detected(listing: Listing, *, folders_are_groups: bool) -> Labels:
    annotated = (read(listing, listing.others) for read in (read_coco, read_voc_xml, read_yolo))
    tables = [path for path in listing.others if path.name.lower() in _TABLES_OF_SUBFOLDERS]
    if found := read_tables(listing, tables) if tables else next(filter(None, annotated), None):
        found.problems.insert(0, _origin(found))
        return found
    keywords = read_keywords(listing, listing.others)
    folders = None if folders_are_groups else read_folders(listing, [])
    if folders and not look_like_classes(folders.classes):
        folders = None
    if keywords and folders:
        share = np.mean(keywords.labels.any(axis=1))
        if share >= _KEYWORDS_BEFORE_FOLDERS or (share and keywords.used):
            found, other = keywords, "For the folders' names instead, give the labels as folders."
        else:
            found, other = folders, "For the few photos' keywords instead, give the labels as xmp."
        found.problems.insert(0, f"{_origin(found)} {other}")
    elif found := keywords or folders:
        found.problems.insert(0, _origin(found))
    return found or _nothing(listing)


def _origin(found: Labels) -> str:
    return f"The labels are from {found.origin}."


def _nothing(listing: Listing) -> Labels:
    unused = [listing.name(p) for p in listing.others if p.suffix.lower() in LABEL_SUFFIXES]
    hint = f" If they are in one of these, name it: {listed(unused)}." * bool(unused)
    none = np.zeros((len(listing.photos), 0), bool)
    everywhere = set(range(len(none)))  # There is no need to list every photo as unlabelled.
    return Labels("", "", [], none, none, everywhere, [f"No labels were found.{hint}"])
