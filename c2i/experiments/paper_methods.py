"""The methods of the class-to-image paper's tables, under its names and in its order."""

from typing import Any

import numpy as np

from c2i.datasets import StoredBags
from c2i.experiments.splits import Protocol
from c2i.models import (
    C2I,
    C2IDVWFS,
    I2C,
    LC2IL1,
    LC2IL1FS,
    LC2IL2,
    LI2C,
    BagOfWords,
    LocalNBNN,
    NBNNKernel,
)
from c2i.runtime.tables import distance_table
from c2i.tagger.configuring import configured_features
from c2i_core.folds import Split

__all__ = ["matched_bags", "table_1", "table_5"]

MAIN = "LC2I-L1"
SWEPT_CS = (0.001, 0.01, 0.1, 1.0, 10.0)


def table_1(random_state: int = 0) -> dict[str, Any]:
    """Return the paper's ten methods by name, and the *relative* variants of three of them."""
    methods = {
        MAIN: LC2IL1(),
        "LC2I-L1-FS": LC2IL1FS(),
        "C2I": C2I(),
        "C2I-DVW-FS": C2IDVWFS(),
        "LC2I-L2": LC2IL2(),
        "I2C": I2C(),
        "LI2C": LI2C(),
        "Local NBNN": LocalNBNN(),
        "NBNN kernel": NBNNKernel(),
        "BoW": BagOfWords(),
        "C2I, relative": C2I(relative=True),
        "I2C, relative": I2C(relative=True),
        "Local NBNN, relative": LocalNBNN(relative=True),
    }
    return {name: model.set_params(random_state=random_state) for name, model in methods.items()}


def table_5() -> dict[str, LC2IL1]:
    """Return LC2I-L1 at each C of Table 5, named by that C."""
    return {f"{C:g}": LC2IL1(C=C) for C in SWEPT_CS}


def matched_bags(protocol: Protocol, step: int, features: str = "sift") -> list[np.ndarray]:
    """Return the photos' bags, and cache all distances that the splits need, which is faster so.

    `step` is the pixels between patches, for features that have one. Stored bags stay as they are.
    """
    if isinstance(protocol.photos, StoredBags):
        if features != "sift":
            raise ValueError(
                f"{protocol.photos.name} holds its own features, so leave out features"
            )
        return with_distances(protocol.photos.bags, protocol.splits)
    extractor = configured_features(features, {}, protocol.photos)
    if "step" in extractor.get_params():
        extractor.set_params(step=step)
    return with_distances(extractor.transform(protocol.photos), protocol.splits)


def with_distances(bags: list[np.ndarray], splits: list[Split]) -> list[np.ndarray]:
    """Return the bags, once the cache has their distances within each split."""
    for images in dict.fromkeys(tuple(np.union1d(*split)) for split in splits):
        distance_table([bags[i] for i in images], [bags[i] for i in images])
    return bags
