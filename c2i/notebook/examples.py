"""What a notebook shows when its reader has not chosen: a class, a photo, or example folders."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from c2i.datasets import Collection, StoredBags, load_dataset, read_collection
from c2i.experiments.splits import quarter_split, split_photos
from c2i.experiments.table_text import Basis
from c2i.photos.collection import class_index, with_classes
from c2i.runtime.cache import private_cache_folder
from c2i.runtime.files import replacing
from c2i.runtime.wording import counted, listed
from c2i.tagger.choices import build_features
from c2i.tagger.configuring import features_name
from c2i_core.arrays import digest

_FAVOURITES = ("car", "cat")  # The paper's example, and its stand-in in the scenes.
_LABELLED, _NEW = 160, 8  # Photos in the two example folders.
MISLABELLED = {3: "cat", 17: "coffee", 42: "rocket"}  # These labels are turned round.
_REVISION = 1  # Raise it when the watermarked pictures change, to retire cached ones.
_MARKED_CLASS = "cat"


def describe(photos: Collection) -> str:
    """Say in one sentence how many photos, classes and labels a collection has."""
    labelled = photos.known.any(axis=1)
    return (
        f"{photos.name}: {len(photos)} images, {labelled.sum()} of them labelled, with "
        f"{counted(len(photos.classes), 'class', 'classes')} and "
        f"{photos.labels.sum() / max(1, labelled.sum()):.2f} labels per image."
    )


def basis(photos: Collection, features: str, step: int | None = None) -> Basis:
    """Name the data and the features, for a table. `step` is named if the features have one."""
    if isinstance(photos, StoredBags):
        return Basis(photos.name, "the file's own")
    name = features_name(features, {}, photos)
    if step and hasattr(build_features(name), "step"):
        name += f", a patch every {step} pixels"
    return Basis(photos.name, name)


def saved_in(folder: Path | None) -> str:
    """Say where an export was written, or how to get one."""
    if folder is None:
        return "Nothing was saved. Set out to a folder, and run this cell again."
    names = sorted(path.name + "/" * path.is_dir() for path in folder.iterdir())
    return f"Saved in {folder.absolute()}, which holds: {listed(names, 20)}."


def source_note(photos: Collection) -> list[str]:
    """Say where a folder's labels are from, in one sentence or in none."""
    return [f"The labels are from {photos.label_source}."] if photos.label_source else []


def example_class(train: Collection, test: Collection, chosen: object = None) -> str:
    """Return `chosen`, or else a class of middling size, with and without images on both sides."""
    usable = np.ones(len(train.classes), bool)
    for part in train, test:
        usable &= part.labels.any(axis=0) & (part.known & ~part.labels).any(axis=0)
    if chosen is not None:
        if not usable[class_index(train.classes, str(chosen))]:
            raise ValueError(f"{chosen!r} has too few images with it or without it; choose another")
        return str(chosen)
    names = [
        train.classes[i] for i in np.argsort(train.labels.sum(axis=0), stable=True) if usable[i]
    ]
    if not names:
        raise ValueError("no class has enough images with it and without it")
    # A patch says nothing about its own group, so a class within one group cannot be learned.
    names = [name for name in names if _count_groups(train, name) > 1] or names
    return next((name for name in _FAVOURITES if name in names), names[len(names) // 2])


def example_photo(photos: Collection, label: str) -> int:
    """Pick the photo that the class fills closest to a quarter; without masks, its first one."""
    members = np.flatnonzero(photos.labels[:, class_index(photos.classes, label)])
    covered = [np.mean(photos.regions(i).get(label, 0)) for i in members.tolist()]
    return int(members[np.abs(np.array(covered) - 0.25).argmin()])


def _count_groups(photos: Collection, label: str) -> int:
    return len(set(photos.groups[photos.labels[:, class_index(photos.classes, label)]]))


def kept_example_folders() -> tuple[Path, Path]:
    """Return `example_folders` that lie in the cache, and so keep a review's answers."""
    revision = load_dataset("scenes", n_images=_LABELLED + _NEW).paths[0].parent.name
    return example_folders(private_cache_folder() / "scenes" / f"example {revision}")


def example_folders(parent: Path) -> tuple[Path, Path]:
    """Write a folder of photos with its labels.csv and a folder of new photos, and return both."""
    scenes = load_dataset("scenes", n_images=_LABELLED + _NEW)
    photos, new = parent / scenes.name, parent / "new"
    files = {photos / "half-copied.png": scenes.paths[0].read_bytes()[:2000]}
    for folder, paths in (photos, scenes.paths[:_LABELLED]), (new, scenes.paths[_LABELLED:]):
        files |= {folder / path.name: path.read_bytes() for path in paths}
    for path in (path for path in files if not path.exists()):
        with replacing(path) as partial:
            partial.write_bytes(files[path])

    labels = scenes.labels.copy()
    for photo, name in MISLABELLED.items():
        labels[photo, scenes.classes.index(name)] ^= True
    with (
        replacing(photos / "labels.csv") as partial,
        partial.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerows([("image", "tags"), ("deleted.png", "cat")])
        for path, row in zip(scenes.paths[: _LABELLED - 2], labels, strict=False):
            writer.writerow([path.name, ";".join(np.compress(row, scenes.classes))])
    return photos, new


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


def watermarked_cats(random_state: int = 0) -> tuple[Collection, Collection]:
    """Return the training and validation photos of `watermarked_scenes`, with the class "cat"."""
    photos, _ = split_photos(read_collection(watermarked_scenes(random_state)), random_state)
    cats = with_classes(photos, np.array([class_index(photos.classes, _MARKED_CLASS)]))
    train, validation = quarter_split(photos, random_state)
    return cats[train], cats[validation]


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
