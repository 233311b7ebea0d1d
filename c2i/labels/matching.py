"""Pairing all the names in a label file with photos. Together they say more than each alone:
where a photo is gone, its labels must not pass to a namesake in another folder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from c2i.datasets.listing import Listing
from c2i.datasets.name_lookup import PhotoNames, folded, tidy_path
from c2i.datasets.split_parts import part_called, part_of
from c2i.datasets.wording import remark


@dataclass
class Matching:
    fitting: list[list[int]]  # For each name. More than one photo means that it is ambiguous.
    problems: list[str]


def match_names(listing: Listing, file: Path, names: Sequence[str]) -> Matching:
    photos = listing.lookup
    anywhere = [photos.find(name) for name in names]
    if not any(anywhere):  # The photos have moved to other folders.
        anywhere = [_by_file_name(photos, name) for name in names]
    fitting = anywhere
    for scope in _scopes(listing, file):
        near = PhotoNames([photos.names[i] for i in scope])
        within = [[scope[i] for i in near.find(name)] for name in names]
        if 2 * sum(map(bool, within)) >= max(1, sum(map(bool, anywhere))):
            spelled_out = (photos.exactly(n) * (len(folded(n)) > 1) for n in names)
            fitting = [own or other for own, other in zip(within, spelled_out, strict=True)]
            break
    return without_strays(photos, listing.root, names, fitting)


def without_strays(
    photos: PhotoNames, root: Path, names: Sequence[str], fitting: list[list[int]]
) -> Matching:
    """A name may start with folders that its photo does not lie in, such as an old drive's."""
    leads = {k: _lead(names[k], photos.names[found[0]]) for k, found in enumerate(fitting) if found}
    own = {lead for lead in leads.values() if lead[-1:] == folded(root.resolve().name)}
    sure = {k for k, lead in leads.items() if not lead or lead in own}
    taken, guesses = {fitting[k][0] for k in sure}, dict[int, int]()
    for k in sorted(leads.keys() - sure):
        if own or fitting[k][0] in taken:
            fitting[k] = []
        elif leads[first := guesses.setdefault(fitting[k][0], k)] != leads[k]:
            both = f"{names[first]!r} and {names[k]!r}"
            raise ValueError(f"{both} could both mean {photos.names[fitting[k][0]]}")
    # One folder before every name is no cause for doubt.
    is_doubtful = len(set(leads.values())) > 1
    pairs = (f"{names[k]} = {photos.names[photo]}" for photo, k in guesses.items() if is_doubtful)
    return Matching(fitting, remark("Matched although their folders differ", pairs))


def _scopes(listing: Listing, file: Path) -> Iterator[list[int]]:
    """Some of the photos, from those nearest the file to those of its part of a split."""
    name, photos = listing.name(file), listing.photo_names
    part, home = part_of(name) or part_called(file.stem), name.split("/")[:-1]
    for depth in range(len(home), -1, -1):
        below = listing.photos_below.get(tuple(home[:depth]), [])
        in_part = [i for i in below if part and part_of(photos[i]) == part]
        yield from (scope for scope in (in_part, below) if 0 < len(scope) < len(photos))


def _by_file_name(photos: PhotoNames, name: str) -> list[int]:
    path = tidy_path(name)
    parts = ("", part_of(path.as_posix()))
    return [i for i in photos.find(path.name) if not parts[1] or part_of(photos.names[i]) in parts]


def _lead(name: str, photo: str) -> tuple[str, ...]:
    """The folders of `name` before those that it shares with the photo's path."""
    lead, folders = list(folded(name)[:-1]), list(folded(photo)[:-1])
    while lead and folders and lead[-1] == folders.pop():
        lead.pop()
    return tuple(lead)
