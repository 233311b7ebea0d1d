"""What `c2i tag` does: photos in, and a CSV file and perhaps XMP out, a few photos at a time."""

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
from typing import NamedTuple, TextIO

import pandas as pd

from c2i.labels.answers.overruling import AnswerLookup
from c2i.labels.answers.table import FILE_NAME
from c2i.labels.tables import predictions
from c2i.labels.tables.predictions import NO_TAG, TAGGED, UNREADABLE
from c2i.photos.decoding import PathLike, UnreadableImageError
from c2i.photos.listing import NOT_AN_IMAGE, PAIRED, Entry, kind_of, walk
from c2i.photos.namesakes import Namesakes
from c2i.runtime.cache import cache_folder, cache_limit, entry_path, file_digest
from c2i.runtime.cluster import PHOTOS_PER_TASK, paths_for_workers
from c2i.runtime.files import check_writable, failures_in_words, replacing, unused_name
from c2i.runtime.formulas import as_cell
from c2i.runtime.parallel import in_batches
from c2i.runtime.progress import progress
from c2i.runtime.wording import MOST_LISTED, listed, printable, skipped
from c2i.tagger import calibration
from c2i.tagger.tagger import Tagger
from c2i.xmp.changes import NewTags
from c2i.xmp.writer import TagWriter
from c2i_core.arrays import digest

_GONE = f"{UNREADABLE}: it was moved or removed"
Batch = list[tuple[str, PathLike]]  # Each photo's name for the table, and where it can be read.


class _Row(NamedTuple):
    path: str
    tags: list[str]
    numbers: list[str]
    failure: str = ""

    @property
    def status(self) -> str:
        return self.failure or (TAGGED if self.tags else NO_TAG)


def write_tags(
    tagger: Tagger,
    paths: Sequence[Path],
    out: Path,
    *,
    keep_features: bool = False,
    min_probability: float | None = None,
    answers: Path | None = None,
    writer: TagWriter | None = None,
    dry_run: bool = False,
) -> str:
    """Tag photos and folders into a CSV file, and return the counts of its photos in words.

    If photos are moved or removed meanwhile, this fails, and an earlier table stays as it was.

    Args:
        keep_features: add the photos' features to the index even if they take much of the cache.
        min_probability: a threshold for all classes, as in `Tagger.tag`.
        answers: a review's table, if it is not in the photos' folder. Answers overrule the model.
        writer: also hand the tags to this writer of XMP.
        dry_run: do not write the CSV file.
    """
    if not dry_run:
        check_writable(out)
        refuse_to_overwrite(out)
    thresholds = calibration.overridden(tagger.quality()["threshold"], min_probability)
    if thresholds.isna().all():
        warnings.warn("no class of this model beat chance, so it gives no tags", stacklevel=2)
    lookup = AnswerLookup(paths, answers, keeps_track=bool(writer) and not dry_run)
    # Neither file has a name, which lets the work outlast a renaming of their folder.
    folder = None if dry_run else out.resolve().parent
    with (
        failures_in_words(out),
        TemporaryFile("w+", encoding="ascii", dir=folder) as listing,
        # With the byte-order mark, Excel reads accents rightly.
        TemporaryFile(
            "w+", encoding="utf-8-sig", errors="backslashreplace", newline="", dir=folder
        ) as table,
    ):
        total = _list_photos(paths, out, listing)
        keep_features = keep_features or _have_room(tagger, listing, total)
        work = partial(_rows, tagger, thresholds, keep_features=keep_features)
        rows = chain.from_iterable(in_batches(work, _batches(listing)))
        delivered = (_delivered(row, tagger.classes_, lookup, writer) for row in rows)
        statuses = _write_table(thresholds, delivered, total, table)
        if not dry_run:
            if statuses[_GONE]:
                raise _incomplete(table, out, statuses[_GONE], total)
            refuse_to_overwrite(out)  # It may have been edited meanwhile.
            _write_receipt(out, _save(table, out))
    counts = (f"{statuses[s]} {s}" for s in (TAGGED, NO_TAG, UNREADABLE) if statuses[s])
    return ", ".join(counts)


def _have_room(tagger: Tagger, listing: TextIO, total: int) -> bool:
    """Tell whether the cache can hold all the photos' features, judging by the first that it reads.

    If it cannot, they would push out each other and all else, and spare no later run any work.
    """
    product = tagger.extractor.product()
    for _, path in chain.from_iterable(_batches(listing)) if product.is_kept else ():
        try:
            (entry,) = tagger.extractor.entries([path])
        except UnreadableImageError:
            continue
        except OSError:  # The cache cannot be written, and tagging does not need it.
            break
        room = min(cache_limit() / 2, shutil.disk_usage(cache_folder()).free / 4)
        needed = total * sum(array.nbytes for array in entry.values())
        return needed <= room and os.access(cache_folder(), os.W_OK)
    return False


