"""Corel5k, with the 260 words and the split of Guillaumin et al. (2009)."""

from pathlib import Path

import numpy as np

from c2i_core.arrays import check_count
from c2i_core.datasets.collection import Collection
from c2i_core.datasets.inria import read_inria
from c2i_core.store.cache import digest


def read_corel(folder: Path, words: int | None) -> Collection:
    """With `words`, keep that many of the commonest, and the images that have one of them."""
    vocabulary = _lines(folder / "corel5k_words.txt")
    names, split, annotations = [], [], []
    for part in "train", "test":
        listed = _lines(folder / f"corel5k_{part}_list.txt")
        names += listed
        split += [part] * len(listed)
        annotations.append(read_inria(folder / f"corel5k_{part}_annot.hvecs") > 0)
    labels = np.vstack(annotations)

    columns = list(range(len(vocabulary)))
    if words is not None:
        check_count(words, "words")
        if words > len(vocabulary):
            raise ValueError(f"Corel5k has {len(vocabulary)} words, not {words}")
        # Three words tie for places 69 and 70; the first two by name give the paper's graph.
        counts = annotations[0].sum(axis=0)
        columns = sorted(sorted(columns, key=lambda i: (-counts[i], vocabulary[i]))[:words])

    paths = [folder / f"{name}.jpeg" for name in names]
    if missing := [path for path in paths if not path.is_file()]:
        raise FileNotFoundError(f"{len(missing)} Corel5k images are missing, such as {missing[0]}")
    photos = Collection(
        paths,
        [vocabulary[i] for i in columns],
        labels[:, columns],
        groups=[digest(path.read_bytes()) for path in paths],
        split=split,
        name="Corel5k",
    )
    return photos if len(columns) == len(vocabulary) else photos[photos.labels.any(axis=1)]


def _lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8-sig").split()
