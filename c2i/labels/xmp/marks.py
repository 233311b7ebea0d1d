"""Adding tags to keyword lists so that they can be told from the owner's, and taken out again.

A machine tag is a child of the keyword "c2i", a mark that outlasts any photo manager's database.
Beside the keywords, c2i notes what it wrote. That shows which tags the owner has removed since.
"""

from collections.abc import Iterable, Sequence

from c2i.labels.xmp.fields import (
    ANSWERED,
    CREATED,
    DIGIKAM,
    FLAT,
    KEYWORD_LISTS,
    MACHINE,
    NOTES,
    REMOVED,
    SEPARATORS,
    Field,
    Fields,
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
            own = [item for item in fields[field] if not item.startswith(PARENT + separator)]
            added = [_as_level(tag, field) for tag in answered]
            lists[field] = _without(own, [*added, PARENT] if machine else added)
    if FLAT in fields:
        # Managers list the parent too, and darktable may list the whole path.
        added = [*answered, *machine, *([PARENT] if machine else [])]
        added += {_as_level(tag, field) for tag in added for field in SEPARATORS} - set(added)
        claimed = {level for path in _nested_paths(lists) for level in path}
        own = [word for word in fields[FLAT] if not word.startswith(f"{PARENT}|")]
        lists[FLAT] = _without(own, (word for word in added if word not in claimed))
    return {field: own for field, own in lists.items() if not _is_only_c2is(field, own, fields)}


def owners_keywords(fields: Fields) -> list[str] | None:
    """Return the owner's flat keywords, and the last level of the nested ones.

    Return None if there is no such list, or if it holds only a program's own tags.
    """
    lists = owners_lists(fields)
    flat = lists.get(FLAT, [])
    leaves = [
        item.rpartition(separator)[2]
        for field, separator in SEPARATORS.items()
        for item in lists.get(field, [])
        if not item.endswith(tuple(f"{separator}{word}" for word in flat))
        and item not in flat  # A keyword such as AC/DC is no hierarchy.
    ]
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
        or {_as_level(tag, field) for field in KEYWORD_LISTS}.isdisjoint(fields.get(FLAT, []))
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
        field: list(dict.fromkeys(hidden.get(field, []) + _as_list(visible, field)))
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
        return own | {field: tags for field, tags in notes.items() if tags}
    notes[CREATED] = [_creation_note(field, items) for field, items in new.items()]
    tagged = {
        field: items
        + [_as_level(tag, field) for tag in answered]
        + [_as_child(tag, field) for tag in machine]
        for field, items in lists.items()
    }
    return tagged | {field: tags for field, tags in notes.items() if tags}


def has_marks(fields: Fields) -> bool:
    """Tell whether c2i has written to these lists."""
    return bool(machine_tags(fields)) or any(field in fields for field in NOTES)


def _is_only_c2is(field: Field, owners_items: list[str], fields: Fields) -> bool:
    """Tell whether c2i made a list, and the owner has not changed it."""
    if MACHINE in fields or ANSWERED in fields:
        return _creation_note(field, owners_items) in fields.get(CREATED, [])
    # Without notes: an empty list would say that the photo has no tags, which nobody has said.
    return not owners_items and bool(machine_tags(fields))


def _creation_note(field: Field, items: list[str]) -> str:
    return f"{field.name} {digest(sorted(items))[:12]}"


def _as_level(tag: str, field: Field) -> str:
    """Return a tag as one level of a list, in which a separator would split it."""
    if (separator := SEPARATORS.get(field)) is None:
        return tag
    return tag.replace(separator, _LOOK_ALIKES[separator])


def _as_child(tag: str, field: Field) -> str:
    return tag if field == FLAT else PARENT + SEPARATORS[field] + _as_level(tag, field)


def _without(items: list[str], unwanted: Iterable[str]) -> list[str]:
    """Remove each unwanted item once. A second one was added by someone else."""
    items = list(items)
    for item in unwanted:
        if item in items:
            items.remove(item)
    return items


def _nested_paths(lists: Fields) -> list[Levels]:
    flat = lists.get(FLAT, [])
    return [
        (item,) if field == DIGIKAM and item in flat else tuple(item.split(separator))
        for field, separator in SEPARATORS.items()
        for item in lists.get(field, [])
    ]


def _paths(lists: Fields) -> list[Levels]:
    """Return each keyword with its parents."""
    nested = _nested_paths(lists)
    covered = {word for path in nested for word in (*path, "|".join(path))}
    return nested + [(word,) for word in lists.get(FLAT, []) if word not in covered]


def _as_list(lists: Fields, field: Field) -> list[str]:
    """Return the keywords of all the lists in the form of one."""
    programs = _bookkeeping(lists)
    paths = [path for path in _paths(lists) if path[0] not in programs]
    return [path[-1] if field == FLAT else SEPARATORS[field].join(path) for path in paths]


def _bookkeeping(lists: Fields) -> set[str]:
    """Return the words that occur only in programs' own tags, which repeat each level as flat."""
    paths = [
        item.split(mark) for field, mark in SEPARATORS.items() for item in lists.get(field, [])
    ]
    paths += [word.split("|") for word in lists.get(FLAT, []) if "|" in word]
    own = [path for path in paths if path[0] in _BOOKKEEPING and len(path) > 1]
    others = {word for path in paths if path not in own for word in path}
    return {word for path in own for word in [*path, "|".join(path)]} - others
