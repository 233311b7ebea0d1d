"""What `c2i inspect` prints."""

from typing import Any

import numpy as np

from c2i_core.datasets import Collection
from c2i_core.datasets.collection import photo_names
from c2i_core.datasets.wording import shortened, skipped_files
from c2i_core.workbook.examples import describe


def as_record(photos: Collection) -> dict[str, Any]:
    images = {
        name: sorted(photos.classes[i] for i in np.flatnonzero(labels)) if known.any() else None
        for name, labels, known in zip(
            photo_names(photos), photos.labels, photos.known, strict=True
        )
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
            *skipped_files(photos.skipped),
            *map(shortened, photos.problems),
        ]
    )
