"""YOLO: a text file of shapes per photo, and the files that name the classes and the split."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import yaml

from c2i.labels.boxes import Box
from c2i.labels.builder import Labels, LabelsBuilder
from c2i.labels.choices import option
from c2i.labels.matching import read_per_photo_files
from c2i.photos.collection import part_called, part_of
from c2i.photos.listing import Listing, list_files
from c2i.photos.names import tidy_path
from c2i.runtime.limits import SIDECAR_BYTES
from c2i.runtime.text import read_text, read_text_file
from c2i.runtime.wording import listed

_NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_LINE = re.compile(rf"(\d+)(?:\.0*)?((?:\s+{_NUMBER}){{4,}})")
_OTHER_TEXTS = re.compile(r"readme.*|licen[cs]e|(autosplit_)?(train|val|valid|test)", re.IGNORECASE)

_CLASS_LISTS = ("classes.txt", "labels.txt", "predefined_classes.txt", "_darknet.labels")
_PARTS = ("test", "val", "train")  # A photo in several is in the last.


@dataclass(frozen=True)
class ClassList:
    """A data.yaml, or a plain list of names."""

    path: Path
    names: dict[int, str]
    problems: list[str]
    settings: dict = field(default_factory=dict)  # All of a data.yaml.


def read_yolo(listing: Listing, files: list[Path]) -> Labels | None:
    """Read the YOLO files among `files`, or return None if there is none."""
    texts = _label_files(listing, files)
    if not any(_starts_with_a_shape(path) for path in texts if listing.lookup.find(path.stem)):
        return None
    builder = LabelsBuilder(listing)
    lists = [own for own in map(_read_class_list, filter(is_class_list, files)) if own.names]
    if not lists:
        builder.problems.append("There is no data.yaml or classes.txt, so the classes are numbers.")
    folders = dict.fromkeys(path.parent for path in texts if listing.lookup.find(path.stem))
    nearest = {folder: _nearest_list(lists, folder, listing) for folder in folders if lists}
    used = [own for own in lists if any(own.names == near.names for near in nearest.values())]
    builder.problems += [problem for own in used for problem in own.problems]
    builder.used_files |= {own.path for own in used}
    builder.remark(
        "These list other classes than a nearer list, and are only used if given as the labels",
        (listing.name(own.path) for own in lists if own not in used),
    )

    for photo, boxes in read_per_photo_files(builder, texts, partial(_read_boxes, nearest)):
        builder.add(photo, [box.name for box in boxes], boxes=boxes)
    builder.remark_unused_classes(name for own in used for name in own.names.values() if name)
    labels = builder.build(
        source=" with ".join(
            filter(None, ["YOLO text files", _file_names(listing, nearest.values())])
        ),
        why_unlabelled=f"No usable text file (for background, give {option('missing', 'absent')})",
        no_tags_remark="An empty text file was read as no tags",
    )
    _add_split(labels, listing, lists)
    return labels


def _label_files(listing: Listing, files: list[Path]) -> list[Path]:
    return [
        path
        for path in files
        if path.suffix.lower() == ".txt"
        and not listing.name(path).startswith("runs/")  # Predictions.
        and (
            listing.lookup.find(path.stem)
            or not (is_class_list(path) or _OTHER_TEXTS.fullmatch(path.stem))
        )
    ]


def _starts_with_a_shape(path: Path) -> bool:
    try:
        lines = read_text(path, SIDECAR_BYTES).strip().splitlines()
    except ValueError:  # It is huge, or is not text.
        return False
    return bool(lines and _LINE.fullmatch(lines[0].strip()))


def _read_boxes(nearest: dict[Path, ClassList], path: Path) -> list[Box]:
    own, boxes = nearest.get(path.parent), []
    for number, line in enumerate(read_text(path, SIDECAR_BYTES).splitlines(), 1):
        if not line.strip():
            continue
        if not (match := _LINE.fullmatch(line.strip())):
            raise ValueError(f"line {number} is not a class's number and a box")
        if not (name := own.names.get(int(match[1])) if own else str(int(match[1]))):
            raise ValueError(f"line {number} has the class {match[1]}, which has no name")
        values = [float(word) for word in match[2].replace(",", ".").split()]
        # Nothing in a row tells key points from a polygon.
        is_pose = own is not None and "kpt_shape" in own.settings
        boxes.append(Box(name, _corners(values[:4] if is_pose else values), (1, 1)))
    return boxes


def _corners(values: list[float]) -> tuple[float, ...]:
    xs, ys = values[::2], values[1::2]
    if len(values) >= 6 and len(xs) == len(ys) and max(values) < 2:  # A polygon.
        return min(xs), min(ys), max(xs), max(ys)
    x, y, width, height = values[:4]  # A confidence or key points may follow.
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


# The lists of classes.


def is_class_list(path: Path) -> bool:
    """Whether the file's name is one under which YOLO keeps its classes."""
    return path.suffix.lower() in (".yaml", ".yml", ".names") or path.name.lower() in _CLASS_LISTS


