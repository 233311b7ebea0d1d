"""What `c2i tag` does: photos in, and a CSV file out, a few rows at a time."""

import csv
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from c2i_core.datasets.decoding import UnreadableImageError
from c2i_core.datasets.formulas import as_cell
from c2i_core.datasets.labels import predictions
from c2i_core.datasets.labels.predictions import NO_TAG, TAGGED, UNREADABLE
from c2i_core.datasets.listing import list_files
from c2i_core.datasets.wording import listed, skipped_files
from c2i_core.store.cache import digest, entry_path, file_digest, write_entry
from c2i_core.store.files import check_writable, replacing
from c2i_core.store.progress import progress
from c2i_core.tagger import Tagger

_PHOTOS_AT_ONCE = 64


def write_tags(tagger: Tagger, paths: Sequence[Path], out: Path) -> str:
    """Returns the counts of tagged and other photos, in words."""
    _refuse_to_overwrite(out)
    check_writable(out)
    if tagger.quality()["threshold"].isna().all():
        warnings.warn("no class of this model beat chance, so it gives no tags", stacklevel=2)
    photos, statuses = _photos(paths, out), Counter[str]()
    with replacing(out) as partial:
        # With the byte-order mark, Excel reads accents rightly.
        with partial.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(predictions.headings(tagger.classes_))
            for start in progress(range(0, len(photos), _PHOTOS_AT_ONCE), "Tagging"):
                for row in _rows(tagger, photos[start : start + _PHOTOS_AT_ONCE]):
                    writer.writerow([*map(as_cell, row), predictions.FORMAT])
                    statuses[row[2].partition(":")[0]] += 1
        if statuses[UNREADABLE] == len(photos):
            raise ValueError(f"no photo could be read; {row[0]} is {row[2]}")
        _refuse_to_overwrite(out)  # It may have been edited meanwhile.
        write_entry(_receipt(partial, out), {})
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


def _photos(paths: Sequence[Path], out: Path) -> list[Path]:
    photos: list[Path] = []
    left_out: dict[Path, str] = {}
    for path in paths:
        if not path.is_dir():
            photos.append(path)
            continue
        listing = list_files(path)
        photos += listing.photos
        left_out |= listing.left_out()
    names = {str(path): why for path, why in left_out.items() if path.absolute() != out.absolute()}
    for sentence in skipped_files(names):
        warnings.warn(sentence, stacklevel=2)
    if not photos:
        raise ValueError(f"there is no photo in {listed([str(path) for path in paths])}")
    return list(dict.fromkeys(photos))


def _rows(tagger: Tagger, photos: list[Path]) -> Iterator[list[str]]:
    try:
        probabilities = tagger.probabilities(photos)
    except UnreadableImageError as error:
        if len(photos) == 1:
            yield [
                str(photos[0]),
                "",
                f"{UNREADABLE}: {error.reason}",
                *[""] * len(tagger.classes_),
            ]
        else:
            yield from _rows(tagger, photos[: len(photos) // 2])
            yield from _rows(tagger, photos[len(photos) // 2 :])
        return
    for photo, tags, values in zip(
        photos, tagger._tags(probabilities), probabilities.to_numpy(), strict=True
    ):
        yield [
            str(photo),
            "; ".join(tags),
            TAGGED if tags else NO_TAG,
            *map("{:.4f}".format, values),
        ]
