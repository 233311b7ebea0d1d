"""How well do the tagger and its baselines rank with only a few training photos per class?"""

import pandas as pd
from sklearn.pipeline import make_pipeline

from benchmarks.records import SEED, WORK, save
from benchmarks.tagger_study import BASELINES, TAGGERS
from c2i_core import compare, load_dataset
from c2i_core.datasets.collection import fingerprint
from c2i_core.experiments.protocols import draw_subset, paper_protocol
from c2i_core.models import Evidence
from c2i_core.tagger.choices import build_features

PER_CLASS = (5, 10, 20)
METHODS = {
    **{name: make_pipeline(build_features(kind), Evidence()) for kind, name in TAGGERS.items()},
    **BASELINES,
}


def run() -> None:
    rows, fingerprints = [], []
    for source in "msrc", "voc2007":
        protocol = paper_protocol(load_dataset(source), 5, SEED)
        photos = protocol.photos
        fingerprints.append(fingerprint(photos))
        for count in PER_CLASS:
            splits = [
                (train[draw_subset(photos[train], count, SEED + number)], test)
                for number, (train, test) in enumerate(protocol.splits)
            ]
            result = compare(
                METHODS,
                photos.paths,
                photos.labels,
                cv=splits,
                groups=photos.groups,
                known=photos.known,
                resume=WORK / "few-photos",
            )
            runs = result.runs[["map"]].reset_index().assign(source=source, per_class=count)
            rows.append(runs.assign(photos=[len(splits[number][0]) for number in runs["split"]]))
    save("few-photos", {"runs": pd.concat(rows)}, " ".join(fingerprints))
