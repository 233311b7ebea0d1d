"""What the tagger loses when DINOv2 computes in int8."""

from functools import partial
from itertools import product

import pandas as pd

from benchmarks.records import SEED, WORK, finished_part, save
from c2i import Collection, Tagger, load_dataset
from c2i.experiments import paper_protocol
from c2i.features import DINOv2
from c2i.photos.collection import fingerprint
from c2i_core.arrays import digest

_N_SPLITS = 2


def run() -> None:
    rows, fingerprints = [], []
    for source in "voc2007", "mirflickr":
        protocol = paper_protocol(load_dataset(source), _N_SPLITS, SEED)
        photos = protocol.photos
        fingerprints.append(data := fingerprint(photos))
        for precision, (train, test) in product(("int8", "float32"), protocol.splits):
            compute = partial(_measured, precision, photos[train], photos[test])
            row = finished_part(WORK / "precisions", (data, train, precision), compute)
            rows.append(row.assign(source=source, precision=precision))
    save("precisions", {"runs": pd.concat(rows)}, digest(fingerprints), ["onnxruntime"])


def _measured(precision: str, train: Collection, test: Collection) -> pd.DataFrame:
    tagger = Tagger(features=DINOv2(precision=precision), check_duplicates=False, random_state=SEED)
    tagger.fit(train).features_.transform(test)  # Evaluating reads the cache, but does not fill it.
    result = tagger.evaluate(test)
    return pd.DataFrame([{"map": result.map, "right": result.precision, "found": result.recall}])
