"""The labels of a folder in which no label file was recognised: keywords, folders, or none.

Keywords and folder names are often there by chance. So they need evidence, and a file that looks
like labels is evidence against them.
"""

import re
from pathlib import Path

import numpy as np

from c2i.datasets.listing import Listing
from c2i.datasets.name_lookup import has_image_suffix
from c2i.datasets.wording import listed
from c2i.labels.answers.table import is_answer_table
from c2i.labels.builder import Labels
from c2i.labels.choices import ANOTHER_FORMAT, Choices, option
from c2i.labels.formats.folders import guess_folders
from c2i.labels.formats.keywords import read_keywords
from c2i.labels.formats.table import read_tables
from c2i.labels.matching import find_served
from c2i.labels.tables.columns import TABLE_SUFFIXES, could_hold_labels
from c2i.labels.text import file_start

_KEYWORDS_BEFORE_FOLDERS = 0.25  # Photos from the web often carry a stranger's keywords.
_LABEL_WORD = re.compile(r"label|\btags?\b|class|categor|annotation|species", re.IGNORECASE)
_START_BYTES, _MOST_OPENED = 1_000_000, 50


def guess_labels(listing: Listing, choices: Choices) -> Labels:
    """Take the keywords or the folders' names. Raise a ValueError if a file speaks against it."""
    keywords = read_keywords(listing, listing.others)
    folders = None if choices.group_by == "folder" else guess_folders(listing)
    share = np.mean(keywords.labels.any(axis=1)) if keywords else 0
    has_sidecars = bool(keywords and share and keywords.used_files)
    if not has_sidecars and (unread := _unread_label_file(listing)):
        guesses = {"xmp": keywords if share else None, "folders": folders}
        raise ValueError(_what_to_do(listing, unread, guesses, choices))
    if keywords and (has_sidecars or share >= _KEYWORDS_BEFORE_FOLDERS):
        if folders:
            instead = f"For the folders' names instead, give {option('labels', 'folders')}."
            keywords.problems.insert(0, instead)
        return keywords
    if keywords and folders:
        instead = f"For the few photos' keywords instead, give {option('labels', 'xmp')}."
        folders.problems.insert(0, instead)
    return folders or keywords or no_labels(listing, "No labels were found.")


def no_labels(listing: Listing, *problems: str) -> Labels:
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
        return could_hold_labels(path, listing)
    if path.suffix.lower() not in (".json", ".xml"):  # It cannot be looked into.
        return bool(_LABEL_WORD.search(path.stem)) or path.stem.lower() == "metadata"
    start = file_start(path, _START_BYTES)
    start = start.replace("\\/", "/")  # JSON may escape a slash.
    texts = {path.stem, *re.findall(r'(?<=[">])[^"<>\n]{3,300}(?=["<])', start)}
    names_a_photo = any(
        find_served(listing.lookup, text) if has_image_suffix(text) else _is_stem(text, listing)
        for text in texts
    )
    is_keyed_by_photo = any(map(has_image_suffix, re.findall(r'(\.\w+)"\s*:', start)))
    return names_a_photo and (is_keyed_by_photo or bool(_LABEL_WORD.search(f"{path.stem} {start}")))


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
            classes = listed(read_tables(listing, [file], choices).classes)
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
