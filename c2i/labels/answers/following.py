"""Finding the photo of each answer, also after it was moved, renamed or edited."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from c2i.datasets.listing import Listing
from c2i.datasets.looks import Look, look_at
from c2i.labels.answers.table import Entry

_MOST_CHANGED_BITS = 30  # Of a sketch's 120. Unrelated photos differ in about half.

# By a tag's spelling, and then by a photo's name: its latest yes or no.
Verdicts = dict[str, dict[str, Entry]]


def picture_key(look: Look) -> str:
    """Return what the table holds of a photo: a digest of its pixels, and a sketch of its edges.

    The first letter keeps it text in a spreadsheet.
    """
    return f"p{look.content[:16]}-{np.packbits(look.signature[::4] > 0).tobytes().hex()}"


def _looks_alike(picture: str, other: str) -> bool:
    """Tell whether one picture could be the other with another exposure, size or compression."""
    sketches = [re.fullmatch(r"p\w+-([0-9a-f]+)", own) for own in (picture, other)]
    if not (sketches[0] and sketches[1]):
        return True  # A row that was typed by hand goes by its name.
    return (int(sketches[0][1], 16) ^ int(sketches[1][1], 16)).bit_count() <= _MOST_CHANGED_BITS


def named_photo(entry: Entry, listing: Listing) -> str | None:
    """Return the listing's spelling of an entry's path, if there is such a photo."""
    found = listing.lookup.exactly(entry.image) if entry.image else []
    return listing.photo_names[found[0]] if len(found) == 1 else None


def followed(
    entries: Sequence[Entry], listing: Listing, pictures: Mapping[str, str]
) -> list[Entry]:
    """Return the entries with their photos' present names and pictures.

    An entry goes to the photo that has its pixels. If none has, it stays with its path if the photo
    there looks alike and has no answers of its own. An entry whose photo is gone keeps its old
    picture, by which `is_present` knows.

    `pictures` holds the `picture_key` of each photo's name, as far as they are known.
    """
    places = {picture: name for name, picture in reversed(list(pictures.items()))}
    answered = {entry.picture for entry in entries}
    names = {entry.image: entry for entry in entries}
    spellings = {image: named_photo(entry, listing) for image, entry in names.items()}

    unmoved = {e.picture for e in entries if pictures.get(spellings[e.image] or "") == e.picture}

    def follow(entry: Entry) -> Entry:
        name = spellings[entry.image] or ""
        there = pictures.get(name)
        # If another row still names this picture rightly, this one is a copy that was given a name.
        if there and (entry.picture in unmoved or not entry.picture):
            return replace(entry, image=name, picture=there)
        if entry.picture in places:
            return replace(entry, image=places[entry.picture])
        if there and there not in answered and _looks_alike(there, entry.picture):
            return replace(entry, image=name, picture=there)
        return entry

    return list(map(follow, entries))


def is_present(entry: Entry, pictures: Mapping[str, str]) -> bool:
    """Tell whether the photo of an entry that was `followed` is among these."""
    return pictures.get(entry.image) == entry.picture


def located(entries: Sequence[Entry], listing: Listing) -> tuple[list[Entry], list[Entry]]:
    """Return the answers whose photos are in a folder, under their present names, and the rest."""
    answers = [entry for entry in entries if entry.is_answer]
    named = {named_photo(entry, listing) for entry in answers}
    pictures = _pictures(listing, [name for name in listing.photo_names if name in named])
    if not all(is_present(entry, pictures) for entry in answers):
        pictures = _pictures(listing, listing.photo_names)
    answers = followed(answers, listing, pictures)
    here, gone = ([e for e in answers if is_present(e, pictures) == side] for side in (True, False))
    return here, gone


def verdicts(entries: Iterable[Entry]) -> Verdicts:
    """Return the answers that stand. A tag takes its first spelling, in any letter case."""
    spellings: dict[str, str] = {}
    latest: Verdicts = {}
    for entry in (entry for entry in entries if entry.is_answer):
        own = latest.setdefault(spellings.setdefault(entry.tag.casefold(), entry.tag), {})
        own.pop(entry.image, None)
        if entry.answer is not None:
            own[entry.image] = entry
    return {tag: own for tag, own in latest.items() if own}


def _pictures(listing: Listing, names: list[str]) -> dict[str, str]:
    looks = zip(names, look_at([listing.root / name for name in names], "Reading"), strict=True)
    return {name: picture_key(look) for name, look in looks if isinstance(look, Look)}
