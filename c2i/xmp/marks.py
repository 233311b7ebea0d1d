"""Adding tags to keyword lists so that they can be told from the owner's, and taken out again.

A machine tag is a child of the keyword "c2i", a mark that outlasts any photo manager's database.
Beside the keywords, c2i notes what it wrote. That shows which tags the owner has removed since.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from html import unescape

from c2i.xmp.packet import (
    ACDSEE_TREE,
    ANSWERED,
    CREATED,
    DIGIKAM,
    FLAT,
    KEYWORD_LISTS,
    LIGHTROOM,
    MACHINE,
    MIRRORS,
    NOTES,
    REMOVED,
    SEPARATORS,
    Field,
    Fields,
    without,
)
from c2i_core.arrays import digest

PARENT = "c2i"
_BOOKKEEPING = ("darktable", "_Digikam_Internal_Tags_")  # The top levels of programs' own tags.
_LOOK_ALIKES = {"|": "\N{BROKEN BAR}", "/": "\N{DIVISION SLASH}"}

Levels = tuple[str, ...]


def owners_lists(fields: Fields) -> Fields:
    """Return the keyword lists as they would be if c2i had never written to them."""
    answered, machine = fields.get(ANSWERED, []), machine_tags(fields)
    lists: Fields = {}
    for field, separator in SEPARATORS.items():
        if field in fields:
            own = [item for item in fields[field] if item.partition(separator)[0] != PARENT]
            lists[field] = _minus_one_of_each(own, [as_level(tag, field) for tag in answered])
    if FLAT in fields:
        # Managers list the parent too, and darktable may list the whole path.
        added = [*answered, *machine]
        added += {as_level(tag, field) for tag in added for field in SEPARATORS} - set(added)
        claimed = {level for path in _nested_paths(lists) for level in path}
        added += [PARENT] if has_marks(fields) else []
        own = [word for word in fields[FLAT] if not word.startswith(f"{PARENT}|")]
        lists[FLAT] = _minus_one_of_each(own, (word for word in added if word not in claimed))
    kept = {field: own for field, own in lists.items() if not _is_only_c2is(field, own, fields)}
    for field in SEPARATORS:
        # A copy may be the only list that still says where a keyword belongs.
        if kept and field not in kept and (paths := _lost_nesting(kept, lists, field)):
            kept[field] = list(dict.fromkeys(_as_list(kept | {field: paths}, field)))
    return kept


def owners_keywords(fields: Fields) -> list[str] | None:
    """Return the owner's flat keywords, and the last level of the nested ones.

    Return None if there is no such list, or if it holds only a program's own tags.
    """
    lists = owners_lists(fields)
    flat = lists.get(FLAT, [])
    leaves = [
        _from_level(item.rpartition(separator)[2], field)
        for field, separator in SEPARATORS.items()
        for item in lists.get(field, [])
        if not item.endswith(tuple(f"{separator}{word}" for word in flat))
        and item not in flat  # A keyword such as AC/DC is no hierarchy.
    ]
    # digiKam repeats in every list the look-alike that it has read.
    flat = [_from_level(word, DIGIKAM) for word in flat]
    leaves = [own for own in (_from_level(leaf, DIGIKAM) for leaf in leaves) if own not in flat]
    programs = _bookkeeping(lists)
    keywords = [word for word in flat + leaves if word not in programs]
    return keywords if keywords or (lists and not programs) else None


def machine_tags(fields: Fields) -> list[str]:
    """Return the tags that a model gave, by c2i's notes or else by their parent."""
    noted = fields.get(MACHINE, [])
    children = [
        item.removeprefix(PARENT + separator)
        for field, separator in SEPARATORS.items()
        for item in fields.get(field, [])
        if item.startswith(PARENT + separator)
        and item not in [_as_child(tag, field) for tag in noted]
    ]
    return list(dict.fromkeys(noted + children))


def removed_tags(fields: Fields) -> list[str]:
    """Return the machine tags that the owner has taken away, in any of the three lists."""
    missing = [
        tag
        for tag in fields.get(MACHINE, [])
        if any(_as_child(tag, field) not in fields.get(field, []) for field in SEPARATORS)
        or {as_level(tag, field) for field in KEYWORD_LISTS}.isdisjoint(fields.get(FLAT, []))
    ]
    return list(dict.fromkeys(fields.get(REMOVED, []) + missing))


def with_tags(
    fields: Fields,
    hidden: Fields,
    *,
    machine: Sequence[str],
    answered: Sequence[str],
    removed: Sequence[str],
) -> Fields:
    """Return a packet's lists with these tags in place of all that c2i wrote before.

    Args:
        fields: the lists as they are.
        hidden: the owner's lists that this packet overrides, such as a sidecar's photo's.
        machine: the tags that a model gives.
        answered: the tags that the owner has confirmed.
        removed: machine tags that are never to be written here.
    """
    own = owners_lists(fields)
    # Each program reads the list that it likes best, so a new list must hold all the keywords.
    visible = hidden if owners_keywords(own) is None else own
    new = {
        field: list(dict.fromkeys(visible.get(field, []) + _as_list(visible, field)))
        for field in KEYWORD_LISTS
        if field not in own
    }
    lists = own | new
    taken = {word.casefold() for words in [*_nested_paths(lists), lists[FLAT]] for word in words}
    answered = [tag for tag in answered if tag.casefold() not in taken]
    taken |= {tag.casefold() for tag in [*answered, *removed]}
    machine = [tag for tag in machine if tag.casefold() not in taken]
    notes = {MACHINE: machine, ANSWERED: answered, REMOVED: list(removed)}
    if not (machine or answered):
        # A packet that stays for its notes still hides the keywords that it overrides.
        new = {field: items for field, items in new.items() if items and removed and not own}
        lists = own | new
    notes[CREATED] = [_creation_note(field, items) for field, items in new.items()]
    tagged = {
        field: items
        + [as_level(tag, field) for tag in answered]
        + [_as_child(tag, field) for tag in machine]
        for field, items in lists.items()
    }
    return tagged | {field: tags for field, tags in notes.items() if tags}


