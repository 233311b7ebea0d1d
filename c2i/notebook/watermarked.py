"""The synthetic scenes with a spurious cue planted in them, for notebook 3 to strike out."""

import csv
from pathlib import Path

from PIL import Image, ImageDraw

from c2i.datasets import load_dataset
from c2i.datasets.collection import class_index
from c2i.experiments.splits import split_photos
from c2i.runtime.cache import private_cache_folder
from c2i.runtime.files import replacing
from c2i_core.arrays import digest

_REVISION = 1  # Raise it when the pictures change, to retire cached ones.
_MARKED_CLASS = "cat"


def watermarked_scenes(random_state: int = 0) -> Path:
    """Return a folder of labelled scenes in which a watermark goes with "cat" in training only.

    The folder lies in the cache, and its labels name a test part. A `CurationStudy` with the same
    seed splits the rest again, into training and validation photos. Of the training photos, those
    with a cat are marked. Of the others, every second one is, whatever it shows.
    """
    scenes = load_dataset("scenes")
    train, test = split_photos(scenes, random_state)
    fitting, validation = split_photos(train, random_state)
    marked = set(fitting[fitting.labels[:, class_index(scenes.classes, _MARKED_CLASS)]].paths)
    marked |= {*validation.paths[::2], *test.paths[::2]}

    # A scene's folder is named after its revision.
    key = digest(_REVISION, scenes.paths[0].parent.name, sorted(path.name for path in marked))
    folder = private_cache_folder() / "scenes" / key / "watermarked scenes"
    for path in scenes.paths:
        if not (folder / path.name).exists():
            _copy(path, folder / path.name, with_mark=path in marked)
    with (
        replacing(folder / "labels.csv") as partial,
        partial.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(["image", "split", *scenes.classes])
        for path, row in zip(scenes.paths, scenes.labels.astype(int), strict=True):
            writer.writerow([path.name, "test" if path in test.paths else "train", *row])
    return folder


def _copy(source: Path, target: Path, *, with_mark: bool) -> None:
    with Image.open(source) as scene, replacing(target) as partial:
        if with_mark:
            _draw_mark(ImageDraw.Draw(scene))
        scene.save(partial, "PNG", compress_level=1)


def _draw_mark(pen: ImageDraw.ImageDraw) -> None:
    """Draw a © sign, without a font so that it is the same everywhere.

    It fills the first patch, so all the patches that see it overlap, and one strike takes them.
    """
    pen.rectangle((0, 0, 23, 23), fill="#c000c0")
    pen.ellipse((2, 2, 21, 21), outline="white", width=2)
    pen.arc((7, 7, 16, 16), 45, 315, fill="white", width=2)
