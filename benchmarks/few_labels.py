"""What does a library get from five photos for each of five classes?

Each class is on a fifth of those photos, but far rarer in the library, so false tags weigh more
there than the labelled photos show.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.records import SEED, WORK, finished_part, save
from benchmarks.tagger_study import REGIONS, measures, tagged_pairs
from c2i import Collection, Tagger
from c2i.photos.collection import fingerprint, with_classes
from c2i.runtime.progress import progress

CLASSES, PER_CLASS, LIBRARY = 5, 5, 600
# The model, and whether its collection holds the library's photos, without their labels.
METHODS = {
    "Exemplars, in the library": ("exemplars", True),
    "Exemplars, alone": ("exemplars", False),
    "Evidence": ("evidence", False),
}


def run(name: str, load_photos: Callable[[], Collection], n_draws: int) -> None:
    photos = load_photos()
    pool, test = (np.flatnonzero((photos.split == "test") == side) for side in (False, True))
    rng, data = np.random.default_rng(SEED), fingerprint(photos)
    library, rows, lacking = rng.choice(test, LIBRARY, replace=False), [], []
    others = np.r_[library, np.setdiff1d(test, library)]
    for _ in progress(range(n_draws), "Draws"):
        columns = np.sort(rng.choice(len(photos.classes), min(CLASSES, len(photos.classes)), False))
        some = with_classes(photos, columns)
        train = np.unique(
            [rng.choice(pool[has], PER_CLASS, replace=False) for has in some.labels[pool].T]
        )
        for method in METHODS:
            compute = partial(_measured, method, some, train, library)
            row = finished_part(WORK / name, (data, columns, train, method), compute)
            rows.append(row.assign(method=method))
        compute = partial(_without_each_class, some, train, others)
        lacking.append(finished_part(WORK / name, (data, columns, train), compute))
    save(name, {"draws": pd.concat(rows), "lacking": pd.concat(lacking)}, data)


def _fitted(model: str, photos: Collection, train: np.ndarray, library: np.ndarray) -> Tagger:
    given = photos[np.r_[train, library]]
    given.labels[len(train) :] = given.known[len(train) :] = False
    return Tagger(features=REGIONS, model=model, random_state=SEED).fit(given)


def _measured(
    method: str, photos: Collection, train: np.ndarray, library: np.ndarray
) -> pd.DataFrame:
    model, sees_library = METHODS[method]
    tagger = _fitted(model, photos, train, library if sees_library else library[:0])
    pairs = tagged_pairs(tagger, photos[train], photos[library])
    stated = pairs.query("stated_precision > 0")  # A class that does not beat chance states none.
    row = measures(pairs) | {
        "stated_precision": stated["stated_precision"].mean(),
        "right_tags": pairs.query("known and tag")["label"].mean(),
        "train_share": photos.labels[train].mean(),
        "library_share": photos.labels[library].mean(),
    }
    return pd.DataFrame([row])


def _without_each_class(photos: Collection, train: np.ndarray, others: np.ndarray) -> pd.DataFrame:
    """Return for each class the share that is tagged of a library that lacks it."""
    rows = []
    for column, name in enumerate(photos.classes):
        one = with_classes(photos, np.array([column]))
        library = others[(one.known & ~one.labels)[others, 0]][:LIBRARY]
        tags = _fitted("exemplars", one, train, library).tag(photos[library])
        rows.append({"class": name, "tagged": np.mean([name in own for own in tags])})
    return pd.DataFrame(rows)