def has_marks(fields: Fields) -> bool:
    """Tell whether c2i has written to these lists."""
    has_parent = any(PARENT in fields.get(field, []) for field in SEPARATORS)
    return has_parent or bool(machine_tags(fields)) or any(field in fields for field in NOTES)


def with_copies_kept(fields: Fields) -> Fields:
    """Return the lists with the keywords that c2i copied into them counted as the owner's.

    That is right once a manager has saved them, since it now relies on them. digiKam's list stays a
    copy, which follows the others, unless the mirrors show that digiKam is in use.
    """
    if CREATED not in fields:
        return fields
    empty = [_creation_note(field, []) for field in KEYWORD_LISTS]
    following = () if fields.keys() & MIRRORS.keys() else DIGIKAM.name
    copies = [own for own in fields[CREATED] if own in empty or own.startswith(following)]
    return fields | {CREATED: copies}


def notes_for(machine: Sequence[str], answered: Sequence[str]) -> Fields:
    """Return the notes and digiKam's list that go with these tags in the other two lists."""
    return without(
        with_tags({}, {}, machine=machine, answered=answered, removed=[]), FLAT, LIGHTROOM
    )


def as_level(tag: str, field: Field) -> str:
    """Return a keyword as one level of a list, in which a separator would split it."""
    if (separator := SEPARATORS.get(field)) is None:
        return tag
    return tag.replace(separator, _LOOK_ALIKES[separator])


def _from_level(level: str, field: Field) -> str:
    """Return the keyword that one level of a nested list stands for."""
    return level.replace(_LOOK_ALIKES[SEPARATORS[field]], SEPARATORS[field])


def _is_only_c2is(field: Field, owners_items: list[str], fields: Fields) -> bool:
    """Tell whether c2i made a list, and the owner has not changed it."""
    if MACHINE in fields or ANSWERED in fields or CREATED in fields:
        return _creation_note(field, owners_items) in fields.get(CREATED, [])
    # Without notes: an empty list would say that the photo has no tags, which nobody has said.
    return not owners_items and has_marks(fields)


def _lost_nesting(kept: Fields, lists: Fields, field: Field) -> list[str]:
    """Return the nested items of a list whose keywords the kept lists have, but only as flat."""
    nested = [path for path in _paths(kept) if len(path) > 1]
    flat = {path[0] for path in _paths(kept) if len(path) == 1} - {path[-1] for path in nested}
    paths = _nested_paths({FLAT: lists.get(FLAT, []), field: lists.get(field, [])})
    items = zip(lists.get(field, []), paths, strict=True)
    return [item for item, path in items if len(path) > 1 and path[-1] in flat]


def _creation_note(field: Field, items: list[str]) -> str:
    return f"{field.name} {digest(sorted(items))[:12]}"


def _as_child(tag: str, field: Field) -> str:
    return tag if field == FLAT else PARENT + SEPARATORS[field] + as_level(tag, field)


def _minus_one_of_each(items: list[str], unwanted: Iterable[str]) -> list[str]:
    """Remove each unwanted item once. A second one was added by someone else."""
    items = list(items)
    for item in unwanted:
        if item in items:
            items.remove(item)
    return items


def _nested_paths(lists: Fields) -> list[Levels]:
    flat = lists.get(FLAT, [])
    return [
        (item,)
        if field == DIGIKAM and item in flat
        else tuple(_from_level(level, field) for level in item.split(separator))
        for field, separator in SEPARATORS.items()
        for item in lists.get(field, [])
    ]


def _paths(lists: Fields) -> list[Levels]:
    """Return each keyword with its parents."""
    nested = _nested_paths(lists)
    covered = {word for path in nested for word in (*path, "|".join(path))}
    return nested + [tuple(word.split("|")) for word in lists.get(FLAT, []) if word not in covered]


def _as_list(lists: Fields, field: Field) -> list[str]:
    """Return the keywords of all the lists in the form of one."""
    programs = _bookkeeping(lists)
    paths = [path for path in _paths(lists) if path[0] not in programs]
    if field == FLAT:
        flat = lists.get(FLAT, [])
        return [path[-1] for path in paths if "|".join(path) not in flat]
    return [SEPARATORS[field].join(as_level(level, field) for level in path) for path in paths]


def _bookkeeping(lists: Fields) -> set[str]:
    """Return the words that occur only in programs' own tags, which repeat each level as flat."""
    paths = [
        item.split(mark) for field, mark in SEPARATORS.items() for item in lists.get(field, [])
    ]
    paths += [word.split("|") for word in lists.get(FLAT, []) if "|" in word]
    own = [path for path in paths if path[0] in _BOOKKEEPING and len(path) > 1]
    others = {word for path in paths if path not in own for word in path}
    return {word for path in own for word in [*path, "|".join(path)]} - others


# Taking c2i's tags out of the lists into which a manager has copied them. digiKam repeats every
# keyword in the lists of Microsoft, MediaPro and ACDSee, and reads them back if the usual lists are
# empty. c2i never adds to these.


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
