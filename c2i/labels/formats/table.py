"""A table of labels: tags per photo, a row per photo and tag, or a column per class."""

import re
import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np

from c2i.datasets.limits import check_classes
from c2i.datasets.listing import Listing
from c2i.datasets.name_lookup import ambiguity_message, has_image_suffix
from c2i.datasets.split_parts import part_called, part_of
from c2i.datasets.wording import listed, remark
from c2i.labels import predictions
from c2i.labels.builder import Labels, LabelsBuilder
from c2i.labels.matching import match_names
from c2i.labels.tables.cells import (
    ALLOWED_CELLS,
    UNKNOWN,
    UNKNOWN_BESIDE_TAGS,
    cell_meaning,
    labels_from_meanings,
    split_tags,
)
from c2i.labels.tables.columns import LabelTable, read_label_table
from c2i.labels.tables.csv_file import Row
from c2i.labels.tags import tidy_tag
from c2i_core.arrays import join_groups

_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|(REF|VALUE|NUM|DIV/0|NULL|SPILL)!)")

Entry = tuple[int, Row]  # A photo's index, and a row that names it.


def read_table(listing: Listing, path: Path, group_by: str | None = None) -> Labels:
    """Read one label table. The column `group_by` gives groups, as does one called group."""
    table = read_label_table(path, listing.lookup, group_by)
    result = _table_labels(table, _find_photos(table, listing, path), listing)
    result.used_files = {path}
    return result


def _table_labels(table: LabelTable, entries: list[Entry], listing: Listing) -> Labels:
    read = _read_tag_columns if table.tags else _read_class_columns
    result = read(table, entries, listing)
    result.mentioned = {photo for photo, _ in entries}
    result.groups, result.split = np.arange(len(listing.photos)), None
    for column in table.groups:
        names = _value_per_photo(table, column, entries, listing.photo_names)
        if not any(names):
            result.problems.append(
                f"The column {table.header[column]} is blank, so groups nothing."
            )
        own = [f"={name}" if name else f"#{i}" for i, name in enumerate(names)]
        result.groups = join_groups(result.groups, own)
    if table.split is not None:
        words = _value_per_photo(table, table.split, entries, listing.photo_names)
        result.split = [part_called(word) for word in words]
        odd = (word for word in words if word and not part_called(word))
        result.problems += remark("Neither train, validation nor test, so used for training", odd)
    result.problems[:0] = table.problems
    return result


def read_tables(listing: Listing, paths: list[Path]) -> Labels:
    """Read a table in each subfolder, as Roboflow exports them."""
    builder = LabelsBuilder(listing)
    for path in paths:
        table = read_label_table(path, listing.lookup)
        entries = _find_photos(table, listing, path)
        # Each table is read for its own photos alone, or the time would be tables × photos.
        photos = sorted({photo for photo, _ in entries})
        places = {photo: place for place, photo in enumerate(photos)}
        part = Listing(listing.root, [listing.photos[photo] for photo in photos])
        own = _table_labels(table, [(places[photo], row) for photo, row in entries], part)
        classes = np.array(own.classes)
        for photo, labels, known in zip(photos, own.labels, own.known, strict=True):
            if known.any():
                builder.add(photo, classes[labels], unknown=classes[~known])
        builder.problems += own.problems
    builder.used_files, source = set(paths), listed(map(listing.name, paths))
    return builder.build(
        source=source, why_unlabelled=f"No row in {source}", no_tags_remark="Read as no tags"
    )


def _find_photos(table: LabelTable, listing: Listing, path: Path) -> list[Entry]:
    """Pair each row with its photo. Rows without one become a problem of the table."""
    try:
        matches = match_names(listing, path, [row[table.image] for row in table.rows])
    except ValueError as error:
        raise ValueError(f"{table.name}: {error}") from None
    entries, orphans, names = [], [], listing.photo_names
    for row, candidates in zip(table.rows, matches.candidates, strict=True):
        if len(candidates) > 1 and table.split is not None:
            part = part_called(row[table.split])
            candidates = [i for i in candidates if part_of(names[i]) == part] or candidates
        if len(candidates) > 1:
            raise table.error(row, ambiguity_message(row[table.image], candidates, names))
        if candidates:
            entries.append((candidates[0], row))
        else:
            orphans.append(f"{row[table.image]!r} (line {row.line})")
    if not entries:
        examples = f": {listed(orphans)}" if orphans else ""
        raise ValueError(f"no row of {table.name} names a photo in the folder{examples}")
    first_line, last_line = entries[0][1].line, entries[-1][1].line
    for row in table.rows:
        is_inside = first_line < row.line < last_line
        if is_inside and not row[table.image] and any(row[i] for i in table.tags):
            raise table.error(row, "there are tags but no photo; repeat its name on each row")
    table.problems += remark(f"In {table.name}, but not a photo in the folder", orphans)
    table.problems += matches.problems
    return entries


