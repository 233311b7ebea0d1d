"""CVAT's own XML for images: one file with the tags and shapes of all the photos."""

import re
from contextlib import suppress
from pathlib import Path

from c2i.labels.boxes import Box, box_round
from c2i.labels.builder import Labels, LabelsBuilder
from c2i.labels.matching import read_shared_files, with_photos
from c2i.photos.listing import Listing
from c2i.runtime.limits import check_label_file
from c2i.runtime.text import Element, file_start, parse_xml

_MEMORY_PER_BYTE = 20


def read_cvat(listing: Listing, files: list[Path]) -> Labels | None:
    """Read every CVAT file among `files`, or return None if there is none."""
    return read_shared_files(listing, [f for f in files if f.suffix.lower() == ".xml"], _read_file)


def _read_file(builder: LabelsBuilder, path: Path) -> list[str] | None:
    if not re.search(r"<annotations[>\s]", file_start(path, 1000)):
        return None
    check_label_file(path, _MEMORY_PER_BYTE, "Export it without masks.")
    root = parse_xml(path.read_bytes())
    if root.find("track") is not None:
        raise ValueError('it holds the tracks of a video: export it as "CVAT for images"')
    if not (images := root.findall("image[@name]")):
        return None
    # CVAT puts each subset's photos in a folder of that name.
    names = [_in_subset(image, builder.listing) for image in images]
    for photo, image in with_photos(builder, path, names, images):
        marks = image.findall("*[@label]")
        boxes = [box for mark in marks if (box := _box(mark, image))]
        builder.add(photo, [mark.attrib["label"] for mark in marks], boxes=boxes)
    return [name.text or "" for name in root.iterfind("meta//labels/label/name")]


def _in_subset(image: Element, listing: Listing) -> str:
    name, subset = image.attrib["name"], image.get("subset", "")
    is_folder = subset and any(subset in folder for folder in listing.photos_below)
    return f"{subset}/{name}" if is_folder else name


def _box(mark: Element, image: Element) -> Box | None:
    """Return the box round a rectangle or a polygon. Other marks give only their label."""
    with suppress(KeyError, ValueError):
        frame = float(image.attrib["width"]), float(image.attrib["height"])
        text = mark.get("points") or "{xtl},{ytl};{xbr},{ybr}".format_map(mark.attrib)
        points = [(float(x), float(y)) for x, y in (point.split(",") for point in text.split(";"))]
        return box_round(mark.attrib["label"], points, frame)
    return None
