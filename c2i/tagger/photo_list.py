"""The photos that `c2i tag` is given, listed in a file, since they may be too many to hold."""

import json
import os
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TextIO

from c2i.datasets.decoding import PathLike
from c2i.datasets.listing import Entry, walk
from c2i.datasets.wording import MOST_LISTED, listed, printable, skipped
from c2i.labels.answers.table import FILE_NAME
from c2i.runtime.cluster import PHOTOS_PER_TASK, paths_for_workers

Batch = list[tuple[str, PathLike]]  # Each photo's name for the table, and where it can be read.


def _files(paths: Sequence[Path]) -> Iterator[Entry]:
    """As `walk` gives them, but each only once. Only paths that overlap need remembering."""
    given, seen = dict.fromkeys(paths), set[Path]()
    for path in given:
        for file, why in walk(path) if path.is_dir() else [(path, None)]:
            if file in seen:
                continue
            if why is None and sum(place in given for place in (file, *file.parents)) > 1:
                seen.add(file)
            yield file, why


def list_photos(paths: Sequence[Path], out: Path, listing: TextIO) -> int:
    """Write a line for each photo, and count them. Warn of other files, by a few of their names."""
    counts, names = Counter[str | None](), defaultdict[str, list[str]](list)
    for path, why in _files(paths):
        if why and not os.path.lexists(path):
            raise OSError(f"{path} was moved or removed while its folder was read: try again")
        if why is None:
            print(json.dumps(str(path)), file=listing)
        elif path.absolute() == out.absolute() or _is_metadata(path):
            continue
        elif len(names[why]) < MOST_LISTED:
            names[why].append(printable(str(path)))
        counts[why] += 1
    for why, own in names.items():
        warnings.warn(skipped(own, why, counts[why]), stacklevel=2)
    if not counts[None]:
        raise ValueError(f"there is no photo in {listed([str(path) for path in paths])}")
    return counts[None]


def batches(listing: TextIO) -> Iterator[Batch]:
    """Yield the listed photos, a few at a time."""
    listing.seek(0)
    while names := [json.loads(line) for line in islice(listing, PHOTOS_PER_TASK)]:
        yield list(zip(names, paths_for_workers(names), strict=True))


def _is_metadata(path: Path) -> bool:
    return path.suffix.lower() in (".xmp", ".c2i") or path.name == FILE_NAME
