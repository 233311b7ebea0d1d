"""What does a library get from five photos for each of five classes?

Each class is on a fifth of those photos, but far rarer in the library, so false tags weigh more
there than the tagger can see.
"""

import numpy as np
import pandas as pd

from benchmarks.records import SEED, save
from benchmarks.tagger_study import held_out_pairs, measures
from c2i import Collection, load_dataset
from c2i.datasets.collection import fingerprint, with_classes
from c2i.experiments.protocols import paper_protocol
from c2i.experiments.splits import own_split
from c2i.runtime.progress import progress

CLASSES, PER_CLASS, LIBRARY, DRAWS = 5, 5, 600, 20


def run() -> None:
    photos = load_dataset("voc2007")
    pool, test = own_split(photos) or paper_protocol(photos, 1, SEED).splits[0]
    rng = np.random.default_rng(SEED)
    library = rng.choice(test, LIBRARY, replace=False)
    rows = []
    for _ in progress(range(DRAWS), "Draws"):
        some = with_classes(
            photos, np.sort(rng.choice(len(photos.classes), CLASSES, replace=False))
        )
        drawn = [rng.choice(pool[has], PER_CLASS, replace=False) for has in some.labels[pool].T]
        rows.append(_measured(some[np.unique(drawn)], some[library]))
    save("few-labels", {"draws": pd.DataFrame(rows)}, fingerprint(photos))


def _measured(train: Collection, library: Collection) -> dict[str, float]:
    pairs = held_out_pairs("dinov2", train, library, pointing=False)
    tags = pairs.query("known and tag")
    given = pairs.query("stated_precision > 0")  # A class that does not beat chance states none.
    return measures(pairs) | {
        "stated_precision": given["stated_precision"].mean(),
        "stated_low": given["stated_precision_low"].mean(),
        "right_tags": tags["label"].mean(),
        "train_share": train.labels.mean(),
        "library_share": library.labels.mean(),
    }
