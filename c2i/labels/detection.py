"""Finding a folder's labels, and the reader for them."""

from collections.abc import Callable
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Format:
    """A label format. `read` returns None if none of the files that it is given is of its kind."""

    read: Callable[[Listing, list[Path]], Labels | None]
    title: str  # For messages.
    suffix: str | None = None  # A file with this suffix is of this format, and is no table.


# Without a table, a folder's labels are the first of these that it holds. Add a format here.
ANNOTATION_FORMATS = {
    "coco": Format(read_coco, "COCO JSON", ".json"),
    "voc": Format(read_voc_xml, "VOC XML", ".xml"),
    "yolo": Format(read_yolo, "YOLO text"),
}
# Keywords and folders are often there by chance, so they come last.
_FILE_FORMATS = ANNOTATION_FORMATS | {"xmp": Format(read_keywords, "XMP", ".xmp")}
FORMATS = _FILE_FORMATS | {"folders": Format(read_folders, "folders")}

_BY_SUFFIX = {kind.suffix: kind for kind in FORMATS.values() if kind.suffix}
LABEL_SUFFIXES = {*TABLE_SUFFIXES, *_BY_SUFFIX, ".xls", ".ods"}
_USUAL_STEMS = ("labels", "tags")
_TABLES_OF_SUBFOLDERS = ("labels.csv", "tags.csv", "_classes.csv", "_annotations.csv")
_KEYWORDS_BEFORE_FOLDERS = 0.25  # Photos from the web often carry a stranger's keywords.


def read_labels(listing: Listing, labels: PathLike | None, group_by: str | None) -> Labels:
    """Read the labels of the listed photos, from where `labels` says or else as detected.

    `labels` and `group_by` are as in `read_collection`.
    """
    column = None if group_by in ("folder", "time") else group_by
    path = _table_in_folder(listing) if labels is None else _locate(listing, labels)
    if path and _is_table(listing, path):
        result = read_table(listing, path, column)
        if labels is None and path.stem.lower() not in _USUAL_STEMS:
            result.problems.insert(0, _source_remark(result))
        return result
    if column is not None:
        raise ValueError(f"there is no label table, and so no column {column!r} to group by")
    if labels is None:
        return _detect(listing, folders_are_groups=group_by == "folder")
    return _from_path(listing, path) if path else _from_format(listing, str(labels))


def _locate(listing: Listing, labels: PathLike) -> Path | None:
    """Return the file or folder that `labels` names, or None if it names a format."""
    for path in Path(labels).expanduser().absolute(), listing.root / labels:
        if path.exists():
            return path
    if labels in FORMATS:
        return None
    raise FileNotFoundError(
        f"there is no label file {labels}, neither here nor in {listing.root}. "
        f"Give a file, a folder, or one of {', '.join(FORMATS)}"
    )


def _table_in_folder(listing: Listing) -> Path | None:
    """Find the label table at the top of the folder, if there is one."""
    tables = [
        path
        for path in listing.others
        if path.parent == listing.root and path.suffix.lower() in TABLE_SUFFIXES - {".txt"}
    ]
    choices = [path for path in tables if path.stem.lower() in _USUAL_STEMS]
    choices = choices or [path for path in tables if is_label_table(path, listing)]
    if len(choices) > 1:
        names = " and ".join(path.name for path in choices)
        raise ValueError(f"{listing.root} holds {names}: name one as the labels")
    return choices[0] if choices else None


def _is_table(listing: Listing, path: Path) -> bool:
    if path.is_dir() or path.suffix.lower() in _BY_SUFFIX:
        return False
    if path.name.lower() == "labels.txt":
        return is_label_table(path, listing)
    return not is_class_list(path)


def _from_format(listing: Listing, name: str) -> Labels:
    if result := FORMATS[name].read(listing, listing.others):
        return result
    raise ValueError(f"{listing.root} holds no labels in the format {name}")


def _from_path(listing: Listing, path: Path) -> Labels:
    """Read the label file, or the folder of label files, that the user named."""
    if path.is_dir():
        files, formats = _label_files_in(path), list(_FILE_FORMATS.values())
    elif is_class_list(path):
        nearby = dict.fromkeys([*listing.others, *list_files(path.parent).others])
        files, formats = [path, *(f for f in nearby if not is_class_list(f))], [FORMATS["yolo"]]
    else:
        files, formats = [path], [_BY_SUFFIX[path.suffix.lower()]]
    for kind in formats:
        if (result := kind.read(listing, files)) and result.used_files:
            return result
    *titles, last = (kind.title for kind in _FILE_FORMATS.values())
    raise ValueError(
        f"{path} holds no labels as {', '.join(titles)} or {last}. A table is a CSV, TSV or xlsx "
        "file"
    )


def _label_files_in(folder: Path) -> list[Path]:
    """List a folder's files, and YOLO's list of classes, which lies above the labels."""
    files = list_files(folder).others
    levels = 2 if folder.parent.name == "labels" else 1
    for above in folder.parents[:levels]:
        if not any(map(is_class_list, files)):
            files += filter(is_class_list, sorted(above.iterdir()))
    return files


def _detect(listing: Listing, *, folders_are_groups: bool) -> Labels:
    """Read the labels of a folder that has no table at its top, and say where they are from."""
    if result := _read_annotations(listing):
        result.problems.insert(0, _source_remark(result))
        return result
    keywords = read_keywords(listing, listing.others)
    folders = None if folders_are_groups else read_folders(listing, [])
    if folders and not look_like_classes(folders.classes):
        folders = None
    if keywords and folders:
        share = np.mean(keywords.labels.any(axis=1))
        if share >= _KEYWORDS_BEFORE_FOLDERS or (share and keywords.used_files):
            result, other = keywords, "For the folders' names instead, give the labels as folders."
        else:
            result, other = folders, "For the few photos' keywords instead, give the labels as xmp."
        result.problems.insert(0, f"{_source_remark(result)} {other}")
    elif result := keywords or folders:
        result.problems.insert(0, _source_remark(result))
    return result or _no_labels(listing)


def _read_annotations(listing: Listing) -> Labels | None:
    """Read the tables in the subfolders, or else the first annotation format that is there."""
    if tables := [path for path in listing.others if path.name.lower() in _TABLES_OF_SUBFOLDERS]:
        return read_tables(listing, tables)
    for kind in ANNOTATION_FORMATS.values():
        if result := kind.read(listing, listing.others):
            return result
    return None


def _source_remark(result: Labels) -> str:
    return f"The labels are from {result.source}."


def _no_labels(listing: Listing) -> Labels:
    unused = [listing.name(p) for p in listing.others if p.suffix.lower() in LABEL_SUFFIXES]
    hint = f" If they are in one of these, name it: {listed(unused)}." if unused else ""
    none = np.zeros((len(listing.photos), 0), bool)
    everywhere = set(range(len(none)))  # There is no need to list every photo as unlabelled.
    return Labels("", "", [], none, none, everywhere, [f"No labels were found.{hint}"])
