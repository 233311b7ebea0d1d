"""Pascal VOC: an XML file per photo, as LabelImg and CVAT also write it, and ImageSets' lists."""

import re
from dataclasses import dataclass
from pathlib import Path

from c2i.labels.boxes import Box
from c2i.labels.builder import Labels, LabelsBuilder
from c2i.labels.matching import read_per_photo_files
from c2i.photos.collection import part_called
from c2i.photos.listing import Listing
from c2i.photos.roles import without_roles
from c2i.runtime.limits import SIDECAR_BYTES, check_size
from c2i.runtime.text import Element, file_start, parse_xml, read_text

_DIFFICULT = {"": False, "0": False, "false": False, "1": True, "true": True}

# A later list overrides an earlier one.
_SPLIT_LISTS = ("trainval", "train", "training", "val", "valid", "validation", "test", "testing")
_VERDICT = re.compile(r"(.+?)\s+(-1|0|1)")


@dataclass(frozen=True)
class Annotation:
    """The content of one XML file: the photo's name and its objects' classes."""

    photo: str
    names: list[str]
    difficult: list[str]
    boxes: list[Box]  # Of the objects that are not difficult.


def read_voc_xml(listing: Listing, files: list[Path]) -> Labels | None:
    """Read the VOC files among `files`, and the lists beside them. None if there are neither."""
    builder, xml = LabelsBuilder(listing), [path for path in files if path.suffix.lower() == ".xml"]
    if any(map(_is_annotation, xml)):
        for photo, own in read_per_photo_files(builder, xml, read_annotation, lambda a: a.photo):
            builder.add(photo, own.names, unknown=own.difficult, boxes=own.boxes)
    if builder.tags or not set(files).isdisjoint(_voc_lists(listing)):
        _add_class_lists(builder)
    if not builder.tags:
        return None
    labels = builder.build(
        source="VOC's files",
        why_unlabelled="No usable XML file",
        no_tags_remark="An XML file without objects, or only difficult ones, was read as no tags",
    )
    add_split(labels, listing)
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
        if element.findtext("deleted", "").strip() == "1":  # As LabelMe's web tool marks it.
            continue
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


def _is_annotation(path: Path) -> bool:
    return bool(re.search(r"<annotation[> /\r\n]", file_start(path, 1000)))


def _numbers(element: Element | None, tags: tuple[str, ...]) -> tuple[float, ...] | None:
    try:
        return None if element is None else tuple(float(element.findtext(t, "")) for t in tags)
    except ValueError:
        return None


# The lists in ImageSets/Main, which give the split and may give labels.


def read_split_lists(folder: Path) -> dict[str, str]:
    """Return the part of the split for each name that a VOC folder lists."""
    lists = {path.stem.lower(): path for path in folder.glob("ImageSets/Main/*.txt")}
    return {
        name: part_called(stem)
        for stem in _SPLIT_LISTS
        if stem in lists
        for name in _lines(lists[stem])
    }


def add_split(labels: Labels, listing: Listing) -> None:
    """Place the photos by the lists of each VOC folder, if there are any."""
    lists = _voc_lists(listing)
    parts: dict[int, str] = {}
    for home in dict.fromkeys(path.parents[2] for path in lists):
        for name, part in read_split_lists(home).items():
            parts |= dict.fromkeys(_photos_called(listing, home, name), part)
    if parts:
        labels.split = [parts.get(photo, "") for photo in range(len(listing.photos))]
        labels.used_files |= {path for path in lists if path.stem.lower() in _SPLIT_LISTS}


def _add_class_lists(builder: LabelsBuilder) -> None:
    """Add the tags of the lists CLASS_PART.txt, in which 1 is yes, -1 no and 0 difficult."""
    listing, added = builder.listing, set()
    for path, label in _class_lists(_voc_lists(listing)).items():
        verdicts = [found for line in _lines(path) if (found := _VERDICT.fullmatch(line))]
        for name, verdict in (found.groups() for found in verdicts):
            photos = _photos_called(listing, path.parents[2], name)
            if len(photos) != 1 or photos[0] in builder.withheld:
                continue
            builder.used_files.add(path)
            if label not in builder.tags.get(photos[0], ()):
                tags, absent, unknown = ([label] * (verdict == v) for v in ("1", "-1", "0"))
                builder.add(photos[0], tags, absent=absent, unknown=unknown)
                added.update(tags)
    builder.remark("The lists in ImageSets/Main give tags that no XML file has", sorted(added))


def _voc_lists(listing: Listing) -> list[Path]:
    return [
        path
        for path in listing.others
        if path.parts[-3:-1] == ("ImageSets", "Main") and path.suffix.lower() == ".txt"
    ]


def _class_lists(lists: list[Path]) -> dict[Path, str]:
    """Return each class's list and name. Both a class and a part may hold an underscore."""
    stems = {path.stem for path in lists}
    names = {}
    for path in lists:
        cuts = [i for i, letter in enumerate(path.stem) if letter == "_"]
        before_a_part = [i for i in cuts if path.stem[i + 1 :] in stems]  # It has a list too.
        if cuts:
            names[path] = path.stem[: (before_a_part or cuts)[-1]]
    return names


def _photos_called(listing: Listing, home: Path, name: str) -> list[int]:
    above = home.parts[len(listing.root.parts) :]
    photos = listing.lookup_without_roles
    return listing.without_masks(photos.exactly(without_roles(*above, name)) or photos.find(name))


def _lines(path: Path) -> list[str]:
    lines = read_text(path).replace('"', "").splitlines()  # A name with a space may be quoted.
    return list(filter(None, map(str.strip, lines)))
