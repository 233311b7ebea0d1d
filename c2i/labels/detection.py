"""Finding a folder's labels, and the reader for them."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from c2i.labels.answers import table as answers
from c2i.labels.answers.overruling import corrected, read_answer_table
from c2i.labels.answers.table import is_answer_table
from c2i.labels.builder import Labels
from c2i.labels.choices import ANOTHER_FORMAT, Choices, as_chosen, option
from c2i.labels.formats.coco import read_coco
from c2i.labels.formats.cvat import read_cvat
from c2i.labels.formats.folders import doubt_about_folders, guess_folders, read_folders
from c2i.labels.formats.keywords import read_keywords
from c2i.labels.formats.labelme import read_labelme
from c2i.labels.formats.table import read_frame, read_tables
from c2i.labels.formats.voc import read_voc_xml
from c2i.labels.formats.yolo import is_class_list, read_yolo, with_class_list
from c2i.labels.tables.class_lists import listed_classes, with_class_names
from c2i.labels.tables.columns import TABLE_SUFFIXES, could_hold_labels, is_label_table
from c2i.labels.tables.reading import series_as_frame
from c2i.photos.decoding import PathLike
from c2i.photos.listing import Listing, list_files
from c2i.photos.names import has_image_suffix
from c2i.runtime.text import file_start
from c2i.runtime.wording import listed


@dataclass(frozen=True)
class Format:
    """A label format. `read` returns None if none of the files that it is given is of its kind."""

    read: Callable[[Listing, list[Path]], Labels | None]
    title: str  # For messages.
    suffix: str | None = None  # A file with this suffix is no table.


# Without a table, a folder's labels are the first of these that it holds. Add a format here.
ANNOTATION_FORMATS = {
    "coco": Format(read_coco, "COCO JSON", ".json"),
    "voc": Format(read_voc_xml, "VOC XML", ".xml"),
    "yolo": Format(read_yolo, "YOLO text"),
    "cvat": Format(read_cvat, "CVAT XML", ".xml"),
    "labelme": Format(read_labelme, "LabelMe JSON", ".json"),
}
# Keywords and folders are often there by chance, so `_guess_labels` weighs them.
_FILE_FORMATS = ANNOTATION_FORMATS | {"xmp": Format(read_keywords, "XMP", ".xmp")}
FORMATS = _FILE_FORMATS | {
    "folders": Format(read_folders, "folders"),
    "none": Format(lambda listing, _: _no_labels(listing), "no labels"),
}

_SUFFIXES = {kind.suffix for kind in FORMATS.values() if kind.suffix}
LABEL_SUFFIXES = {*TABLE_SUFFIXES, *_SUFFIXES, ".xls", ".ods", ".yaml", ".yml", ".names"}
_USUAL_STEMS = ("labels", "tags")
_TABLES_OF_SUBFOLDERS = ("labels.csv", "tags.csv", "_classes.csv", "_annotations.csv")
_METADATA = ("metadata.csv", "metadata.jsonl")  # Hugging Face's, which may hold only captions.
_KEYWORDS_BEFORE_FOLDERS = 0.25  # Photos from the web often carry a stranger's keywords.
_LABEL_WORD = re.compile(r"label|\btags?\b|class|categor|annotation|species", re.IGNORECASE)
_FIELDS = {  # A key that has a value, and an element or an attribute.
    ".json": re.compile(r'"([^"\\]{1,80})"\s*:\s*+(?!\[\s*\]|\{\s*\}|""|null)'),
    ".xml": re.compile(r'(?<=<)[\w:-]+|(?<=\s)[\w:-]+(?==")'),
}
_SHORTENED = 30  # Letters. An export may cut the name of a photo's own file short.
_START_BYTES, _MOST_OPENED = 1_000_000, 50


def read_labels(
    listing: Listing, labels: PathLike | pd.DataFrame | pd.Series | None, choices: Choices
) -> Labels:
    """Read the labels of the listed photos, from where `labels` says or else as detected."""
    if isinstance(labels, pd.Series):
        labels = series_as_frame(labels, choices)
    if not (labels is None or isinstance(labels, str | os.PathLike | pd.DataFrame)):
        kind = type(labels).__name__
        raise TypeError(f"labels must be a path, a DataFrame or a Series, not a {kind}")
    table = listing.root / answers.FILE_NAME
    if labels is None:
        result = _detected(listing, choices, table if table.is_file() else None)
    else:
        is_frame = isinstance(labels, pd.DataFrame)
        result = (read_frame if is_frame else _named)(listing, labels, choices)
        if table.is_file() and result.classes and not result.is_reviewed:
            answered = read_answer_table(listing, table)
            result = corrected(result, answered, listing.photo_names, adds_classes=False)
    return as_chosen(result, choices)


def _detected(listing: Listing, choices: Choices, answer_table: Path | None) -> Labels:
    result = _from_label_files(listing, choices)
    answered = read_answer_table(listing, answer_table) if answer_table else None
    if answered is None or not answered.classes:
        return result or _guess_labels(listing, choices)
    if result := result or _folders_that_were_reviewed(listing, answered, choices):
        return corrected(result, answered, listing.photo_names, adds_classes=True)
    return answered


def _from_label_files(listing: Listing, choices: Choices) -> Labels | None:
    if tables := _table_at_the_top(listing, choices) or _tables_of_subfolders(listing, choices):
        return _from_tables(listing, tables, choices)
    choices.check_without_table()
    results = (kind.read(listing, listing.others) for kind in ANNOTATION_FORMATS.values())
    return next(filter(None, results), None)


def _from_tables(listing: Listing, tables: list[Path], choices: Choices) -> Labels:
    """Read tables, and name their classes if those are numbers from a list beside them."""
    result = read_tables(listing, tables, choices)
    if not all(map(str.isdecimal, result.classes)):
        return result
    beside = (path for path in _at_the_top(listing) if path not in tables)
    lists = {path: names for path in beside if (names := listed_classes(path, listing, Choices()))}
    return with_class_names(result, listing, lists)


def _folders_that_were_reviewed(
    listing: Listing, answered: Labels, choices: Choices
) -> Labels | None:
    """Return the folders' names as labels, if every answer is about one of them."""
    folders = None if choices.group_by == "folder" else guess_folders(listing)
    names = set(map(str.casefold, folders.classes if folders else []))
    return folders if names.issuperset(map(str.casefold, answered.classes)) else None


