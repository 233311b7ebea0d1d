"""Does Local NBNN catch up with patches every 4 px? That is 40 times the work, so on parts only."""

import pandas as pd
from sklearn.pipeline import make_pipeline

from benchmarks.records import SEED, WORK, save
from c2i import compare, load_dataset
from c2i.experiments.splits import draw_subset
from c2i.features import DenseSIFT
from c2i.models import LC2IL1, LocalNBNN
from c2i.photos.collection import fingerprint
from c2i_core.folds import stratified_folds

PER_CLASS = {"msrc": 10, "voc2007": 14}
BASELINE = "Local NBNN, 10 px"
METHODS = {
    BASELINE: make_pipeline(DenseSIFT(step=10), LocalNBNN(n_neighbors=10)),
    "Local NBNN, 4 px": make_pipeline(DenseSIFT(step=4), LocalNBNN(n_neighbors=10)),
    "LC2I-L1, 10 px": make_pipeline(DenseSIFT(step=10), LC2IL1()),
}


def run() -> None:
    rows, fingerprints = [], []
    for source, per_class in PER_CLASS.items():
        photos = load_dataset(source)
        photos = photos[draw_subset(photos, per_class, SEED)]
        fingerprints.append(fingerprint(photos))
        # Each half trains once. One table of distances serves both ways.
        halves = stratified_folds(photos.labels, 2, groups=photos.groups, random_state=SEED)
        for number, half in enumerate(halves):
            result = compare(
                METHODS,
                photos.paths,
                photos.labels,
                cv=[half],
                groups=photos.groups,
                known=photos.known,
                resume=WORK / "dense-grid",
            )
            scores = result.summary[["map"]].join(result.gains(BASELINE)).reset_index()
            rows.append(scores.assign(source=source, half=number, images=len(photos)))
    save("dense-grid", {"scores": pd.concat(rows)}, " ".join(fingerprints))
