"""What `c2i tag` does: photos in, and a CSV file out, a few rows at a time."""

import csv
import json
import os
import shutil
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import TextIO

from c2i.datasets.decoding import PathLike, UnreadableImageError
from c2i.datasets.formulas import as_cell
from c2i.datasets.listing import Entry, walk
from c2i.datasets.wording import MOST_LISTED, listed, printable, skipped
from c2i.labels import predictions
from c2i.labels.predictions import NO_TAG, TAGGED, UNREADABLE
from c2i.runtime.cache import file_digest
from c2i.runtime.cluster import PHOTOS_PER_TASK, paths_for_workers
from c2i.runtime.files import check_writable, failures_in_words, replacing, unused_name
from c2i.runtime.parallel import in_batches
from c2i.runtime.progress import progress
from c2i.tagger import calibration
from c2i.tagger.receipts import refuse_to_overwrite, write_receipt
from c2i.tagger.tagger import Tagger

Batch = list[tuple[str, PathLike]]  # Each photo's name for the table, and where it can be read.

_GONE = f"{UNREADABLE}: it was moved or removed"


def write_tags(
    tagger: Tagger, paths: Sequence[Path], out: Path, *, keep_features: bool = False
) -> str:
    """Tag photos and folders into a CSV file, and return the counts of its rows in words.

    If photos are moved or removed meanwhile, this fails, and an earlier table stays as it was.
    With `keep_features` the photos' features are cached, so that no tagger extracts them again.
    """
    check_writable(out)
    refuse_to_overwrite(out)
    if tagger.quality()["threshold"].isna().all():
        warnings.warn("no class of this model beat chance, so it gives no tags", stacklevel=2)
    # The list of photos may be too long to hold, so it is a file too. Neither file has a name,
    # which lets the work outlast a renaming of their folder.
    folder = out.resolve().parent
    with (
        failures_in_words(out),
        TemporaryFile("w+", encoding="ascii", dir=folder) as listing,
        # With the byte-order mark, Excel reads accents rightly.
        TemporaryFile(
            "w+", encoding="utf-8-sig", errors="backslashreplace", newline="", dir=folder
        ) as table,
    ):
        total = _list_photos(paths, out, listing)
        rows = in_batches(partial(_rows, tagger, keep_features=keep_features), _batches(listing))
        statuses = _write_table(tagger.classes_, chain.from_iterable(rows), total, table)
        if statuses[_GONE]:
            raise _incomplete(table, out, statuses[_GONE], total)
        refuse_to_overwrite(out)  # It may have been edited meanwhile.
        content = _save(table, out)
    write_receipt(out, content)
    counts = (f"{statuses[s]} {s}" for s in (TAGGED, NO_TAG, UNREADABLE) if statuses[s])
    return ", ".join(counts)


def _write_table(
    classes: list[str], rows: Iterator[list[str]], total: int, table: TextIO
) -> Counter[str]:
    """Returns the number of rows with each status. Photos that are gone have their own count."""
    statuses, last, writer = Counter[str](), "", csv.writer(table)
    writer.writerow(predictions.headings(classes))
    for row in progress(rows, "Tagging", total):
        writer.writerow([*map(as_cell, row), predictions.FORMAT])
        name, _, status, *_ = row
        statuses[status.partition(":")[0]] += 1
        statuses[_GONE] += status == _GONE
        last = f"{name} is {status}"
    table.flush()
    if statuses[UNREADABLE] == total:
        raise ValueError(f"no photo could be read; {last}")
    return statuses


def _save(table: TextIO, path: Path) -> str:
    """Copy the finished table to `path`, and return the digest of that file."""
    table.buffer.seek(0)
    with replacing(path) as unfinished:
        with unfinished.open("wb") as file:
            shutil.copyfileobj(table.buffer, file)
        return file_digest(unfinished)


def _incomplete(table: TextIO, out: Path, gone: int, total: int) -> OSError:
    """Keep the finished work under another name, and return the error that says so."""
    folder = out.parent if out.parent.is_dir() else Path()  # It may have moved with the photos.
    spare = unused_name(folder / f"{out.stem}-incomplete{out.suffix}")
    _save(table, spare)
    return OSError(
        f"{gone} of {total} photos were moved or removed during the run, so {out} was not "
        f"written. The others' tags are in {spare}."
    )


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


def _list_photos(paths: Sequence[Path], out: Path, listing: TextIO) -> int:
    """Write a line for each photo, and count them. Warn of other files, by a few of their names."""
    counts, names = Counter[str | None](), defaultdict[str, list[str]](list)
    for path, why in _files(paths):
        if why and not os.path.lexists(path):
            raise OSError(f"{path} was moved or removed while its folder was read: try again")
        if why is None:
            print(json.dumps(str(path)), file=listing)
        elif path.absolute() == out.absolute():
            continue
        elif len(names[why]) < MOST_LISTED:
            names[why].append(printable(str(path)))
        counts[why] += 1
    for why, own in names.items():
        warnings.warn(skipped(own, why, counts[why]), stacklevel=2)
    if not counts[None]:
        raise ValueError(f"there is no photo in {listed([str(path) for path in paths])}")
    return counts[None]


def _batches(listing: TextIO) -> Iterator[Batch]:
    listing.seek(0)
    while names := [json.loads(line) for line in islice(listing, PHOTOS_PER_TASK)]:
        yield list(zip(names, paths_for_workers(names), strict=True))


def _rows(tagger: Tagger, photos: Batch, keep_features: bool) -> list[list[str]]:
    names, paths = zip(*photos, strict=True)
    try:
        if keep_features:
            tagger.features_.transform(paths)  # This caches them, and tagging finds them there.
        probabilities = tagger.probabilities(paths)
    except UnreadableImageError as error:
        if half := len(photos) // 2:
            halves = photos[:half], photos[half:]
            return [row for part in halves for row in _rows(tagger, part, keep_features)]
        status = f"{UNREADABLE}: {error.reason}" if Path(paths[0]).exists() else _GONE
        return [[names[0], "", status, *[""] * len(tagger.classes_)]]
    given = calibration.tags(probabilities, tagger.quality()["threshold"])
    return [
        [name, "; ".join(tags), TAGGED if tags else NO_TAG, *map("{:.4f}".format, values)]
        for name, tags, values in zip(names, given, probabilities.to_numpy(), strict=True)
    ]
