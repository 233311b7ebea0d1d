"""A table of labels: tags per photo, a row per photo and tag, or a column per class."""

import re
import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np

from c2i.datasets.limits import check_classes
from c2i.datasets.listing import Listing
from c2i.datasets.name_lookup import ambiguity, has_image_suffix
from c2i.datasets.split_parts import part_called, part_of
from c2i.datasets.wording import listed, remark
from c2i.labels import predictions
from c2i.labels.builder import Gathering, Labels
from c2i.labels.matching import match_names
from c2i.labels.tables.cells import (
    ANSWER_HINT,
    UNKNOWN,
    UNKNOWN_BESIDE_TAGS,
    answer_of,
    from_answers,
    split_tags,
    tidy_tag,
)
from c2i.labels.tables.columns import Layout, read_layout
from c2i.labels.tables.csv_file import Row
from c2i_core.arrays import join_groups

_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|(REF|VALUE|NUM|DIV/0|NULL|SPILL)!)")

Entry = tuple[int, Row]  # A photo's index, and a row that names it.


def read_table(listing: Listing, path: Path, group_by: str | None = None) -> Labels:
    """The column `group_by` gives groups, beside any column that is called group."""
    table = read_layout(path, listing.lookup, group_by)
    found = _labels(table, _find_photos(table, listing, path), listing)
    found.used = {path}
    return found


def _labels(table: Layout, entries: list[Entry], listing: Listing) -> Labels:
    found = (_tag_columns if table.tags else _class_columns)(table, entries, listing)
    found.mentioned = {photo for photo, _ in entries}
    found.groups, found.split = np.arange(len(listing.photos)), None
    for column in table.groups:
        names = _per_photo(table, column, entries, listing.photo_names)
        if not any(names):
            found.problems.append(f"The column {table.header[column]} is blank, so groups nothing.")
        own = [f"={name}" if name else f"#{i}" for i, name in enumerate(names)]
        found.groups = join_groups(found.groups, own)
    if table.split is not None:
        words = _per_photo(table, table.split, entries, listing.photo_names)
        found.split = [part_called(word) for word in words]
        odd = (word for word in words if word and not part_called(word))
        found.problems += remark("Neither train, validation nor test, so used for training", odd)
    found.problems[:0] = table.problems
    return found


def read_tables(listing: Listing, paths: list[Path]) -> Labels:
    """A table in each subfolder, as Roboflow exports them."""
    found = Gathering(listing)
    for path in paths:
        table = read_layout(path, listing.lookup)
        entries = _find_photos(table, listing, path)
        # Each table is read for its own photos alone, or the time would be tables × photos.
        photos = sorted({photo for photo, _ in entries})
        places = {photo: place for place, photo in enumerate(photos)}
        part = Listing(listing.root, [listing.photos[photo] for photo in photos])
        own = _labels(table, [(places[photo], row) for photo, row in entries], part)
        classes = np.array(own.classes)
        for photo, labels, known in zip(photos, own.labels, own.known, strict=True):
            if known.any():
                found.add(photo, classes[labels], unsure=classes[~known])
        found.problems += own.problems
    found.used, origin = set(paths), listed(map(listing.name, paths))
    return found.finish(origin=origin, absence=f"No row in {origin}", blank="Read as no tags")


def _find_photos(table: Layout, listing: Listing, path: Path) -> list[Entry]:
    try:
        matching = match_names(listing, path, [row[table.image] for row in table.rows])
    except ValueError as error:
        raise ValueError(f"{table.name}: {error}") from None
    entries, orphans, names = [], [], listing.photo_names
    for row, fitting in zip(table.rows, matching.fitting, strict=True):
        if len(fitting) > 1 and table.split is not None:
            part = part_called(row[table.split])
            fitting = [i for i in fitting if part_of(names[i]) == part] or fitting
        if len(fitting) > 1:
            raise table.error(row, ambiguity(row[table.image], fitting, names))
        if fitting:
            entries.append((fitting[0], row))
        else:
            orphans.append(f"{row[table.image]!r} (line {row.line})")
    for row in table.rows if entries else ():
        is_inside = entries[0][1].line < row.line < entries[-1][1].line
        if is_inside and not row[table.image] and any(row[i] for i in table.tags):
            raise table.error(row, "there are tags but no photo; repeat its name on each row")
    if not entries:
        examples = f": {listed(orphans)}" if orphans else ""
        raise ValueError(f"no row of {table.name} names a photo in the folder{examples}")
    table.problems += remark(f"In {table.name}, but not a photo in the folder", orphans)
    table.problems += matching.problems
    return entries


