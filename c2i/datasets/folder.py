"""A user's folder of photos."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from c2i.datasets.msrc import is_msrc, read_msrc
from c2i.labels import remarks
from c2i.labels.boxes import Box, box_regions, upright_boxes
from c2i.labels.builder import Labels
from c2i.labels.choices import Choices, class_names
from c2i.labels.detection import LABEL_SUFFIXES, read_labels
from c2i.photos.collection import Collection, Regions
from c2i.photos.decoding import PathLike
from c2i.photos.groups import by_folder, by_time, with_near_duplicates
from c2i.photos.listing import Listing, list_files, photo_folder
from c2i.photos.scan import scan_images
from c2i.runtime.parallel import parallel_map
from c2i.runtime.wording import printable, remark
from c2i_core.arrays import check_number, join_groups


def read_collection(
    folder: PathLike,
    *,
    labels: PathLike | pd.DataFrame | pd.Series | None = None,
    image_column: str | None = None,
    tags_column: str | None = None,
    separator: str | None = None,
    classes: str | Iterable[str] | None = None,
    missing: str | None = None,
    group_by: str | None = None,
    gap: float = 60.0,
    prepare: Callable[[Collection], object] | None = None,
) -> Collection:
    r"""Read the photos under `folder`, and their labels.

    A photo that the labels do not name is not labelled: all of its labels are unknown.

    Args:
        folder: searched with its subfolders.
        labels: a table (CSV, TSV, xlsx, JSON Lines, a DataFrame, or a Series of tags by photo),
            a COCO or CVAT file, YOLO's list of classes, or a folder of label files. Or the format
            to look for: "coco", "voc", "yolo", "cvat", "labelme", "xmp", "folders" or "none". By
            default it is detected.
        image_column: the table's column that names the photos.
        tags_column: the table's column that lists the tags.
        separator: what separates the tags in a cell. By default ";", "," and "|" all do.
        classes: the only classes to keep, in this order. They may name a table's columns.
        missing: what it means if the labels say nothing of a class or a photo. "unknown": it was
            not checked. "absent": the photo does not show it. By default the format decides.
        group_by: "folder", "time", a column of the table, or a field of COCO's images. Copies,
            near-duplicates, bursts, and photos with the same value in a column called group are
            grouped anyway. "none" leaves near-duplicates and bursts apart.
        gap: the most seconds that a burst may last. For "time", the pause that ends a group.
        prepare: is given the photos and their labels before any is decoded. With a tagger's
            `prepare`, reading and fitting together decode each photo only once.

    >>> from tempfile import TemporaryDirectory
    >>> from PIL import Image
    >>> with TemporaryDirectory() as folder:
    ...     for colour in "blue", "red":
    ...         Image.new("RGB", (40, 30), colour).save(Path(folder, f"{colour}.jpg"))
    ...     _ = Path(folder, "labels.csv").write_text("image,tags\nblue,sea;sky\nred,sky")
    ...     photos = read_collection(folder)
    >>> photos.classes, photos.labels.tolist()
    (['sea', 'sky'], [[True, True], [False, True]])
    """
    check_number(gap, "gap")
    folder = photo_folder(folder)
    choices = Choices(image_column, tags_column, separator, class_names(classes), missing, group_by)
    if labels is None and choices == Choices() and is_msrc(folder):
        photos = read_msrc(folder)
    else:
        photos = _read_folder(folder, labels, choices, gap, prepare)
    photos.root = folder
    return photos


def _read_folder(
    folder: Path,
    labels: PathLike | pd.DataFrame | pd.Series | None,
    choices: Choices,
    gap: float,
    prepare: Callable[[Collection], object] | None,
) -> Collection:
    listing = list_files(folder)
    if not listing.photos:
        raise listing.no_photos()
    # The labels come first, so that a fault in them shows before every photo is decoded.
    result = read_labels(listing, labels, choices)
    if prepare and result.labels.any():
        known, split = result.known, result.split
        prepare(Collection(listing.photos, result.classes, result.labels, known=known, split=split))
    scan = scan_images(_without_label_files(listing, result))
    readable = set(scan.paths)
    rows = np.flatnonzero([path in readable for path in listing.photos])
    names = [listing.name(path) for path in scan.paths]
    # A class leaves with its last readable photo.
    columns = np.flatnonzero(result.labels[rows].any(axis=0) | ~result.labels.any(axis=0))
    classes = [result.classes[i] for i in columns]
    present, known = (table[np.ix_(rows, columns)] for table in (result.labels, result.known))

    problems = result.problems + remarks.on_coverage(result, listing.photo_names, rows)
    if result.copies_add_up:
        problems += remarks.add_up_copies(present, known, scan.contents, names)
    else:
        problems += remarks.on_copies(present, known, scan.contents, names)
    if not result.is_reviewed:
        problems += remarks.on_gaps(classes, known, names)
    problems += remarks.on_classes(classes, present, known) + scan.problems

    groups = join_groups(scan.contents, rows if result.groups is None else result.groups[rows])
    if choices.group_by == "folder":
        groups = join_groups(groups, by_folder(names))
    elif choices.group_by == "time":
        bursts, untimed = by_time(np.array([own.taken for own in scan.identities]), names, gap)
        groups, problems = join_groups(groups, bursts), problems + untimed
    if choices.group_by != "none":
        groups, grouped, left = with_near_duplicates(groups, scan.identities, names, gap)
        problems += grouped + left
    split = None if result.split is None else [result.split[i] for i in rows]
    boxes, turned = _upright(result.boxes, scan.paths, names)
    photos = Collection(
        scan.paths,
        classes,
        present,
        known=known,
        groups=groups,
        split=split,
        regions=partial(_regions, boxes, classes) if boxes else None,
        name=printable(folder.resolve().name),
        skipped=scan.skipped,
        problems=problems + turned + remarks.on_split(names, groups, split, known),
    )
    photos.label_source = result.source or None
    photos.is_grouped, photos.is_reviewed = True, result.is_reviewed
    return photos


def _upright(
    boxes: dict[Path, list[Box]], paths: list[Path], names: list[str]
) -> tuple[dict[Path, list[Box]], list[str]]:
    """Return the boxes on the upright photos, and remarks on those that lay otherwise."""
    annotated = {path: name for path, name in zip(paths, names, strict=True) if path in boxes}
    found = parallel_map(lambda path: upright_boxes(boxes[path], path), list(annotated), "Boxes")
    changed = {path: own for path, own in zip(annotated, found, strict=True) if own is not None}
    turned, lost = (
        [annotated[p] for p in changed if bool(changed[p]) == has] for has in (True, False)
    )
    return boxes | changed, [
        *remark("Annotated before the EXIF rotation, so their boxes were rotated too", turned),
        *remark("Annotated at a size that is turned against the photo's, so without boxes", lost),
    ]


def _without_label_files(listing: Listing, result: Labels) -> Listing:
    others = [path for path in listing.others if path not in result.used_files]
    # A file may have been named by another path. Resolving is slow, so it is kept for those.
    if named := {path.resolve() for path in result.used_files.difference(listing.others)}:
        others = [path for path in others if path.resolve() not in named]
    unused = (path for path in others if path.suffix.lower() in LABEL_SUFFIXES)
    skipped = listing.skipped | dict.fromkeys(unused, "not used as labels") | result.skipped
    return replace(listing, others=others, skipped=skipped)


def _regions(boxes: dict[Path, list[Box]], classes: list[str], image: Path) -> Regions:
    return box_regions(boxes.get(image, []), classes, image)
