"""The checks of what a `Review` is given."""

import unicodedata
from pathlib import Path

import numpy as np

from c2i.labels.tags import tidy_tag
from c2i.photos.decoding import image_shape


def as_tag(tag: object) -> str:
    if not isinstance(tag, str) or not (name := tidy_tag(tag.replace("\u200b", ""))):
        raise ValueError(f"a tag needs a name, such as 'dog', not {tag!r}")
    if any(unicodedata.category(letter) == "Cc" for letter in name):
        raise ValueError(f"a tag cannot hold control characters, as {tag!r} does")
    return name


def as_description(description: object) -> str:
    if not isinstance(description, str) or not (words := tidy_tag(description)):
        raise ValueError(f"a description needs words, such as 'a dog', not {description!r}")
    return words


def as_answer(answer: object) -> bool | None:
    if answer is None:
        return None
    if not isinstance(answer, int | np.integer | np.bool_) or answer not in (0, 1):
        raise ValueError(f"an answer must be True, False or None, not {answer!r}")
    return bool(answer)


def as_point(point: tuple[float, float], photo: Path) -> tuple[int, int]:
    height, width = image_shape(photo)
    if np.shape(point) != (2,) or not (0 <= point[0] <= width and 0 <= point[1] <= height):
        raise ValueError(f"{point!r} is not an x and a y within {photo.name}, {width} × {height}")
    return round(point[0]), round(point[1])
