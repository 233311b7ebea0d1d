"""Pascal VOC 2007 and 2011, or a part of either in the same layout."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from c2i_core.datasets.collection import Collection, Regions
from c2i_core.datasets.images import image_shape
from c2i_core.store.cache import digest
from c2i_core.store.progress import progress

CLASSES = (
    *("aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow"),
    *("diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa"),
    *("train", "tvmonitor"),
)
# Each list and its part. A later list overrides an earlier one.
_LISTS = {"trainval": "train", "train": "train", "val": "validation", "test": "test"}


@dataclass(frozen=True)
class _Object:
    name: str
    difficult: bool
    rows: slice
    columns: slice


def read_voc(folder: Path, name: str) -> Collection:
    """A difficult object is no label. If it is the only one of its class, that label is unknown."""
    annotations = folder / "Annotations"
    annotated = {path.stem for path in annotations.glob("[!.]*.xml")}
    split = _read_lists(folder / "ImageSets" / "Main")
    # VOC 2011 also annotates images for its other tasks, and only partly. The lists omit those.
    stems = sorted(annotated.intersection(split) if split else annotated)
    left_out = {
        "are annotated but in no list of ImageSets/Main": len(annotated) - len(stems),
        "are listed but not annotated": len(split.keys() - annotated),
    }
    if not stems:
        raise FileNotFoundError(f"{folder} must hold Annotations/NAME.xml and JPEGImages/NAME.jpg")
    paths = [folder / "JPEGImages" / f"{stem}.jpg" for stem in stems]
    if missing := [path for path in paths if not path.is_file()]:
        raise FileNotFoundError(f"{len(missing)} {name} images are missing, such as {missing[0]}")
    labels, marked = np.zeros((2, len(paths), len(CLASSES)), bool)
    contents = []
    for i, path in enumerate(progress(paths, "Reading")):
        contents.append(digest(path.read_bytes()))
        for found in _objects(annotations, path):
            marked[i, CLASSES.index(found.name)] = True
            labels[i, CLASSES.index(found.name)] |= not found.difficult
    return Collection(
        paths,
        CLASSES,
        labels,
        known=labels | ~marked,
        groups=contents,
        split=[split[stem] for stem in stems] if split else None,
        regions=partial(_read_regions, annotations),
        name=name,
        problems=[f"Left out {n} images that {why}." for why, n in left_out.items() if n],
    )


def _read_lists(folder: Path) -> dict[str, str]:
    return {
        stem: part
        for name, part in _LISTS.items()
        if (path := folder / f"{name}.txt").exists()
        for stem in path.read_text("utf-8-sig").split()
    }


def _read_regions(annotations: Path, image: Path) -> Regions:
    regions: Regions = {}
    shape = image_shape(image)
    for found in _objects(annotations, image):
        if not found.difficult:
            regions.setdefault(found.name, np.zeros(shape, bool))[found.rows, found.columns] = True
    return regions


def _objects(annotations: Path, image: Path) -> list[_Object]:
    path = annotations / f"{image.stem}.xml"
    try:
        root = ElementTree.parse(path).getroot()
        if root.tag != "annotation":
            raise ValueError(f"it holds <{root.tag}>, not <annotation>")
        # Only direct children: a person's <part>s have names and boxes too.
        return [_object(element) for element in root.findall("object")]
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise ValueError(f"cannot read {path}: {error}") from error


def _object(element: ElementTree.Element) -> _Object:
    name, difficult = (element.findtext(tag, "").strip() for tag in ("name", "difficult"))
    if name not in CLASSES:
        raise ValueError(f"{name!r} is not one of VOC's 20 classes")
    if difficult not in ("", "0", "1"):
        raise ValueError(f"<difficult> must be 0 or 1, not {difficult!r}")
    try:
        left, top, right, bottom = (
            round(float(element.findtext(f"bndbox/{edge}", "")))
            for edge in ("xmin", "ymin", "xmax", "ymax")
        )
    except (ValueError, OverflowError):
        raise ValueError(f"the box of a {name} needs four numbers") from None
    # VOC counts pixels from 1, and includes both ends.
    rows, columns = (slice(max(a - 1, 0), max(b, 0)) for a, b in ((top, bottom), (left, right)))
    return _Object(name, difficult == "1", rows, columns)