def _rows(tagger: Tagger, thresholds: pd.Series, photos: Batch, keep_features: bool) -> list[_Row]:
    names, paths = zip(*photos, strict=True)
    try:
        if keep_features:
            tagger.features_.transform(paths)  # This indexes them, and tagging finds them there.
        scores = tagger.scores(paths)
    except UnreadableImageError as error:
        if half := len(photos) // 2:
            halves = photos[:half], photos[half:]
            return [r for part in halves for r in _rows(tagger, thresholds, part, keep_features)]
        failure = f"{UNREADABLE}: {error.reason}" if Path(paths[0]).exists() else _GONE
        return [_Row(names[0], [], [""] * (len(thresholds) + thresholds.isna().sum()), failure)]
    probabilities = tagger.to_probabilities(scores)
    numbers = pd.concat([probabilities, scores.loc[:, thresholds.isna()]], axis=1).to_numpy()
    rows = zip(names, calibration.tags(probabilities, thresholds), numbers, strict=True)
    return [_Row(name, tags, list(map("{:.4f}".format, values))) for name, tags, values in rows]


def _delivered(
    row: _Row, classes: list[str], lookup: AnswerLookup, writer: TagWriter | None
) -> _Row:
    """Let the owner's answers overrule a row's tags, and hand those to the writer."""
    if row.failure:
        return row
    tags = NewTags.overruled(row.tags, lookup.of(Path(row.path)))
    if writer:
        writer.write(Path(row.path), NewTags.overruled(*lookup.to_write(Path(row.path), row.tags)))
    confirmed = set(map(str.casefold, tags.answered))
    return row._replace(tags=[*(n for n in classes if n.casefold() in confirmed), *tags.machine])


def _write_table(
    thresholds: pd.Series, rows: Iterator[_Row], total: int, table: TextIO
) -> Counter[str]:
    """Return the number of photos with each status. Those that are gone have their own count."""
    statuses, last, writer, namesakes = Counter[str](), "", csv.writer(table), Namesakes()
    writer.writerow(predictions.headings(thresholds.index, thresholds.index[thresholds.isna()]))
    for row in progress(rows, "Tagging", total):
        for file in namesakes.files_of(Path(row.path)):
            texts = map(as_cell, [str(file), "; ".join(row.tags), row.status])
            writer.writerow([*texts, *row.numbers, predictions.FORMAT, ""])
        statuses[row.status.partition(":")[0]] += 1
        statuses[_GONE] += row.status == _GONE
        last = f"{row.path} is {row.status}"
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
    namesakes, seen = Namesakes(), set[Path]()
    given = dict.fromkeys(map(namesakes.photo_of, paths))
    for path in given:
        for file, why in walk(path) if path.is_dir() else [(path, None)]:
            if file in seen:
                continue
            if why is None and sum(place in given for place in (file, *file.parents)) > 1:
                seen.add(file)
            if why != PAIRED:
                yield file, kind_of(file) if why == NOT_AN_IMAGE else why


def _list_photos(paths: Sequence[Path], out: Path, listing: TextIO) -> int:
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


def _batches(listing: TextIO) -> Iterator[Batch]:
    """Yield the listed photos, a few at a time."""
    listing.seek(0)
    while names := [json.loads(line) for line in islice(listing, PHOTOS_PER_TASK)]:
        yield list(zip(names, paths_for_workers(names), strict=True))


def _is_metadata(path: Path) -> bool:
    return path.suffix.lower() in (".xmp", ".c2i") or path.name == FILE_NAME


# Telling a table that `c2i tag` wrote, and may replace, from one that holds someone's labels. A
# corrected output is a label file too, so the columns cannot tell the two apart. A hidden file
# beside the table holds a digest of what was written.


def refuse_to_overwrite(out: Path) -> None:
    if out.exists() and out.stat().st_size and not _is_untouched_output(out.resolve()):
        raise FileExistsError(
            f"{out} could be a label file: it is not an untouched output of c2i tag. "
            "Choose another name with --out, or remove it."
        )


def _write_receipt(out: Path, content: str) -> None:
    """`content` is the table's `file_digest`, taken before anyone could edit it."""
    try:
        with replacing(_receipt(out.resolve())) as partial:
            partial.write_bytes(content.encode())
    except OSError as error:
        warnings.warn(f"{error}, so c2i tag will not replace {out} next time", stacklevel=1)


def _is_untouched_output(table: Path) -> bool:
    content, receipt = file_digest(table), _receipt(table)
    if receipt.is_file() and receipt.read_bytes() == content.encode():
        return True
    # Tables from the first release have their receipts in the cache.
    return os.access(entry_path("outputs", digest(content, str(table))), os.F_OK)


def _receipt(table: Path) -> Path:
    return table.with_name(f".{table.name}.c2i-receipt")
