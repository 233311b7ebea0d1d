"""Telling a tag that darktable never read from one that its owner removed there.

By default darktable reads a sidecar only on import. Each later edit rewrites the flat list and
Lightroom's from its own database, and keeps all else. So c2i notes how it changed Lightroom's list.
If none of those changes is there later, darktable has not read them. One change is always of the
bare keyword "c2i", so that removing a photo's only tag does not look the same.
"""

from datetime import UTC, datetime, timedelta

from c2i.xmp.marks import (
    PARENT,
    as_level,
    has_marks,
    machine_tags,
    notes_for,
    owners_lists,
    with_copies_kept,
)
from c2i.xmp.packet import (
    ANSWERED,
    DARKTABLE_IMPORT,
    DARKTABLE_VERSION,
    FLAT,
    LIGHTROOM,
    MACHINE,
    NOTES,
    REMOVED,
    UNREAD,
    WRITTEN,
    Fields,
)

_YEAR_ONE = datetime.min.replace(tzinfo=UTC)
_SECONDS_BELOW = 10**12  # darktable 3 counted seconds from 1970, and 4 microseconds from year 1.


def is_darktables(fields: Fields) -> bool:
    """Tell whether darktable keeps this sidecar."""
    return DARKTABLE_VERSION in fields or DARKTABLE_IMPORT in fields


def as_if_read(fields: Fields, short: Fields, embedded: Fields) -> Fields:
    """Return the lists as they would be had darktable read all that c2i wrote, and only that.

    If darktable made its sidecar on import, the notes are still in the `short` one or `embedded`.
    """
    if not is_darktables(fields):
        return fields
    changes = unread_changes(fields)
    if lacks_notes(fields):
        # From a photo.xmp it takes the flat "dog" for a second keyword beside "c2i|dog".
        echoed = [tag for tag in short.get(MACHINE, []) if tag in machine_tags(fields)]
        changes = [f"-{tag}" for tag in echoed]
        fields = _with_notes_of(fields, short if has_marks(short) else embedded)
    nested, flat = list(fields.get(LIGHTROOM, [])), list(fields.get(FLAT, []))
    for sign, item in ((change[0], change[1:]) for change in changes):
        nested = [own for own in nested if own != item] + ([item] if sign == "+" else [])
        leaf = item.rpartition("|")[2]
        is_used = any(leaf in own.split("|") for own in nested)
        if is_used != (leaf in flat):
            flat = [*flat, leaf] if is_used else [word for word in flat if word != leaf]
    if not changes:
        return with_copies_kept(fields)
    return with_copies_kept(fields | {LIGHTROOM: nested, FLAT: flat})


def unread_changes(fields: Fields) -> list[str]:
    """Return c2i's changes to Lightroom's list, as "+item" or "-item", if darktable undid them."""
    if not is_darktables(fields) or _was_imported_after(fields, fields):
        return []
    changes = fields.get(UNREAD, [])
    if WRITTEN not in fields and not changes:  # Earlier releases noted only the tags.
        changes = [f"+{PARENT}|{as_level(tag, LIGHTROOM)}" for tag in fields.get(MACHINE, [])]
    return [] if any(_holds(change, fields) for change in changes) else changes


def lacks_notes(fields: Fields) -> bool:
    """Tell whether darktable may have made this sidecar from tags that are noted elsewhere."""
    return is_darktables(fields) and not any(note in fields for note in NOTES)


def with_witness(before: Fields, after: Fields, *, is_as_written: bool, is_final: bool) -> Fields:
    """Return the new lists with a note of how they differ from those that darktable last knew.

    `is_as_written` says that no program has saved the sidecar since c2i did. `is_final` says that
    c2i is leaving, and so adds no keyword.
    """
    known = set(before.get(LIGHTROOM, []))
    for change in before.get(UNREAD, []) if is_as_written else []:
        known = known - {change[1:]} if change[0] == "+" else known | {change[1:]}
    nested = after.get(LIGHTROOM, [])
    has_tags = MACHINE in after or ANSWERED in after
    drops_plain = any(item.partition("|")[0] != PARENT for item in known.difference(nested))
    needs_witness = has_tags or (drops_plain and not is_final)
    if needs_witness and is_darktables(before) and PARENT not in known:
        nested = [*nested, PARENT]
    changes = [f"+{item}" for item in nested if item not in known]
    changes += [f"-{item}" for item in sorted(known.difference(nested))]
    if not is_darktables(before):  # It may know the copies of the owner's keywords from the photo.
        copies = owners_lists(with_copies_kept(after)).get(LIGHTROOM, [])
        changes = [change for change in changes if change[0] == "+" and change[1:] not in copies]
    if has_tags:
        return after | {LIGHTROOM: nested} | ({UNREAD: changes} if changes else {})
    # A tag under the parent is known again if it returns. A plain one needs the note, and is known
    # only by a marked one that returns with it.
    marked = {change[1:].partition("|")[0] == PARENT for change in changes}
    if not is_darktables(before) or len(marked) < 2:
        return after
    return after | {UNREAD: changes} | ({LIGHTROOM: nested} if nested else {})


def _with_notes_of(fields: Fields, source: Fields) -> Fields:
    """Return darktable's lists with the notes of the photo or photo.xmp that it imported."""
    has_read_all = _was_imported_after(fields, source)
    if not (machine_tags(fields) or has_read_all):
        return fields
    machine, answered = source.get(MACHINE, []), source.get(ANSWERED, [])
    if not has_read_all:
        machine = [tag for tag in machine if tag in machine_tags(fields)]
        answered = []
    removed = {REMOVED: source[REMOVED]} if REMOVED in source else {}
    return with_copies_kept(notes_for(machine, answered) | fields) | removed


def _holds(change: str, fields: Fields) -> bool:
    return (change[1:] in fields.get(LIGHTROOM, [])) == (change[0] == "+")


def _was_imported_after(fields: Fields, written: Fields) -> bool:
    try:
        count, time = int(fields[DARKTABLE_IMPORT][0]), datetime.fromisoformat(written[WRITTEN][0])
        if count < _SECONDS_BELOW:
            return count >= int(time.timestamp())
        return _YEAR_ONE + timedelta(microseconds=count) > time
    except (LookupError, ValueError, TypeError, OverflowError):
        return False
