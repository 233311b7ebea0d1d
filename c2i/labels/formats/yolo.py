"""YOLO's text files: one per photo, with a class's number and a shape on each line."""

import re
from functools import partial
from pathlib import Path

import yaml

from c2i.datasets.limits import SIDECAR_BYTES
from c2i.datasets.listing import Listing
from c2i.labels.boxes import Box
from c2i.labels.builder import Labels, LabelsBuilder
from c2i.labels.per_photo_files import read_per_photo_files
from c2i.labels.text import read_text, read_text_file

_NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_LINE = re.compile(rf"(\d+)(?:\.0*)?((?:\s+{_NUMBER}){{4,}})")
_CLASS_LISTS = ("classes.txt", "labels.txt", "predefined_classes.txt", "_darknet.labels")
_OTHER_TEXTS = re.compile(r"readme.*|licen[cs]e|train|val|valid|test", re.IGNORECASE)


def read_yolo(listing: Listing, files: list[Path]) -> Labels | None:
    """Read the YOLO files among `files`, or return None if there is none."""
    photos = listing.lookup
    texts = [
        path
        for path in files
        if path.suffix.lower() == ".txt"
        and (
            photos.find(path.stem) or not (is_class_list(path) or _OTHER_TEXTS.fullmatch(path.stem))
        )
    ]
    texts = [path for path in texts if not listing.name(path).startswith("runs/")]  # Predictions.
    if not any(_starts_with_a_shape(path) for path in texts if photos.find(path.stem)):
        return None
    builder = LabelsBuilder(listing)
    classes = _classes(builder, [path for path in files if is_class_list(path)])
    for photo, boxes in read_per_photo_files(builder, texts, partial(_read_boxes, classes)):
        builder.add(photo, [box.name for box in boxes], boxes=boxes)
    builder.remark_unused_classes(filter(None, classes.values()))
    return builder.build(
        source="YOLO text files",
        why_unlabelled="No usable text file (an empty one would mean no tags)",
        no_tags_remark="An empty text file was read as no tags",
    )


def is_class_list(path: Path) -> bool:
    """Whether the file's name is one under which YOLO keeps its classes."""
    return path.suffix.lower() in (".yaml", ".yml", ".names") or path.name.lower() in _CLASS_LISTS


def _classes(builder: LabelsBuilder, files: list[Path]) -> dict[int, str]:
    lists = {path: names for path in files if (names := _read_class_list(builder, path))}
    if not lists:
        builder.problems.append("There is no data.yaml or classes.txt, so the classes are numbers.")
        return {}
    (first, names), *others = lists.items()
    if differing := [path for path, other in others if other != names]:
        both = " and ".join(map(builder.listing.name, (first, differing[0])))
        raise ValueError(f"{both} list different classes: give the right one as the labels")
    builder.used_files |= lists.keys()
    return names


def _read_class_list(builder: LabelsBuilder, path: Path) -> dict[int, str]:
    file = read_text_file(path, SIDECAR_BYTES)
    builder.problems += file.problems
    text = file.text
    if path.suffix.lower() not in (".yaml", ".yml"):
        return {number: line.strip() for number, line in enumerate(text.rstrip().splitlines())}
    if not re.search(r"""(?m)(^|[{,] *)["']?names["']? *:""", text):
        return {}
    try:
        # The plain loader keeps "no" and "001" as they are written.
        content = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"{path.name} is not valid YAML: {' '.join(str(error).split())}") from None
    names = content.get("names", {}) if isinstance(content, dict) else {}
    names = {str(i): name for i, name in enumerate(names)} if isinstance(names, list) else names
    if not isinstance(names, dict) or not all(
        number.isdecimal() and isinstance(name, str) for number, name in names.items()
    ):
        raise ValueError(f"{path.name}: names must be a list, or a name for each number")
    return {int(number): name for number, name in names.items()}


def _starts_with_a_shape(path: Path) -> bool:
    try:
        lines = read_text(path, SIDECAR_BYTES).strip().splitlines()
    except ValueError:  # It is huge, or is not text.
        return False
    return bool(lines and _LINE.fullmatch(lines[0].strip()))


def _read_boxes(classes: dict[int, str], path: Path) -> list[Box]:
    boxes = []
    for number, line in enumerate(read_text(path, SIDECAR_BYTES).splitlines(), 1):
        if not line.strip():
            continue
        if not (match := _LINE.fullmatch(line.strip())):
            raise ValueError(f"line {number} is not a class's number and a box")
        if not (name := classes.get(int(match[1])) if classes else str(int(match[1]))):
            raise ValueError(f"line {number} has the class {match[1]}, which has no name")
        values = [float(word) for word in match[2].replace(",", ".").split()]
        boxes.append(Box(name, _corners(values), (1, 1)))
    return boxes


def _corners(values: list[float]) -> tuple[float, ...]:
    xs, ys = values[::2], values[1::2]
    if len(values) >= 6 and len(xs) == len(ys) and max(values) < 2:  # A polygon.
        return min(xs), min(ys), max(xs), max(ys)
    x, y, width, height = values[:4]  # A confidence or key points may follow.
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2
