"""Choose LC2I-L1's default C on Corel5k's training images, which no result is tested on."""

import numpy as np

from benchmarks.records import SEED, save
from c2i_core import compare, load_dataset
from c2i_core.datasets.collection import fingerprint
from c2i_core.features import DenseSIFT
from c2i_core.models import LC2IL1


def run() -> None:
    photos = load_dataset("corel5k", words=21)
    photos = photos[photos.split == "train"]
    # As many classes and images as MSRC.
    photos = photos[np.sort(np.random.default_rng(SEED).permutation(len(photos))[:591])]
    methods = {str(C): LC2IL1(relative_C=C) for C in (3, 10, 30, 100, 300, 1000)}
    bags = DenseSIFT().transform(photos)
    result = compare(methods, bags, photos.labels, cv=10, groups=photos.groups, random_state=SEED)
    save("default_c", {"summary": result.summary.reset_index()}, fingerprint(photos))
