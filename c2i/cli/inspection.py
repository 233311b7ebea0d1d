"""What `c2i inspect` prints."""

from typing import Any

import numpy as np

from c2i.notebook.examples import describe, source_note
from c2i.photos.collection import (
    PARTS,
    Collection,
    held_out_part,
    labelled_parts,
    part_of_each,
    photo_names,
)
from c2i.runtime.wording import shortened, skipped_files


def as_record(photos: Collection) -> dict[str, Any]:
    """Return every photo's labels and part of the split, and the remarks, as plain data."""
    images = {
        name: sorted(photos.classes[i] for i in np.flatnonzero(labels)) if known.any() else None
        for name, labels, known in zip(
            photo_names(photos), photos.labels, photos.known, strict=True
        )
    }
    split = None
    if photos.split is not None:
        split = dict(zip(images, part_of_each(photos.split).tolist(), strict=True))
    return {
        "labels": photos.label_source,
        "classes": dict(zip(photos.classes, photos.labels.sum(axis=0).tolist(), strict=True)),
        "images": images,
        "split": split,
        "skipped": photos.skipped,
        "problems": photos.problems,
    }


def as_text(photos: Collection, *, counts: bool = True) -> str:
    """Say what was read, in a few lines. `counts` adds one for each class."""
    classes = zip(photos.classes, photos.labels.sum(axis=0), strict=True) if counts else ()
    sizes = np.bincount(photos.groups)
    groups = f"Groups: {np.count_nonzero(sizes)}; the largest has {sizes.max()} photos."
    return "\n".join(
        [
            *source_note(photos),
            describe(photos),
            *(f"{count:>7}  {name}" for name, count in classes),
            *_on_split(photos),
            *([groups] if sizes.max() > 1 else []),
            *skipped_files(photos.skipped),
            *map(shortened, photos.problems),
        ]
    )


def _on_split(photos: Collection) -> list[str]:
    if len(placed := labelled_parts(photos)) == 0:
        return []
    counts = ", ".join(f"{(placed == part).sum()} {part}" for part in PARTS if part in placed)
    part = held_out_part(placed)
    held_out = f"the {part} photos" if part else "a seeded quarter"
    return [f"Split of the labelled photos: {counts}. A report holds out {held_out}."]
