"""Pairing labels with photos: by the names in a label file, or by the name of the file itself.

The names are matched together, so that a deleted photo's labels do not pass to a photo of the same
name in another folder.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from c2i.labels.builder import Labels, LabelsBuilder
from c2i.photos.collection import part_called, part_of
from c2i.photos.listing import Listing
from c2i.photos.names import NameLookup, ambiguity_message, path_key, tidy_path
from c2i.photos.roles import without_roles
from c2i.runtime.progress import progress
from c2i.runtime.wording import listed, remark, shortened

Content = TypeVar("Content")

Entry = TypeVar("Entry")


@dataclass
class Matches:
    """The photos that each name of a label file may mean."""

    candidates: list[list[int]]  # For each name. More than one photo means that it is ambiguous.
    problems: list[str]


def match_names(listing: Listing, file: Path, names: Sequence[str]) -> Matches:
    """Find the photos that the names in `file` mean, preferring those near the file."""
    photos = listing.lookup
    names = list(map(photos.resolved, names))
    anywhere = [photos.find(name) for name in names]
    if not any(anywhere):  # The photos have moved to other folders.
        anywhere = [_by_file_name(photos, name) for name in names]
    candidates = anywhere
    for scope in _scopes(listing, file):
        near = NameLookup([photos.names[i] for i in scope])
        within = [[scope[i] for i in near.find(name)] for name in names]
        if 2 * sum(map(bool, within)) >= max(1, sum(map(bool, anywhere))):
            spelled_out = (photos.exactly(n) if len(path_key(n)) > 1 else [] for n in names)
            candidates = [own or other for own, other in zip(within, spelled_out, strict=True)]
            break
    return _check_folders(photos, listing.root, names, list(map(listing.without_masks, candidates)))


def _check_folders(
    photos: NameLookup, root: Path, names: Sequence[str], candidates: list[list[int]]
) -> Matches:
    """Drop the matches whose folders disagree, unless nothing better explains them.

    A name may start with folders that its photo does not lie in, such as an old drive's. That is
    accepted if no other name fits the photo or passes through `root`.
    """
    prefixes = {
        k: _extra_folders(names[k], photos.names[own[0]]) for k, own in enumerate(candidates) if own
    }
    root_name = path_key(root.resolve().name)
    through_root = {prefix for prefix in prefixes.values() if prefix[-1:] == root_name}
    certain = {k for k, prefix in prefixes.items() if not prefix or prefix in through_root}
    taken = {candidates[k][0] for k in certain}
    guesses: dict[int, int] = {}  # From a photo to the first name that was guessed to mean it.
    for k in sorted(prefixes.keys() - certain):
        photo = candidates[k][0]
        if through_root or photo in taken:
            candidates[k] = []
            continue
        first = guesses.setdefault(photo, k)
        if prefixes[first] != prefixes[k]:
            both = f"{names[first]!r} and {names[k]!r}"
            raise ValueError(f"{both} could both mean {photos.names[photo]}")
    if len(set(prefixes.values())) <= 1:  # One folder before every name is no cause for doubt.
        return Matches(candidates, [])
    pairs = (f"{names[k]} = {photos.names[photo]}" for photo, k in guesses.items())
    return Matches(candidates, remark("Matched although their folders differ", pairs))


def _scopes(listing: Listing, file: Path) -> Iterator[list[int]]:
    """Yield sets of photos to search, from those nearest the file outwards."""
    name, photos = listing.name(file), listing.photo_names
    part, home = part_of(name) or part_called(file.stem), name.split("/")[:-1]
    for depth in range(len(home), -1, -1):
        below = listing.photos_below.get(tuple(home[:depth]), [])
        in_part = [i for i in below if part and part_of(photos[i]) == part]
        yield from (scope for scope in (in_part, below) if 0 < len(scope) < len(photos))


def _by_file_name(photos: NameLookup, name: str) -> list[int]:
    """Match by the file name alone, within the same part of a split."""
    path = tidy_path(name)
    namesakes = photos.find(path.name)
    if part := part_of(path.as_posix()):
        return [i for i in namesakes if part_of(photos.names[i]) in ("", part)]
    return namesakes


def _extra_folders(name: str, photo: str) -> tuple[str, ...]:
    """The folders of `name` before those that it shares with the photo's path."""
    extra, folders = list(path_key(name)[:-1]), list(path_key(photo)[:-1])
    while extra and folders and extra[-1] == folders.pop():
        extra.pop()
    return tuple(extra)


# Formats with a file for each photo.


