"""Tables of labels: one for all the photos, one in each subfolder, or a DataFrame."""

import unicodedata
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from c2i.datasets.listing import Listing
from c2i.datasets.name_lookup import ambiguity_message
from c2i.datasets.split_parts import part_called, part_of
from c2i.datasets.wording import listed, remark
from c2i.labels.builder import Labels, LabelsBuilder
from c2i.labels.choices import Choices
from c2i.labels.matching import match_names
from c2i.labels.tables.columns import LabelTable, with_roles
from c2i.labels.tables.frames import frame_as_sheet
from c2i.labels.tables.header import find_table
from c2i.labels.tables.photo_column import name_in
from c2i.labels.tables.rows import Entry, add_class_columns, add_tag_columns, class_headings
from c2i.labels.tables.sheet import Sheet
from c2i.labels.tags import tidy_tag
from c2i_core.arrays import join_groups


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
        (add_tag_columns if table.tags else add_class_columns)(builder, table, entries, choices)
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
        source=f"{names}, with {first.reading}",
        why_unlabelled=f"No {'checked ' if first.unchecked else ''}row in {names}",
        no_tags_remark="Blank tags were read as having none (write ? for not labelled)"
        if has_blanks
        else None,
        classes=class_headings(first) if len(tables) == 1 else (),
    )
    result.mentioned = mentioned
    _add_groups(result, groups, len(builder.names))
    if any(table.split is not None for table in tables):
        result.split = [part_called(parts.get(photo, "")) for photo in range(len(builder.names))]
        odd = (word for word in parts.values() if not part_called(word))
        result.problems += remark("Neither train, validation nor test, so used for training", odd)
    elif len(tables) == 1:
        result.split = (
            None  # A single table says it all, and a folder called train may hold trains.
        )
    return result


def _add_groups(result: Labels, groups: Mapping[str, Mapping[int, str]], n_photos: int) -> None:
    result.groups = np.arange(n_photos)
    for heading, values in groups.items():
        if not values:
            result.problems.append(f"The column {heading} is blank, so groups nothing.")
        own = [f"={values[i]}" if i in values else f"#{i}" for i in range(n_photos)]
        result.groups = join_groups(result.groups, own)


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
    return entries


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
