"""Corel5k, with the 260 words and the split of Guillaumin et al. (2009)."""

from pathlib import Path

import numpy as np

from c2i.datasets.vector_files import read_inria
from c2i.photos.collection import Collection, commonest_classes
from c2i.photos.identity import photo_digest
from c2i.runtime.text import read_text
from c2i_core.arrays import check_count


def read_corel(folder: Path, words: int | None) -> Collection:
    """Read Corel5k. `words` keeps that many of the commonest, and the images that have one."""
    vocabulary = read_text(folder / "corel5k_words.txt").split()
    names, split, annotations = [], [], []
    for part in "train", "test":
        listed = read_text(folder / f"corel5k_{part}_list.txt").split()
        names += listed
        split += [part] * len(listed)
        annotations.append(read_inria(folder / f"corel5k_{part}_annot.hvecs") > 0)
    paths = [folder / f"{name}.jpeg" for name in names]
    if missing := [path for path in paths if not path.is_file()]:
        raise FileNotFoundError(f"{len(missing)} Corel5k images are missing, such as {missing[0]}")
    groups = [photo_digest(path) for path in paths]
    labels = np.vstack(annotations)
    photos = Collection(paths, vocabulary, labels, groups=groups, split=split, name="Corel5k")
    if words is None or words == len(vocabulary):
        return photos
    check_count(words, "words")
    if words > len(vocabulary):
        raise ValueError(f"Corel5k has {len(vocabulary)} words, not {words}")
    # Three words tie for places 69 and 70; the first two by name give the paper's graph.
    photos = commonest_classes(photos, words)
    return photos[photos.labels.any(axis=1)]
