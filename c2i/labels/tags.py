"""From the tags that people write to class names and a label matrix."""

import unicodedata
from collections.abc import Sequence

import numpy as np

from c2i.runtime.limits import check_classes
from c2i.runtime.memory import require_memory
from c2i.runtime.wording import printable


def tidy_tag(text: str) -> str:
    """Normalise a tag's white space and Unicode form."""
    return unicodedata.normalize("NFC", " ".join(printable(text).split()))


def labels_from_tags(
    tagged: Sequence[tuple[int, list[str]]], n_images: int, first: Sequence[str] = ()
) -> tuple[dict[str, list[str]], np.ndarray, np.ndarray]:
    """Return the classes' spellings, `labels` and `known`, from pairs of an image and its tags.

    Letter case is ignored, and a class takes its first spelling. An image in no pair is unknown.
    The classes `first` keep their order, and the others are sorted.
    """
    spellings: dict[str, dict[str, None]] = {name.casefold(): {name: None} for name in first}
    leading = list(spellings)
    for _, tags in tagged:
        for tag in tags:
            spellings.setdefault(tag.casefold(), {})[tag] = None
    check_classes(len(spellings))
    require_memory(6 * n_images * len(spellings), "The table of labels", "Use fewer classes.")
    keys = [*leading, *sorted(spellings.keys() - leading)]
    columns = {key: column for column, key in enumerate(keys)}
    labels, known = np.zeros((2, n_images, len(columns)), bool)
    for image, tags in tagged:
        labels[image, [columns[tag.casefold()] for tag in tags]] = True
        known[image] = True
    return {next(iter(spellings[key])): list(spellings[key]) for key in columns}, labels, known
