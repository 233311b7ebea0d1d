"""Folders for notebook 6 to start from: the synthetic scenes, with the faults of real ones."""

import csv
import shutil
from pathlib import Path

import numpy as np

from c2i.datasets import load_dataset

_LABELLED, _NEW = 160, 8
MISLABELLED = {3: "cat", 17: "coffee", 42: "rocket"}  # These labels are turned round.


def example_folders(parent: Path) -> tuple[Path, Path]:
    """Write a folder of photos with its labels.csv and a folder of new photos, and return both."""
    scenes = load_dataset("scenes", n_images=_LABELLED + _NEW)
    photos, new = parent / scenes.name, parent / "new"
    for folder, paths in (photos, scenes.paths[:_LABELLED]), (new, scenes.paths[_LABELLED:]):
        folder.mkdir(parents=True, exist_ok=True)
        for path in paths:
            shutil.copyfile(path, folder / path.name)
    (photos / "half-copied.png").write_bytes(scenes.paths[0].read_bytes()[:2000])

    labels = scenes.labels.copy()
    for photo, name in MISLABELLED.items():
        labels[photo, scenes.classes.index(name)] ^= True
    with (photos / "labels.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerows([("image", "tags"), ("deleted.png", "cat")])
        for path, row in zip(scenes.paths[: _LABELLED - 2], labels, strict=False):
            writer.writerow([path.name, ";".join(np.compress(row, scenes.classes))])
    return photos, new
