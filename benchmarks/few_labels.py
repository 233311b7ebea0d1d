"""What does a library get from five photos for each of five classes?

Each class is on a fifth of those photos, but far rarer in the library, so false tags weigh more
there than the labelled photos show.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import clone

from benchmarks.records import SEED, WORK, finished_part, save
from benchmarks.tagger_study import TAGGERS, measures, tagged_pairs
from c2i import Collection
from c2i.experiments.splits import own_split, paper_protocol
from c2i.photos.collection import fingerprint, with_classes
from c2i.runtime.progress import progress

CLASSES, PER_CLASS, LIBRARY, DRAWS = 5, 5, 600, 20
# The tagger, and whether its collection holds the library's photos, without their labels.
METHODS = {
    "Exemplars, in the library": (TAGGERS["Exemplars, DINOv2"], True),
    "Exemplars, alone": (TAGGERS["Exemplars, DINOv2"], False),
    "Evidence": (TAGGERS["Evidence, DINOv2"], False),
}


def run(name: str, load_photos: Callable[[], Collection]) -> None:
    photos = load_photos()
    pool, test = own_split(photos) or paper_protocol(photos, 1, SEED).splits[0]
    rng, data = np.random.default_rng(SEED), fingerprint(photos)
    library = rng.choice(test, LIBRARY, replace=False)
    rows = []
    for _ in progress(range(DRAWS), "Draws"):
        columns = np.sort(rng.choice(len(photos.classes), CLASSES, replace=False))
        some = with_classes(photos, columns)
        train = np.unique(
            [rng.choice(pool[has], PER_CLASS, replace=False) for has in some.labels[pool].T]
        )
        for method in METHODS:
            compute = partial(_measured, method, some, train, library)
            row = finished_part(WORK / name, (data, columns, train, METHODS[method]), compute)
            rows.append(row.assign(method=method))
    save(name, {"draws": pd.concat(rows)}, data)


def _measured(
    method: str, photos: Collection, train: np.ndarray, library: np.ndarray
) -> pd.DataFrame:
    tagger, sees_library = METHODS[method]
    given = photos[np.r_[train, library] if sees_library else train]
    given.labels[len(train) :] = given.known[len(train) :] = False
    pairs = tagged_pairs(clone(tagger).fit(given), photos[train], photos[library])
    stated = pairs.query("stated_precision > 0")  # A class that does not beat chance states none.
    row = measures(pairs) | {
        "stated_precision": stated["stated_precision"].mean(),
        "right_tags": pairs.query("known and tag")["label"].mean(),
        "train_share": photos.labels[train].mean(),
        "library_share": photos.labels[library].mean(),
    }
    return pd.DataFrame([row])
