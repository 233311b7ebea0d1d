"""The data sets that only the benchmarks use. docs/development.md says how to get each."""

import numpy as np
import pandas as pd

from benchmarks.records import SEED
from c2i import Collection
from c2i.datasets.download import data_root
from c2i.datasets.mirflickr import TAGGED_NAME, content_tag_members
from c2i.datasets.voc import CLASSES

_STRESSES = ["miner", "rust", "phoma", "cercospora"]


def uc_merced() -> Collection:
    folder = data_root() / "ucm"
    table = pd.read_csv(folder / "LandUse_Multilabeled.txt", sep="\t", index_col=0)
    paths = sorted((folder / "data").rglob("*.jpg"))
    labels = table.loc[[path.stem for path in paths]] > 0
    return _halved(Collection(paths, table.columns, labels, name="UC Merced"))


def coffee_leaves() -> Collection:
    folder = data_root() / "leaves"
    table = pd.read_csv(folder / "dataset-full.csv", index_col="id").sort_index()
    paths = [folder / "leaf" / f"{number}.jpg" for number in table.index]
    return _halved(Collection(paths, _STRESSES, table[_STRESSES] > 0, name="Coffee leaves"))


def _halved(photos: Collection) -> Collection:
    """Return the photos in a random order, with the first half to train."""
    photos = photos[np.random.default_rng(SEED).permutation(len(photos))]
    photos.split = np.where(np.arange(len(photos)) < len(photos) // 2, "train", "test")
    return photos


def voc_2008() -> Collection:
    """Return the trainval of VOC 2008, a part of VOC 2011. Its lists mark difficult as 0."""
    folder = data_root() / "voc2008"
    lists = [folder / "data split" / "files" / f"{name}_trainval.txt" for name in CLASSES]
    marks = pd.concat([pd.read_csv(p, sep=r"\s+", header=None, index_col=0) for p in lists], axis=1)
    found = {path.stem: path for path in sorted((folder / "train data").glob("*/*.jpg"))}
    paths, values = [found[stem] for stem in marks.index], marks.to_numpy()
    photos = Collection(paths, CLASSES, values > 0, known=values != 0, name="VOC 2008")
    photos.dataset = "voc2011"
    return photos


def mirflickr_tags() -> Collection:
    """Return those of MIRFlickr's first 20,000 images whose user tags are known."""
    folder, tags = data_root() / "mirflickr-tags", {}
    names, lines = (
        (folder / f"all_{n}.txt").read_text("utf-8").splitlines() for n in ("imgs", "tags")
    )
    for name, line in zip(names, lines, strict=True):
        number = int(name.removeprefix("mirflickr/im").removesuffix(".jpg"))
        if (folder / "images" / f"im{number}.jpg").is_file():
            tags[number] = set(line.lower().split(","))
    members = content_tag_members(tags)
    labels = np.transpose([np.isin(list(tags), listed) for listed in members.values()])
    paths = [folder / "images" / f"im{number}.jpg" for number in tags]
    photos = Collection(paths, members, labels, name=TAGGED_NAME)
    photos.dataset = "mirflickr"
    return photos
