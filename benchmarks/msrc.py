"""MSRC under the paper's protocol: all patches, ten folds. No setting sees a test fold."""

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
    "LC2I-L1, relative C = 10": LC2IL1(relative_C=10),
    "LC2I-L1, C = 0.01": LC2IL1(C=PAPER_C),
    "LC2I-L1, C = 0.01, Algorithm 1": LC2IL1(C=PAPER_C, solver="paper"),
    "I2C, relative": I2C(relative=True),
    "C2I, relative": C2I(relative=True),
}


def run() -> None:
    photos = load_dataset("msrc")
    bags = DenseSIFT().transform(photos)
    result = compare(METHODS, bags, photos.labels, cv=10, groups=photos.groups, random_state=SEED)
    folds = []
    for train, test in result.splits:
        tagger = Tagger(features="sift", model="lc2i-l1").fit(photos[train])
        shares = weight_on_object(tagger, photos[train], photos[test]).mean()
        folds.append({"relative_C": tagger.model_.relative_C_, **shares})
    runs = result.runs[["map", "kept"]].reset_index()
    tables = {"runs": runs, "folds": pd.DataFrame(folds)}
    save("msrc", tables, fingerprint(photos))
