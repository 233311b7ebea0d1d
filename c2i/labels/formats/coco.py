"""COCO's JSON: lists of images, of categories, and of the annotations that join them."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from c2i.datasets.limits import check_label_file
from c2i.datasets.listing import Listing
from c2i.datasets.name_lookup import ambiguity_message
from c2i.datasets.wording import listed, shortened
from c2i.labels.boxes import Box
from c2i.labels.builder import Labels, LabelsBuilder
from c2i.labels.matching import match_names
from c2i.labels.text import read_text_file

_MEMORY_PER_BYTE = 8
_START_BYTES = 5_000_000

Record = dict[str, Any]


def read_coco(listing: Listing, files: list[Path]) -> Labels | None:
    """Read every COCO file among `files`, or return None if there is none."""
    builder = LabelsBuilder(listing)
    declared: list[str] = []
    for path in files:
        if path.suffix.lower() == ".json" and (content := _load_json(builder, path)):
            try:
                declared += _read_file(builder, path, content)
            except ValueError as error:
                raise ValueError(f"{listing.name(path)}, {error}") from None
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
        no_tags_remark="An image without annotations was read as no tags",
    )


def _load_json(builder: LabelsBuilder, path: Path) -> Record | None:
    """Parse a JSON file, or return None if it is not COCO."""
    if not _mentions_images(path):
        return None
    check_label_file(path, _MEMORY_PER_BYTE, "Export it without segmentations.")
    file = read_text_file(path)
    try:
        content = json.loads(file.text, parse_float=_parse_number)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path.name} is not valid JSON: {error}") from None
    if not (isinstance(content, dict) and {"images", "categories"} <= content.keys()):
        return None
    builder.problems += file.problems
    return content


def _mentions_images(path: Path) -> bool:
    """Whether the file starts like COCO. Other JSON files may be too large to parse."""
    with path.open("rb") as file:
        start = file.read(_START_BYTES).replace(b"\0", b"")
    return bool(re.search(rb'"(images|annotations)"\s*:\s*\[\s*[{\]]', start))


def _parse_number(text: str) -> float:
    """Read 7.0 as 7, since an id may have gone through a table of floats."""
    return int(number) if (number := float(text)).is_integer() else number


def _read_file(builder: LabelsBuilder, path: Path, content: Record) -> list[str]:
    """Add one file's annotations to the builder, and return its categories' names."""
    categories = _by_id(content, "categories", "name")
    images = _by_id(content, "images", "file_name")
    objects = defaultdict(list)
    for number, record in enumerate(_records(content, "annotations", "image_id"), 1):
        nested = record.get("segments_info")  # In a panoptic file.
        for part in nested if isinstance(nested, list) else [record]:
            key = part.get("category_id") if isinstance(part, dict) else None
            if str(key) not in categories:
                raise ValueError(f"entry {number} of annotations: no category has the id {key!r}")
            name = str(categories[str(key)]["name"])
            objects[str(record["image_id"])].append((name, part.get("bbox")))

    file, orphans, repeated = builder.listing.name(path), [], []
    images = images if "annotations" in content else {}  # A test set's file only lists them.
    names = [str(image["file_name"]) for image in images.values()]
    matches = match_names(builder.listing, path, names)
    builder.problems += matches.problems
    for (key, image), name, candidates in zip(
        images.items(), names, matches.candidates, strict=True
    ):
        if len(candidates) > 1:
            raise ValueError(f"images: {ambiguity_message(name, candidates, builder.names)}")
        if not candidates:
            orphans.append(name)
            continue
        (photo,) = candidates
        if photo in builder.tags:
            repeated.append(builder.names[photo])
        frame = _numbers([image.get("width"), image.get("height")], 2)
        shapes = [(name, box) for name, bbox in objects[key] if (box := _numbers(bbox, 4))]
        boxes = [Box(name, (x, y, x + w, y + h), frame) for name, (x, y, w, h) in shapes]
        builder.add(photo, [name for name, _ in objects[key]], boxes=boxes)
    builder.remark(f"In {file}, but not a photo in the folder", orphans)
    builder.remark(f"Listed again in {file}, and the labels add up", repeated)
    builder.remark(
        f"Annotated image ids that {file} does not list", sorted(objects.keys() - images)
    )
    return [str(category["name"]) for category in categories.values()]


def _records(content: Record, key: str, *fields: str) -> list[Record]:
    records = content.get(key, [])
    if not isinstance(records, list):
        raise ValueError(f"{key}: it must be a list")
    for number, record in enumerate(records, 1):
        for name in fields:
            if not isinstance(record, dict) or not isinstance(record.get(name), str | int):
                raise ValueError(f"entry {number} of {key}: it has no {name}")
    return records


def _by_id(content: Record, key: str, field: str) -> dict[str, Record]:
    records: dict[str, Record] = {}
    for number, record in enumerate(_records(content, key, "id", field), 1):
        first = records.setdefault(str(record["id"]), record)
        if first[field] != record[field]:
            raise ValueError(f"entry {number} of {key}: {first[field]!r} has the same id")
    return records


def _numbers(values: object, count: int) -> tuple[float, ...] | None:
    if not isinstance(values, list) or len(values) != count:
        return None
    return tuple(values) if all(type(value) in (int, float) for value in values) else None