def _at_the_top(listing: Listing) -> list[Path]:
    files = (path for path in listing.others if path.parent == listing.root)
    return [path for path in files if path.suffix.lower() in TABLE_SUFFIXES - {".txt"}]


def _only_lists_classes(path: Path, listing: Listing, choices: Choices) -> bool:
    return listed_classes(path, listing, choices) is not None


def _on_class_list(name: str) -> str:
    return (
        f"{name} looks like a list of the classes, since its names hardly recur. If its numbers "
        "are the photos', head their column image"
    )


def _table_at_the_top(listing: Listing, choices: Choices) -> list[Path]:
    tables = [path for path in _at_the_top(listing) if not is_answer_table(path)]
    tables = [path for path in tables if not _only_lists_classes(path, listing, choices)]
    found = [path for path in tables if path.stem.lower() in _USUAL_STEMS]
    found = found or [path for path in tables if is_label_table(path, listing, choices)]
    if len(found) > 1:
        names = " and ".join(path.name for path in found)
        options = " or ".join(option("labels", str(path)) for path in found[:2])
        raise ValueError(f"{listing.root} holds {names}: name one, with {options}")
    return found


def _tables_of_subfolders(listing: Listing, choices: Choices) -> list[Path]:
    tables = [path for path in listing.others if path.name.lower() in _TABLES_OF_SUBFOLDERS]
    tables = [path for path in tables if not _only_lists_classes(path, listing, choices)]
    metadata = [path for path in listing.others if path.name.lower() in _METADATA]
    # If one holds labels, a fault in another must show.
    if any(is_label_table(path, listing, choices) for path in metadata):
        tables += [
            p
            for p in metadata
            if is_label_table(p, listing, choices) or could_hold_labels(p, listing)
        ]
    return tables


