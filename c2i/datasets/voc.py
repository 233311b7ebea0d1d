"""Pascal VOC 2007 and 2011, or a part of either in the same layout."""

from functools import partial
from pathlib import Path

import numpy as np

from c2i.labels.boxes import box_regions
from c2i.labels.formats.voc import Annotation, read_annotation, read_split_lists
from c2i.photos.collection import Collection, Regions
from c2i.photos.identity import photo_digest
from c2i.runtime.progress import progress

CLASSES = (
    *("aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow"),
    *("diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa"),
    *("train", "tvmonitor"),
)


def read_voc(folder: Path, name: str) -> Collection:
    """Read a VOC folder.

    A difficult object is no label. If it is the only one of its class, that label is unknown.
    """
    annotations = folder / "Annotations"
    annotated = {path.stem for path in annotations.glob("[!.]*.xml")}
    split = read_split_lists(folder)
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
    labels, difficult = np.zeros((2, len(paths), len(CLASSES)), bool)
    contents = []
    for i, path in enumerate(progress(paths, "Reading")):
        contents.append(photo_digest(path))
        annotation = _annotation(annotations, path)
        labels[i] = np.isin(CLASSES, annotation.names)
        difficult[i] = np.isin(CLASSES, annotation.difficult)
    return Collection(
        paths,
        CLASSES,
        labels,
        known=labels | ~difficult,
        groups=contents,
        split=[split[stem] for stem in stems] if split else None,
        regions=partial(_read_regions, annotations),
        name=name,
        problems=[f"Left out {n} images that {why}." for why, n in left_out.items() if n],
    )


def _read_regions(annotations: Path, image: Path) -> Regions:
    return box_regions(_annotation(annotations, image).boxes, CLASSES, image)


def _annotation(annotations: Path, image: Path) -> Annotation:
    path = annotations / f"{image.stem}.xml"
    try:
        annotation = read_annotation(path)
        if strange := {*annotation.names, *annotation.difficult}.difference(CLASSES):
            raise ValueError(f"{min(strange)!r} is not one of VOC's 20 classes")
    except ValueError as error:
        raise ValueError(f"cannot read {path}: {error}") from error
    return annotation
