"""MIRFlickr-25000 (Huiskes and Lew 2008) or some of its images, with concepts or user tags."""

import re
from pathlib import Path

import numpy as np

from c2i.photos.collection import Collection
from c2i.photos.identity import photo_digest
from c2i.runtime.text import read_text

# The 30 commonest user tags that describe content. Either spelling in a pair gives the class.
CONTENT_TAGS = (
    *("sky", "water", "portrait", "night", "nature", "sunset", "clouds", "flower/flowers"),
    *("beach", "landscape", "street", "dog", "architecture", "graffiti/streetart", "tree/trees"),
    *("people", "city/urban", "sea", "sun", "girl", "snow", "food", "bird", "sign", "car", "lake"),
    *("building", "river", "baby", "animal"),
)

TAGGED_NAME = "MIRFlickr with user tags"

Members = dict[str, list[int]]  # The numbers of each class's images.


def read_mirflickr(folder: Path, *, user_tags: bool) -> Collection:
    """Read MIRFlickr, labelled by its concepts or by its user tags.

    `folder` holds annotations/, and the archive's mirflickr/ or what lies in that.
    """
    inner = folder / "mirflickr" if (folder / "mirflickr").is_dir() else folder
    images = {
        int(match[1]): path
        for path in inner.glob("im*.jpg")
        if (match := re.fullmatch(r"im(\d+)", path.stem))
    }
    if not images:
        raise FileNotFoundError(f"there is no image such as {inner / 'im1.jpg'}")
    numbers = sorted(images)
    paths = [images[number] for number in numbers]
    members = _tagged(inner, numbers) if user_tags else _concepts(folder)
    return Collection(
        paths,
        members,
        np.transpose([np.isin(numbers, listed) for listed in members.values()]),
        groups=[photo_digest(path) for path in paths],
        name=TAGGED_NAME if user_tags else "MIRFlickr",
    )


def _concepts(folder: Path) -> Members:
    # The lists that end in _r1 are a stricter second labelling of some concepts.
    members = {
        path.stem: _numbers(path)
        for path in sorted((folder / "annotations").glob("[!.]*.txt"))
        if path.stem != "README" and not path.stem.endswith("_r1")
    }
    if not members:
        raise FileNotFoundError(f"{folder} must hold the concepts as annotations/CONCEPT.txt")
    return members


def _tagged(folder: Path, numbers: list[int]) -> Members:
    tags = {}
    for number in numbers:
        path = folder / "meta" / "tags" / f"tags{number}.txt"
        if not path.is_file():
            raise FileNotFoundError(f"the user tags of im{number}.jpg are missing: {path}")
        # The archive's tags come in any encoding, but those that are looked for are ASCII.
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        tags[number] = {line.strip().lower() for line in text.splitlines()}
    return content_tag_members(tags)


def content_tag_members(tags: dict[int, set[str]]) -> Members:
    """Return the images of each of the 30 classes, given each image's user tags."""
    return {
        name.partition("/")[0]: [n for n in tags if tags[n].intersection(name.split("/"))]
        for name in CONTENT_TAGS
    }


def _numbers(path: Path) -> list[int]:
    words = read_text(path).split()
    if odd := [word for word in words if not word.isdecimal()]:
        raise ValueError(f"{path.name} must list image numbers, but holds {odd[0]!r}")
    return [int(word) for word in words]