def _tag_columns(table: Layout, entries: list[Entry], listing: Listing) -> Labels:
    found, cells = Gathering(listing), []
    whole = [
        name for name in predictions.classes_of(table.header.cells) if re.search("[,;|]", name)
    ]
    for photo, row in entries:
        if (tags := _tags(table, row, whole)) is None:
            continue
        cells.append((photo, row, tags))
        answer = "yes" if table.presence is None else _answer(table, row, table.presence)
        found.add(photo, tags * (answer == "yes"), unsure=tags * (answer in ("unknown", "blank")))
    # With a row per tag, only the same tag again is a repeat.
    is_row_per_tag = all(len(tags) < 2 for *_, tags in cells)
    keys = [(photo, *map(str.casefold, tags * is_row_per_tag)) for photo, _, tags in cells]
    _remark_repeats(found, keys, [row for _, row, _ in cells], ", and their tags add up")
    if is_row_per_tag and _look_spaced({tag for *_, tags in cells for tag in tags}):
        found.problems.append(
            "A space does not part tags. If yours are parted so, write ; instead."
        )
    return found.finish(
        origin=table.name,
        absence=f"No row in {table.name}",
        blank="Blank tags were read as having none (write ? for not labelled)",
    )


def _tags(table: Layout, row: Row, whole: list[str]) -> list[str] | None:
    """None if the row leaves its photo unlabelled."""
    cells, width = [row[column] for column in table.tags], len(table.header.cells)
    if table.tags[-1] == width - 1:  # Only then can unquoted delimiters mean more tags.
        cells[-1] = ",".join(row.cells[width - 1 :])
    else:
        _check_width(table, row)
    tags = [tag for cell in cells for tag in split_tags(cell, whole)]
    try:
        was_unread = predictions.marks_unread(table.header.cells, row.cells)
    except ValueError as error:
        raise table.error(row, str(error)) from None
    if tags == [UNKNOWN] or (was_unread and not tags):
        return None
    if UNKNOWN in tags:
        raise table.error(row, UNKNOWN_BESIDE_TAGS)
    if any("\n" in cell for cell in cells) and any(map(has_image_suffix, tags)):
        raise table.error(row, "broken quotes: the tags run on into the rows below")
    if errors := list(filter(_SPREADSHEET_ERROR.fullmatch, tags)):
        raise table.error(row, f"{errors[0]} is a spreadsheet's error, where a tag should be")
    return tags


def _look_spaced(tags: set[str]) -> bool:
    """Most have several words, and some of those recur."""
    words = [word for tag in tags for word in tag.split()]
    recurring = len(words) - len(set(words))
    return 3 * sum(" " in tag for tag in tags) >= len(tags) and 3 * recurring >= max(1, len(tags))


def _class_columns(table: Layout, entries: list[Entry], listing: Listing) -> Labels:
    found, classes = Gathering(listing), [tidy_tag(table.header[i]) for i in table.classes]
    check_classes(len(classes))
    counts = Counter(map(str.casefold, classes))
    if repeated := [name for name in classes if counts[name.casefold()] > 1]:
        raise table.error(table.header, f"two columns are called {repeated[0]!r}")
    answers: dict[int, list[str]] = {}
    for photo, row in entries:
        _check_width(table, row)
        answer = [_answer(table, row, column) for column in table.classes]
        if answers.setdefault(photo, answer) != answer:
            raise table.error(row, f"{found.names[photo]} has other labels in an earlier row")
    _remark_repeats(found, [(photo,) for photo, _ in entries], [row for _, row in entries], "")

    cells = np.array(list(answers.values()), object)
    labels, known = np.zeros((2, len(found.names), len(classes)), bool)
    labels[list(answers)], known[list(answers)], blank_is_no = from_answers(cells)
    if (cells == "blank").any():
        meaning = "no" if blank_is_no else "unknown, because other cells say no"
        found.problems.append(f"Blank cells of {table.name} were read as {meaning}.")
    absence = f"No row in {table.name}"
    return Labels(table.name, absence, classes, labels, known, set(answers), found.problems)


def _answer(table: Layout, row: Row, column: int) -> str:
    if answer := answer_of(row[column]):
        return answer
    hint = ". If that column lists tags, call it tags" * (not table.tags)
    raise table.error(
        row, f"{row[column]!r} under {table.header[column]!r} is not {ANSWER_HINT}{hint}"
    )


def _remark_repeats(found: Gathering, keys: list[tuple], rows: list[Row], effect: str) -> None:
    """A key starts with its photo."""
    first: dict[tuple, int] = {}
    found.remark(
        f"Duplicate rows{effect}",
        (
            f"{found.names[key[0]]} (lines {first[key]} and {row.line})"
            for key, row in zip(keys, rows, strict=True)
            if first.setdefault(key, row.line) != row.line
        ),
    )


def _per_photo(table: Layout, column: int, entries: list[Entry], names: list[str]) -> list[str]:
    values, role = [""] * len(names), table.header[column].casefold()
    for photo, row in entries:
        value = tidy_tag(unicodedata.normalize("NFKC", row[column])).casefold().rstrip(".")
        if value and values[photo] not in ("", value):
            raise table.error(row, f"{names[photo]} has another {role} in an earlier row")
        values[photo] = value or values[photo]
    return values


def _check_width(table: Layout, row: Row) -> None:
    if len(row.cells) > len(table.header.cells):
        raise table.error(row, "there are more cells than headings; quote a cell that has commas")
