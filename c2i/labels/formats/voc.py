"""Pascal VOC's XML, a file per photo, as LabelImg and CVAT also write it."""

import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element

from c2i.datasets.limits import SIDECAR_BYTES, check_size
from c2i.datasets.listing import Listing
from c2i.labels.boxes import Box
from c2i.labels.builder import Labels, LabelsBuilder
from c2i.labels.per_photo_files import read_per_photo_files
from c2i.labels.text import parse_xml, read_text

# Each list and its part. A later list overrides an earlier one.
_LISTS = {"trainval": "train", "train": "train", "val": "validation", "test": "test"}
_DIFFICULT = {"": False, "0": False, "false": False, "1": True, "true": True}


@dataclass(frozen=True)
class Annotation:
    """The content of one XML file: the photo's name and its objects' classes."""

    photo: str
    names: list[str]
    difficult: list[str]
    boxes: list[Box]  # Of the objects that are not difficult.


def read_voc_xml(listing: Listing, files: list[Path]) -> Labels | None:
    """Read the VOC files among `files`, or return None if there is none."""
    lists = [path for path in listing.others if path.parts[-3:-1] == ("ImageSets", "Main")]
    files = [path for path in files if path.suffix.lower() == ".xml"]
    if not any(map(_is_annotation, files)):
        return None
    builder = LabelsBuilder(listing)
    for photo, content in read_per_photo_files(
        builder, files, read_annotation, lambda own: own.photo
    ):
        builder.add(photo, content.names, unknown=content.difficult, boxes=content.boxes)
    labels = builder.build(
        source="VOC XML files",
        why_unlabelled="No usable XML file",
        no_tags_remark="An XML file without objects, or only difficult ones, was read as no tags",
    )
    homes = dict.fromkeys(path.parents[2] for path in lists)
    if parts := {stem: part for home in homes for stem, part in read_split_lists(home).items()}:
        labels.split = [parts.get(path.stem, "") for path in listing.photos]
        labels.used_files |= {path for path in lists if path.stem in _LISTS}
    return labels


def read_annotation(path: Path) -> Annotation:
    """Read one photo's XML file."""
    check_size(path, SIDECAR_BYTES)
    root = parse_xml(path.read_bytes())
    if root.tag != "annotation":
        raise ValueError(f"it holds <{root.tag}>, not <annotation>")
    annotation = Annotation(root.findtext("filename", "").strip(), [], [], [])
    frame = _numbers(root.find("size"), ("width", "height"))
    # Only direct children: a person's <part>s have names and boxes too.
    for number, element in enumerate(root.findall("object"), 1):
        name, difficult = (element.findtext(tag, "").strip() for tag in ("name", "difficult"))
        if not name:
            raise ValueError(f"object {number} has no <name>")
        if difficult.lower() not in _DIFFICULT:
            raise ValueError(f"<difficult> must be 0 or 1, not {difficult!r}")
        if _DIFFICULT[difficult.lower()]:
            annotation.difficult.append(name)
            continue
        annotation.names.append(name)
        if (box := element.find("bndbox")) is not None:
            if not (edges := _numbers(box, ("xmin", "ymin", "xmax", "ymax"))):
                raise ValueError(f"the box of a {name} needs four numbers")
            # VOC counts pixels from 1, and includes both ends.
            annotation.boxes.append(Box(name, (edges[0] - 1, edges[1] - 1, *edges[2:]), frame))
    return annotation


def read_split_lists(folder: Path) -> dict[str, str]:
    """Return the part of the split for each stem that ImageSets/Main lists."""
    return {
        stem: part
        for name, part in _LISTS.items()
        if (path := folder / "ImageSets" / "Main" / f"{name}.txt").exists()
        for stem in filter(None, map(str.strip, read_text(path).splitlines()))
    }


def _is_annotation(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(1000).replace(b"\0", b"")  # Without them, UTF-16 matches too.
    return bool(re.search(rb"<annotation[> /\r\n]", start))


def _numbers(element: Element | None, tags: tuple[str, ...]) -> tuple[float, ...] | None:
    try:
        return None if element is None else tuple(float(element.findtext(t, "")) for t in tags)
    except ValueError:
        return None