def _named(listing: Listing, labels: PathLike, choices: Choices) -> Labels:
    """Read the file, the folder of label files or the format that the user named."""
    places = Path(labels).expanduser().absolute(), listing.root / labels
    path = next((place for place in places if place.exists()), None)
    if path and answers.is_answer_table(path):
        choices.check_without_table()
        return read_answer_table(listing, path)
    if path and _is_table(listing, path, choices):
        if _only_lists_classes(path, listing, choices):
            raise ValueError(_on_class_list(path.name))
        return _from_tables(listing, [path], choices)
    if not path and labels not in FORMATS:
        raise FileNotFoundError(
            f"there is no label file {labels}, neither here nor in {listing.root}. "
            f"Give a file, a folder, or one of {', '.join(FORMATS)}"
        )
    choices.check_without_table()
    if path and (result := _from_path(listing, path)):
        return result
    # A folder may happen to be called like a format.
    if labels in FORMATS and (result := FORMATS[str(labels)].read(listing, listing.others)):
        return result
    if not path:
        raise ValueError(f"{listing.root} holds no labels in the format {labels}")
    *titles, last = (kind.title for kind in _FILE_FORMATS.values())
    raise ValueError(f"{path} holds no labels as {', '.join(titles)} or {last}. {ANOTHER_FORMAT}")


def _is_table(listing: Listing, path: Path, choices: Choices) -> bool:
    if path.is_dir() or path.suffix.lower() in _SUFFIXES:
        return False
    if path.name.lower() == "labels.txt":
        return is_label_table(path, listing, choices)
    return not is_class_list(path)


def _from_path(listing: Listing, path: Path) -> Labels | None:
    if path.is_dir():
        files, formats = _label_files_in(path), list(_FILE_FORMATS.values())
    elif is_class_list(path):
        files, formats = with_class_list(listing, path), [FORMATS["yolo"]]
    else:
        files, formats = [path], [f for f in FORMATS.values() if f.suffix == path.suffix.lower()]
    results = (kind.read(listing, files) for kind in formats)
    return next((result for result in results if result and result.used_files), None)


def _label_files_in(folder: Path) -> list[Path]:
    """List a folder's files, and YOLO's list of classes, which lies above the labels."""
    files = list_files(folder).others
    levels = 2 if folder.parent.name == "labels" else 1
    for above in folder.parents[:levels]:
        if not any(map(is_class_list, files)):
            files += filter(is_class_list, sorted(above.iterdir()))
    return files


# Where no label file was recognised, the labels are the keywords, the folders' names, or none. The
# first two need evidence, and a file that looks like labels is evidence against them.


def _guess_labels(listing: Listing, choices: Choices) -> Labels:
    """Take the keywords or the folders' names. Raise a ValueError if a file speaks against it."""
    keywords = read_keywords(listing, listing.others)
    folders = None if choices.group_by == "folder" else guess_folders(listing)
    share = np.mean(keywords.labels.any(axis=1)) if keywords else 0
    has_sidecars = bool(keywords and share and keywords.used_files)
    if not has_sidecars and (unread := _unread_label_file(listing)):
        guesses = {"xmp": keywords if share else None, "folders": folders}
        raise ValueError(_what_to_do(listing, unread, guesses, choices))
    lists = (path for path in _at_the_top(listing) if listed_classes(path, listing, choices))
    doubts = [f"{_on_class_list(path.name)}." for path in lists]
    if folders and (doubt := doubt_about_folders(listing)):
        doubts.append(
            f"The folders ({listed(folders.classes, 3)}) were not taken for classes, since "
            f"{doubt}. If they are, give {option('labels', 'folders')}."
        )
        folders = None
    if keywords and (has_sidecars or share >= _KEYWORDS_BEFORE_FOLDERS):
        if folders:
            instead = f"For the folders' names instead, give {option('labels', 'folders')}."
            keywords.problems.insert(0, instead)
        return keywords
    if keywords and folders:
        instead = f"For the few photos' keywords instead, give {option('labels', 'xmp')}."
        folders.problems.insert(0, instead)
    result = folders or keywords or _no_labels(listing, "No labels were found.")
    return replace(result, problems=result.problems + doubts)


