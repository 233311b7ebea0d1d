"""COCO's JSON: lists of images, of categories, and of the annotations that join them."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from c2i.labels.boxes import Box
from c2i.labels.builder import Labels, LabelsBuilder
from c2i.labels.matching import read_shared_files, with_photos
from c2i.photos.listing import Listing
from c2i.runtime.limits import check_label_file
from c2i.runtime.text import file_start, read_text_file

_MEMORY_PER_BYTE = 8
_START_BYTES = 5_000_000
_BLANKS = "", "unknown"
_OF_ONE_IMAGE = "id", "file_name", "width", "height"

Record = dict[str, Any]


def read_coco(listing: Listing, files: list[Path]) -> Labels | None:
    """Read every COCO file among `files`, or return None if there is none."""
    return read_shared_files(listing, [f for f in files if f.suffix.lower() == ".json"], _read_file)


def _load_json(builder: LabelsBuilder, path: Path) -> Record | None:
    """Parse a JSON file, or return None if it is not COCO."""
    # Other JSON files may be too large to parse.
    if not re.search(r'"(images|annotations)"\s*:\s*\[\s*[{\]]', file_start(path, _START_BYTES)):
        return None
    check_label_file(path, _MEMORY_PER_BYTE, "Export it without segmentations.")
    file = read_text_file(path)
    try:
        content = json.loads(file.text, parse_float=_parse_number)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"not valid JSON: {error}") from None
    if not (isinstance(content, dict) and {"images", "categories"} <= content.keys()):
        return None
    if _holds_captions(content):
        return None
    builder.problems += file.problems
    return content


def _holds_captions(content: Record) -> bool:
    records = content.get("annotations")
    first = records[0] if isinstance(records, list) and records else None
    return isinstance(first, dict) and "caption" in first and not first.get("category_id")


def _parse_number(text: str) -> float:
    """Read 7.0 as 7, since an id may have gone through a table of floats."""
    return int(number) if (number := float(text)).is_integer() else number


def _read_file(builder: LabelsBuilder, path: Path) -> list[str] | None:
    """Add one file's annotations to the builder, and return its categories' names."""
    if (content := _load_json(builder, path)) is None:
        return None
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

    declared = [str(category["name"]) for category in categories.values()]
    empty = _marks_of_emptiness(declared, objects)
    images = images if "annotations" in content else {}  # A test set's file only lists them.
    names = [str(image["file_name"]) for image in images.values()]
    for photo, (key, image) in with_photos(builder, path, names, images.items()):
        frame = _numbers([image.get("width"), image.get("height")], 2)
        shapes = [(name, box) for name, bbox in objects[key] if (box := _numbers(bbox, 4))]
        boxes = [Box(name, (x, y, x + w, y + h), frame) for name, (x, y, w, h) in shapes]
        if objects[key] or not empty:  # Where emptiness is marked, the rest was not looked at.
            builder.add(photo, [n for n, _ in objects[key] if n not in empty], boxes=boxes)
        for field, value in image.items():
            if field not in _OF_ONE_IMAGE and isinstance(value, str | int) and value not in _BLANKS:
                builder.fields[field.casefold()][photo] = str(value)
    strays = sorted(objects.keys() - images)
    builder.remark(f"Annotated image ids that {builder.listing.name(path)} does not list", strays)
    return [name for name in declared if name not in empty]


def _marks_of_emptiness(names: list[str], objects: dict[str, list[tuple[str, Any]]]) -> set[str]:
    """Return the category by which COCO Camera Traps says that a photo shows no animal.

    One that has boxes, as a parking space does, is a class.
    """
    boxed = {name for own in objects.values() for name, bbox in own if any(_numbers(bbox, 4) or ())}
    return {name for name in names if name.strip().casefold() == "empty"} - boxed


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
