"""Taking c2i's tags out of the lists into which a manager has copied them.

digiKam repeats every keyword in the lists of Microsoft, MediaPro and ACDSee, and reads them back if
the usual lists are empty. c2i never adds to these.
"""

import re
from collections.abc import Collection
from html import unescape

from c2i.labels.xmp.fields import (
    ACDSEE_TREE,
    ANSWERED,
    FLAT,
    MIRRORS,
    REMOVED,
    SEPARATORS,
    Fields,
)
from c2i.labels.xmp.marks import PARENT, as_level, has_marks, machine_tags


def is_mirrored(fields: Fields) -> bool:
    """Tell whether a manager has saved the keywords with c2i's tags among them."""
    marked = {PARENT, *fields.get(ANSWERED, [])}
    return any(
        item.partition(separator)[0] in marked
        for field, separator in MIRRORS.items()
        for item in fields.get(field, [])
    )


def withdrawn_words(before: Fields, after: Fields) -> set[str]:
    """Return the keywords that c2i had written, and that the new lists no longer have."""
    if not has_marks(before):
        return set()
    written = [*machine_tags(before), *before.get(ANSWERED, []), *before.get(REMOVED, [])]
    parent = [] if machine_tags(after) else [PARENT]
    return _spellings([*written, *parent]) - _spellings(after.get(FLAT, []))


def mirrors_after(before: Fields, after: Fields) -> Fields:
    """Return a packet's mirrors without the tags that its new lists no longer have."""
    gone, given = withdrawn_words(before, after), _spellings(machine_tags(after))

    def is_stale(path: list[str]) -> bool:
        if len(path) == 1:
            return path[0] in gone
        return path[0] == PARENT and path[-1] not in given

    mirrors: Fields = {}
    for field in before.keys() & MIRRORS.keys():
        kept = [item for item in before[field] if not is_stale(item.split(MIRRORS[field]))]
        if kept or not before[field]:
            mirrors[field] = kept
    if ACDSEE_TREE in before:
        trees = [_pruned(text, gone, given) for text in before[ACDSEE_TREE]]
        if any(trees) or not trees:
            mirrors[ACDSEE_TREE] = trees
    return mirrors


def _spellings(tags: Collection[str]) -> set[str]:
    return {as_level(tag, field) for tag in tags for field in (FLAT, *SEPARATORS)}


def _pruned(tree: str, gone: set[str], given: set[str]) -> str:
    """Return ACDSee's tree of categories without the stale ones, or "" if no other is left.

    It looks like XML, but digiKam does not escape the names in it, so no parser can read it.
    """
    kept, above = "", list[tuple[str, int]]()  # Each open category's name, and where it starts.
    for piece in re.split(r"(?=<Category[ >]|</Categor)", tree):
        kept += piece
        if re.match(r"<Category[ >]", piece):
            above.append((piece.partition(">")[2], len(kept) - len(piece)))
        elif piece.startswith("</Category>") and above:
            name, start = above.pop()
            names, is_leaf = {name, unescape(name)}, kept.count("</Category>", start) == 1
            if not above:
                is_stale = is_leaf and (name == PARENT or not names.isdisjoint(gone))
            else:
                is_stale = above[0][0] == PARENT and names.isdisjoint(given)
            kept = kept[:start] if is_stale else kept
    return kept if kept == tree or "</Category>" in kept else ""
