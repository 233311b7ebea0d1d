"""MSRC under the paper's protocol: all patches, ten folds. No setting was chosen on it."""

import pandas as pd

from benchmarks.records import SEED, save
from c2i_core import Tagger, compare, load_dataset
from c2i_core.datasets.collection import fingerprint
from c2i_core.experiments.evidence import weight_on_object
from c2i_core.features import DenseSIFT
from c2i_core.models import C2I, I2C, LC2IL1, LC2IL1FS

PAPER_C = 0.01
METHODS = {
    "I2C": I2C(),
    "C2I": C2I(),
    "LC2I-L1-FS": LC2IL1FS(),
    "LC2I-L1": LC2IL1(),
    "LC2I-L1, C = 0.01": LC2IL1(C=PAPER_C),
    "LC2I-L1, C = 0.01, Algorithm 1": LC2IL1(C=PAPER_C, solver="paper"),
    "I2C, relative": I2C(relative=True),
    "C2I, relative": C2I(relative=True),
}


def run() -> None:
    photos = load_dataset("msrc")
    bags = DenseSIFT().transform(photos)
    result = compare(METHODS, bags, photos.labels, cv=10, groups=photos.groups, random_state=SEED)
    shares = [
        weight_on_object(
            Tagger(features="sift", model="lc2i-l1").fit(photos[train]), photos[train], photos[test]
        ).mean()
        for train, test in result.splits
    ]
    tables = {"runs": result.runs.reset_index(), "on_object": pd.DataFrame(shares)}
    save("msrc", tables, fingerprint(photos))
