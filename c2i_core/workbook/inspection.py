"""What `c2i inspect` prints."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from c2i_core.datasets import Collection
from c2i_core.datasets.named import LOADERS
from c2i_core.workbook.examples import describe


def as_record(photos: Collection, source: str) -> dict[str, Any]:
    if source in LOADERS:
        root = Path(os.path.commonpath([path.parent for path in photos.paths]))
    else:
        root = Path(source).expanduser().absolute()
    images = {
        path.relative_to(root).as_posix(): (
            [name for name, present in zip(photos.classes, labels, strict=True) if present]
            if known.any()
            else None
        )
        for path, labels, known in zip(photos.paths, photos.labels, photos.known, strict=True)
    }
    return {"images": images, "skipped": photos.skipped, "problems": photos.problems}


def as_text(photos: Collection, *, counts: bool = True) -> str:
    classes = zip(photos.classes, photos.labels.sum(axis=0), strict=True) if counts else ()
    sizes = np.bincount(photos.groups)
    groups = f"Groups: {np.count_nonzero(sizes)}; the largest has {sizes.max()} photos."
    return "\n".join(
        [
            describe(photos),
            *[groups] * bool(sizes.max() > 1),
            *(f"{count:>7}  {name}" for name, count in classes),
            *(f"Skipped {name}: {reason}." for name, reason in photos.skipped.items()),
            *photos.problems,
        ]
    )
