"""Finding the photo of each answer, also after it was moved, renamed, edited or turned."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from c2i.labels.answers.table import Entry
from c2i.photos.decoding import UnreadableImageError, image_shape, load_image
from c2i.photos.identity import SCAN_SIDE, Look, look_at, signature
from c2i.photos.listing import Listing

# Of a sketch's 120 bits, of which unrelated photos differ in about half. A photo has seven turns
# and mirror images, and so more chances to pass for another.
_MOST_CHANGED_BITS, _MOST_IF_TURNED = 30, 20
_MOST_NAMESAKES = 8

# By a tag's spelling, and then by a photo's name: its latest yes or no.
Verdicts = dict[str, dict[str, Entry]]


def picture_key(look: Look) -> str:
    """Return what the table holds of a photo: a digest of its pixels, and a sketch of its edges.

    The first letter keeps it text in a spreadsheet.
    """
    return f"p{look.content[:16]}-{_sketch(look.signature)}"


def pictures_of(photos: Sequence[Path]) -> dict[Path, str]:
    """Return the `picture_key` of each photo that can be read."""
    looks = zip(photos, look_at(photos, "Reading"), strict=True)
    return {photo: picture_key(look) for photo, look in looks if isinstance(look, Look)}


def named_photo(entry: Entry, listing: Listing) -> str | None:
    """Return the listing's spelling of an entry's path, if there is such a photo."""
    found = listing.lookup.exactly(entry.image) if entry.image else []
    return listing.photo_names[found[0]] if len(found) == 1 else None


def followed(
    entries: Sequence[Entry], listing: Listing, pictures: Mapping[str, str]
) -> list[Entry]:
    """Return the entries with their photos' present names and pictures.

    An entry goes to the photo that has its pixels. If none has, it goes to a photo of its path or
    its file name that looks alike, perhaps turned, and has no answers of its own. An entry whose
    photo is gone keeps its old picture, by which `is_present` knows.

    `pictures` holds the `picture_key` of each photo's name, as far as they are known.
    """
    places = {picture: name for name, picture in reversed(list(pictures.items()))}
    answered = {entry.picture for entry in entries}
    names = {entry.image: entry for entry in entries}
    spellings = {image: named_photo(entry, listing) for image, entry in names.items()}
    namesakes = defaultdict(list)
    for name in (name for name, picture in pictures.items() if picture not in answered):
        namesakes[name.rpartition("/")[2]].append(name)
    unmoved = {
        (own.picture, step)
        for own in entries
        if pictures.get(spellings[own.image] or "") == own.picture
        for step in (own.step, 0)
    }

    def follow(entry: Entry) -> list[Entry]:
        name = spellings[entry.image] or ""
        there = pictures.get(name)
        # If a row of its step names this picture rightly, this one is a copy that was given a name.
        is_by_name = not entry.picture or (entry.picture, entry.step) in unmoved
        if there and (is_by_name or there == entry.picture):
            return [replace(entry, image=name, picture=there)]
        if entry.picture in places:
            moved = [replace(entry, image=places[entry.picture])]
            if there and there not in answered:  # What was found may be a copy of a turned photo.
                moved += _as_edited(entry, listing.root, name, there, most_unturned=-1)
            return moved
        candidates = namesakes.get((name or entry.image).rpartition("/")[2], [])
        for other in sorted(candidates, key=lambda own: own != name)[:_MOST_NAMESAKES]:
            most = _MOST_CHANGED_BITS if other == name else _MOST_IF_TURNED
            if edited := _as_edited(entry, listing.root, other, pictures[other], most):
                return edited
        return [entry]

    return [own for entry in entries for own in follow(entry)]


def is_present(entry: Entry, pictures: Mapping[str, str]) -> bool:
    """Tell whether the photo of an entry that was `followed` is among these."""
    return pictures.get(entry.image) == entry.picture


def on_every_copy(entries: Iterable[Entry], pictures: Mapping[str, str]) -> list[Entry]:
    """Return the entries, with each answer repeated for the other photos that have its pixels."""
    copies = defaultdict(list)
    for name, picture in pictures.items():
        copies[picture].append(name)
    spread = []
    for entry in entries:
        others = copies.get(entry.picture, []) if entry.is_answer else []
        spread += [entry, *(replace(entry, image=name) for name in others if name != entry.image)]
    return spread


def located(
    entries: Sequence[Entry], listing: Listing, *, with_copies: bool = True
) -> tuple[list[Entry], list[Entry]]:
    """Return the answers whose photos are in a folder, under their present names, and the rest.

    Finding the copies of those photos takes a look at every photo.
    """
    answers = [entry for entry in entries if entry.is_answer]
    named = {named_photo(entry, listing) for entry in answers}
    pictures = _pictures(listing, [name for name in listing.photo_names if name in named])
    if (with_copies and answers) or not all(is_present(entry, pictures) for entry in answers):
        pictures = _pictures(listing, listing.photo_names)
    answers = followed(answers, listing, pictures)
    here, gone = ([e for e in answers if is_present(e, pictures) == side] for side in (True, False))
    return on_every_copy(here, pictures) if with_copies else here, gone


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


def _pictures(listing: Listing, names: list[str]) -> dict[str, str]:
    found = pictures_of(paths := [listing.root / name for name in names])
    return {name: found[path] for name, path in zip(names, paths, strict=True) if path in found}


def _as_edited(
    entry: Entry, root: Path, name: str, picture: str, most_unturned: int
) -> list[Entry]:
    """Return the entry for this photo, if that could be its own with another exposure or turn."""
    edited = replace(entry, image=name, picture=picture)
    if not (sketch := re.fullmatch(r"p\w+-([0-9a-f]+)", entry.picture)):
        return [edited] if most_unturned == _MOST_CHANGED_BITS else []  # Typed, so by its path.
    try:
        changed, turn = min(
            ((int(sketch[1], 16) ^ int(own, 16)).bit_count(), turn)
            for turn, own in enumerate(_turned_sketches(root / name, picture))
        )
        if changed > (_MOST_IF_TURNED if turn else most_unturned):
            return []
        point = entry.point and _turned_point(entry.point, turn, image_shape(root / name))
    except UnreadableImageError:
        return []
    return [replace(edited, point=point)]


@lru_cache(maxsize=10_000)
def _turned_sketches(photo: Path, _picture: str) -> list[str]:
    """Return the sketches that a photo had before each of its eight turns. The first is none."""
    pixels = load_image(photo, max_side=SCAN_SIDE)
    return [_sketch(signature(np.ascontiguousarray(_unturned(pixels, turn)))) for turn in range(8)]


def _unturned(pixels: np.ndarray, turn: int) -> np.ndarray:
    """A turn's three bits say whether x is mirrored, y is mirrored, and then both are swapped."""
    pixels = pixels[:: -1 if turn & 2 else 1, :: -1 if turn & 1 else 1]
    return pixels.swapaxes(0, 1) if turn & 4 else pixels


def _turned_point(point: tuple[int, int], turn: int, shape: tuple[int, int]) -> tuple[int, int]:
    (x, y), (height, width) = point[::-1] if turn & 4 else point, shape
    return max(0, width - x) if turn & 1 else x, max(0, height - y) if turn & 2 else y


def _sketch(edges: np.ndarray) -> str:
    return np.packbits(edges[::4] > 0).tobytes().hex()
