"""Finding the photo of each answer, also after it was moved, renamed, edited or turned."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import PurePosixPath

from c2i.labels.answers.table import Entry
from c2i.photos.decoding import UnreadableImageError, image_shape
from c2i.photos.identity import Catalogue, closest_turn

# In how many bits the sketch of an edited photo may differ. One that was also turned or moved has
# more chances to pass for another, and so must fit better.
_MOST_CHANGED_IN_PLACE, _MOST_CHANGED_OTHERWISE = 30, 20
_MOST_NAMESAKES = 8

# By a tag's spelling, and then by a photo's name: its latest yes or no.
Verdicts = dict[str, dict[str, Entry]]


def relocated(entries: Sequence[Entry], photos: Catalogue) -> list[Entry]:
    """Return the entries with their photos' present names and pictures.

    An entry goes to the photo that has its pixels. If none has, it goes to a photo of its path or
    its stem that looks alike, perhaps turned, and has no answers of its own. An entry whose
    photo is gone keeps its old picture, by which `is_present` knows.

    It opens the photos that the entries name, and all the others only if one of those has changed.
    """
    spellings = {
        image: image and photos.listing.called(image) for image in {e.image for e in entries}
    }
    photos.open(sorted(filter(None, spellings.values())))
    if not all(is_present(entry, photos) for entry in entries if entry.image):
        photos.open(photos.names)

    pictures, answered = photos.pictures, {entry.picture for entry in entries}
    unmoved = {
        (own.picture, step)
        for own in entries
        if pictures.get(spellings[own.image]) == own.picture
        for step in (own.step, 0)
    }

    @cache
    def namesakes() -> dict[str, list[str]]:
        found = defaultdict(list)
        for name in (name for name, picture in pictures.items() if picture not in answered):
            found[_stem(name)].append(name)
        return found

    def follow(entry: Entry) -> list[Entry]:
        name = spellings[entry.image]
        there = pictures.get(name)
        # If a row of its step names this picture rightly, this one is a copy that was given a name.
        is_by_name = not entry.picture or (entry.picture, entry.step) in unmoved
        if there and (is_by_name or there == entry.picture):
            return [replace(entry, image=name, picture=there)]
        if places := photos.copies.get(entry.picture):
            moved = [replace(entry, image=places[0])]
            if there and there not in answered:  # What was found may be a copy of a turned photo.
                moved += _if_edited(entry, photos, name, in_place=False, only_turned=True)
            return moved
        candidates = namesakes().get(_stem(name or entry.image), [])
        for other in sorted(candidates, key=lambda own: own != name)[:_MOST_NAMESAKES]:
            if edited := _if_edited(entry, photos, other, in_place=other == name):
                return edited
        return [entry]

    return [own for entry in entries for own in follow(entry)]


def is_present(entry: Entry, photos: Catalogue) -> bool:
    """Tell whether the photo of an entry that was `relocated` is in the folder."""
    return photos.pictures.get(entry.image) == entry.picture


def present_and_gone(
    entries: Sequence[Entry], photos: Catalogue
) -> tuple[list[Entry], list[Entry]]:
    """Return the `relocated` yeses and noes whose photos are in the folder, and the others."""
    answers = relocated([entry for entry in entries if entry.is_answer], photos)
    here, gone = ([e for e in answers if is_present(e, photos) == side] for side in (True, False))
    return here, gone


def on_every_copy(entries: Iterable[Entry], photos: Catalogue) -> list[Entry]:
    """Return the entries, with each answer repeated for the known photos that have its pixels."""
    spread = []
    for entry in entries:
        others = photos.copies.get(entry.picture, []) if entry.is_answer else []
        spread += [entry, *(replace(entry, image=name) for name in others if name != entry.image)]
    return spread


def verdicts(entries: Iterable[Entry], by: Callable[[Entry], str] = lambda e: e.image) -> Verdicts:
    """Return the answers that stand. A tag takes its first spelling, in any letter case."""
    spellings: dict[str, str] = {}
    latest: Verdicts = {}
    for entry in (entry for entry in entries if entry.is_answer):
        own = latest.setdefault(spellings.setdefault(entry.tag.casefold(), entry.tag), {})
        own.pop(by(entry), None)
        if entry.answer is not None:
            own[by(entry)] = entry
    return {tag: own for tag, own in latest.items() if own}


def _stem(name: str) -> str:
    """A photo keeps its stem when it is converted, and when only its raw file is kept."""
    return PurePosixPath(name).stem


def _if_edited(
    entry: Entry, photos: Catalogue, name: str, *, in_place: bool, only_turned: bool = False
) -> list[Entry]:
    """Return the entry for this photo, if that could be its own with another exposure or turn."""
    path = photos.listing.root / name
    edited = replace(entry, image=name, picture=photos.pictures[name])
    try:
        if not (found := closest_turn(entry.picture, path, edited.picture)):
            return [edited] if in_place else []  # It was typed, so only its path can tell.
        changed, turn = found
        is_turned = any(turn)
        most = _MOST_CHANGED_IN_PLACE if in_place and not is_turned else _MOST_CHANGED_OTHERWISE
        if changed > most or (only_turned and not is_turned):
            return []
        return [replace(edited, point=entry.point and turn.moved(entry.point, image_shape(path)))]
    except UnreadableImageError:
        return []
