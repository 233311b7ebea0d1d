"""The tagger beyond everyday photos: aerial images, and coffee leaves with small lesions.

Each set is split in two at random, once. The defaults were chosen on the first half, which trains.
"""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from benchmarks.data_sets import coffee_leaves, uc_merced
from benchmarks.records import SEED, WORK, finished_part, save
from benchmarks.tagger_study import PATCHES, REGIONS
from c2i import Collection, compare
from c2i.models import LC2IL1, Exemplars, PatchProbe
from c2i.photos.collection import fingerprint

FEWER = 300  # Training photos.
_METHODS = {
    "Exemplars": make_pipeline(REGIONS, Exemplars(random_state=SEED)),
    "Patch probe": make_pipeline(REGIONS, PatchProbe(random_state=SEED)),
    "LC2I-L1": make_pipeline(REGIONS, LC2IL1(random_state=SEED)),
    "Patch probe, all patches": make_pipeline(PATCHES, PatchProbe(random_state=SEED)),
}
# With more photos, its table of distances takes hours.
_WITH_FEWER = {"LC2I-L1, all patches": make_pipeline(PATCHES, LC2IL1(random_state=SEED))}


SETS = {"UC Merced": uc_merced, "Coffee leaves": coffee_leaves}


def run() -> None:
    rows, fingerprints = [], []
    for name, load in SETS.items():
        fingerprints.append(data := fingerprint(photos := load()))
        for count in FEWER, len(photos) // 2:
            for method in _METHODS | (_WITH_FEWER if count == FEWER else {}):
                compute = partial(_measured, method, photos, count)
                row = finished_part(WORK / "other-domains", (data, method, count), compute)
                rows.append(row.assign(source=name, train=count, method=method))
    save("other-domains", {"runs": pd.concat(rows)}, " ".join(fingerprints))


def _measured(method: str, photos: Collection, count: int) -> pd.DataFrame:
    split = np.arange(count), np.flatnonzero(photos.split == "test")
    methods = {method: (_METHODS | _WITH_FEWER)[method]}
    return compare(methods, photos.paths, photos.labels, cv=[split]).runs[["map"]]
