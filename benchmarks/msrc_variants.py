"""LC2I-L1 on MSRC's ten folds with other settings, and where its kept patches lie."""

from functools import partial

import pandas as pd

from benchmarks.records import SEED, WORK, finished_part, save
from c2i import Collection, Tagger, compare, load_dataset
from c2i.experiments.explanation_checks import weight_on_object
from c2i.experiments.paper_methods import matched_bags, table_5
from c2i.experiments.splits import paper_protocol
from c2i.models import LC2IL1
from c2i.photos.collection import fingerprint

METHODS = {
    "LC2I-L1, relative C = 10": LC2IL1(relative_C=10),
    "LC2I-L1, C = 0.01, Algorithm 1": LC2IL1(C=0.01, solver="paper"),
}


def run() -> None:
    protocol, parts = paper_protocol(load_dataset("msrc"), seed=SEED), WORK / "msrc-variants"
    photos, bags = protocol.photos, matched_bags(protocol, 10)
    data = fingerprint(photos)
    result = compare(
        METHODS, bags, photos.labels, cv=protocol.splits, groups=photos.groups, resume=parts
    )
    folds = [
        finished_part(parts, (data, train), partial(_on_object, photos[train], photos[test]))
        for train, test in protocol.splits
    ]
    runs = result.runs[["map", "kept"]].reset_index()
    save("msrc-variants", {"runs": runs, "folds": pd.concat(folds)}, data)


def run_table_5() -> None:
    protocol = paper_protocol(load_dataset("msrc"), seed=SEED)
    photos, bags, parts = protocol.photos, matched_bags(protocol, 10), WORK / "msrc-table-5"
    result = compare(
        table_5(), bags, photos.labels, cv=protocol.splits, groups=photos.groups, resume=parts
    )
    save("msrc-table-5", {"runs": result.runs[["map", "kept"]].reset_index()}, fingerprint(photos))


def _on_object(train: Collection, test: Collection) -> pd.DataFrame:
    tagger = Tagger(features="sift", model="lc2i-l1", calibrate=False).fit(train)
    return weight_on_object(tagger, train, test).mean().to_frame().T
