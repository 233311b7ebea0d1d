"""LabelMe's JSON, a file per photo, with shapes and with flags for the whole photo."""

import math
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from c2i.labels.boxes import Box, box_round
from c2i.labels.builder import Labels, LabelsBuilder
from c2i.labels.matching import read_per_photo_files
from c2i.photos.listing import Listing
from c2i.runtime.text import file_start, read_text

_MOST_BYTES = 200_000_000  # A file may hold a copy of its photo.
_IGNORE, _BACKGROUND = "__ignore__", "_background_"


class _Shape(BaseModel):
    label: str
    points: list[tuple[float, float]] = []
    shape_type: str | None = None


class _File(BaseModel):
    shapes: list[_Shape]
    flags: dict[str, bool] | None = None
    imagePath: str = ""
    imageWidth: float | None = None
    imageHeight: float | None = None


def read_labelme(listing: Listing, files: list[Path]) -> Labels | None:
    """Read the LabelMe files among `files`, or return None if there is none."""
    files = [path for path in files if path.suffix.lower() == ".json"]
    if not any(map(_is_labelme, files)):
        return None
    builder, ignored = LabelsBuilder(listing), []
    for photo, content in read_per_photo_files(builder, files, _read, lambda own: own.imagePath):
        flags = dict(content.flags or {})
        has_only_ignored = {shape.label for shape in content.shapes} == {_IGNORE}
        if flags.pop(_IGNORE, False) or (has_only_ignored and not any(flags.values())):
            ignored.append(photo)
            continue
        shapes = [shape for shape in content.shapes if shape.label not in (_IGNORE, _BACKGROUND)]
        builder.add(
            photo,
            [*filter(flags.get, flags), *(shape.label for shape in shapes)],
            absent=flags,
            boxes=[_box(shape, content) for shape in shapes if shape.points],
        )
    builder.withheld.update(ignored)
    return builder.build(
        source="LabelMe's JSON files",
        why_unlabelled=f"No usable JSON file, or flagged {_IGNORE}",
        no_tags_remark="A JSON file without shapes or flags was read as no tags",
    )


def _is_labelme(path: Path) -> bool:
    start = file_start(path, 100_000)
    return bool(re.search(r'"shapes"\s*:\s*\[', start) and re.search('"(flags|imagePath)"', start))


def _read(path: Path) -> _File:
    try:
        return _File.model_validate_json(read_text(path, _MOST_BYTES))
    except ValidationError as error:
        first: Any = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise ValueError(f"not LabelMe's JSON: {place} {first['msg']}") from None


def _box(shape: _Shape, file: _File) -> Box:
    points = shape.points
    if shape.shape_type == "circle" and len(points) == 2:
        (x, y), radius = points[0], math.dist(*points)
        points = [(x - radius, y - radius), (x + radius, y + radius)]
    frame = (file.imageWidth, file.imageHeight) if file.imageWidth and file.imageHeight else None
    return box_round(shape.label, points, frame)
