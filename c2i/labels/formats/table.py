"""A label table's third step: from its rows and its columns' roles to the photos' labels.

There may be one table for all the photos, one in each subfolder, or a DataFrame.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from c2i.labels.builder import Labels, LabelsBuilder, joined_groups
from c2i.labels.choices import Choices, option
from c2i.labels.matching import match_names
from c2i.labels.tables import predictions
from c2i.labels.tables.cells import (
    ALLOWED_CELLS,
    UNKNOWN,
    UNKNOWN_BESIDE_TAGS,
    cell_meaning,
    settled_meanings,
    split_tags,
)
from c2i.labels.tables.columns import LabelTable, name_in, with_roles
from c2i.labels.tables.reading import Row, Sheet, find_table, frame_as_sheet
from c2i.labels.tags import tidy_tag
from c2i.photos.collection import part_called, part_of
from c2i.photos.listing import Listing
from c2i.photos.names import ambiguity_message, has_image_suffix
from c2i.photos.raw import is_raw
from c2i.runtime.limits import check_classes
from c2i.runtime.wording import listed, remark

Entry = tuple[int, Row]  # A photo's index, and a row that names it.

_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|(REF|VALUE|NUM|DIV/0|NULL|SPILL)!)")


def read_tables(listing: Listing, paths: list[Path], choices: Choices) -> Labels:
    """Read label tables, whose rows add up."""
    sheets = {path: find_table(path, listing.lookup, choices) for path in paths}
    result = _read_sheets(listing, sheets, choices)
    result.used_files = set(paths)
    return result


def read_frame(listing: Listing, frame: pd.DataFrame, choices: Choices) -> Labels:
    """Read a DataFrame as if it were a table at the top of the folder."""
    return _read_sheets(listing, {listing.root / "labels": frame_as_sheet(frame)}, choices)


def _read_sheets(listing: Listing, sheets: Mapping[Path, Sheet], choices: Choices) -> Labels:
    builder, tables = LabelsBuilder(listing), []
    groups: dict[str, dict[int, str]] = {}  # By the column's heading, and then by photo.
    parts: dict[int, str] = {}
    mentioned: set[int] = set()
    for path, sheet in sheets.items():
        if len(sheets) > 1:
            sheet.name = listing.name(path)
        tables.append(table := with_roles(sheet, listing.lookup, choices))
        entries = _find_photos(table, listing, path)
        builder.problems += table.problems
        add_labels = _add_tag_columns if table.tags else _add_class_columns
        add_labels(builder, table, entries, choices)
        mentioned.update(photo for photo, _ in entries)
        if table.unchecked:  # No option may take those photos for negatives.
            names_left = [name_in(row, table.image, table.folder) for row in table.unchecked]
            builder.withheld.update(*match_names(listing, path, names_left).candidates)
        for column in table.groups:
            own = groups.setdefault(table.header[column].casefold(), {})
            own |= _value_per_photo(table, column, entries, builder.names)
        if table.split is not None:
            parts |= _value_per_photo(table, table.split, entries, builder.names)

    first, names = tables[0], listed(table.name for table in tables)
    builder.withheld |= mentioned
    has_blanks = first.tags and first.presence is None and choices.missing != "unknown"
    result = builder.build(
        source=f"{names}, {'which' if len(tables) == 1 else 'the first of which'} {first.reading}",
        why_unlabelled=f"No {'checked ' if first.unchecked else ''}row in {names}",
        no_tags_remark="Blank tags were read as having none (write ? for not labelled)"
        if has_blanks
        else None,
        classes=_class_headings(first) if len(tables) == 1 else (),
    )
    result.mentioned = mentioned
    for heading, values in groups.items():
        if not values:
            result.problems.append(f"The column {heading} is blank, so groups nothing.")
        result.groups = joined_groups(result, values)
    result.is_from_table = True
    if any(table.split is not None for table in tables):
        result.split = [part_called(parts.get(photo, "")) for photo in range(len(builder.names))]
        odd = (word for word in parts.values() if not part_called(word))
        result.problems += remark("Neither train, validation nor test, so used for training", odd)
    elif len(tables) == 1:
        # A single table says it all, and a folder called train may hold trains.
        result.split = None
    return result


def _find_photos(table: LabelTable, listing: Listing, path: Path) -> list[Entry]:
    """Pair each row with its photo. Rows without one become a problem of the table."""
    given = [name_in(row, table.image, table.folder) for row in table.rows]
    try:
        matches = match_names(listing, path, given)
    except ValueError as error:
        raise ValueError(f"{table.name}: {error}") from None
    entries, orphans, names = [], [], listing.photo_names
    for row, name, candidates in zip(table.rows, given, matches.candidates, strict=True):
        if len(candidates) > 1 and table.split is not None:
            part = part_called(row[table.split])
            candidates = [i for i in candidates if part_of(names[i]) == part] or candidates
        if len(candidates) > 1:
            raise table.error(row, ambiguity_message(name, candidates, names))
        if candidates:
            entries.append((candidates[0], row))
        else:
            orphans.append(f"{name!r} (line {row.line})")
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
    return _without_raw_repeats(table, entries, listing)


def _without_raw_repeats(table: LabelTable, entries: list[Entry], listing: Listing) -> list[Entry]:
    """Drop the rows of a raw file whose JPEG has rows too. They must say the same."""
    paired = set(listing.raws.values())
    files: dict[int, dict[bool, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for photo, row in (entry for entry in entries if listing.photos[entry[0]] in paired):
        files[photo][is_raw(Path(row[table.image]))].append(row)
    repeats = set[int]()
    for photo, rows in (pair for pair in files.items() if len(pair[1]) > 1):
        of_raw, of_jpeg = (
            {tuple(row[i] for i in table.tags) for row in rows[kind]} for kind in (True, False)
        )
        if of_raw != of_jpeg:
            cause = f"this raw file has other tags than {listing.photo_names[photo]}"
            raise table.error(rows[True][0], f"{cause}, but they are one photo: keep one's rows")
        repeats.update(row.line for row in rows[True] if table.tags)
    return [(photo, row) for photo, row in entries if row.line not in repeats]


def _value_per_photo(
    table: LabelTable, column: int, entries: list[Entry], names: list[str]
) -> dict[int, str]:
    values: dict[int, str] = {}
    for photo, row in entries:
        value = tidy_tag(unicodedata.normalize("NFKC", row[column])).casefold().rstrip(".")
        if value and values.setdefault(photo, value) != value:
            role = table.header[column].casefold()
            raise table.error(row, f"{names[photo]} has another {role} in an earlier row")
    return values


# Tables that list tags.


def _add_tag_columns(
    builder: LabelsBuilder, table: LabelTable, entries: list[Entry], choices: Choices
) -> None:
    """Add the labels of a table whose cells list tags."""
    own = set(predictions.classes_of(table.header.cells))
    texts = (cell for column in table.tags for cell in table.filled(column))
    are_numbers = not own and all(re.fullmatch(r"[\d ]+", cell) for cell in texts)
    separator = choices.separator or (" " if are_numbers else None)
    read = ((photo, row, _row_tags(table, row, own, separator)) for photo, row in entries)
    cells = [(photo, row, tags) for photo, row, tags in read if tags is not None]
    lengths, words = {len(tags) for *_, tags in cells}, {tag for *_, tags in cells for tag in tags}
    if len(lengths) == 1 and min(lengths) > 1 and words <= {"0", "1", "0.0", "1.0"} - own:
        raise ValueError(
            f"{table.name}: lists of 0 and 1 do not name their classes. Give each its own column"
        )
    meanings, is_complete = ["yes"] * len(cells), True
    if table.presence is not None:
        found = np.array([_meaning(table, row, table.presence) for _, row, _ in cells], object)
        meanings = settled_meanings(found).tolist()
        # Open Images has a row for each pair that was checked, and for no other.
        is_complete = (
            table.header[table.presence].casefold() != "confidence" or "no" not in meanings
        )
        if not is_complete and choices.missing is None:
            builder.problems.append(
                f"A tag without a row in {table.name} was read as not checked. "
                f"If it is absent, give {option('missing', 'absent')}."
            )
    for (photo, _, tags), meaning in zip(cells, meanings, strict=True):
        yes, no, unknown = (
            tags * (meaning in own) for own in (["yes"], ["no"], ["unknown", "blank"])
        )
        builder.add(photo, yes, absent=no, unknown=unknown, is_complete=is_complete)

    # With a row per tag, only the same tag again is a repeat.
    is_row_per_tag = all(len(tags) < 2 for *_, tags in cells)
    keys = [(photo, *map(str.casefold, tags if is_row_per_tag else [])) for photo, _, tags in cells]
    _remark_repeats(builder, keys, [row for _, row, _ in cells], ", and their tags add up")
    if is_row_per_tag and choices.separator is None:
        _check_spaces(builder, table, words)


def _row_tags(
    table: LabelTable, row: Row, own: set[str], separator: str | None
) -> list[str] | None:
    """Return a row's tags, or None if it leaves its photo unlabelled.

    `own` are the classes that the table's header names. Each is a tag, whatever it looks like.
    """
    cells, width = [row[column] for column in table.tags], len(table.header.cells)
    if table.tags[-1] == width - 1:  # Only then can unquoted delimiters mean more tags.
        cells[-1] = (separator or ",").join(row.cells[width - 1 :])
    else:
        _check_width(table, row)
    try:
        tags = [tag for cell in cells for tag in split_tags(cell, own, separator)]
        was_unread = predictions.marks_unread(table.header.cells, row.cells)
    except ValueError as error:
        raise table.error(row, str(error)) from None
    # Hugging Face's sets give their test photos the label -1.
    others = [tag for tag in tags if tag not in own]
    if (tags == others and tags in ([UNKNOWN], ["-1"])) or (was_unread and not tags):
        return None
    if UNKNOWN in others:
        raise table.error(row, UNKNOWN_BESIDE_TAGS)
    if any("\n" in cell for cell in cells) and any(map(has_image_suffix, tags)):
        raise table.error(row, "broken quotes: the tags run on into the rows below")
    if errors := list(filter(_SPREADSHEET_ERROR.fullmatch, others)):
        raise table.error(row, f"{errors[0]} is a spreadsheet's error, where a tag should be")
    return tags


def _check_spaces(builder: LabelsBuilder, table: LabelTable, tags: set[str]) -> None:
    """Stop if the tags seem to be separated by spaces, and remark on it if they might be."""
    counts = Counter(word for tag in tags for word in tag.split())
    phrases = sorted(tag for tag in tags if " " in tag)
    combined = [
        tag
        for tag in phrases
        if all(counts[word] > 1 for word in tag.split()) and not tags.isdisjoint(tag.split())
    ]
    if 2 * len(combined) > len(phrases):
        raise ValueError(
            f"{table.name}: {combined[0]!r} could be one tag or several. If spaces separate the "
            f"tags, give {option('separator', ' ')}. If not, give {option('separator', ';')}"
        )
    recurring = counts.total() - len(counts)
    if 3 * len(phrases) >= len(tags) and 3 * recurring >= max(1, len(tags)):
        builder.problems.append(
            f"A space does not separate tags. If it should, give {option('separator', ' ')}."
        )


# Tables with a column for each class.


def _add_class_columns(
    builder: LabelsBuilder, table: LabelTable, entries: list[Entry], choices: Choices
) -> None:
    """Add the labels of a table that says yes or no under each class."""
    classes = np.array(_class_headings(table))
    by_photo: dict[int, list[str]] = {}
    for photo, row in entries:
        _check_width(table, row)
        # The columns that are left out still show what a blank or a −1 means.
        own = [_meaning(table, row, column) for column in table.classes + table.left_out]
        is_marked = table.unlabelled is not None and cell_meaning(row[table.unlabelled]) == "yes"
        if is_marked and "yes" not in own:
            continue
        if by_photo.setdefault(photo, own) != own:
            raise table.error(row, f"{builder.names[photo]} has other labels in an earlier row")
    _remark_repeats(builder, [(photo,) for photo, _ in entries], [row for _, row in entries], "")

    meanings = settled_meanings(np.array(list(by_photo.values()), object))
    # Where people write out their noes, a blank is a question left open.
    blank_is_no = not (meanings == "no").any()
    for photo, row_meanings in zip(by_photo, meanings, strict=True):
        cells = row_meanings[: len(classes)]
        yes, no, unknown = (classes[cells == word].tolist() for word in ("yes", "no", "unknown"))
        is_complete = blank_is_no or "blank" not in cells
        builder.add(photo, yes, absent=no, unknown=unknown, is_complete=is_complete)
    if (meanings == "blank").any() and choices.missing is None:
        meaning = "no" if blank_is_no else "unknown, because other cells say no"
        builder.problems.append(f"Blank cells of {table.name} were read as {meaning}.")


def _class_headings(table: LabelTable) -> list[str]:
    """Return the classes that have columns of their own."""
    classes = [tidy_tag(table.header[i]) for i in table.classes]
    check_classes(len(classes))
    counts = Counter(map(str.casefold, classes))
    if repeated := [name for name in classes if counts[name.casefold()] > 1]:
        raise table.error(table.header, f"two columns are called {repeated[0]!r}")
    return classes


# Checks that both kinds share.


def _meaning(table: LabelTable, row: Row, column: int) -> str:
    if meaning := cell_meaning(row[column]):
        return meaning
    cause = f"{row[column]!r} under {table.header[column]!r} is not {ALLOWED_CELLS}"
    if not table.tags:
        cause += f". If that column lists tags, give {option('tags_column', table.header[column])}"
        if flags := [table.header[i] for i in table.classes if table.is_yes_no_column(i)]:
            cause += f". To leave it out, give {option('classes', flags)}"
    raise table.error(row, cause)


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


def _check_width(table: LabelTable, row: Row) -> None:
    if len(row.cells) > len(table.header.cells):
        raise table.error(row, "there are more cells than headings; quote a cell that has commas")