def _read_tag_columns(table: LabelTable, entries: list[Entry], listing: Listing) -> Labels:
    builder, cells = LabelsBuilder(listing), []
    whole = [
        name for name in predictions.classes_of(table.header.cells) if re.search("[,;|]", name)
    ]
    for photo, row in entries:
        if (tags := _row_tags(table, row, whole)) is None:
            continue
        cells.append((photo, row, tags))
        meaning = "yes" if table.presence is None else _meaning(table, row, table.presence)
        if meaning == "yes":
            builder.add(photo, tags)
        elif meaning == "no":
            builder.add(photo, [])
        else:
            builder.add(photo, [], unknown=tags)
    # With a row per tag, only the same tag again is a repeat.
    is_row_per_tag = all(len(tags) < 2 for *_, tags in cells)
    keys = [(photo, *map(str.casefold, tags if is_row_per_tag else [])) for photo, _, tags in cells]
    _remark_repeats(builder, keys, [row for _, row, _ in cells], ", and their tags add up")
    if is_row_per_tag and _look_space_separated({tag for *_, tags in cells for tag in tags}):
        builder.problems.append(
            "A space does not part tags. If yours are parted so, write ; instead."
        )
    return builder.build(
        source=table.name,
        why_unlabelled=f"No row in {table.name}",
        no_tags_remark="Blank tags were read as having none (write ? for not labelled)",
    )


def _row_tags(table: LabelTable, row: Row, whole: list[str]) -> list[str] | None:
    """Return a row's tags, or None if it leaves its photo unlabelled."""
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


def _look_space_separated(tags: set[str]) -> bool:
    """Whether many tags have several words, and some of those recur."""
    words = [word for tag in tags for word in tag.split()]
    recurring = len(words) - len(set(words))
    return 3 * sum(" " in tag for tag in tags) >= len(tags) and 3 * recurring >= max(1, len(tags))


def _read_class_columns(table: LabelTable, entries: list[Entry], listing: Listing) -> Labels:
    builder, classes = LabelsBuilder(listing), [tidy_tag(table.header[i]) for i in table.classes]
    check_classes(len(classes))
    counts = Counter(map(str.casefold, classes))
    if repeated := [name for name in classes if counts[name.casefold()] > 1]:
        raise table.error(table.header, f"two columns are called {repeated[0]!r}")
    meanings: dict[int, list[str]] = {}
    for photo, row in entries:
        _check_width(table, row)
        own = [_meaning(table, row, column) for column in table.classes]
        if meanings.setdefault(photo, own) != own:
            raise table.error(row, f"{builder.names[photo]} has other labels in an earlier row")
    _remark_repeats(builder, [(photo,) for photo, _ in entries], [row for _, row in entries], "")

    cells = np.array(list(meanings.values()), object)
    labels, known = np.zeros((2, len(builder.names), len(classes)), bool)
    labels[list(meanings)], known[list(meanings)], blank_is_no = labels_from_meanings(cells)
    if (cells == "blank").any():
        meaning = "no" if blank_is_no else "unknown, because other cells say no"
        builder.problems.append(f"Blank cells of {table.name} were read as {meaning}.")
    why_unlabelled = f"No row in {table.name}"
    return Labels(
        table.name, why_unlabelled, classes, labels, known, set(meanings), builder.problems
    )


def _meaning(table: LabelTable, row: Row, column: int) -> str:
    if meaning := cell_meaning(row[column]):
        return meaning
    hint = "" if table.tags else ". If that column lists tags, call it tags"
    raise table.error(
        row, f"{row[column]!r} under {table.header[column]!r} is not {ALLOWED_CELLS}{hint}"
    )


def _remark_repeats(
    builder: LabelsBuilder, keys: list[tuple], rows: list[Row], effect: str
) -> None:
    """Name the rows whose key occurs in an earlier row. A key starts with its photo."""
    first: dict[tuple, int] = {}
    repeats = []
    for key, row in zip(keys, rows, strict=True):
        if first.setdefault(key, row.line) != row.line:
            repeats.append(f"{builder.names[key[0]]} (lines {first[key]} and {row.line})")
    builder.remark(f"Duplicate rows{effect}", repeats)


def _value_per_photo(
    table: LabelTable, column: int, entries: list[Entry], names: list[str]
) -> list[str]:
    values, role = [""] * len(names), table.header[column].casefold()
    for photo, row in entries:
        value = tidy_tag(unicodedata.normalize("NFKC", row[column])).casefold().rstrip(".")
        if value and values[photo] not in ("", value):
            raise table.error(row, f"{names[photo]} has another {role} in an earlier row")
        values[photo] = value or values[photo]
    return values


def _check_width(table: LabelTable, row: Row) -> None:
    if len(row.cells) > len(table.header.cells):
        raise table.error(row, "there are more cells than headings; quote a cell that has commas")