def read_per_photo_files(
    builder: LabelsBuilder,
    files: list[Path],
    read: Callable[[Path], Content],
    stated_name: Callable[[Content], str] = lambda _: "",
) -> Iterator[tuple[int, Content]]:
    """Yield the index of each file's photo, and what `read` makes of the file.

    A faulty file is skipped, and its photo stays unlabelled. The name that a file states comes
    second to its own, since renaming leaves it stale.
    """
    photos = builder.listing.lookup_without_roles
    by_own_name = list(map(builder.listing.without_masks, _match_by_path(builder, files, photos)))
    any_fits = any(by_own_name)
    owners: dict[int, Path] = {}
    for path, candidates in zip(progress(files, "Labels"), by_own_name, strict=True):
        try:
            content = read(path)
            if not any_fits or len(candidates) > 1:
                stated = photos.find(tidy_path(stated_name(content)).name)
                in_both = [i for i in candidates if i in stated]
                candidates = (in_both or candidates) if any_fits else stated
            if not candidates:
                raise ValueError("labels without a photo of that name and folder")
            if len(candidates) > 1:
                raise ValueError(ambiguity_message(path.stem, candidates, builder.names))
        except (ValueError, OSError) as error:
            builder.skipped[path] = str(error)
            builder.withheld.update(candidates)
            continue
        builder.used_files.add(path)
        (photo,) = candidates
        if (owner := owners.setdefault(photo, path)) != path:
            both = " and ".join(map(builder.listing.name, (owner, path)))
            builder.problems.append(f"{both} both label {builder.names[photo]}; they add up.")
        yield photo, content
    if not owners:
        causes = [f"{builder.listing.name(path)}: {why}" for path, why in builder.skipped.items()]
        raise ValueError(f"no label file could be used. {listed(causes, 3)}")


def _match_by_path(
    builder: LabelsBuilder, files: list[Path], photos: NameLookup
) -> list[list[int]]:
    """Match files by their paths in the photos' folder or, if none fits so, in their own."""
    own = Path(os.path.commonpath(list({path.parent for path in files})))
    roots = [builder.listing.root, own] if own.is_relative_to(builder.listing.root) else [own]
    for root in roots:
        names = [without_roles(*path.parts[len(root.parts) : -1], path.stem) for path in files]
        names = [photos.resolved(name) for name in names]
        if any(candidates := [photos.exactly(name) for name in names]):
            break  # The others belong to photos that are gone, or are a detector's own output.
        loosely = [photos.find(name) for name in names]
        candidates = _check_folders(photos, builder.listing.root, names, loosely).candidates
        if any(candidates):
            break
    return candidates


# Formats with one file for many photos.


def read_shared_files(
    listing: Listing, files: list[Path], read: Callable[[LabelsBuilder, Path], list[str] | None]
) -> Labels | None:
    """Return the labels of all the files, or None if none is of the format. A fault stops all.

    `read` adds a file to the builder and returns the classes that it declares, or else None.
    """
    builder, declared = LabelsBuilder(listing), []
    for path in files:
        try:
            classes = read(builder, path)
        except ValueError as error:
            raise ValueError(f"{listing.name(path)}, {error}") from None
        if classes is not None:
            declared += classes
            builder.used_files.add(path)
    if not builder.used_files:
        return None
    names = listed(sorted(map(listing.name, builder.used_files)))
    if not builder.tags:
        raise ValueError(
            f"{names} labels no photo in the folder. {shortened(' '.join(builder.problems))}"
        )
    builder.remark_unused_classes(declared)
    return builder.build(
        source=names,
        why_unlabelled=f"Not annotated in {names}",
        no_tags_remark="An image without objects was read as no tags",
    )


def with_photos(
    builder: LabelsBuilder, path: Path, names: list[str], entries: Iterable[Entry]
) -> Iterator[tuple[int, Entry]]:
    """Yield each entry of a file with the index of the photo that it names."""
    matches, orphans, repeated = match_names(builder.listing, path, names), [], []
    builder.problems += matches.problems
    part = part_called(path.stem)
    for name, entry, candidates in zip(names, entries, matches.candidates, strict=True):
        if len(candidates) > 1:
            raise ValueError(f"images: {ambiguity_message(name, candidates, builder.names)}")
        if not candidates:
            orphans.append(name)
            continue
        if candidates[0] in builder.tags:
            repeated.append(builder.names[candidates[0]])
        # A photo that a file for training names is never held out.
        if builder.parts.get(candidates[0]) != "train" and part:
            builder.parts[candidates[0]] = part
        yield candidates[0], entry
    file = builder.listing.name(path)
    builder.remark(f"In {file}, but not a photo in the folder", orphans)
    builder.remark(f"Listed again in {file}, and the labels add up", repeated)
