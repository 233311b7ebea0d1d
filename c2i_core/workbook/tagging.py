"""What `c2i tag` does: photos in, and a CSV file out, a few rows at a time."""

import csv
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path

from c2i_core.datasets.decoding import UnreadableImageError
from c2i_core.datasets.formulas import as_cell
from c2i_core.datasets.labels import predictions
from c2i_core.datasets.labels.predictions import NO_TAG, TAGGED, UNREADABLE
from c2i_core.datasets.listing import Found, walk
from c2i_core.datasets.wording import MOST_LISTED, listed, printable, skipped
from c2i_core.store.cache import digest, entry_path, file_digest, write_entry
from c2i_core.store.cluster import PHOTOS_PER_TASK, reachable, spread_batches
from c2i_core.store.files import check_writable, replacing
from c2i_core.store.progress import progress
from c2i_core.tagger import Tagger


def write_tags(tagger: Tagger, paths: Sequence[Path], out: Path) -> str:
    """Returns the counts of tagged and other photos, in words."""
    _refuse_to_overwrite(out)
    check_writable(out)
    if tagger.quality()["threshold"].isna().all():
        warnings.warn("no class of this model beat chance, so it gives no tags", stacklevel=2)
    total, statuses = _count_photos(paths, out), Counter[str]()
    with replacing(out) as unfinished:
        # With the byte-order mark, Excel reads accents rightly.
        with unfinished.open(
            "w", encoding="utf-8-sig", errors="backslashreplace", newline=""
        ) as file:
            writer = csv.writer(file)
            writer.writerow(predictions.headings(tagger.classes_))
            rows = chain.from_iterable(spread_batches(partial(_rows, tagger), _batches(paths)))
            last = ""
            for row in progress(rows, "Tagging", total):
                writer.writerow([*map(as_cell, row), predictions.FORMAT])
                statuses[row[2].partition(":")[0]] += 1
                last = f"; {row[0]} is {row[2]}"
        if statuses[UNREADABLE] == statuses.total():
            raise ValueError(f"no photo could be read{last}")
        _refuse_to_overwrite(out)  # It may have been edited meanwhile.
        write_entry(_receipt(unfinished, out), {})
    counts = (f"{statuses[s]} {s}" for s in (TAGGED, NO_TAG, UNREADABLE) if statuses[s])
    return ", ".join(counts)


def _refuse_to_overwrite(out: Path) -> None:
    # A corrected output is a label file too, so the columns cannot tell the two apart.
    if out.exists() and out.stat().st_size and not _receipt(out, out).exists():
        raise FileExistsError(
            f"{out} could be a label file: it is not an untouched output of c2i tag. "
            "Choose another name with --out, or remove it."
        )


def _receipt(content: Path, out: Path) -> Path:
    """The cache entry that says that this command wrote exactly this content to `out`."""
    return entry_path("outputs", digest(file_digest(content), str(out.resolve())))


def _files(paths: Sequence[Path]) -> Iterator[Found]:
    """As `walk` gives them, but each only once. Only paths that overlap need remembering."""
    given, seen = dict.fromkeys(paths), set[Path]()
    for path in given:
        for file, why in walk(path) if path.is_dir() else [(path, None)]:
            if file in seen:
                continue
            if why is None and sum(place in given for place in (file, *file.parents)) > 1:
                seen.add(file)
            yield file, why


def _count_photos(paths: Sequence[Path], out: Path) -> int:
    """Also warns of the other files, with a few names for each reason."""
    counts, names = Counter[str | None](), defaultdict[str, list[str]](list)
    for path, why in _files(paths):
        if why is None or path.absolute() != out.absolute():
            counts[why] += 1
            if why and len(names[why]) < MOST_LISTED:
                names[why].append(printable(str(path)))
    for why, own in names.items():
        warnings.warn(skipped(own, why, counts[why]), stacklevel=2)
    if not counts[None]:
        raise ValueError(f"there is no photo in {listed([str(path) for path in paths])}")
    return counts[None]


def _batches(paths: Sequence[Path]) -> Iterator[list[tuple[str, Path]]]:
    """Each photo's name for the table, and where it can be read."""
    photos = (path for path, why in _files(paths) if why is None)
    while batch := list(islice(photos, PHOTOS_PER_TASK)):
        yield list(zip(map(str, batch), reachable(batch), strict=True))


def _rows(tagger: Tagger, photos: list[tuple[str, Path]]) -> list[list[str]]:
    names, paths = zip(*photos, strict=True)
    try:
        probabilities = tagger.probabilities(paths)
    except UnreadableImageError as error:
        if half := len(photos) // 2:
            return _rows(tagger, photos[:half]) + _rows(tagger, photos[half:])
        return [[names[0], "", f"{UNREADABLE}: {error.reason}", *[""] * len(tagger.classes_)]]
    return [
        [name, "; ".join(tags), TAGGED if tags else NO_TAG, *map("{:.4f}".format, values)]
        for name, tags, values in zip(
            names, tagger._tags(probabilities), probabilities.to_numpy(), strict=True
        )
    ]