def _no_labels(listing: Listing, *problems: str) -> Labels:
    none = np.zeros((len(listing.photos), 0), bool)
    everywhere = set(range(len(none)))  # There is no need to list every photo as unlabelled.
    return Labels("", "", [], none, none, none, everywhere, list(problems))


def _unread_label_file(listing: Listing) -> Path | None:
    suffixes = {".json", ".xml", ".xls", ".ods", ".parquet", *TABLE_SUFFIXES}
    files = [path for path in listing.others if path.suffix.lower() in suffixes]
    files = [f for f in files if f.suffix.lower() != ".txt" or _LABEL_WORD.search(f.stem)]
    files = [path for path in files if not is_answer_table(path)]
    files.sort(key=lambda path: len(path.parts))
    return next((path for path in files[:_MOST_OPENED] if _looks_like_labels(path, listing)), None)


def _looks_like_labels(path: Path, listing: Listing) -> bool:
    if path.suffix.lower() in TABLE_SUFFIXES:
        return could_hold_labels(path, listing) and not _only_lists_classes(
            path, listing, Choices()
        )
    if path.suffix.lower() not in _FIELDS:  # It cannot be looked into.
        return bool(_LABEL_WORD.search(path.stem)) or path.stem.lower() == "metadata"
    start = file_start(path, _START_BYTES)
    start = start.replace("\\/", "/")  # JSON may escape a slash.
    texts = dict.fromkeys([*re.findall(r'(?<=[">])[^"<>\n]{3,300}(?=["<])', start), path.stem])
    named = (
        PurePosixPath(text).stem
        for text in texts
        if (listing.lookup.find(text) if has_image_suffix(text) else _is_stem(text, listing))
    )
    if (photo := next(named, None)) is None:
        return False
    # A word in a caption proves nothing, and nor does one that a photo's own file has from it.
    words = _FIELDS[path.suffix.lower()].findall(start)
    if not (_LABEL_WORD.search(photo) and path.stem[:_SHORTENED].startswith(photo[:_SHORTENED])):
        words.append(path.stem)
    is_keyed_by_photo = any(map(has_image_suffix, re.findall(r'(\.\w+)"\s*:', start)))
    return is_keyed_by_photo or any(map(_LABEL_WORD.search, words))


def _is_stem(text: str, listing: Listing) -> bool:
    """Whether this is a photo's name without its suffix, and not only a number like one's."""
    return any(listing.photos[i].stem == text for i in listing.lookup.find(text))


def _what_to_do(
    listing: Listing, file: Path, guesses: dict[str, Labels | None], choices: Choices
) -> str:
    lines = [f"{listing.name(file)} looks like labels, but was not read."]
    if file.suffix.lower() in TABLE_SUFFIXES:
        name_it = option("labels", listing.name(file))
        try:
            classes = listed(_from_tables(listing, [file], choices).classes)
            lines.append(f"For its classes ({classes}), give {name_it}.")
        except ValueError as error:
            lines.append(f"{error}.")
            if file.parent != listing.root:
                lines.append(f"To read that file, also give {name_it}.")
    for name, guess in guesses.items():
        if guess:
            classes = listed(guess.classes)
            lines.append(f"For {guess.source} ({classes}), give {option('labels', name)}.")
    if not any(guesses.values()):
        lines.append(f"To do without labels, give {option('labels', 'none')}.")
    return "\n".join([*lines, f"{ANOTHER_FORMAT}."])