def with_class_list(listing: Listing, named: Path) -> list[Path]:
    """Return the files to read when the user names a list. Only other sets keep their own."""
    files = list(dict.fromkeys([*listing.others, *list_files(named.parent).others]))
    has_a_set = any(path.is_relative_to(named.parent) for path in _label_files(listing, files))

    def is_overruled(path: Path) -> bool:
        return is_class_list(path) and (not has_a_set or path.is_relative_to(named.parent))

    return [named, *(path for path in files if not is_overruled(path))]


def _read_class_list(path: Path) -> ClassList:
    """Read a list. It has no names if it is some other YAML file."""
    file = read_text_file(path, SIDECAR_BYTES)
    if path.suffix.lower() not in (".yaml", ".yml"):
        lines = map(str.strip, file.text.rstrip().splitlines())
        return ClassList(path, dict(enumerate(lines)), file.problems)
    if not re.search(r"""(?m)(^|[{,] *)["']?names["']? *:""", file.text):
        return ClassList(path, {}, file.problems)
    try:
        # The plain loader keeps "no" and "001" as they are written.
        content = yaml.load(file.text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"{path.name} is not valid YAML: {' '.join(str(error).split())}") from None
    settings = content if isinstance(content, dict) else {}
    names = settings.get("names", {})
    names = {str(i): name for i, name in enumerate(names)} if isinstance(names, list) else names
    if not isinstance(names, dict) or not all(
        number.isdecimal() and isinstance(name, str) for number, name in names.items()
    ):
        raise ValueError(f"{path.name}: names must be a list, or a name for each number")
    return ClassList(path, {int(n): name for n, name in names.items()}, file.problems, settings)


def _nearest_list(lists: list[ClassList], folder: Path, listing: Listing) -> ClassList:
    """Return the list that shares most of its path with a folder of label files."""

    def nearness(own: ClassList) -> tuple[int, bool]:
        shared_folders = sum(map(folder.is_relative_to, own.path.parents))
        return shared_folders, folder.is_relative_to(own.path.parent)

    best = max(map(nearness, lists))
    first, *others = (own for own in lists if nearness(own) == best)
    if differing := [own for own in others if own.names != first.names]:
        both = first.path, differing[0].path
        raise ValueError(
            f"{' and '.join(map(listing.name, both))} list different classes: "
            f"give {' or '.join(option('labels', str(path)) for path in both)}"
        )
    return max([first, *others], key=lambda own: len(own.settings))


def _file_names(listing: Listing, lists: Iterable[ClassList]) -> str:
    return listed(dict.fromkeys(listing.name(own.path) for own in lists))


# The split.


def _add_split(labels: Labels, listing: Listing, lists: list[ClassList]) -> None:
    """Place the photos as data.yaml says or, if that makes no split, as autosplit_PART.txt do."""
    stated = [(place, part) for part in _PARTS for own in lists for place in _places(own, part)]
    drawn = [
        (p, part) for part in _PARTS for p in listing.others if p.name == f"autosplit_{part}.txt"
    ]
    for sources in stated, drawn:
        parts = {i: part_called(part) for at, part in sources for i in _photos_at(at, listing)}
        split = [parts.get(i) or part_of(name) for i, name in enumerate(listing.photo_names)]
        if parts and len(set(split) - {""}) > 1:
            labels.split = split
            labels.used_files |= {place for place, _ in sources if place.is_file()}
            return


def _places(own: ClassList, part: str) -> Iterator[Path]:
    """Yield the folders and lists of a part. Their leading folders are often another machine's."""
    value, base = own.settings.get(part, []), own.settings.get("path", "")
    for entry in value if isinstance(value, list) else [value]:
        if entry and isinstance(entry, str) and isinstance(base, str):
            steps = [
                step for step in (tidy_path(base) / tidy_path(entry)).parts if step.strip("./")
            ]
            endings = (own.path.parent.joinpath(*steps[i:]) for i in range(len(steps)))
            yield from [place for place in endings if Path(place).exists()][:1]


def _photos_at(place: Path, listing: Listing) -> list[int]:
    if place.is_dir():
        is_inside = place.is_relative_to(listing.root)
        folder = place.parts[len(listing.root.parts) :]
        return listing.photos_below.get(folder, []) if is_inside else []
    photos, names = listing.lookup, filter(None, map(str.strip, read_text(place).splitlines()))
    found = (photos.exactly(listing.name(place.parent / n)) or photos.find(n) for n in names)
    return [own[0] for own in found if len(own) == 1]
